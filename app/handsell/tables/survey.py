"""Counts events as they are read, to sum them up and find what will hurt the lists."""

from collections import Counter
from datetime import UTC, datetime, timedelta, tzinfo

import pyarrow as pa
import pyarrow.compute as pc

from handsell.tables.table import Cells, quoted

SAMPLE_ROWS = 1_000_000  # repeat visitors are counted in the first rows, to bound memory
FEW_VISITORS = 20


class Survey:
    def __init__(self) -> None:
        self.events = 0
        self.untimed = 0
        self.future = 0
        self.types: Counter[str] = Counter()
        self.span: list[datetime] = []
        self.ratings: list[float] = []
        self._busy: Counter[str] = Counter()
        self._sample: list[pa.RecordBatch] = []

    def add(self, events: pa.RecordBatch) -> None:
        if not len(events):
            return
        names = events.schema.names
        self.types.update(_tally(events["type"]))
        self.untimed += events["timestamp"].null_count if "timestamp" in names else len(events)
        if "timestamp" in names:
            self.span = _widened(self.span, events["timestamp"])
            ahead = pc.greater(events["timestamp"], datetime.now(UTC) + timedelta(days=1))
            self.future += ahead.true_count
        if "value" in names:
            ratings = events["value"].filter(pc.equal(events["type"], "rating"))
            self.ratings = _widened(self.ratings, ratings)

        visitors = pc.coalesce(
            *(events[n] for n in ("user_id", "session_id", "order_id") if n in names)
        )
        self._busy.update(_tally(visitors, over=len(events) // 1000))  # so off by 0.1% at most
        if self.events < SAMPLE_ROWS:
            self._sample.append(pa.record_batch({"visitor": visitors, "item": events["item_id"]}))
        self.events += len(events)

    def summary(self, zone: tzinfo, ordered: bool) -> list[str]:
        types = ", ".join(f"{count:,} {name}" for name, count in self.types.most_common())
        found = [f"Read {self.events:,} events: {types}."]
        if self.span:
            first, last = (f"{moment.astimezone(zone):%Y-%m-%d %H:%M}" for moment in self.span)
            found.append(f"They run from {first} to {last} ({zone}).")
        if self.untimed:
            order = (
                "They keep the rows' order"
                if ordered
                else "See --ordered, if the rows have an order"
            )
            found.append(f"Events with no time: {self.untimed:,}. {order}.")
        if self.ratings:
            found.append(f"Ratings run from {self.ratings[0]:g} to {self.ratings[1]:g}.")
        return found

    def warnings(self) -> list[str]:
        found = []
        for visitor, count in self._busy.most_common(1):
            if count >= max(self.events / 10, 10):
                found.append(
                    f"One user, {quoted(visitor)}, has {count / self.events:.0%} of all events. "
                    "If that id stands for all guests, or for a robot, empty it in the file."
                )
        pairs = pa.Table.from_batches(self._sample).group_by(["visitor", "item"]).aggregate([])
        items_each = pc.value_counts(pairs["visitor"]).field("counts")
        repeaters = pc.greater(items_each, 1).true_count
        if repeaters < FEW_VISITORS or (
            self.events <= SAMPLE_ROWS and repeaters < len(items_each) / 20
        ):
            found.append(
                f"Too few users have two items or more: {repeaters:,} of {len(items_each):,}. "
                "Lists are learnt from items that share a user, so they will lean on popularity."
            )
        if self.future:
            found.append(
                f"Events dated in the future: {self.future:,}. Check the dates and their order."
            )
        return found


def _tally(cells: Cells, over: int = 0) -> dict[str, int]:
    counts = cells.value_counts()
    common = counts.filter(pc.greater(counts.field("counts"), over))
    return {each["values"]: each["counts"] for each in common.to_pylist()}


def _widened(span: list, values: pa.Array) -> list:
    ends = [*span, *(end for end in pc.min_max(values).as_py().values() if end is not None)]
    return [min(ends), max(ends)] if ends else []
