"""A shop's back end: it serves one page, mints its token and reports its orders.

With `handsell demo` running:

    uv run uvicorn --app-dir docs/example-shop shop:app --port 3000
"""

import os
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from fastapi import Body, Depends, FastAPI
from fastapi.responses import HTMLResponse

from handsell.client import Client
from handsell.replies import Token

URL = os.environ.get("RECOMMENDER_URL", "http://127.0.0.1:8000")

app = FastAPI()
handsell = Client(URL, os.environ.get("RECOMMENDER_KEY", "demo"))


def signed_in_user() -> str:
    """Your shop's own login goes here. Never take the id from what the browser says."""
    return "reader-1"


User = Annotated[str, Depends(signed_in_user)]


@app.post("/token")
def token(user_id: User) -> Token:
    return handsell.token(user_id)


@app.post("/orders")
def order(user_id: User, line: Annotated[dict[str, Any], Body()]) -> None:
    purchase = {"type": "purchase", "user_id": user_id, "order_id": uuid4().hex}
    handsell.send([purchase | {name: line.get(name) for name in ("item_id", "recommendation_id")}])


@app.get("/", response_class=HTMLResponse)
def page() -> str:
    html = Path(__file__).with_name("index.html").read_text(encoding="utf-8")
    return html.replace("https://handsell.example", URL)
