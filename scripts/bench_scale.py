"""How import, training, start-up and memory grow with the data. Needs Linux and wrk.

python scripts/bench_scale.py WORK_FOLDER --items 100000 --items 1000000

Import and training are timed when a size is first prepared. Delete its folder to time them again.
"""

import json
import time
from pathlib import Path
from typing import Annotated

import psutil
import typer
from loadtest import COSTS, HANDSELL, Shop, prepare, serve, wrk
from rich import print
from rich.table import Table

from handsell.service.catalog_cache import FILE_NAME


def serving(shop: Shop, workers: int) -> tuple[float, float]:
    """Seconds until it is ready, and its GiB after some load, counting shared pages once."""
    began = time.perf_counter()
    with serve(shop.home, (HANDSELL, "serve", "--workers", str(workers))) as server:
        seconds = time.perf_counter() - began
        for _ in range(4):
            wrk(server.url, shop.for_you(), seconds=4, connections=64)
        first = psutil.Process(server.pid)
        memory = sum(each.memory_full_info().pss for each in (first, *first.children()))
    return seconds, memory / 2**30


def main(work: Path, items: Annotated[list[int], typer.Option()] = [100_000]) -> None:  # noqa: B006
    table = Table("items", "events", "step", "seconds", "GiB")
    for size in items:
        shop = prepare(work, size)
        costs = json.loads((shop.home / COSTS).read_text())
        (shop.home / "data" / FILE_NAME).unlink(missing_ok=True)
        costs["serve, writing the catalogue's cache"] = serving(shop, 1)
        costs |= {f"serve --workers {count}, on one core": serving(shop, count) for count in (1, 2)}
        for step, (seconds, memory) in costs.items():
            table.add_row(f"{size:,}", f"{shop.events:,}", step, f"{seconds:.1f}", f"{memory:.2f}")
        table.add_section()
    print(table)


if __name__ == "__main__":
    typer.run(main)
