"""Arrays derived from the columns, kept until an edit or the passing of time spoils them."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Ints
from handsell.catalog.columns import Rows

MAX_BYTES = 64 * 2**20
MAX_ENTRIES = 2048
MAX_PATCHED = 2000  # beyond this many changed items, starting afresh is quicker

# Held to write columns and to derive from them, so that no half-made edit is ever seen or kept.
COLUMNS_LOCK = threading.RLock()


class Moment:
    """A time, and the span around it in which the comparisons made so far come out the same."""

    __slots__ = ("after", "at", "before")

    def __init__(self, at: float, after: float = -math.inf, before: float = math.inf):
        self.at, self.after, self.before = at, after, before

    def compared_with(self, times: NDArray[np.float64]) -> None:
        self.after = float(times[times <= self.at].max(initial=self.after))
        self.before = float(times[times >= self.at].min(initial=self.before))

    def covers(self, at: float) -> bool:
        return self.after < at < self.before or at == self.at


class Edition(NamedTuple):
    """Which snapshot asks, and the keys that each of its latest edits touched, oldest first."""

    version: int = 0
    size: int = 0
    edits: tuple[Ints, ...] = ()

    def after(self, keys: Ints, size: int) -> "Edition":
        edits = (*self.edits[-255:], keys) if len(keys) <= MAX_PATCHED else ()
        return Edition(self.version + 1, size, edits)

    def changed_since(self, version: int) -> Ints | None:
        """None when it is too long ago, or too much, to be worth patching."""
        if not 0 < self.version - version <= len(self.edits):
            return None
        keys = np.concatenate(self.edits[version - self.version :])
        return keys if len(keys) <= MAX_PATCHED else None


class Entry(NamedTuple):
    version: int
    moment: Moment
    values: NDArray[Any]


Derive = Callable[[Rows, Moment], NDArray[Any]]


class Memo:
    """Shared by a catalogue's snapshots. After an edit, only the edited rows are derived again."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Entry] = {}
        self._bytes = 0

    def recall(self, name: Hashable, edition: Edition, at: float, derive: Derive) -> NDArray[Any]:
        """The result is shared with other callers, who must not write to it."""
        entry = self._entries.get(name)
        if entry and entry.version == edition.version and entry.moment.covers(at):
            return entry.values
        with COLUMNS_LOCK:
            fresh = _patched(entry, edition, at, derive) if entry else None
            if fresh is None:
                moment = Moment(at)
                fresh = Entry(edition.version, moment, derive(slice(edition.size), moment))
            if not entry or entry.version <= edition.version:
                self._keep(name, fresh)
        return fresh.values

    def _keep(self, name: Hashable, entry: Entry) -> None:
        self._forget(name)
        while self._entries and (self._bytes > MAX_BYTES or len(self._entries) >= MAX_ENTRIES):
            self._forget(next(iter(self._entries)))
        self._entries[name] = entry
        self._bytes += entry.values.nbytes

    def _forget(self, name: Hashable) -> None:
        if entry := self._entries.pop(name, None):
            self._bytes -= entry.values.nbytes


def _patched(entry: Entry, edition: Edition, at: float, derive: Derive) -> Entry | None:
    changed = edition.changed_since(entry.version)
    if changed is None or not entry.moment.covers(at):
        return None
    moment = Moment(at, entry.moment.after, entry.moment.before)
    values = np.empty((edition.size, *entry.values.shape[1:]), entry.values.dtype)
    values[: len(entry.values)] = entry.values
    values[changed] = derive(changed, moment)
    return Entry(edition.version, moment, values)
