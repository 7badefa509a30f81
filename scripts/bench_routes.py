"""The time of every route and shelf, one request at a time, on small and large inputs.

python scripts/bench_routes.py WORK_FOLDER --items 10000 --items 100000

Each figure is a round trip over loopback; the first row shows how much of it is the client's.
"""

import http.client
import itertools
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import orjson
import typer
from loadtest import KEY, Served, Shop, prepare, scratch_copy, serve
from rich import print
from rich.table import Table

SECONDS_A_CASE = 0.5
SHELVES = ("for-you", "popular", "trending", "new", "recent", "again")

Cases = dict[str, Callable[[], Any]]


class Client:
    def __init__(self, server: Served):
        self._connection = http.client.HTTPConnection(server.url.removeprefix("http://"))

    def __call__(self, method: str, path: str, key: str = KEY, **body: Any) -> Any:
        content = orjson.dumps(body) if body else None
        self._connection.request(method, path, content, {"X-API-Key": key})
        reply = self._connection.getresponse()
        text = reply.read()
        assert reply.status < 300, (path, text)
        return orjson.loads(text) if reply.getheader("Content-Type") == "application/json" else None


def reads(call: Client, shop: Shop) -> Cases:
    def user() -> int:
        return random.randrange(shop.users)

    def items(count: int) -> list[int]:
        return random.choices(range(shop.items), k=count)

    def ask(**fields: Any) -> Any:
        return call("POST", "/v1/recommendations", **{"user_id": user()} | fields)

    for name, thousands in (("regular", 1), ("robot", 100)):
        for _ in range(thousands):
            call("POST", "/v1/events", events=[_view(name, item) for item in items(1000)])
    cursor = None
    for _ in range(4):
        cursor = ask(user_id=0, count=100, cursor=cursor)["next_cursor"]
    token = call("POST", "/v1/tokens", user_id=0)["token"]
    words = call("GET", "/v1/items/0")["title"].split()
    four = [{"shelf": shelf} for shelf in ("similar", "together", "for-you", "popular")]
    return {
        "a probe": lambda: call("GET", "/health/live"),
        "for-you, by GET": lambda: call("GET", f"/v1/users/{user()}/recommendations"),
        **{shelf: lambda shelf=shelf: ask(shelf=shelf) for shelf in SHELVES},
        "for-you, with a token": lambda: call("GET", "/v1/recommendations", token),
        "for-you, cold": lambda: ask(user_id="nobody"),
        "for-you, interests": lambda: ask(user_id="nobody", interests=words[0]),
        "for-you, 1,000 events": lambda: ask(user_id="regular"),
        "for-you, 100,000 events": lambda: ask(user_id="robot"),
        "for-you, history of 1,000": lambda: ask(history=items(1000)),
        "for-you, 1,000 candidates": lambda: ask(candidates=items(1000)),
        "for-you, 100 items with fields": lambda: ask(count=100, fields=["*"]),
        "for-you, after 400 shown": lambda: ask(user_id=0, cursor=cursor),
        "for-you, known filter": lambda: ask(filter="price < 20"),
        "for-you, narrow filter": lambda: ask(filter='brand == "brand1" and price < 10'),
        "for-you, new filter": lambda: ask(filter=f"price < {20 + random.random()}"),
        "similar": lambda: call("GET", f"/v1/items/{items(1)[0]}/similar"),
        "together": lambda: call("GET", f"/v1/items/{items(1)[0]}/together"),
        "together, cart of 1,000": lambda: ask(shelf="together", item_ids=items(1000)),
        "together, by count": lambda: ask(shelf="together", item_ids=items(1), measure="count"),
        "page of 4": lambda: call(
            "POST", "/v1/pages", user_id=user(), item_ids=items(1), shelves=four
        ),
        "page of 20": lambda: call(
            "POST", "/v1/pages", user_id=user(), item_ids=items(1), shelves=four * 5
        ),
        "search": lambda: call("GET", f"/v1/search?q={words[0]}+{words[2]}"),
        "explanation": lambda: call(
            "POST", "/v1/explanations", user_id=user(), target_item_id=items(1)[0]
        ),
        "related terms": lambda: call("GET", f"/v1/terms/{words[2]}/related"),
        "similar users": lambda: call("GET", f"/v1/users/{user()}/similar"),
        "a user's events": lambda: call("GET", f"/v1/users/{user()}/events"),
        "a user's 100,000 events": lambda: call("GET", "/v1/users/robot/events"),
        "an item": lambda: call("GET", f"/v1/items/{items(1)[0]}"),
        **{
            path: lambda path=path: call("GET", path)
            for path in ("/v1/topics", "/v1/shelves", "/v1/models", "/v1/stats", "/metrics")
        },
    }


def writes(call: Client, shop: Shop) -> Cases:
    names = (f"made-{number}" for number in itertools.count())
    users = itertools.count()

    def view(user: str | int) -> dict[str, Any]:
        return _view(user, random.randrange(shop.items))

    def edit_and_ask() -> None:
        call("PATCH", f"/v1/items/{random.randrange(shop.items)}", price=random.random())
        call("GET", "/v1/users/0/recommendations?filter=price<20")

    def log_in() -> None:
        call("POST", "/v1/events", session_id=(guest := next(names)), item_id=0)
        call("POST", "/v1/users/0/merge", session_id=guest)

    def put_and_delete() -> None:
        call("PUT", path := f"/v1/items/{next(names)}", title="niche1 genre1")
        call("DELETE", path)

    return {
        "a token": lambda: call("POST", "/v1/tokens", user_id=0),
        "one event": lambda: call("POST", "/v1/events", **view(random.randrange(shop.users))),
        "one event after 100,000": lambda: call("POST", "/v1/events", **view("robot")),
        "1,000 events": lambda: call(
            "POST", "/v1/events", events=[view(random.randrange(shop.users)) for _ in range(1000)]
        ),
        "an edit, then a filtered list": edit_and_ask,
        "a guest's event, then a merge": log_in,
        "put an item, then delete it": put_and_delete,
        "1,000 items": lambda: call(
            "POST", "/v1/items", items=[{"item_id": next(names), "price": 1} for _ in range(1000)]
        ),
        "erase a user": lambda: call("DELETE", f"/v1/users/{next(users)}"),
    }


def _view(user: str | int, item: int) -> dict[str, Any]:
    return {"user_id": user, "item_id": item, "type": "view"}


def _timed(case: Callable[[], Any]) -> str:
    times: list[float] = []
    while sum(times) < SECONDS_A_CASE or len(times) < 3:
        began = time.perf_counter()
        case()
        times.append(time.perf_counter() - began)
    return f"{1000 * median(times):.2f} ({1000 * max(times):.0f})"


def main(work: Path, items: Annotated[list[int], typer.Option()] = [10_000]) -> None:  # noqa: B006
    random.seed(0)
    columns = []
    for size in items:
        unlimited = {"HANDSELL_BROWSER__REQUESTS_PER_MINUTE": "1000000"}
        with scratch_copy(prepare(work, size)) as shop, serve(shop.home, **unlimited) as server:
            call = Client(server)
            cases = reads(call, shop) | writes(call, shop)
            columns.append({name: _timed(case) for name, case in cases.items()})
    table = Table("median ms (worst)", *(f"{size:,} items" for size in items))
    for name in columns[0]:
        table.add_row(name, *(column[name] for column in columns))
    print(table)


if __name__ == "__main__":
    typer.run(main)
