"""An inverted index in one sorted array. An entry is the high bits of a hash over an item's key.

The index has two segments: the items as they were at training, and those read since.
"""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, kernel

Entries = NDArray[np.uint64]
Segments = tuple[Entries, Entries]

# A run is all of a segment's entries with one hash. It answers one group of probes, such as a
# word's singular and plural, and has a worth in thousandths.
Runs = NDArray[np.int64]
SEGMENT, START, STOP, GROUP, WORTH = range(5)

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


@kernel
def _bisect(entries: Entries, start: int, stop: int, wanted: np.uint64) -> int:
    """The first place not below `wanted`."""
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if entries[middle] < wanted else (start, middle)
    return start


@kernel
def _seek(entries: Entries, start: int, stop: int, wanted: np.uint64) -> int:
    """The same for a place that is likely to be near: strides double until they pass it."""
    stride = 1
    while start + stride < stop and entries[start + stride] < wanted:
        start += stride
        stride *= 2
    return _bisect(entries, start, min(stop, start + stride), wanted)


@kernel
def find_runs(
    segments: Segments,
    probes: Entries,
    groups: Ints,
    probe_worth: Floats,
    slots: Entries,
    slot_worth: Floats,
) -> Runs:
    """Where each probe occurs in each slot. An entry's hash is its word's xor its slot's.

    `slot_worth` has a row for the probes of group 0 and one for the rest; 0 skips the slot.
    """
    runs = np.empty((2 * len(probes) * len(slots), 5), np.int64)
    found = 0
    for probe in range(len(probes)):
        for slot in range(len(slots)):
            worth = probe_worth[probe] * slot_worth[min(groups[probe], 1), slot]
            first = (probes[probe] ^ slots[slot]) & ~ITEM
            for segment in range(2 if worth else 0):
                entries = segments[segment]
                start = _bisect(entries, 0, len(entries), first)
                stop = _seek(entries, start, len(entries), first | ITEM)
                if start < stop:
                    run = runs[found]
                    run[SEGMENT], run[START], run[STOP] = segment, start, stop
                    run[GROUP], run[WORTH] = groups[probe], 1000 * worth + 0.5
                    found += 1
    return runs[:found]


@kernel
def centroid(
    segments: Segments, stale: Mask, runs: Runs, groups: int, vectors: Floats, hidden: Mask
) -> tuple[Floats, Floats]:
    """The unit vector along Σ rarity × the mean vector of a group's items, and each rarity.

    `hidden` items add nothing.
    """
    holders, rarity = np.zeros(groups, np.float32), np.zeros(groups, np.float32)
    for run in runs:
        holders[run[GROUP]] += run[STOP] - run[START]
        rarity[run[GROUP]] = np.log1p(len(stale) / holders[run[GROUP]])
    total, size = np.zeros(vectors.shape[1], np.float32), min(len(stale), len(hidden))
    for run in runs:
        length = run[STOP] - run[START]
        taken = min(SAMPLE, length)
        weight = np.float32(rarity[run[GROUP]] * length / (holders[run[GROUP]] * taken))
        for step in range(taken):
            item = np.int64(segments[run[SEGMENT]][run[START] + step * length // taken] & ITEM)
            if item < size and not hidden[item] and (run[SEGMENT] or not stale[item]):
                for axis in range(len(total)):
                    total[axis] += weight * vectors[item, axis]
    square = 1e-12
    for value in total:
        square += float(value * value)
    for axis in range(len(total)):
        total[axis] /= np.sqrt(square)
    return total, rarity


@kernel
def holders(segments: Segments, stale: Mask, runs: Runs, eligible: Mask, limit: int) -> Ints:
    """The first `limit` eligible items of the runs. An item comes once for each run that has it."""
    items = np.empty(limit, np.int32)
    found, size = 0, min(len(stale), len(eligible))
    for run in runs:
        for entry in segments[run[SEGMENT]][run[START] : run[STOP]]:
            item = np.int64(entry & ITEM)
            if item < size and eligible[item] and (run[SEGMENT] or not stale[item]):
                items[found] = item
                found += 1
                if found == limit:
                    return items
    return items[:found]


@kernel
def best_matches(segments: Segments, stale: Mask, runs: Runs, groups: int, items: Ints) -> Floats:
    """For each group and each item (ascending), the greatest worth of a run that has the item."""
    best = np.zeros((groups, len(items)), np.float32)
    for run in runs:
        entries, start, stop = segments[run[SEGMENT]], run[START], run[STOP]
        hashed, row = entries[start] & ~ITEM, best[run[GROUP]]
        for place in range(len(items)):
            wanted = hashed | np.uint64(items[place])
            if entries[start] < wanted:
                start = _seek(entries, start, stop, wanted)
                if start == stop:
                    break
            if entries[start] == wanted and (run[SEGMENT] or not stale[items[place]]):
                row[place] = max(row[place], run[WORTH] / 1000)
    return best


@kernel
def cosines(vectors: Floats, items: Ints, vector: Floats) -> Floats:
    found = np.empty(len(items), np.float32)
    for place in range(len(items)):
        dot, row = np.float32(0), vectors[items[place]]
        for axis in range(len(vector)):
            dot += row[axis] * vector[axis]
        found[place] = dot
    return found
