"""The store by itself, on generated data: importing, reading and live writes.

python scripts/bench_store.py --events 10000000 --items 1000000 [--labelled] [--url EMPTY-DATABASE]
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer

from handsell.events import Event
from handsell.store import Store

EVENTS_A_USER = 20
BATCH = 100_000
START = 1_735_689_600


def event_batches(events: int, items: int, *, labelled: bool) -> Iterator[pa.RecordBatch]:
    """Baskets of four, in time order, so that each user's are spread through the file."""
    random = np.random.default_rng(0)
    for first in range(0, events, BATCH):
        rows = np.arange(first, min(first + BATCH, events))
        users = random.integers(events // EVENTS_A_USER, size=len(rows))[(rows - first) // 4]
        columns = {
            "user_id": users,
            "item_id": (items * random.random(len(rows)) ** 3).astype(int),
            "timestamp": (START + rows // 4) * 1_000_000,
        }
        if labelled:
            prefix = "00000000-0000-4000-8000-0000"
            ids = pc.binary_join_element_wise(prefix, pa.array(rows).cast(pa.string()), "")
            columns |= {"order_id": rows // 4, "event_id": ids}
        yield pa.RecordBatch.from_pydict(columns)


def item_batches(items: int) -> Iterator[pa.RecordBatch]:
    for first in range(0, items, BATCH):
        keys = range(first, min(first + BATCH, items))
        yield pa.RecordBatch.from_pydict(
            {
                "item_id": [str(key) for key in keys],
                "title": [f"The title of item number {key}" for key in keys],
                "tags": [[f"tag{key % 50}", f"tag{key % 7}"] for key in keys],
                "price": [key % 1000 / 10 for key in keys],
            }
        )


@contextmanager
def measured(what: str, count: int) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{what:40}{wall:8.2f}{cpu:8.2f}{count / wall:12,.0f}{cpu / count * 1e6:10.1f}{peak:9.2f}"
    )


def write_live(store: Store, users: int, items: int, *, batches: int, size: int, ids: bool) -> None:
    random = np.random.default_rng([batches, size, ids])
    commits = [
        [
            [
                Event(
                    user_id=str(random.integers(users)),
                    item_id=str(int(items * random.random() ** 3)),
                    event_id=random.bytes(16).hex() if ids else None,
                )
                for _ in range(size)
            ]
            for _ in range(batches)
        ]
        for _ in range(min(500, 64_000 // (batches * size)))
    ]
    what = f"live, {batches} x {size} a commit{', with ids' * ids}"
    with measured(what, len(commits) * batches * size):
        for commit in commits:
            store.add_events(commit)


def main(
    events: int = 2_000_000, items: int = 100_000, labelled: bool = False, url: str = ""
) -> None:
    """With --labelled, imported rows have order and event ids."""
    users = events // EVENTS_A_USER
    print(f"{'':40}{'s':>8}{'CPU s':>8}{'a second':>12}{'CPU µs':>10}{'peak GiB':>9}")
    with tempfile.TemporaryDirectory() as folder, Store(url or f"sqlite:///{folder}/db") as store:
        for what in "import events", "import them again":
            with measured(what, events):
                store.import_events([event_batches(events, items, labelled=labelled)])
        with measured("import items", items):
            store.import_items(item_batches(items))
        with measured("load items", items):
            sum(1 for _ in store.items().records)
        with measured("event log", events):
            store.event_log()
        with measured("newest 500,000 events", 500_000):
            store.recent_events(500_000)
        readers = [str(user) for user in np.random.default_rng(0).integers(users, size=20_000)]
        with measured("history", len(readers)):
            for user in readers:
                store.history(user)
        for batches, size, ids in (16, 100, False), (16, 100, True), (1, 100, True), (16, 1, True):
            write_live(store, users, items, batches=batches, size=size, ids=ids)
        with measured("newest events again", 500_000):
            store.recent_events(500_000)
        with measured("export events", events):
            sum(1 for _ in store.export_events())
        with measured("counts", 1):
            store.counts()


if __name__ == "__main__":
    typer.run(main)
