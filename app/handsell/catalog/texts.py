"""A text for each key, and the way back, with no Python object for a text that came packed."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from handsell.algorithms.arrays import Ints
from handsell.catalog.columns import NO_KEYS, Packed, hashes_of

CHUNK = 4096  # texts packed or unpacked at once

_NO_LINES, _START = np.empty(0, np.uint8), np.zeros(1, np.int64)


class Texts(Sequence[str]):
    """Lines of UTF-8, and beside them the texts written since. No id or JSON has a line break."""

    def __init__(self, lines: NDArray[np.uint8] = _NO_LINES, starts: NDArray[np.int64] = _START):
        self._lines, self._starts = lines, starts
        self._packed = self._size = len(starts) - 1
        self._rewritten: dict[int, str] = {}
        self._added: list[str] = []

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> list[str]: ...
    def __getitem__(self, key: int | slice) -> str | list[str]:
        if isinstance(key, slice):
            return list(self)[key]
        if key >= self._packed:
            return self._added[key - self._packed]
        return self._rewritten[key] if key in self._rewritten else self._read(key, key + 1)

    def __iter__(self) -> Iterator[str]:
        chunks = map(self._chunk, range(0, self._packed, CHUNK))
        return islice(chain(chain.from_iterable(chunks), self._added), self._size)

    def first(self, count: int) -> Self:
        """A view, which takes no memory of its own."""
        view = copy.copy(self)
        view._size = min(count, self._size)
        return view

    def put(self, keys: Sequence[int], texts: Sequence[str]) -> None:
        """A key that is passed over has an empty text."""
        size = max(self._size, max(keys) + 1)
        self._added += [""] * (size - self._size)
        for key, text in zip(keys, texts, strict=True):
            if key >= self._packed:
                self._added[key - self._packed] = text
            elif text != self[key]:
                self._rewritten[key] = text
        self._size = size

    def packed(self) -> Packed:
        lines, starts, texts = bytearray(), [_START], iter(self)
        while chunk := list(islice(texts, CHUNK)):
            part = "\n".join([*chunk, ""]).encode()
            breaks = np.flatnonzero(np.frombuffer(part, np.uint8) == ord("\n"))
            starts.append(len(lines) + breaks + 1)
            lines += part
        return {"lines": np.frombuffer(lines, np.uint8), "starts": np.concatenate(starts)}

    def _read(self, start: int, stop: int) -> str:
        return (
            self._lines[self._starts.item(start) : self._starts.item(stop) - 1].tobytes().decode()
        )

    def _chunk(self, start: int) -> list[str]:
        texts = self._read(start, min(start + CHUNK, self._packed)).split("\n")
        if self._rewritten:
            return [self._rewritten.get(key, text) for key, text in enumerate(texts, start)]
        return texts


class Keys(Mapping[str, int]):
    """The key of each id. Packed keys lie in buckets by their id's hash, about one in each."""

    def __init__(self, ids: Texts, keys: Ints = NO_KEYS, buckets: Ints = NO_KEYS):
        self._ids, self._keys, self._buckets = ids, keys, buckets
        self._packed = len(keys)
        self._added: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __getitem__(self, item_id: str) -> int:
        if (key := self.get(item_id)) is None:
            raise KeyError(item_id)
        return key

    def get(self, item_id: str, default: Any = None) -> Any:
        if self._packed:
            bucket = xxh3_64_intdigest(item_id.encode(errors="replace")) % self._packed
            for place in range(self._buckets.item(bucket), self._buckets.item(bucket + 1)):
                if self._ids[key := self._keys.item(place)] == item_id:
                    return key
        return self._added.get(item_id, default)

    def put(self, ids: Sequence[str], keys: Sequence[int]) -> None:
        self._added.update(zip(ids, keys, strict=True))

    def packed(self) -> Packed:
        count = len(self._ids)
        buckets = (np.fromiter(hashes_of(self._ids), np.uint64, count) % count).astype(np.int32)
        starts = np.append(0, np.bincount(buckets, minlength=count).cumsum())
        return {"keys": buckets.argsort().astype(np.int32), "buckets": starts.astype(np.int32)}
