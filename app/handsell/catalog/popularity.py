"""What is popular and what is rising, counted in votes: one for each visitor who liked an item."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints
from handsell.events import Kind
from handsell.history import FIRST_TIMED, LOW_RATING, Meanings

DAY = 86_400
MIN_VOTES = 300  # a window holds at least these, or two for each item that has any, up to:
AMPLE_VOTES = 20_000
VISITOR_WEIGHT = 100  # one visitor's votes in a window are scaled down to this sum
VISITOR_SAY = 20  # only so many of one visitor's votes help to fill a window


class Votes(NamedTuple):
    """In order of visitor."""

    visitors: NDArray[np.int64]  # numbered from 0
    items: Ints
    weights: Floats  # of the visitor's strongest event for the item
    first: NDArray[np.float64]
    last: NDArray[np.float64]

    def tally(self, among: NDArray[np.bool_], size: int) -> NDArray[np.float64]:
        visitors, weights = self.visitors[among], self.weights[among]
        share = VISITOR_WEIGHT / np.maximum(np.bincount(visitors, weights), VISITOR_WEIGHT)
        return np.bincount(self.items[among], weights * share[visitors], size).astype(np.float64)

    def timeline(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """The times, newest first, without the surplus of any visitor who could fill a window."""
        order = np.lexsort((-times, self.visitors))
        place = np.arange(len(order)) - np.searchsorted(self.visitors, self.visitors)
        return np.sort(times[order[place < VISITOR_SAY]])[::-1]


class Popularity:
    MAX_EVENTS: ClassVar[int] = 300_000

    def __init__(self, scores: Floats, trend: Floats):
        self.scores, self.popular = scores, _best_first(scores)
        self.trend, self.trending = trend, _best_first(trend)

    @classmethod
    def none(cls, size: int = 0) -> Self:
        return cls(np.zeros(size, np.float32), np.zeros(size, np.float32))

    @classmethod
    def of(
        cls, visitors: NDArray[np.integer], events: NDArray[np.void], meanings: Meanings, size: int
    ) -> Self:
        """Windows reach back from the newest events, not from the clock, so old data works too."""
        known = (events["item"] < size) & (events["kind"] < len(meanings.weights))
        counted = np.flatnonzero(known & (events["kind"] != Kind.IMPRESSION))
        newest = counted[np.argsort(events["time"][counted], kind="stable")[-cls.MAX_EVENTS :]]
        votes = _votes(visitors[newest], events[newest], meanings)
        if not len(votes.items):
            return cls.none(size)
        enough = int(
            np.clip(2 * np.count_nonzero(np.bincount(votes.items)), MIN_VOTES, AMPLE_VOTES)
        )
        return cls(_scores(votes, enough, size), _trend(votes, enough, size))


def _votes(visitors: NDArray[np.integer], events: NDArray[np.void], meanings: Meanings) -> Votes:
    """Events come oldest first. A later dislike, or returning all that was bought, is a veto."""
    _, visitors = np.unique(visitors, return_inverse=True)
    pairs = visitors.astype(np.int64) << 32 | events["item"]
    order = np.argsort(pairs, kind="stable")
    visitors, events = visitors[order], events[order]
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    kinds, times = events["kind"], events["time"]

    weights = meanings.weights[kinds]
    lowest, highest = meanings.scale_of(events)
    low = events["value"] < lowest + LOW_RATING * (highest - lowest)
    weights[low & (kinds == Kind.RATING)] = -1
    places = np.arange(len(events))
    last_for = np.maximum.reduceat(np.where(weights > 0, places, -1), starts)
    last_against = np.maximum.reduceat(np.where(weights < 0, places, -1), starts)
    first_for = np.minimum.reduceat(np.where(weights > 0, places, len(events)), starts)
    bought = np.add.reduceat(events["quantity"] * (kinds == Kind.PURCHASE), starts)
    returned = np.add.reduceat(events["quantity"] * (kinds == Kind.RETURN), starts)

    stands = (last_for > last_against) & ~((bought > 0) & (returned >= bought))
    return Votes(
        visitors[starts[stands]],
        events["item"][starts[stands]],
        np.maximum.reduceat(weights, starts)[stands],
        times[first_for[stands]],
        times[last_for[stands]],
    )


def _scores(votes: Votes, enough: int, size: int) -> Floats:
    """The window holds enough of the newest votes, and the week before them.

    Rows known only by their order may be sorted by anything, so a window takes all or none of them.
    """
    start = votes.timeline(votes.last)[:enough][-1]
    within = votes.last >= (start - 7 * DAY if start >= FIRST_TIMED else -np.inf)
    within |= np.count_nonzero(within) < enough
    earlier = votes.tally(~within, size)
    tie_breaks = 0.01 * earlier / (1 + earlier.max())
    return (votes.tally(within, size) + tie_breaks).astype(np.float32)


def _trend(votes: Votes, enough: int, size: int) -> Floats:
    """By how many standard deviations an item's new votes exceed its earlier share of them."""
    timeline = votes.timeline(votes.first)
    today = int(np.sum(timeline >= timeline[: 2 * VISITOR_SAY][-1] - DAY))  # past any stray dates
    count = max(1, min(max(today, enough // 4), len(timeline) // 3))
    lately = (votes.first >= timeline[count - 1]) & (votes.first > timeline[-1])
    if not lately.any():
        return np.zeros(size, np.float32)
    earlier = timeline[timeline < votes.first[lately].min()]
    before = ~lately & (votes.first >= earlier[: 4 * count][-1])

    now, then = votes.tally(lately, size), votes.tally(before, size)
    expected = then * now.sum() / then.sum()
    growth = (now - expected) / np.sqrt(expected + 1)
    shared = np.bincount(votes.items[lately], minlength=size) > 1  # one visitor is no trend
    return np.where(shared, growth.clip(0), 0).astype(np.float32)


def _best_first(scores: Floats) -> Ints:
    scored = np.flatnonzero(scores > 0)
    return scored[np.argsort(-scores[scored], kind="stable")].astype(np.int32)
