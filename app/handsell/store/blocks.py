"""Events on disk: packed in blocks, each of one visitor.

A block holds `history.EVENT` records, and for each a line of labels: its event, order and
recommendation ids, with tabs between. Joining blocks end to end gives a block, which the database
can do by itself. A write appends a block, and a visitor's small blocks are now and then joined, so
neither reading a history nor adding to one touches many rows.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from handsell.events import Kind
from handsell.history import EVENT, EventLog
from handsell.store.database import Connection

FULL = 1024  # events in a block that is joined no further
MAX_SMALL_BLOCKS = 16
MAX_APPENDED = 4 * FULL  # in one block, so that a page of blocks fits in memory

Keys = NDArray[np.int64]
Events = NDArray[np.void]


class Loose(NamedTuple):
    """Events with the visitor and the line of labels of each."""

    visitors: Keys
    events: Events
    lines: bytes

    def labels(self) -> list[list[str]]:
        """The event, order and recommendation id of each event; empty where it has none."""
        return [line.split("\t") for line in self.lines.decode().split("\n")[:-1]]

    def line_ends(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.frombuffer(self.lines, np.uint8) == ord("\n")) + 1

    def credited(self) -> NDArray[np.bool_]:
        """Which events, other than impressions, have a recommendation id."""
        last = np.frombuffer(self.lines, np.uint8)[self.line_ends() - 2]
        return (last != ord("\t")) & (self.events["kind"] != Kind.IMPRESSION)

    def take(self, rows: NDArray[np.intp]) -> Self:
        lines = self.lines.splitlines(keepends=True)
        taken = b"".join([lines[row] for row in rows.tolist()])
        return type(self)(self.visitors[rows], self.events.take(rows), taken)

    def order(self) -> NDArray[np.intp]:
        return np.lexsort((self.events["time"], self.visitors))


def append(tx: Connection, loose: Loose, import_number: int = 0) -> None:
    """Store events that are grouped by visitor."""
    visitors, events, lines = loose
    if not len(events):
        return
    begins = np.ones(len(events), bool)
    begins[1:] = visitors[1:] != visitors[:-1]
    begins[::MAX_APPENDED] = True
    starts = np.flatnonzero(begins)
    bounds = np.append(starts, len(events))
    rows = zip(
        range(tx.head.blocks, tx.head.blocks + len(starts)),
        visitors[starts].tolist(),
        [import_number] * len(starts),
        np.diff(bounds).tolist(),
        np.maximum.reduceat(events["time"], starts).tolist(),
        np.add.reduceat(loose.credited(), starts).tolist(),
        _cut(events.tobytes(), bounds * EVENT.itemsize),
        _cut(lines, np.append(0, loose.line_ends())[bounds]),
        strict=True,
    )
    tx.insert("blocks", list(rows))
    tx.head.blocks += len(starts)


def _cut(data: bytes, bounds: NDArray[np.intp]) -> list[bytes]:
    return [data[start:end] for start, end in pairwise(bounds.tolist())]


def join_small(tx: Connection, visitors: list[int]) -> None:
    """Join the small blocks of those visitors who have many."""
    small = f"blocks WHERE visitor = ANY(?) AND import <= ? AND size < {FULL}"
    many = f"(SELECT visitor FROM {small} GROUP BY visitor HAVING count(*) >= ?) AS many"
    found = tx.gather("visitor", many, visitors, tx.head.imports, MAX_SMALL_BLOCKS)
    if not found:
        return
    chosen = [visitor for (visitor,) in found], tx.head.imports
    join = f"""
        INSERT INTO blocks
        SELECT row_number() OVER () - 1 + ?, visitor, 0, sum(size), max(newest), sum(credited),
            string_agg(events, '' ORDER BY id), string_agg(labels, '' ORDER BY id)
        FROM {small} GROUP BY visitor
    """
    tx.rows(join, tx.head.blocks, *chosen)
    tx.rows(f"DELETE FROM {small} AND +id < ?", *chosen, tx.head.blocks)
    tx.head.blocks += len(found)


def scan(
    tx: Connection, where: str = "TRUE", *parameters: object, labels: bool = True
) -> Iterator[Loose]:
    """Visible events by visitor, each visitor's in the order of arrival, in parts."""
    sql = f"""
        SELECT visitor, size, events {", labels" * labels} FROM blocks
        WHERE import <= ? AND {where} ORDER BY visitor, id
    """
    for page in tx.pages(sql, tx.head.imports, *parameters):
        visitors, sizes, packed, *lines = zip(*page, strict=True)
        events = np.frombuffer(bytearray().join(packed), EVENT)
        yield Loose(np.repeat(visitors, sizes), events, b"".join(lines[0]) if labels else b"")


def credited(tx: Connection, since: float) -> Iterator[tuple[str, int, float]]:
    for part in scan(tx, "credited > 0 AND newest >= ?", since):
        rows = np.flatnonzero(part.credited() & (part.events["time"] >= since))
        found = part.take(rows)
        lists = [recommendation for _, _, recommendation in found.labels()]
        kinds, times = found.events["kind"].tolist(), found.events["time"].tolist()
        yield from zip(lists, kinds, times, strict=True)


def of_visitors(tx: Connection, visitors: list[int], *, labels: bool = True) -> Loose:
    return joined(scan(tx, "visitor = ANY(?)", visitors, labels=labels))


def joined(parts: Iterable[Loose]) -> Loose:
    nothing = Loose(np.empty(0, np.int64), np.empty(0, EVENT), b"")
    visitors, events, lines = zip(nothing, *parts, strict=True)
    packed = np.frombuffer(bytearray().join(events), EVENT)
    return Loose(np.concatenate(visitors), packed, b"".join(lines))


def unpacked(packed: bytes) -> Events:
    """One visitor's events, oldest first."""
    events = np.frombuffer(bytearray(packed), EVENT)
    return events.take(events["time"].argsort(kind="stable"))


def event_log(tx: Connection) -> EventLog:
    sizes = "SELECT visitor, CAST(sum(size) AS BIGINT) FROM blocks WHERE import <= ?"
    pages = tx.pages(f"{sizes} GROUP BY visitor ORDER BY visitor", tx.head.imports)
    visitors, counts = np.concatenate([np.empty((0, 2), np.int64), *pages]).T
    starts = np.append(0, np.cumsum(counts))
    events = np.empty(starts[-1], EVENT)
    filled = 0
    for part in scan(tx, labels=False):
        events[filled : filled + len(part.events)] = part.events
        filled += len(part.events)

    # Only visitors with an event that arrived late need sorting.
    late = np.flatnonzero(events["time"][1:] < events["time"][:-1]) + 1
    rows = np.searchsorted(starts, late, side="right") - 1
    for row in np.unique(rows[starts[rows] != late]).tolist():
        history = events[starts[row] : starts[row + 1]]
        history[:] = unpacked(history.tobytes())
    return EventLog(visitors.copy(), starts, events)
