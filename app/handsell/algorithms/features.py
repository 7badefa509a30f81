"""Kernels that each fill some rows of a feature matrix, which has a column for each candidate."""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, kernel
from handsell.algorithms.taste import AMOUNT, BOUGHT, LAST_WEIGHT, STEPS, TIME

DAY = 86_400.0


@kernel
def directions(vectors: Floats, items: Ints, views: Floats) -> Floats:
    """For each view, the unit vector towards the items as it weighs them."""
    sums = np.zeros((views.shape[1], vectors.shape[1]), np.float32)
    for each in range(len(views)):
        item = np.uint32(items[each])
        if item < len(vectors):
            square = np.float32(1e-30)
            for column in range(vectors.shape[1]):
                square += vectors[item, column] * vectors[item, column]
            for view in range(views.shape[1]):
                share = views[each, view] / np.sqrt(square)
                for column in range(vectors.shape[1]):
                    sums[view, column] += share * vectors[item, column]
    for view in range(len(sums)):
        square = np.float32(1e-30)
        for column in range(vectors.shape[1]):
            square += sums[view, column] * sums[view, column]
        for column in range(vectors.shape[1]):
            sums[view, column] /= np.sqrt(square)
    return sums


@kernel
def affinities(vectors: Floats, pool: Ints, towards: Floats, visitor: Floats, out: Floats) -> None:
    """Four rows of cosines with `towards`; then, if `out` has room, the dot product with
    `visitor` where it is positive."""
    for each in range(len(pool)):
        item = np.uint32(pool[each])
        if item >= len(vectors):
            continue
        a = b = c = d = dot = np.float32(0)
        square = np.float32(1e-30)
        for column in range(vectors.shape[1]):
            x = vectors[item, column]
            a, b = a + x * towards[0, column], b + x * towards[1, column]
            c, d = c + x * towards[2, column], d + x * towards[3, column]
            dot, square = dot + x * visitor[column], square + x * x
        length = np.sqrt(square)
        out[0, each], out[1, each] = a / length, b / length
        out[2, each], out[3, each] = c / length, d / length
        if len(out) > 4:
            out[4, each] = max(dot, np.float32(0))


@kernel
def columns(table: Floats, pool: Ints, picked: Ints, out: Floats) -> None:
    """Some columns of the candidates' rows."""
    for each in range(len(pool)):
        item = np.uint32(pool[each])
        if item < len(table):
            for row in range(len(picked)):
                out[row, each] = table[item, np.uint32(picked[row])]


@kernel
def numbers(table: Floats, pool: Ints, items: Ints, strengths: Floats, out: Floats) -> None:
    """For each numeric field, two rows: its value, and how far that is from the visitor's usual."""
    for field in range(table.shape[1]):
        total = weight = np.float32(0)
        for each in range(len(strengths)):
            value = table[items[each], field]
            if not np.isnan(value):
                total, weight = total + strengths[each] * value, weight + strengths[each]
        for each in range(len(pool)):
            value = table[pool[each], field]
            if not np.isnan(value):
                out[2 * field, each] = value
                out[2 * field + 1, each] = abs(value - total / weight) if weight else 0


@kernel
def own(
    pool: Ints, items: Ints, facts: NDArray[np.float64], now: float, slots: Ints, out: Floats
) -> None:
    """Six rows on the visitor's past with each candidate, then four on the history as a whole."""
    for each in range(len(pool)):
        slots[pool[each]] = each + 1
    for row in range(len(items)):
        each = slots[items[row]] - 1
        if each >= 0:
            days = max(now - facts[row, TIME], 0.0) / DAY if facts[row, TIME] >= 0 else np.inf
            out[0, each], out[1, each] = 1, np.log(1 + facts[row, AMOUNT])
            out[2, each] = 1 / (1 + facts[row, STEPS] - facts[0, STEPS])
            out[3, each] = 1 / (1 + days / 30)
            out[4, each], out[5, each] = facts[row, LAST_WEIGHT], facts[row, BOUGHT]
    size, moments = np.log(len(items)), np.log(1 + facts[-1, STEPS] - facts[0, STEPS])
    away = max(now - facts[0, TIME], 0.0) / DAY if facts[0, TIME] >= 0 else np.inf
    for each in range(len(pool)):
        slots[pool[each]] = 0
        out[6, each], out[7, each] = size, moments
        out[8, each], out[9, each] = facts[0, LAST_WEIGHT], 1 / (1 + away)


@kernel
def compress(evidence: Floats, relative: Floats) -> None:
    """Draw in the evidence's long tails, and set it beside the best in this request.

    Roots do much the same as logarithms, keep zero at zero, and are one vector instruction.
    """
    for row in range(len(evidence)):
        bits, top = evidence[row].view(np.int32), np.int32(0)
        for each in range(len(bits)):
            top = max(top, bits[each])
        best = np.sqrt(np.int32(top).view(np.float32)) + np.float32(1e-30)
        for each in range(len(bits)):
            root = np.sqrt(evidence[row, each])
            evidence[row, each], relative[row, each] = np.sqrt(root), root / best


@kernel
def peer_views(peers: Ints, similarities: Floats, eras: Floats, era: int) -> Floats:
    """Four ways to weigh like-minded visitors: by likeness, sharply by it, alike, and by time."""
    views = np.empty((len(peers), 4), np.float32)
    for each in range(len(peers)):
        likeness = similarities[each]
        views[each, 0], views[each, 1] = likeness, (likeness / similarities[0]) ** 4
        views[each, 2], views[each, 3] = 1, likeness / (1 + abs(eras[peers[each]] - era))
    return views


@kernel
def popularity(scores: Floats, best_first: Ints, pool: Ints, out: Floats) -> None:
    """Relative to the most popular item, because the window's size varies."""
    for each in range(len(pool) if len(best_first) else 0):
        if pool[each] < len(scores):
            out[each] = np.sqrt(np.sqrt(scores[pool[each]] / scores[best_first[0]]))
