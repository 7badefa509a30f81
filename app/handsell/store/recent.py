"""The newest events, kept up to date by reading only the visitors who changed."""

from collections.abc import Iterable
from itertools import chain
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from handsell.events import Kind
from handsell.history import NO_ORDER
from handsell.store import blocks, visitors
from handsell.store.blocks import Loose
from handsell.store.database import Connection, Database, Head

MOST_OF_ONE_VISITOR = 1000  # or one busy client could push everyone else out
SAMPLE = 4000  # blocks, from which is guessed how far back the newest events reach


class Recent:
    def __init__(self, database: Database, limit: int):
        self._database, self._limit = database, limit
        self._lock = Lock()
        self._head = Head(imports=-1)
        self._kept = blocks.joined([])

    def refreshed(self) -> Loose:
        with self._lock, self._database.reading() as tx:
            if (tx.head.imports, tx.head.expiries) != (self._head.imports, self._head.expiries):
                self._kept = self._read_all(tx)
            elif changed := self._changed(tx):
                others = _only(self._kept, ~np.isin(self._kept.visitors, changed))
                theirs = blocks.scan(tx, "visitor = ANY(?)", changed, labels=False)
                self._kept = self._newest(chain([others], theirs))
            self._head = tx.head
            return self._kept

    def _read_all(self, tx: Connection) -> Loose:
        """Exact whatever the guess: one that proves too late is followed by an earlier one."""
        for floor in self._guesses(tx):
            found = self._newest(blocks.scan(tx, "newest >= ?", floor, labels=False), floor)
            if len(found.events) == self._limit:
                return found
        return self._newest(blocks.scan(tx, labels=False))

    def _guesses(self, tx: Connection) -> list[float]:
        """Times since which there seem to be enough events, and four times as many."""
        step = 1 + tx.head.blocks // SAMPLE
        some = blocks.scan(tx, "id = ANY(?)", [*range(0, tx.head.blocks, step)], labels=False)
        times = self._newest(some).events["time"][::-1]
        enough = 3 * self._limit // (2 * step)
        return [float(times[place]) for place in (enough, 4 * enough) if place < len(times)]

    def _changed(self, tx: Connection) -> list[int]:
        heirs = visitors.departed(tx, self._head.departures)
        written = (
            "(SELECT DISTINCT +visitor AS key FROM blocks WHERE id >= ? AND import = 0) AS new"
        )
        keys = [key for (key,) in tx.gather("key", written, self._head.blocks)]
        return [*heirs, *heirs.values(), *keys]

    def _newest(self, parts: Iterable[Loose], floor: float = NO_ORDER) -> Loose:
        """Oldest first, in memory that the limit bounds."""
        held: list[Loose] = []
        size = 0
        for part in parts:
            wanted = (part.events["kind"] != Kind.IMPRESSION) & (part.events["time"] >= floor)
            held.append(_only(part, wanted))
            size += len(held[-1].events)
            if size > 2 * self._limit:
                held = [self._trimmed(held)]
                if (size := len(held[0].events)) == self._limit:
                    floor = held[0].events["time"][0]
        return self._trimmed(held)

    def _trimmed(self, parts: list[Loose]) -> Loose:
        owners, events, _ = blocks.joined(parts)
        rows = events["time"].argsort(kind="stable")
        rows = np.delete(rows, _surplus(owners[rows]))[-self._limit :]
        return Loose(owners[rows], events.take(rows), b"")


def _surplus(owners: blocks.Keys) -> NDArray[np.intp]:
    """The places of all but each visitor's last events."""
    order, most = owners.argsort(kind="stable"), MOST_OF_ONE_VISITOR
    return order[:-most][owners[order[:-most]] == owners[order[most:]]]


def _only(loose: Loose, wanted: NDArray[np.bool_]) -> Loose:
    return Loose(loose.visitors[wanted], loose.events.compress(wanted), b"")
