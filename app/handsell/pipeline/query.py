"""What the pipeline is asked, and what it answers. Items are the store's keys throughout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Ints, Mask
from handsell.schemas import ReasonKind

NO_ITEMS: Ints = np.empty(0, np.int32)


class Boost(NamedTuple):
    items: Mask
    factor: float


@dataclass(slots=True, kw_only=True)
class Query:
    at: float  # Unix seconds
    zone: tzinfo = UTC
    shelf: str = "for-you"  # a built-in shelf, or "search"
    count: int = 10
    items: Ints = field(default_factory=lambda: NO_ITEMS)  # the item page or the cart
    history: Ints = field(default_factory=lambda: NO_ITEMS)  # interactions after the stored ones
    text: str = ""  # the visitor's interests, or the words searched for
    visible: frozenset[str] | None = None  # the fields in which the words may be sought
    by_count: bool = False

    allowed: Mask | None = None  # what the filters pass
    candidates: Ints | None = None
    exclude: Ints = field(default_factory=lambda: NO_ITEMS)
    shown: Ints = field(default_factory=lambda: NO_ITEMS)  # on earlier pages or other shelves
    repeats: bool = False

    diversity: float = 0
    freshness: float = 0
    novelty: float = 0
    new_item_share: float = 0
    boosts: Sequence[Boost] = ()
    pins: Mapping[int, int] = field(default_factory=dict)  # place in this list, from 0 → item
    max_per: Mapping[str, int] = field(default_factory=dict)


class Reason(NamedTuple):
    kind: ReasonKind
    item: int | None = None
    baskets: int | None = None  # that hold both items


class Ranking(NamedTuple):
    items: list[int]
    scores: list[float]
    reasons: list[Reason]
    personalized: bool
