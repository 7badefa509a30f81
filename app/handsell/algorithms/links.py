"""Weighted links between things, and the three ways to follow them from a visitor's items.

Items to their neighbours, items to their readers, readers to their items, items to their terms:
each is a `Links`, so each candidate source is one or two calls of `follow`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, inlined, kernel
from handsell.algorithms.lanes import (
    LANES,
    LINE,
    above,
    load,
    load_four,
    lowest_bit,
    prefetch,
    store,
)

VIEWS = 4  # ways of weighting one history, from all alike to the last item alone
SIEVE = 2**14  # small enough to stay in the nearest cache, which `slots` is not
UNWEIGHTED: Floats = np.empty(0, np.float32)


class Links(NamedTuple):
    """Row r links to targets[spans[r, 0]:spans[r, 1]], best first. Rows past the end are empty."""

    spans: NDArray[np.int64]
    targets: Ints
    weights: Floats  # none at all where every link weighs 1

    @classmethod
    def of(
        cls, starts: NDArray[np.integer], targets: NDArray[np.integer], weights: Floats = UNWEIGHTED
    ) -> "Links":
        """From the three arrays of a compressed sparse row matrix."""
        spans = np.column_stack([starts[:-1], starts[1:]]).astype(np.int64)
        return cls(
            spans, targets.astype(np.int32, copy=False), weights.astype(np.float32, copy=False)
        )


NO_LINKS = Links.of(np.zeros(1, np.int64), np.empty(0, np.int32))


class Scratch(NamedTuple):
    """Working memory with a cell for each possible target. Kernels leave it zeroed."""

    sums: Floats
    slots: Ints
    touched: Ints
    sieve: Mask  # by target % SIEVE: whether it may have a slot

    @classmethod
    def of(cls, size: int) -> "Scratch":
        sums, slots = np.zeros(size, np.float32), np.zeros(size, np.int32)
        return cls(sums, slots, np.zeros(size + 1, np.int32), np.zeros(SIEVE, np.bool_))


@kernel
def _mark(targets: Ints, scratch: Scratch, on: bool) -> None:
    """Give the targets slots from 1, or take them back."""
    for each in range(len(targets)):
        target = np.uint32(targets[each])
        scratch.slots[target], scratch.sieve[target & np.uint32(SIEVE - 1)] = on * (each + 1), on


@inlined
def span(spans: NDArray[np.int64], row: int, depth: int) -> tuple[np.uint64, np.uint64]:
    """Unsigned, as are the indices below, which spares Numba's test for a negative one."""
    if row >= len(spans):
        return np.uint64(0), np.uint64(0)
    start = spans[row, 0]
    return np.uint64(start), np.uint64(min(spans[row, 1], start + depth))


@kernel
def _fetch(links: Links, rows: Ints, depth: int) -> None:
    """Ask memory for all the rows at once: waiting for each would cost more than the sums."""
    spans, targets, weights = links
    for row in rows:
        prefetch(spans, 2 * row)
    for row in rows:
        start, stop = span(spans, row, min(depth, 8 * LINE))
        for link in range(np.int64(start), np.int64(stop) + LINE - 1, LINE):
            prefetch(targets, link)
            prefetch(weights, link if len(weights) else 0)


@kernel
def strongest(scores: Floats, count: int) -> Ints:
    """Where the `count` highest positive scores are, best first; ties keep their order.

    Bisection finds a floor that few more pass, and each of those is placed by counting its betters.
    Both steps compare many numbers in one instruction, so it is quickest for a hundred or so.
    """
    bits, room = scores.view(np.int32), count + count // 8  # positive floats sort as their bits do
    floor, ceiling, passing, sure = np.int32(0), np.int32(0), 0, 0
    for place in range(len(bits)):
        ceiling = max(ceiling, bits[place])
        passing += bits[place] > 0
    while passing > room and ceiling - floor > 1:
        middle, over = np.int32(ceiling - min(int(ceiling - floor) >> 1, 1 << 25)), np.int32(0)
        for place in range(len(bits)):
            over = np.int32(over + (bits[place] > middle))
        if over >= count:
            floor, passing = middle, int(over)
        else:
            ceiling, sure = middle, int(over)

    keys, found, spare = np.empty(min(passing, room) + 1, np.int64), 0, room - sure
    for start in range(0, len(bits), LANES):
        left = len(bits) - start
        marks = (1 << left) - 1
        if left >= LANES:
            marks = above(load(scores, start), np.int32(floor).view(np.float32))
        while marks:
            place = start + lowest_bit(marks)
            keys[found] = np.int64(bits[place]) << 32 | ~place & 0xFFFFFFFF
            close = floor < bits[place] <= ceiling and spare > 0
            found, spare = found + (close or bits[place] > ceiling), spare - close
            marks &= marks - 1
    order = np.empty(found, np.int32)
    for each in range(found):
        key, betters = keys[each], 0
        for other in range(found):
            betters += keys[other] > key
        order[betters] = ~key
    return order[:count]


