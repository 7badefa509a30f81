"""Every race against a peer: training, neighbours and serving. Needs the group `peers`, and wrk.

python scripts/bench_peers.py DATA_FOLDER WORK_FOLDER
"""

from pathlib import Path
from typing import Annotated

import bench_serving
import bench_training
import typer

SIZES = [10_000, 100_000, 1_000_000]


def main(data: Path, work: Path, items: Annotated[list[int], typer.Option()] = SIZES) -> None:
    bench_training.peers(data, items)
    bench_serving.main(work, items, data)


if __name__ == "__main__":
    typer.run(main)
