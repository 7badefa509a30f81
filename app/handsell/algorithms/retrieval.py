"""The eligible items whose vectors have the largest dot product with a query.

The first cells (see cells.py) set a bar that rules out all vectors too short to reach it. The rest
are scanned from the most promising down, in rounds that double, until a round adds next to nothing.
So the work follows how hard the query and the filter are. Where few items are eligible, it is
quicker to score just those. Either way, the final order is by exact scores.
"""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, inlined, kernel
from handsell.algorithms.cells import CELL, Codes, Index, build_index
from handsell.algorithms.lanes import (
    LANES,
    above,
    byte_dots,
    load,
    lowest_bit,
    prefetch,
    repeated,
    store,
    total,
)

__all__ = ["Index", "build_index", "nearest"]

FIRST = 8  # cells
SMALL = 64  # cells; an index no larger is scanned whole
SURE = 128  # cells, the most that a search must scan before it may stop
SETTLED = 0.1  # the share of the best that a last round may bring
OPTIMISM = 2.5  # a cell's promise is its centre's score plus this many spreads
DIRECT_COST = 3  # of scoring an item by itself, against scanning it in a cell
SAMPLES, SCATTER = 128, 2654435761  # multiples of this prime fall evenly, in step with no pattern
QUERY_LENGTH = 32_000  # as int16
EVERYTHING = np.inf

Shorts = NDArray[np.int16]
Keys = NDArray[np.int64]  # each holds a score and a number, and the best is the smallest


@inlined
def _key(score: float, number: int) -> np.int64:
    bits = np.int64(np.float32(-score).view(np.int32))
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | number


@inlined
def _score(key: int) -> float:
    return -float(np.int32(key >> 32 ^ (key >> 63 & 0x7FFFFFFF)).view(np.float32))


@inlined
def _number(key: int) -> int:
    return key & 0xFFFFFFFF


@kernel
def _arrange(keys: Keys, size: int, low: int, high: int) -> None:
    """Quicksort keys[:size], only so far that places low to high have what belongs there."""
    stops = np.empty(size + 2, np.int64)
    stops[0], depth, start = size, 0, 0
    while start < high:
        stop = stops[depth]
        if stop - start < 2 or stop <= low:
            start, depth = stop + 1, depth - 1
            continue
        middle, last = start + (stop - start) * 5 // 8, stop - 1
        pivot, keys[middle] = keys[middle], keys[last]
        edge = np.uint64(start)
        for place in range(np.uint64(start), np.uint64(last)):  # no branch to mispredict
            key = keys[place]
            keys[place], keys[edge] = keys[edge], key
            edge += np.uint64(key < pivot)
        keys[last], keys[edge] = keys[edge], pivot
        depth += 1
        stops[depth] = edge


@kernel
def _rank(vectors: Floats, items: Ints, query: Floats, count: int) -> Ints:
    """The best of these items, by exact scores."""
    width, size = len(query), len(items)
    keys, found = np.empty(size, np.int64), 0
    whole = width - width % LANES
    for place in range(size):
        item = items[place]
        for f in range(0, width, LANES):
            prefetch(vectors, items[min(place + 8, size - 1)] * width + f)
        sums = repeated(0)
        for f in range(0, whole, LANES):
            sums += load(vectors, item * width + f) * load(query, f)
        score = total(sums)
        for f in range(whole, width):
            score += vectors[item, f] * query[f]
        known = score != 0
        for f in range(0 if known else width):
            known |= vectors[item, f] != 0
        keys[found] = _key(score, item)
        found += known
    best = np.empty(min(count, found), np.int32)
    _arrange(keys, found, 0, len(best))
    for place in range(len(best)):
        best[place] = _number(keys[place])
    return best


@kernel
def _listed(eligible: Mask, size: int) -> Ints:
    """np.flatnonzero, passing over eight bytes at a time."""
    found = 0
    for item in range(size):
        found += eligible[item]
    items, whole = np.empty(found + 1, np.int32), size - size % 8
    words, found = eligible[:whole].view(np.int64), 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            items[found] = 8 * word + lowest_bit(bits) // 8
            found, bits = found + 1, bits & bits - 1
    for item in range(whole, size):
        items[found] = item
        found += eligible[item]
    return items[:found]