@kernel
def harvest(
    scratch: Scratch, reached: int, allowed: Mask, scale: Floats, count: int
) -> tuple[Ints, Floats]:
    """The best allowed of the first `reached` touched targets, by sum × scale. Clears the sums."""
    sums, touched = scratch.sums, scratch.touched
    scores = np.empty(reached, np.float32)
    for each in range(reached):
        target = np.uint32(touched[each])
        factor = scale[target] if target < len(scale) else np.float32(1)
        scores[each] = sums[target] * factor * np.float32(allowed[target])
        sums[target] = 0
    best = strongest(scores, count)
    targets, kept = np.empty(len(best), np.int32), np.empty(len(best), np.float32)
    for each in range(len(best)):
        targets[each], kept[each] = touched[best[each]], scores[best[each]]
    return targets, kept


@kernel
def follow(
    links: Links,
    rows: Ints,
    strengths: Floats,
    depth: int,
    allowed: Mask,
    scale: Floats,
    count: int,
    scratch: Scratch,
) -> tuple[Ints, Floats]:
    """The allowed targets with the highest scale × Σ strength × weight, and those scores.

    Each row's first `depth` links count. Strengths and weights must be positive.
    """
    spans, targets, weights = links
    sums, touched = scratch.sums, scratch.touched
    _fetch(links, rows[: len(strengths)], depth)
    reached = np.uint64(0)
    for each in range(len(strengths)):
        start, stop = span(spans, rows[each], depth)
        strength = strengths[each]
        for link in range(start, stop):
            target = np.uint32(targets[link])
            touched[reached] = target
            before = sums[target]
            reached += np.uint64(before == 0)
            gain = strength * weights[link] if len(weights) else strength
            sums[target] = before + max(gain, np.float32(1e-30))
    return harvest(scratch, int(reached), allowed, scale, count)


@kernel
def tally(
    links: Links, rows: Ints, views: Floats, depth: int, pool: Ints, scratch: Scratch, out: Floats
) -> Ints:
    """out[v, c] = Σ views[r, v] × weight over the links from row r to pool[c].

    A last row of `out` takes the strongest single link. Gives that link's row for each, or -1.
    """
    spans, targets, weights = links
    slots, sieve, causes = scratch.slots, scratch.sieve, np.full(len(pool), -1, np.int32)
    if not len(targets):
        return causes
    _fetch(links, rows[: len(views)], depth)
    _mark(pool, scratch, True)
    table = np.zeros((len(pool) + 1, VIEWS), np.float32)
    firsts = np.zeros(len(pool) + 1, np.int64)  # the strongest link's bits, then its row
    hits = np.empty(depth + 1, np.uint64)
    for each in range(len(views)):
        start, stop = span(spans, rows[each], depth)
        found = np.uint64(0)
        for link in range(start, stop):  # without a branch: most links miss the pool
            hits[found] = link
            found += np.uint64(sieve[np.uint32(targets[link] & SIEVE - 1)])
        its, row = load_four(views, VIEWS * each), rows[each] + 1
        strength = np.float32(3) * views[each, 0] + views[each, 1]
        for hit in range(found):
            slot = np.uint32(slots[np.uint32(targets[hits[hit]])])
            weight = weights[hits[hit]] if len(weights) else np.float32(1)
            store(table, VIEWS * slot, load_four(table, VIEWS * slot) + its * weight)
            bits = np.int64(np.float32(strength * weight).view(np.int32))
            firsts[slot] = max(firsts[slot], bits << 32 | row)
    _mark(pool, scratch, False)
    for each in range(len(pool)):
        causes[each] = np.int32(firsts[each + 1]) - 1
        for view in range(VIEWS):
            out[view, each] = table[each + 1, view]
        if len(out) > VIEWS:
            out[VIEWS, each] = np.int32(firsts[each + 1] >> 32).view(np.float32)
    return causes


@kernel
def gather(
    links: Links, pool: Ints, depth: int, marked: Ints, marks: Floats, scratch: Scratch, out: Floats
) -> None:
    """`tally` reversed: out[v, c] = Σ weight × marks[m, v] over links from pool[c] to marked[m]."""
    spans, targets, weights = links
    slots = scratch.slots
    _fetch(links, pool, depth)
    _mark(marked[: len(marks)], scratch, True)
    table, sums = np.zeros((len(marks) + 1, VIEWS), np.float32), np.empty(VIEWS, np.float32)
    for each in range(len(marks)):
        store(table, VIEWS * (each + 1), load_four(marks, VIEWS * each))
    for each in range(len(pool)):
        start, stop = span(spans, pool[each], depth)
        so_far = load_four(table, 0)
        for link in range(start, stop):
            so_far += load_four(table, VIEWS * slots[np.uint32(targets[link])]) * weights[link]
        store(sums, 0, so_far)
        for view in range(VIEWS):
            out[view, each] = sums[view]
    _mark(marked[: len(marks)], scratch, False)


@kernel
def shared(links: Links, row: int, others: Ints, slots: Ints) -> Ints:
    """How many targets the row shares with each of the others. `slots` is left zeroed."""
    spans, targets, _ = links
    counts = np.zeros(len(others), np.int32)
    start, stop = span(spans, row, len(targets))
    for link in range(start, stop):
        slots[np.uint32(targets[link])] = 1
    for each, other in enumerate(others):
        first, last = span(spans, other, len(targets))
        count = 0
        for link in range(first, last):
            count += slots[np.uint32(targets[link])]
        counts[each] = count
    for link in range(start, stop):
        slots[np.uint32(targets[link])] = 0
    return counts
