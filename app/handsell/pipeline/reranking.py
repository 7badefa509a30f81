"""Re-rankers reorder: dials, boosts and fatigue move scores; pins and caps shape the list."""

import math
from collections.abc import Hashable

import numpy as np

from handsell.algorithms.arrays import Doubles, Ints
from handsell.algorithms.selection import Picks, look_up, pick, rarity
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.query import NO_ITEMS, Reason
from handsell.pipeline.reasons import Reasoner

# How far each dial at 1 can move the logarithm of a score, at a leeway of 1.
DIVERSITY, FRESHNESS, NOVELTY = 5.0, 2.5, 3.5
PATIENCE = 3  # impressions without a click that cost an item nothing
FATIGUE = 0.35  # what each further one costs
NEW_FOR = 30 * 86_400  # seconds
BEST_PLACES = 2  # are never given up to a new item


def moves(context: Context, pool: Pool) -> dict[str, Doubles]:
    """What each rule adds to each candidate's log score."""
    query, catalog, taste, items = context.query, context.catalog, context.taste, pool.items
    moved: dict[str, Doubles] = {}
    if query.by_count:
        return moved
    if query.freshness:
        most = FRESHNESS * query.freshness * pool.leeway
        moved["freshness"] = rarity(items, catalog.born, query.at, 86_400.0, most)
    if query.novelty:
        most = NOVELTY * query.novelty * pool.leeway
        moved["novelty"] = rarity(items, catalog.popularity.scores, 0.0, 1.0, most)
    if query.boosts:
        boosts = [boost.items[items] * math.log(boost.factor) for boost in query.boosts]
        moved["boosts"] = np.sum(boosts, axis=0)
    if len(taste.ignored) and query.shelf not in ("recent", "search"):
        ignored = look_up(items, taste.ignored, taste.times_ignored, context.slots)
        moved["fatigue"] = -FATIGUE * (ignored - PATIENCE).clip(0, 30).astype(float)
    return moved


class Shelf:
    """The list as it fills. Whatever it takes or rules out stops being eligible."""

    def __init__(self, context: Context):
        self.context, self.query = context, context.query
        self.items: list[int] = []
        self.scores: list[float] = []
        self.reasons: list[Reason] = []
        self._filled: dict[tuple[str, Hashable], int] = {}
        self._ceiling = math.inf  # no later round outscores an earlier one
        self._pins: dict[int, int] = {}
        if self.query.pins:
            self._hold_pins()

    @property
    def wanted(self) -> int:
        return self.query.count - len(self.items)

    def take(self, pool: Pool, merits: Doubles, reasons_for: Reasoner) -> None:
        """Choose from the pool until the list is full or the pool is spent."""
        openings = self._openings(pool)
        while self.wanted:
            here, count = len(self.items), 1 if self.query.max_per else self.wanted
            if here not in openings or not self._take_new(pool, merits):
                for stop in (*self._pins, *openings):
                    count = min(count, stop - here) if stop > here else count
                places, items, scores = self._pick(pool.items, merits, pool.leeway, count)
                if not places:
                    return
                self._add(items, scores, reasons_for(self.context, pool, places))
            self.place_pins()

    def place_pins(self, *, all_left: bool = False) -> None:
        for place in list(self._pins):
            if self.wanted and (all_left or place <= len(self.items)):
                self.items.append(self._pins.pop(place))
                self.scores.append(self.scores[-1] if self.scores else 1.0)
                self.reasons.append(Reason("pinned"))

    def _hold_pins(self) -> None:
        """From the start, even those past the list's end, so that its length changes nothing."""
        eligible, groups = self.context.eligible, self.context.catalog.next_in_group
        for place, item in sorted(self.query.pins.items()):
            if eligible.mask[item]:
                self._pins[place] = item
                eligible.strike(np.array([item], np.int32), groups)
                self._count(item)
        self.place_pins()

    def _pick(self, items: Ints, merits: Doubles, leeway: float, count: int) -> Picks:
        context = self.context
        chosen = np.array(self.items, np.int32) if self.items else NO_ITEMS
        diversity = 0.0 if self.query.by_count else DIVERSITY * self.query.diversity * leeway
        return pick(
            items,
            merits,
            chosen,
            count,
            context.likeness,
            diversity,
            self._ceiling,
            context.eligible.mask,
            context.eligible.struck,
            context.catalog.next_in_group,
        )

    def _openings(self, pool: Pool) -> list[int]:
        """The places offered to new items. Which they are varies with the visitor."""
        share = self.query.new_item_share
        if not (
            share
            and pool.counts.get("new")
            and self.context.arrivals
            and len(self.context.taste.items)
        ):
            return []
        phase = sum(self.context.taste.items[:3].tolist()) * 0.618034 % 1
        return [
            place
            for place in range(BEST_PLACES, self.query.count)
            if int((place + 1) * share + phase) > int(place * share + phase)
        ]

    def _take_new(self, pool: Pool, merits: Doubles) -> bool:
        """Give the next place to the best new item that suits the visitor, if there is one."""
        born, since = self.context.arrivals, self.query.at - NEW_FOR
        new = [item for item in pool.by("new").tolist() if born.get(item, since) > since]
        if not new:
            return False
        places = [*map(pool.items.tolist().index, new)]
        _, items, _ = self._pick(pool.items[places], merits[places], pool.leeway, 1)
        if items:
            self._add(items, self.scores[-1:], [Reason("new")])
        return bool(items)

    def _add(self, items: list[int], scores: list[float], reasons: list[Reason]) -> None:
        self.items += items
        self.scores += scores
        self.reasons += reasons
        self._ceiling = scores[-1]
        if self.query.max_per:
            self._count(items[0])

    def _count(self, item: int) -> None:
        """Count the item against each cap, and rule out the rest of a kind whose cap is reached."""
        catalog = self.context.catalog
        for field, most in self.query.max_per.items():
            for label in set(catalog.labels(field, item)):
                filled = self._filled[field, label] = self._filled.get((field, label), 0) + 1
                if filled == most:
                    self.context.eligible.rule_out(catalog.having(field, label))
