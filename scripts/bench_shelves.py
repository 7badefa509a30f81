"""What a filter, a page and an export cost beside a plain `for-you` request. Needs Linux and wrk.

python scripts/bench_shelves.py WORK_FOLDER --items 10000

Costs are the server's CPU time, so that a busy machine disturbs them little.
"""

import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psutil
import typer
from loadtest import Served, Shop, prepare, scratch_copy, serve, wrk
from rich import print
from rich.table import Table

from handsell.schemas import ListRequest
from handsell.service.engine import Engine
from handsell.service.mailing import export_recommendations
from handsell.settings import load_settings

FILTER = 'price < 30 and not category in ("genre0", "genre1")'
PAGE = ["for-you", "similar", "together", "trending"]


def scripts(shop: Shop) -> dict[str, str]:
    user, item = f"math.random(0, {shop.users - 1})", f"math.random(0, {shop.items - 1})"

    def get(query: str) -> str:
        path = f'"/v1/recommendations?user_id=" .. {user} .. "&{query}"'
        return f'function request() return wrk.format("GET", {path}) end'

    shelves = json.dumps([{"shelf": shelf} for shelf in PAGE])
    body = f"""'{{"user_id":' .. {user} .. ',"item_ids":[' .. {item} .. '],"shelves":{shelves}}}'"""
    about_item = f'&item_ids=" .. {item} .. "'
    return {
        **{s: get(f"shelf={s}" + about_item * (s in ("similar", "together"))) for s in PAGE},
        "filtered": get(f"shelf=for-you&filter={quote(FILTER)}"),
        "page": f"""
            wrk.headers["Content-Type"] = "application/json"
            function request() return wrk.format("POST", "/v1/pages", nil, {body}) end
        """,
    }


def request_cost(server: Served, script: str, seconds: int) -> float:
    process = psutil.Process(server.pid)
    before = sum(process.cpu_times()[:2])
    requests = wrk(server.url, script, seconds).requests
    return (sum(process.cpu_times()[:2]) - before) / requests


def export_cost(engine: Engine) -> float:
    """Of one list, in one process, from reading the users to closing the file."""
    with TemporaryDirectory() as folder:
        before = time.process_time()
        mailed = export_recommendations(engine, Path(folder, "out.csv"), ListRequest(), processes=1)
        return (time.process_time() - before) / mailed.users


def main(work: Path, items: int = 10_000, rounds: int = 3, seconds: int = 2) -> None:
    with (
        scratch_copy(prepare(work, items)) as shop,
        serve(shop.home) as server,
        Engine(load_settings(home=shop.home)) as engine,
    ):
        loads = scripts(shop)
        wrk(server.url, loads["page"], seconds)  # these two warm up
        export_cost(engine)
        samples = [
            {name: request_cost(server, script, seconds) for name, script in loads.items()}
            | {"export": export_cost(engine)}
            for _ in range(rounds)
        ]

    costs = Table("call", "µs of CPU")
    for name in samples[0]:
        costs.add_row(name, f"{median(cost[name] for cost in samples) * 1e6:,.0f}")
    ratios = Table("cost", "in units of", "median", "spread", "target")
    for name, units, target in [
        ("filtered", ["for-you"], "at most 1.2"),
        ("page", PAGE, "under 3"),
        ("page", ["for-you"], "under 3"),
        ("export", ["for-you"], "at most 1"),
    ]:
        each = [cost[name] * len(units) / sum(cost[unit] for unit in units) for cost in samples]
        unit = "its shelves' mean call" if len(units) > 1 else "a for-you call"
        ratios.add_row(
            name, unit, f"{median(each):.2f}", f"{min(each):.2f}–{max(each):.2f}", target
        )
    print(costs, ratios)


if __name__ == "__main__":
    typer.run(main)
