"""For each item, the few others that together best tell who has it.

Co-occurrence scores each neighbour alone, so ten neighbours that always go together count ten
times. Here an item's column of U is regressed on its neighbours' columns, which shares the credit:

    minimise ‖u_j − Σ_i b_i u_i‖² + Σ_i b_i² (λ + μ p_i),   b ≥ 0

where p_i is the number of visitors with item i. This is SLIM (Ning and Karypis, 2011) on a
neighbourhood, solved by coordinate descent.
"""

import numpy as np

from handsell.algorithms.arrays import Floats, Ints, kernel
from handsell.algorithms.cooccurrence import REACH, Block, joined
from handsell.algorithms.links import Links, Scratch, span, strongest
from handsell.algorithms.threads import in_blocks

PENALTY, PENALTY_A_VISITOR = 20.0, 0.5  # λ and μ
SWEEPS = 3
SAMPLE = 128  # of an item's newest visitors, who stand for the rest


def best_predictors(neighbours: Links, owners: Links, belongings: Links, count: int) -> Links:
    """`owners` lead from an item to its visitors, and `belongings` back."""

    def block(first: int, stop: int) -> Block:
        scratch = Scratch.of(max(len(owners.spans), len(belongings.spans)))
        return _regress(neighbours, owners, belongings, first, stop, count, scratch)

    return joined(in_blocks(block, len(owners.spans), blocks=64))


@kernel
def _regress(
    neighbours: Links,
    owners: Links,
    belongings: Links,
    first: int,
    stop: int,
    count: int,
    scratch: Scratch,
) -> Block:
    sizes, filled = np.zeros(stop - first, np.int32), 0
    targets = np.empty((stop - first) * count, np.int32)
    weights = np.empty((stop - first) * count, np.float32)
    for item in range(first, stop):
        low, high = span(neighbours.spans, item, len(neighbours.targets))
        others = neighbours.targets[low:high]
        shared = _shared(owners, belongings, item, others, scratch.slots)
        shares = _descend(owners, others, shared, scratch.sums)
        for place in strongest(shares, count):
            targets[filled], weights[filled] = others[place], shares[place]
            sizes[item - first] += 1
            filled += 1
    return sizes, targets[:filled], weights[:filled]


@kernel
def _shared(owners: Links, belongings: Links, item: int, others: Ints, slots: Ints) -> Floats:
    """About how many of the item's visitors have each of the others."""
    counts = np.zeros(len(others) + 1, np.float32)
    for each in range(len(others)):
        slots[others[each]] = each + 1
    start, stop = span(owners.spans, item, 8 * SAMPLE)
    weight = np.float32((owners.spans[item, 1] - owners.spans[item, 0]) / np.int64(stop - start))
    for owner in range(start, stop):
        low, high = span(belongings.spans, owners.targets[owner], 2 * REACH)
        for link in range(low, high):
            slot = slots[np.uint32(belongings.targets[link])]
            if slot:
                counts[slot] += weight
    for other in others:
        slots[other] = 0
    return counts[1:]


@kernel
def _descend(owners: Links, others: Ints, shared: Floats, predicted: Floats) -> Floats:
    """The coefficients. `predicted` has a cell for each visitor, and is left zeroed."""
    spans, visitors, _ = owners
    shares = np.zeros(len(others), np.float32)
    for _ in range(SWEEPS):
        for each, other in enumerate(others):
            start, stop = span(spans, other, SAMPLE)
            popularity, explained = spans[other, 1] - spans[other, 0], np.float32(0)
            for link in range(start, stop):
                explained += predicted[np.uint32(visitors[link])]
            explained = explained / max(int(stop - start), 1) - shares[each]
            share = max(shared[each] - popularity * explained, 0.0)
            share /= popularity * (1 + PENALTY_A_VISITOR) + PENALTY
            change, shares[each] = np.float32(share - shares[each]), share
            for link in range(start, stop if change else start):
                predicted[np.uint32(visitors[link])] += change
    for other in others:
        start, stop = span(spans, other, SAMPLE)
        for link in range(start, stop):
            predicted[np.uint32(visitors[link])] = 0
    return shares
