"""Weighted links between things, and the three ways to follow them from a visitor's items.

Items to their neighbours, items to their readers, readers to their items, items to their terms:
each is a `Links`, so each candidate source is one or two calls of `follow`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, inlined, kernel

VIEWS = 4  # ways of weighting one history, from all alike to the last item alone


class Links(NamedTuple):
    """Row r links to targets[spans[r, 0]:spans[r, 1]], best first. Rows past the end are empty."""

    spans: NDArray[np.int64]
    targets: Ints
    weights: Floats

    @classmethod
    def of(cls, starts: NDArray[np.integer], targets: Ints, weights: Floats) -> "Links":
        """From the three arrays of a compressed sparse row matrix."""
        spans = np.column_stack([starts[:-1], starts[1:]]).astype(np.int64)
        return cls(
            spans, targets.astype(np.int32, copy=False), weights.astype(np.float32, copy=False)
        )


class Scratch(NamedTuple):
    """Working memory with a cell for each possible target. Kernels leave it zeroed."""

    sums: Floats
    slots: Ints
    touched: Ints

    @classmethod
    def of(cls, size: int) -> "Scratch":
        return cls(
            np.zeros(size, np.float32), np.zeros(size, np.int32), np.zeros(size + 1, np.int32)
        )


@inlined
def _span(spans: NDArray[np.int64], row: int, depth: int) -> tuple[np.uint64, np.uint64]:
    """Unsigned, as are the indices below, which spares Numba's test for a negative one."""
    if row >= len(spans):
        return np.uint64(0), np.uint64(0)
    start = spans[row, 0]
    return np.uint64(start), np.uint64(min(spans[row, 1], start + depth))


@kernel
def strongest(scores: Floats, count: int) -> Ints:
    """Where the `count` highest positive scores are, best first; ties keep their order.

    Positive floats sort as their bits do, so one counting sort on the leading bits leaves little
    for the insertion sort to do.
    """
    bits, top = scores.view(np.int32), np.int32(0)
    for place in range(len(bits)):
        top = max(top, bits[place])
    ends, last = np.zeros(513, np.int32), 511
    for place in range(len(bits)):
        ends[np.uint32(min((top - max(bits[place], 0)) >> 18, last) + 1)] += bits[place] > 0
    for grade in range(512):
        ends[grade + 1] += ends[grade]
        if ends[grade + 1] >= count:
            last = grade
            break
    order = np.empty(ends[last + 1], np.int32)
    floor = 0 if last == 511 else max(0, top - ((last + 1) << 18))
    for place in range(len(bits)):
        if bits[place] > floor:
            grade = min((top - bits[place]) >> 18, 511)
            order[ends[grade]] = place
            ends[grade] += 1
    for each in range(1, len(order)):
        place, at = order[each], min(each, count)
        while at > 0 and bits[order[at - 1]] < bits[place]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = place
    return order[:count]


@kernel
def harvest(scratch: Scratch, reached: int, scale: Floats, count: int) -> tuple[Ints, Floats]:
    """The best of the first `reached` touched targets by sum × scale. Clears the sums."""
    sums, _, touched = scratch
    scores = np.empty(reached, np.float32)
    for each in range(reached):
        target = np.uint32(touched[each])
        scores[each] = sums[target] * (scale[target] if target < len(scale) else np.float32(1))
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
    sums, _, touched = scratch
    reached = np.uint64(0)
    for each in range(len(strengths)):
        start, stop = _span(spans, rows[each], depth)
        strength = strengths[each]
        for link in range(start, stop):
            target = np.uint32(targets[link])
            touched[reached] = target
            before = sums[target]
            reached += np.uint64(before == 0)
            sums[target] = before + max(strength * weights[link], np.float32(1e-30))
    kept = 0
    for each in range(reached):
        target = np.uint32(touched[each])
        touched[kept] = target
        kept += allowed[target]
        sums[target] *= allowed[target]
    return harvest(scratch, kept, scale, count)


@kernel
def tally(
    links: Links, rows: Ints, views: Floats, depth: int, pool: Ints, scratch: Scratch, out: Floats
) -> Ints:
    """out[v, c] = Σ views[r, v] × weight over the links from row r to pool[c].

    A last row of `out` takes the strongest single link. Gives that link's row for each, or -1.
    """
    spans, targets, weights = links
    slots = scratch.slots
    for each in range(len(pool)):
        slots[pool[each]] = each + 1
    table = np.zeros((len(pool) + 1, VIEWS + 1), np.float32)
    causes = np.full(len(pool) + 1, -1, np.int32)
    hits = np.empty(depth + 1, np.uint64)
    for each in range(len(views)):
        start, stop = _span(spans, rows[each], depth)
        found = np.uint64(0)
        for link in range(start, stop):  # without a branch: most links miss the pool
            hits[found] = link
            found += np.uint64(slots[np.uint32(targets[link])] != 0)
        strength = np.float32(3) * views[each, 0] + views[each, 1]
        for hit in range(found):
            slot, weight = np.uint32(slots[np.uint32(targets[hits[hit]])]), weights[hits[hit]]
            for view in range(VIEWS):
                table[slot, view] += views[each, view] * weight
            stronger = strength * weight > table[slot, VIEWS]
            causes[slot] = rows[each] if stronger else causes[slot]
            table[slot, VIEWS] = max(strength * weight, table[slot, VIEWS])
    for each in range(len(pool)):
        slots[pool[each]] = 0
        for view in range(len(out)):
            out[view, each] = table[each + 1, view]
    return causes[1:]


@kernel
def gather(
    links: Links, pool: Ints, depth: int, marked: Ints, marks: Floats, scratch: Scratch, out: Floats
) -> None:
    """`tally` in reverse: out[v, c] = Σ weight × marks[m, v] over links from pool[c] to marked[m]."""
    spans, targets, weights = links
    slots = scratch.slots
    table = np.zeros((len(marks) + 1, VIEWS), np.float32)
    for each in range(len(marks)):
        slots[marked[each]] = each + 1
        for view in range(VIEWS):
            table[each + 1, view] = marks[each, view]
    for each in range(len(pool)):
        start, stop = _span(spans, pool[each], depth)
        a = b = c = d = np.float32(0)
        for link in range(start, stop):
            slot, weight = np.uint32(slots[np.uint32(targets[link])]), weights[link]
            a += weight * table[slot, 0]
            b += weight * table[slot, 1]
            c += weight * table[slot, 2]
            d += weight * table[slot, 3]
        out[0, each], out[1, each], out[2, each], out[3, each] = a, b, c, d
    for each in range(len(marks)):
        slots[marked[each]] = 0


@kernel
def shared(links: Links, rows: Ints, others: Ints) -> Ints:
    """For each pair of rows, how many targets they share. Each row's targets must descend."""
    spans, targets, _ = links
    counts = np.zeros(len(rows), np.int32)
    for each in range(len(rows)):
        a, a_stop = _span(spans, rows[each], len(targets))
        b, b_stop = _span(spans, others[each], len(targets))
        if a_stop - a > b_stop - b:
            a, a_stop, b, b_stop = b, b_stop, a, a_stop
        low = np.int64(b)
        for link in range(a, a_stop):
            high = np.int64(b_stop)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if targets[middle] > targets[link] else (low, middle)
            counts[each] += low < b_stop and targets[low] == targets[link]
    return counts
