"""Each item's best neighbours in R = UᵀU, found a row at a time so that R is never built.

U has a row for each group: a visitor's items, or a basket. Plain counts would recommend what
everyone has, so neighbours are ranked by a cosine:

    Σ_groups w_g / sqrt((p_i + s)(p_j + s)),   w_g = size^-½,   p_i = Σ w_g over i's groups

The shrinkage s keeps one chance meeting of two rare items from looking like a perfect match.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, kernel
from handsell.algorithms.links import Links, Scratch, harvest
from handsell.algorithms.threads import in_blocks

REACH = 500  # an item pairs with at most so many on each side, which caps a huge group's work
WINDOW = 10  # how many later events count as "next"
SHRINKAGE = 2.0  # in groups of average weight

Block = tuple[Ints, Ints, Floats]  # some rows' neighbours: how many each has, which, how strong


class Groups(NamedTuple):
    """Group g is items[starts[g]:starts[g + 1]]."""

    starts: NDArray[np.int64]
    items: Ints


class Pairing(NamedTuple):
    """Groups, indexed by item and weighted: all that `neighbours_of` needs."""

    starts: NDArray[np.int64]
    items: Ints
    times: NDArray[np.float64]  # of each entry, where direction matters
    direction: int  # 0: the whole group; 1: what follows the item; -1: what precedes it
    item_starts: NDArray[np.int64]
    places: Ints  # item by item, where it stands in `items`
    groups: Ints  # and in which group
    group_weights: Floats
    scale: Floats


@kernel
def _by_item(groups: Groups, item_count: int) -> tuple[NDArray[np.int64], Ints, Ints]:
    """Each item's places and groups, last first."""
    starts, items = groups
    edges = np.zeros(item_count + 1, np.int64)
    for item in items:
        edges[item] += 1
    for item in range(item_count):
        edges[item + 1] += edges[item]
    places, owners = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    for group in range(len(starts) - 1):
        for place in range(starts[group], starts[group + 1]):
            edges[items[place]] -= 1
            places[edges[items[place]]], owners[edges[items[place]]] = place, group
    return edges, places, owners


def pair(
    groups: Groups, item_count: int, times: NDArray[np.float64] | None = None, direction: int = 0
) -> Pairing:
    sizes = np.diff(groups.starts)
    weights = np.ones(len(sizes)) if direction else np.maximum(sizes, 1) ** -0.5
    entries = np.repeat(weights, sizes)
    popularity = np.bincount(groups.items, entries, item_count)
    scale = (popularity + SHRINKAGE * entries.sum() / max(len(entries), 1) + 1e-9) ** -0.5
    return Pairing(
        groups.starts,
        groups.items,
        np.empty(0) if times is None else times,
        direction,
        *_by_item(groups, item_count),
        weights.astype(np.float32),
        scale.astype(np.float32),
    )


@kernel
def _best(
    pairing: Pairing, first: int, stop: int, count: int, scratch: Scratch, anything: Mask
) -> Block:
    starts, items, times, direction, item_starts, places, groups, group_weights, scale = pairing
    sums, touched = scratch.sums, scratch.touched
    sizes = np.zeros(stop - first, np.int32)
    targets = np.empty((stop - first) * count, np.int32)
    weights = np.empty((stop - first) * count, np.float32)
    filled = 0
    for item in range(first, stop):
        reached = np.uint64(0)
        sums[item] = 1  # as if reached already, so that it is never listed
        for entry in range(item_starts[item], item_starts[item + 1]):
            place, group = places[entry], groups[entry]
            low, high = max(starts[group], place - REACH), min(starts[group + 1], place + REACH + 1)
            if direction == 0:
                weight = group_weights[group]
                for other in range(np.uint64(low), np.uint64(high)):
                    target = np.uint32(items[other])
                    touched[reached] = target
                    before = sums[target]
                    reached += np.uint64(before == 0)
                    sums[target] = before + weight
                continue
            distance, other = 0, place + direction
            while low <= other < high and distance < WINDOW:
                if times[other] != times[place]:
                    distance += 1
                    touched[reached] = items[other]
                    reached += np.uint64(sums[items[other]] == 0)
                    sums[items[other]] += np.float32(1 / distance)
                other += direction
        sums[item] = 0
        best, scores = harvest(scratch, int(reached), anything, scale, count)
        for each in range(len(best)):
            targets[filled + each], weights[filled + each] = best[each], scores[each] * scale[item]
        sizes[item - first] = len(best)
        filled += len(best)
    return sizes, targets[:filled], weights[:filled]


def neighbours_of(pairing: Pairing, first: int, stop: int, count: int) -> Block:
    """The best neighbours of items first to stop."""
    size = len(pairing.scale)
    return _best(pairing, first, stop, count, Scratch.of(size), np.ones(size, np.bool_))


def joined(blocks: list[Block]) -> Links:
    nothing = np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32)
    sizes, targets, weights = map(np.concatenate, zip(nothing, *blocks, strict=True))
    return Links.of(np.cumsum(sizes, dtype=np.int64), targets, weights)


def best_neighbours(pairing: Pairing, count: int) -> Links:
    """Every item's best neighbours, on all cores."""

    def block(first: int, stop: int) -> Block:
        return neighbours_of(pairing, first, stop, count)

    return joined(in_blocks(block, len(pairing.scale), blocks=64))
