"""`handsell demo`."""

import ipaddress
import os
import secrets
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

import typer

from handsell.cli.common import say, steps
from handsell.cli.serving import run_server
from handsell.errors import BadInput

BOOKSHOP = (
    "The demo bookshop is open. Its books are real, but its readers, guests and prices are\n"
    "simulated, and its genres and descriptions are model-written."
)
GOODBOOKS = "Serving real Goodreads ratings: goodbooks-10k, by Zygmunt Zając (CC BY-SA 4.0)."


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="With --goodbooks: holds books.csv and ratings.csv."),
    ] = None,
    goodbooks: Annotated[
        bool,
        typer.Option("--goodbooks", help="Use real Goodreads ratings: from DIR, or downloaded."),
    ] = False,
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
) -> None:
    """Train and serve a sample bookshop, in a data folder of its own."""
    if folder and not goodbooks:
        raise BadInput("A folder goes with --goodbooks: `handsell demo --goodbooks DIR`.")
    from handsell.demo.goodbooks import download_goodbooks, find_goodbooks
    from handsell.demo.homes import fill_home, fingerprint, make_home
    from handsell.settings import load_settings

    data = Path(os.environ.get("HANDSELL_HOME", "")).expanduser() / "data"
    with steps() as progress:
        if goodbooks:
            files = (
                find_goodbooks(folder)
                if folder
                else download_goodbooks(data / "goodbooks", progress)
            )
            home = make_home(data / f"demo-goodbooks-{fingerprint(files)}", "goodbooks.toml")
        else:
            files, home = None, make_home(data / "demo", "bookshop.toml")
        flags = {"home": home, "database_url": "", "host": host, "port": port, "workers": 1}
        key = "demo" if _is_loopback(load_settings(**flags).host) else secrets.token_hex(16)
        settings = load_settings(**flags, api_key=key)
        user_id = fill_home(settings, files, progress)

    about = f"{GOODBOOKS if goodbooks else BOOKSHOP}\nIts data and settings are in {home}."
    run_server(settings, lambda url: _welcome(about, url, key, user_id))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _welcome(about: str, url: str, key: str, user_id: str) -> None:
    url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    request = f"{url}/v1/users/{quote(user_id, safe='')}/recommendations?fields=title"
    say(
        f"\n{about}\n\n"
        f"  Console   {url}/console#{urlencode({'key': key, 'user': user_id})}\n"
        f"  API docs  {url}/docs\n"
        f"  API key   {key}\n\n"
        f'  curl -H "X-API-Key: {key}" "{request}"\n\n'
        "Press Ctrl+C to stop."
    )
