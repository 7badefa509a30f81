"""The items whose vectors have the largest dot product with a query."""

from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import ByItem, Floats, Ints, Mask


class Index(NamedTuple):
    vectors: ByItem


def build_index(vectors: Floats, seed: int) -> Index:
    return Index(vectors)


def nearest(index: Index, query: Floats, eligible: Mask, count: int) -> Ints:
    """Up to `count` eligible items, best first. An item whose vector is zero is never among them."""
    size = min(len(index.vectors), len(eligible))
    items = np.flatnonzero(eligible[:size] & index.vectors[:size].any(axis=1))
    scores = (index.vectors @ query)[items]
    return items[np.argsort(-scores, kind="stable")[:count]].astype(np.int32)
