"""Choosing items: masks, unions, and the greedy walk that builds a varied list."""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Doubles, Floats, Ints, Mask, inlined, kernel
from handsell.algorithms.lanes import Matrix
from handsell.algorithms.vectors import cosine

PLACE = 2**16 - 1  # the bits of a key that hold a place in the pool

Picks = tuple[list[int], list[int], list[float]]


@kernel
def strike(eligible: Mask, struck: Ints, items: Ints, next_in_group: Ints) -> None:
    """Make the items ineligible, and with them all that `next_in_group` leads to.

    `struck` lists each change, after their count.
    """
    for first in items:
        item = first
        while item < len(eligible):
            struck[struck[0] + 1] = item
            struck[0] += eligible[item]
            eligible[item] = False
            item = next_in_group[item] if item < len(next_in_group) else first
            if item == first:
                break


@kernel
def unstrike(eligible: Mask, struck: Ints) -> None:
    for place in range(struck[0]):
        eligible[struck[place + 1]] = True
    struck[0] = 0


@kernel
def first_eligible(order: Ints, eligible: Mask, count: int) -> Ints:
    found, kept = np.empty(count + 1, np.int32), 0
    for item in order:
        if kept == count:
            break
        found[kept] = item
        kept += 0 <= item < len(eligible) and eligible[item]
    return found[:kept]


@kernel
def distinct(items: Ints, slots: Ints) -> Ints:
    """In order of first appearance. `slots` is left zeroed."""
    found, kept = np.empty(len(items), np.int32), 0
    for item in items:
        found[kept] = item
        kept += slots[item] == 0
        slots[item] = 1
    for item in items:
        slots[item] = 0
    return found[:kept]


@kernel
def look_up(items: Ints, keys: Ints, values: Floats, slots: Ints) -> Floats:
    """Each item's value, or 0 where it is not among the keys. `slots` is left zeroed."""
    for each in range(len(keys)):
        slots[keys[each]] = each + 1
    found = np.zeros(len(items), np.float32)
    for each in range(len(items)):
        if slots[items[each]]:
            found[each] = values[slots[items[each]] - 1]
    for key in keys:
        slots[key] = 0
    return found


@kernel
def rarity(
    items: Ints, amounts: NDArray[np.floating], origin: float, unit: float, most: float
) -> Doubles:
    """From 0 for the item whose amount is furthest from `origin` to `most` for the nearest, on a
    logarithmic scale. An item whose amount is NaN gets 0; one past the end is at the origin."""
    levels, low, high = np.empty(len(items)), np.inf, -np.inf
    for each in range(len(items)):
        amount = abs(amounts[items[each]] - origin) / unit if items[each] < len(amounts) else 0.0
        levels[each] = level = np.log(np.float32(1 + amount))
        if not np.isnan(level):
            low, high = min(low, level), max(high, level)
    for each in range(len(items)):
        level = levels[each]
        levels[each] = most * (high - level) / max(high - low, 1e-3) if level < high else 0
    return levels


@inlined
def _key(value: float, place: int) -> np.int64:
    """Orders as the values do, with NaN last and the earlier place first among equals. Integers,
    unlike floats, are compared many at a time."""
    return (
        np.float64(value + 1000 if value > -999 else 1.0).view(np.int64) & ~PLACE | ~place & PLACE
    )


@kernel
def pick(
    pool: Ints,
    merits: Doubles,
    chosen: Ints,
    count: int,
    vectors: Matrix,
    diversity: float,
    ceiling: float,
    eligible: Mask,
    struck: Ints,
    next_in_group: Ints,
) -> Picks:
    """Maximal marginal relevance: up to `count` times, take the eligible item with the highest

        merit − diversity × (its highest cosine with an item already chosen)

    and strike out its group. Gives places in the pool, their items, and as scores the exponentials
    of those values, up to `ceiling`. A value can only fall, so only an item that might still win is
    compared with the latest choices.
    """
    taken = np.empty(len(chosen) + count, np.int32)
    for each in range(len(chosen)):
        taken[each] = chosen[each]
    values, compared = merits.copy(), np.zeros(len(pool), np.int32)
    keys = np.empty(len(pool), np.int64)
    for each in range(len(pool)):
        keys[each] = _key(values[each], each)
    places, scores = [0][:0], [0.0][:0]  # Numba takes an empty list's type from these
    while len(places) < count:
        leader, size = np.int64(0), len(chosen) + len(places)
        for each in range(len(keys)):
            leader = max(leader, keys[each])
        if leader == 0:
            break
        best = int(~leader & PLACE)
        if not eligible[pool[best]]:
            keys[best] = 0
        elif diversity and compared[best] < size:
            for other in range(compared[best], size):
                likeness = cosine(vectors, pool[best], taken[other])
                values[best] = min(values[best], merits[best] - diversity * likeness)
            compared[best], keys[best] = size, _key(values[best], best)
        else:
            taken[size], keys[best], ceiling = pool[best], 0, min(np.exp(values[best]), ceiling)
            strike(eligible, struck, taken[size : size + 1], next_in_group)
            places.append(best)
            scores.append(np.rint(ceiling * 1e6) / 1e6)
    return places, [pool[place] for place in places], scores


@kernel
def log_shares(logits: Floats) -> Doubles:
    """The logarithm of the softmax."""
    top, total, shares = np.float32(-np.inf), np.float32(0), np.empty(len(logits))
    for logit in logits:
        top = max(top, logit)
    for logit in logits:
        total += np.exp(logit - top)
    for each in range(len(logits)):
        shares[each] = logits[each] - top - np.log(total)
    return shares
