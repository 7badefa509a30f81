"""`handsell import events` on generated files, into an empty store: time and peak memory.

python scripts/bench_import.py [--rows 1000000 --rows 10000000] [--shape orders] [--folder DIR]
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import typer
from loadtest import handsell

Shape = Literal["views", "orders", "spreadsheet"]

BATCH = 200_000
EVENTS_A_USER = 20
ITEMS = 100_000
START, YEAR = 1_735_689_600, 365 * 86_400


def batches(count: int, shape: Shape) -> Iterator[pa.RecordBatch]:
    """A year in time order, so that each user's events are spread through the file."""
    random = np.random.default_rng(0)
    for first in range(0, count, BATCH):
        rows = np.arange(first, min(first + BATCH, count))
        groups = rows if shape == "views" else rows // 4 * 4
        users = random.integers(max(count // EVENTS_A_USER, 1), size=len(rows))[groups - first]
        times = pa.array(START + groups * YEAR // count, pa.timestamp("s"))
        columns = {
            "user_id": pa.array(users),
            "item_id": joined("SKU-", (ITEMS * random.random(len(rows)) ** 3).astype(int), ""),
            "timestamp": times,
        }
        if shape != "views":
            columns |= {"order_id": groups // 4, "quantity": random.integers(1, 5, len(rows))}
        if shape == "spreadsheet":
            columns["user_id"] = joined("", users, ".0")
            columns["timestamp"] = pc.strftime(times, "%d/%m/%Y %H:%M:%S")
        yield pa.record_batch(columns)


def joined(prefix: str, numbers: np.ndarray, suffix: str) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), suffix, "")


def write(path: Path, count: int, shape: Shape) -> None:
    options = pyarrow.csv.WriteOptions(delimiter=";" if shape == "spreadsheet" else ",")
    schema = next(batches(1, shape)).schema
    with pyarrow.csv.CSVWriter(path, schema, write_options=options) as writer:
        for batch in batches(count, shape):
            writer.write_batch(batch)


def main(
    rows: Annotated[list[int] | None, typer.Option(help="1 and 10 million by default.")] = None,
    shape: Annotated[
        Shape, typer.Option(help="A spreadsheet has semicolons, day-first dates and ids like 7.0.")
    ] = "orders",
    again: Annotated[bool, typer.Option(help="Also import each file a second time.")] = False,
    folder: Annotated[Path | None, typer.Option(help="Where to put the scratch files.")] = None,
) -> None:
    table = [f"{'rows':>12} {'store':>6} {'file MiB':>9} {'s':>7} {'peak GiB':>9}"]
    for count in rows or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "events.csv")
            write(path, count, shape)
            for store in ["empty", "full"][: 1 + again]:
                _, wall, peak = handsell(Path(scratch), "import", "events", path)
                size = path.stat().st_size / 2**20
                table.append(f"{count:12,} {store:>6} {size:9.0f} {wall:7.1f} {peak:9.2f}")
    print("\n".join(table))


if __name__ == "__main__":
    typer.run(main)
