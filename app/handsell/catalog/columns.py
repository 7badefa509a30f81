"""One field of every item, as arrays that grow in place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from handsell.algorithms.arrays import Ints, Mask

Scalar = TypeVar("Scalar", bound=np.generic)
Hashes = NDArray[np.uint64]
Rows = slice | Ints  # every item of a snapshot, or a few that have changed

NO_KEYS: Ints = np.empty(0, np.int32)


def with_room(array: NDArray[Scalar], rows: int, fill: float = 0) -> NDArray[Scalar]:
    """The array if it has that many rows, else a copy with enough spare to make appends cheap."""
    if rows <= len(array):
        return array
    larger = np.zeros((rows + rows // 4, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


def hash_of(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def hashes_of(texts: Iterable[str]) -> Iterator[int]:
    return map(xxh3_64_intdigest, map(str.encode, texts))


class NumberColumn:
    """Numbers, booleans as 0 and 1, or dates as Unix seconds. NaN is missing."""

    def __init__(self, size: int = 0):
        self.values: NDArray[np.float64] = np.full(size, np.nan)

    def reserve(self, size: int) -> None:
        self.values = with_room(self.values, size, np.nan)

    def put(self, keys: Ints, values: Sequence[Any]) -> None:
        self.values[keys] = np.array(values, np.float64)

    def clear(self, keys: Ints) -> None:
        self.values[keys] = np.nan

    def missing(self, rows: Rows) -> Mask:
        return np.isnan(self.values[rows])

    def labels(self, key: int) -> list[float]:
        value = self.values.item(key)
        return [value] if value == value else []

    def holds_any(self, labels: Collection[Any], rows: Rows) -> Mask:
        return np.isin(self.values[rows], list(labels))


class TextColumn:
    """Texts or lists of text. Only 64-bit hashes are kept, which is all that equality needs.

    The hashes lie end to end, and an edit appends new ones and abandons the old.
    """

    def __init__(self, size: int):
        self.digests: Hashes = np.zeros(size, np.uint64)  # the sum of an item's hashes; 0 for none
        self._starts: Ints = np.zeros(size, np.int32)
        self._counts: Ints = np.zeros(size, np.int32)
        self._hashes: Hashes = np.empty(0, np.uint64)
        self._owners: Ints = np.empty(0, np.int32)
        self._used = 0

    def reserve(self, size: int) -> None:
        self.digests = with_room(self.digests, size)
        self._starts = with_room(self._starts, size)
        self._counts = with_room(self._counts, size)

    def put(self, keys: Ints, values: Sequence[Any]) -> None:
        lists = [() if not value else (value,) if type(value) is str else value for value in values]
        counts = np.fromiter(map(len, lists), np.int32, len(lists))
        hashes = np.fromiter(hashes_of(chain.from_iterable(lists)), np.uint64)
        digests = np.zeros(len(keys), np.uint64)
        np.add.at(digests, np.repeat(np.arange(len(keys)), counts), hashes)

        changed = digests != self.digests[keys]
        hashes, keys, counts = hashes[np.repeat(changed, counts)], keys[changed], counts[changed]
        start, stop = self._used, self._used + len(hashes)
        self._hashes, self._owners = with_room(self._hashes, stop), with_room(self._owners, stop)
        self._hashes[start:stop], self._owners[start:stop] = hashes, np.repeat(keys, counts)
        self._starts[keys], self._counts[keys] = start + np.cumsum(counts) - counts, counts
        self.digests[keys] = digests[changed]
        self._used = stop

    def clear(self, keys: Ints) -> None:
        if self.digests[keys].any():
            self.put(keys, [None] * len(keys))

    def missing(self, rows: Rows) -> Mask:
        return self.digests[rows] == 0

    def labels(self, key: int) -> list[int]:
        start = self._starts.item(key)
        return self._hashes[start : start + self._counts.item(key)].tolist()

    def holds_any(self, labels: Collection[Any], rows: Rows) -> Mask:
        if not isinstance(rows, slice):
            wanted = set(labels)
            return np.array([not wanted.isdisjoint(self.labels(key)) for key in rows], bool)
        entries = np.flatnonzero(
            np.isin(self._hashes[: self._used], np.array(list(labels), np.uint64))
        )
        owners = self._owners[entries]
        holds = np.zeros(len(self.digests), bool)
        holds[owners[entries >= self._starts[owners]]] = True
        return holds[rows]


Column = NumberColumn | TextColumn