@inlined
def _promises(centres: Codes, spreads: Floats, shorts: Shorts, cells: int) -> Floats:
    """About the best score in each of the first `cells`."""
    promises = np.empty(-(-cells // CELL) * CELL, np.float32)
    for group in range(len(promises) // CELL):
        dots = byte_dots(centres.bytes, group * centres.bytes.strides[0], shorts)
        for lane in range(4):
            at = group * CELL + lane * LANES
            hope = load(spreads, at) * (OPTIMISM * QUERY_LENGTH)
            store(promises, at, dots[lane] * load(centres.scales, at) + hope)
    return promises


@inlined
def _reaching(reaches: Floats, length: float) -> int:
    """How many cells, to the next power of two, hold all the vectors of this length or more."""
    cells = FIRST
    while cells < len(reaches) and reaches[cells] >= length:
        cells *= 2
    return min(cells, len(reaches))


@inlined
def _between(promises: Floats, cells: int, floor: float, ceiling: float, chosen: Ints) -> int:
    """List the cells whose promise is above the floor and not above the ceiling."""
    listed = 0
    for at in range(0, cells, LANES):
        bits = above(load(promises, at), floor) & ~above(load(promises, at), ceiling)
        while bits:
            chosen[listed] = at + lowest_bit(bits)
            listed += chosen[listed] < cells
            bits &= bits - 1
    return listed


@kernel
def _scan(
    items: Ints,
    codes: Codes,
    chosen: Ints,
    shorts: Shorts,
    eligible: Mask,
    keys: Keys,
    found: int,
    keep: int,
) -> int:
    """Add these cells' slots to keys[:found], and leave the `keep` best, with the worst last."""
    bar = _score(keys[keep - 1]) if found == keep else -EVERYTHING
    cell_bytes, scores = codes.bytes.strides[0], np.empty(CELL, np.float32)
    for place, cell in enumerate(chosen):
        last = place == len(chosen) - 1
        if len(codes.bytes) > SMALL and not last:
            for at in range(0, cell_bytes, 64):
                prefetch(codes.bytes, chosen[place + 1] * cell_bytes + at)
        dots, bits = byte_dots(codes.bytes, cell * cell_bytes, shorts), 0
        for lane in range(4):
            part = dots[lane] * load(codes.scales, cell * CELL + lane * LANES)
            store(scores, lane * LANES, part)
            bits |= above(part, bar) << lane * LANES
        while bits:
            slot = cell * CELL + lowest_bit(bits)
            keys[found] = _key(scores[lowest_bit(bits)], slot)
            found += 0 <= items[slot] < len(eligible) and eligible[items[slot]]
            bits &= bits - 1
        if found >= (keep if last else 2 * keep):
            _arrange(keys, found, keep - 1, keep)
            found, bar = keep, _score(keys[keep - 1])
    return found


@inlined
def _search(index: Index, shorts: Shorts, eligible: Mask, keep: int, budget: int) -> Ints:
    """About the `keep` best, in no order. None at all if that would take over `budget` cells."""
    cells = every = len(index.reaches)
    keys, chosen = np.empty(2 * keep + CELL, np.int64), np.empty(cells + 1, np.int32)
    first = min(FIRST, cells)
    for cell in range(first):
        chosen[cell] = cell
    found = _scan(index.items, index.codes, chosen[:first], shorts, eligible, keys, 0, keep)
    if found == keep:
        cells = _reaching(index.reaches, _score(keys[keep - 1]) / QUERY_LENGTH)
    promises = _promises(index.centres, index.spreads, shorts, max(cells, first))
    promises[:first].fill(-EVERYTHING)
    # The floors of the rounds come from a sample, which spares sorting all the cells.
    levels = np.empty(min(cells, SAMPLES), np.int64)
    for sample in range(len(levels)):
        levels[sample] = _key(promises[sample * SCATTER % cells], sample)

    # Centres tell less of their cells in more dimensions.
    fewest = min(max(len(shorts) // 2, cells // 32), SURE, every // 6) if every > SMALL else every
    scanned, level, ceiling = first, 1 + 8 * len(levels) // cells, EVERYTHING
    while ceiling > -EVERYTHING:
        floor = -EVERYTHING
        if level < len(levels):
            _arrange(levels, len(levels), level, level + 1)
            floor = _score(levels[level])
        listed = _between(promises, cells, floor, ceiling, chosen)
        scanned += listed
        if scanned > budget:
            found = 0
            break
        found = _scan(
            index.items, index.codes, chosen[:listed], shorts, eligible, keys, found, keep
        )
        if scanned >= fewest and found == keep and _score(keys[keep - 1]) >= floor:
            news = 0
            for place in range(found):
                news += floor < promises[_number(keys[place]) // CELL] <= ceiling
            if news <= SETTLED * keep:
                break
        level, ceiling = 2 * level, floor
    best = np.empty(found, np.int32)
    for place in range(found):
        best[place] = index.items[_number(keys[place])]
    return best


@kernel
def nearest(index: Index, query: Floats, eligible: Mask, count: int) -> Ints:
    """Up to `count` eligible items, best first. A zero vector is near nothing."""
    vectors, items = index.vectors, index.items
    if len(query) != vectors.shape[1]:
        raise ValueError("The query is not as wide as the index.")
    size, squares = min(len(vectors), len(eligible)), 0.0
    for number in query:
        squares += np.float64(number) * number
    count = min(count, size)
    if count <= 0 or not len(items) or not 0 < squares < np.inf:
        return np.empty(0, np.int32)

    hits = 0
    for sample in range(SAMPLES):
        hits += eligible[(sample * SCATTER & 0xFFFFFFFF) * size >> 32]
    expected = size * hits // SAMPLES
    keep = count + 8 + count // 8  # bytes can misjudge a close call
    if expected > keep + size**0.75:
        shorts = np.empty(2 * index.codes.bytes.shape[1], np.int16)
        shorts[-1] = 0
        for f in range(len(query)):
            shorts[f] = query[f] * (QUERY_LENGTH / np.sqrt(squares))
        best = _search(index, shorts, eligible, keep, 2 * SURE + expected * DIRECT_COST // CELL)
        if len(best):
            return _rank(vectors, best, query, count)
    return _rank(vectors, _listed(eligible, size), query, count)
