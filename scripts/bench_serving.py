"""`for-you` over HTTP against a bare FastAPI route on implicit. Needs Linux and wrk.

python scripts/bench_serving.py WORK_FOLDER --items 10000 --items 100000 --data DATA_FOLDER

Handsell runs as it ships: key check, stored history, whole pipeline, metrics and log. The two
take turns on one core. The first run at a size prepares its data, which later runs use again.
"""

import sys
from pathlib import Path
from statistics import median
from typing import Annotated

import httpx
import implicit_service
import numpy as np
import pyarrow.csv
import typer
from loadtest import FACTORS, KEY, Load, Shop, prepare, prepare_public, serve, wrk
from rich import print
from rich.table import Table
from scipy.sparse import csr_matrix


def compare(shop: Shop, rounds: int, seconds: int) -> list[tuple[Load, Load]]:
    if not (shop.home / implicit_service.MODEL).exists():
        table = pyarrow.csv.read_csv(shop.home / "events.csv")
        users, items = (table[name].to_numpy() for name in ("user_id", "item_id"))
        shape = shop.users, max(shop.items, items.max() + 1)
        histories = csr_matrix((np.ones(len(users), np.float32), (users, items)), shape).sign()
        implicit_service.fit(shop.home, histories, FACTORS)
    peer_command = [sys.executable, implicit_service.__file__, str(shop.home)]
    with serve(shop.home) as ours, serve(shop.home, peer_command) as peer:
        url = f"{ours.url}/v1/users/0/recommendations"
        sample = httpx.get(url, headers={"X-API-Key": KEY}, trust_env=False).json()
        assert sample["personalized"], "a fall-back list would be quicker, and no fair comparison"
        for server in (ours, peer):
            wrk(server.url, shop.for_you(), seconds=2)
        return [
            (wrk(ours.url, shop.for_you(), seconds), wrk(peer.url, shop.for_you(), seconds))
            for _ in range(rounds)
        ]


def main(
    work: Path,
    items: Annotated[list[int], typer.Option()] = [10_000],  # noqa: B006
    data: Path | None = None,
    rounds: int = 5,
    seconds: int = 4,
) -> None:
    table = Table("data", "ours/s", "peer/s", "ratio", "spread", "our p99 ms", "peer p99 ms")
    shops = [prepare(work, size) for size in items]
    if data:
        shops.append(prepare_public(work, data / "goodbooks", "--ordered"))
        shops.append(prepare_public(work, data / "gowalla"))
    for shop in shops:
        pairs = compare(shop, rounds, seconds)
        sides = list(zip(*pairs, strict=True))
        ratios = [ours.rate / peer.rate for ours, peer in pairs]
        table.add_row(
            shop.home.name,
            *(f"{median(load.rate for load in side):,.0f}" for side in sides),
            f"{median(ratios):.2f}",
            f"{min(ratios):.2f}–{max(ratios):.2f}",
            *(f"{median(load.p99_ms for load in side):.1f}" for side in sides),
        )
    print(table)


if __name__ == "__main__":
    typer.run(main)
