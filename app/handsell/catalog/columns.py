"""One field of every item, as arrays that grow in place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from handsell.algorithms.arrays import Ints, Mask
from handsell.items import composed

Scalar = TypeVar("Scalar", bound=np.generic)
Hashes = NDArray[np.uint64]
Rows = slice | Ints  # every item of a snapshot, or a few that have changed
Packed = dict[str, Any]  # arrays, JSON scalars, and more such dictionaries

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


def assign(array: NDArray[Scalar], keys: Ints, values: NDArray[Scalar]) -> None:
    """Writes only what differs, since a write makes a shared page private."""
    bits = f"u{array.itemsize}"  # so that NaN equals NaN
    differs = array[keys].view(bits) != values.view(bits)
    array[keys[differs]] = values[differs]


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
        assign(self.values, keys, np.array(values, np.float64))

    def clear(self, keys: Ints) -> None:
        if not self.missing(keys).all():
            self.put(keys, [None] * len(keys))

    def packed(self) -> Packed:
        return vars(self)

    def missing(self, rows: Rows) -> Mask:
        return np.isnan(self.values[rows])

    def labels(self, key: int) -> list[float]:
        value = self.values.item(key)
        return [value] if value == value else []

    def holds_any(self, labels: Collection[Any], rows: Rows) -> Mask:
        return np.isin(self.values[rows], list(labels))


class TextColumn:
    """Only a 64-bit hash of each text, composed, is kept, which is all that equality needs."""

    def __init__(self, size: int):
        self.digests: Hashes = np.zeros(size, np.uint64)  # 0 is missing

    def reserve(self, size: int) -> None:
        self.digests = with_room(self.digests, size)

    def put(self, keys: Ints, values: Sequence[Any]) -> None:
        digests = np.zeros(len(keys), np.uint64)
        filled = np.fromiter(map(bool, values), bool, len(values))
        digests[filled] = np.fromiter(hashes_of(map(composed, filter(None, values))), np.uint64)
        assign(self.digests, keys, digests)

    def clear(self, keys: Ints) -> None:
        if self.digests[keys].any():
            self.put(keys, [None] * len(keys))

    def packed(self) -> Packed:
        return vars(self)

    def missing(self, rows: Rows) -> Mask:
        return self.digests[rows] == 0

    def labels(self, key: int) -> list[int]:
        digest = self.digests.item(key)
        return [digest] if digest else []

    def holds_any(self, labels: Collection[Any], rows: Rows) -> Mask:
        return _among(self.digests[rows], labels)


class ListColumn(TextColumn):
    """The entries' hashes lie end to end, and a list's digest is their sum.

    An edit appends new entries and abandons the old.
    """

    def __init__(self, size: int):
        super().__init__(size)
        self._starts: Ints = np.zeros(size, np.int32)
        self._counts: Ints = np.zeros(size, np.int32)
        self._hashes: Hashes = np.empty(0, np.uint64)
        self._owners: Ints = np.empty(0, np.int32)
        self._used = 0

    def reserve(self, size: int) -> None:
        super().reserve(size)
        self._starts, self._counts = with_room(self._starts, size), with_room(self._counts, size)

    def put(self, keys: Ints, values: Sequence[Any]) -> None:
        lists = [dict.fromkeys(map(composed, value or ())) for value in values]
        counts = np.fromiter(map(len, lists), np.int32, len(lists))
        hashes = np.fromiter(hashes_of(chain.from_iterable(lists)), np.uint64, counts.sum())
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

    def packed(self) -> Packed:
        """Without the abandoned entries."""
        owners = self._owners[: self._used]
        kept = np.arange(self._used) >= self._starts[owners]
        used = int(kept.sum())
        return vars(self) | {
            "_starts": np.append(0, kept.cumsum()).astype(np.int32)[self._starts],
            "_hashes": with_room(self._hashes[: self._used][kept], used + 1),
            "_owners": with_room(owners[kept], used + 1),
            "_used": used,
        }

    def labels(self, key: int) -> list[int]:
        start = self._starts.item(key)
        return self._hashes[start : start + self._counts.item(key)].tolist()

    def holds_any(self, labels: Collection[Any], rows: Rows) -> Mask:
        if not isinstance(rows, slice):
            wanted = set(labels)
            return np.array([not wanted.isdisjoint(self.labels(key)) for key in rows], bool)
        entries = np.flatnonzero(_among(self._hashes[: self._used], labels))
        owners = self._owners[entries]
        holds = np.zeros(len(self.digests), bool)
        holds[owners[entries >= self._starts[owners]]] = True
        return holds[rows]


Column = NumberColumn | TextColumn


def _among(hashes: Hashes, labels: Collection[int]) -> Mask:
    """`np.isin` makes a pass for each label, so against many the top 16 bits are sifted first."""
    wanted = np.array(list(labels), np.uint64)
    if len(wanted) < 8:
        return np.isin(hashes, wanted, kind="sort")
    sieve = np.zeros(2**16, bool)
    sieve[wanted >> 48] = True
    found = sieve.take((hashes >> 48).view(np.int64))
    found[found] = np.isin(hashes[found], wanted)
    return found
