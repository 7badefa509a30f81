"""An inverted index in one sorted array. An entry is the high bits of a hash over an item's key.

The index has two segments: the items as they were at training, and those read since.
"""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, inlined, kernel

Entries = NDArray[np.uint64]
Segments = tuple[Entries, Entries]
Runs = NDArray[np.int64]  # a row for each run of entries with one hash, with these columns:
SEGMENT, START, STOP, PROBE, SLOT = range(5)

ITEM = np.uint64(2**26 - 1)
SAMPLE = 24  # items of a run that stand for its meaning


def entries_of(hashes: Entries, items: NDArray[np.integer]) -> Entries:
    entries = hashes & ~ITEM
    entries |= items.astype(np.uint32)
    entries.sort()
    return entries


def items_of(entries: Entries) -> Ints:
    return (entries & ITEM).astype(np.int32)


def with_replaced(entries: Entries, items: Ints, fresh: Entries) -> Entries:
    kept = entries[~np.isin(items_of(entries), items)]
    return np.insert(kept, np.searchsorted(kept, fresh), fresh)


@inlined
def _seek(entries: Entries, start: int, stop: int, wanted: np.uint64) -> int:
    """The first place not below `wanted`. Strides double, so a near one is found soon."""
    stride = 1
    while start + stride < stop and entries[start + stride] < wanted:
        start += stride
        stride *= 2
    stop = min(stop, start + stride)
    while start < stop:
        middle = (start + stop) // 2
        if entries[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def find_runs(segments: Segments, probes: Entries, slots: Entries) -> Runs:
    """Where each probed word occurs in each slot. An entry's hash is its word's xor its slot's."""
    runs = np.empty((2 * len(probes) * len(slots), 5), np.int64)
    found = 0
    for probe in range(len(probes)):
        for slot in range(len(slots)):
            first = (probes[probe] ^ slots[slot]) & ~ITEM
            for segment in range(2):
                entries = segments[segment]
                start = _seek(entries, 0, len(entries), first)
                stop = _seek(entries, start, len(entries), first | ITEM)
                if start < stop:
                    run = runs[found]
                    run[SEGMENT], run[START], run[STOP] = segment, start, stop
                    run[PROBE], run[SLOT] = probe, slot
                    found += 1
    return runs[:found]


@kernel
def centroid(
    segments: Segments, stale: Mask, runs: Runs, weights: Floats, vectors: Floats
) -> Floats:
    """The weighted sum, over runs, of the mean vector of their items."""
    total = np.zeros(vectors.shape[1], np.float32)
    for row in range(len(runs)):
        segment, start, stop = runs[row, SEGMENT], runs[row, START], runs[row, STOP]
        taken = min(SAMPLE, stop - start)
        weight = np.float32(weights[row] / taken)
        for step in range(taken):
            item = np.int64(segments[segment][start + step * (stop - start) // taken] & ITEM)
            if item < len(stale) and (segment or not stale[item]):
                for axis in range(len(total)):
                    total[axis] += weight * vectors[item, axis]
    return total


@kernel
def holders(segments: Segments, stale: Mask, runs: Runs, eligible: Mask, limit: int) -> Ints:
    """The first `limit` eligible items of the runs. An item comes once for each run that has it."""
    items = np.empty(limit, np.int32)
    found, size = 0, min(len(stale), len(eligible))
    for row in range(len(runs)):
        segment = runs[row, SEGMENT]
        for entry in segments[segment][runs[row, START] : runs[row, STOP]]:
            item = np.int64(entry & ITEM)
            if item < size and eligible[item] and (segment or not stale[item]):
                items[found] = item
                found += 1
                if found == limit:
                    return items
    return items[:found]


@kernel
def best_matches(
    segments: Segments,
    stale: Mask,
    runs: Runs,
    groups: Ints,
    worth: Floats,
    items: Ints,
    width: int,
) -> Floats:
    """For each group of runs and each item (ascending), the greatest worth of a run that has it."""
    best = np.zeros((width, len(items)), np.float32)
    for row in range(len(runs)):
        segment, start, stop = runs[row, SEGMENT], runs[row, START], runs[row, STOP]
        entries = segments[segment]
        hashed = entries[start] & ~ITEM
        for place in range(len(items)):
            wanted = hashed | np.uint64(items[place])
            start = _seek(entries, start, stop, wanted)
            if start == stop:
                break
            if entries[start] == wanted and (segment or not stale[items[place]]):
                best[groups[row], place] = max(best[groups[row], place], worth[row])
    return best
