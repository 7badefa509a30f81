"""Re-rankers reorder: dials, boosts and fatigue move scores; pins and caps shape the list."""

import math
from collections.abc import Callable, Hashable

import numpy as np

from handsell.algorithms.arrays import Doubles, Floats, Ints
from handsell.algorithms.selection import look_up, pick, rarity, strike
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.query import NO_ITEMS, Reason

# How far each dial at 1 can move the logarithm of a score.
DIVERSITY, FRESHNESS, NOVELTY = 5.0, 2.5, 3.5
PATIENCE = 3  # impressions without a click that cost an item nothing
FATIGUE = 0.35  # what each further one costs
NEW_FOR = 30 * 86_400  # seconds
BEST_PLACES = 2  # are never given up to a new item

_NO_VECTORS: Floats = np.zeros((0, 1), np.float32)


def moves(context: Context, pool: Pool) -> dict[str, Doubles]:
    """What each rule adds to each candidate's log score."""
    query, catalog, taste, items = context.query, context.catalog, context.taste, pool.items
    moved: dict[str, Doubles] = {}
    if query.by_count:
        return moved
    if query.freshness:
        moved["freshness"] = rarity(
            items, catalog.born, query.at, 86_400.0, FRESHNESS * query.freshness
        )
    if query.novelty:
        moved["novelty"] = rarity(
            items, catalog.popularity.scores, 0.0, 1.0, NOVELTY * query.novelty
        )
    if query.boosts:
        boosts = [boost.items[items] * math.log(boost.factor) for boost in query.boosts]
        moved["boosts"] = np.sum(boosts, axis=0)
    if len(taste.ignored) and query.shelf not in ("recent", "search"):
        ignored = look_up(items, taste.ignored, taste.times_ignored, context.slots)
        moved["fatigue"] = -FATIGUE * (ignored - PATIENCE).clip(0, 30).astype(float)
    return moved


def likeness_vectors(model: Model | None, catalog: Catalog) -> Floats:
    """Those in which a list should be varied: meaning where there is text, and else behaviour."""
    if catalog.content:
        return catalog.content.vectors
    return model.arrays.factors.items if model else _NO_VECTORS


def _really_new(context: Context, items: Ints) -> Ints:
    """Those that are young and have no events. An undated item of the first import is not young."""
    assert context.model
    catalog, born = context.catalog, context.catalog.born[items]
    unread = context.model.visitors_of(items) == 0
    undated = catalog.table.dates["published_at"].missing(items)
    backlist = undated & (born < context.model.manifest.first_trained_at.timestamp())
    return items[unread & ~backlist & (born > context.query.at - NEW_FOR)]


class Shelf:
    """The list as it fills. Whatever it takes or rules out stops being eligible."""

    def __init__(self, context: Context):
        self.context, self.query = context, context.query
        self.items: list[int] = []
        self.scores: list[float] = []
        self.reasons: list[Reason] = []
        self._filled: dict[tuple[str, Hashable], int] = {}
        self._ceiling = math.inf  # no later round outscores an earlier one
        # Pins are held from the start, even past the list's end, so its length changes nothing.
        self._pins: dict[int, int] = {}
        for place, item in sorted(self.query.pins.items()):
            if context.eligible[item]:
                self._pins[place] = item
                strike(context.eligible, np.array([item], np.int32), context.catalog.next_in_group)
                self._count(item)
        self.place_pins()

    @property
    def wanted(self) -> int:
        return self.query.count - len(self.items)

    def take(
        self, pool: Pool, merits: Doubles, reasons_for: Callable[[Ints], list[Reason]]
    ) -> None:
        """Choose from the pool until the list is full or the pool is spent."""
        openings = self._openings(pool)
        while self.wanted:
            here = len(self.items)
            if here not in openings or not self._take_new(pool, merits):
                stops = [place - here for place in (*self._pins, *openings) if place > here]
                count = 1 if self.query.max_per else min([self.wanted, *stops])
                places, scores = self._pick(pool.items, merits, count)
                if not len(places):
                    return
                self._add(
                    pool.items[places].tolist(), scores.round(6).tolist(), reasons_for(places)
                )
            self.place_pins()

    def place_pins(self, *, all_left: bool = False) -> None:
        for place in list(self._pins):
            if self.wanted and (all_left or place <= len(self.items)):
                self.items.append(self._pins.pop(place))
                self.scores.append(self.scores[-1] if self.scores else 1.0)
                self.reasons.append(Reason("pinned"))

    def _pick(self, items: Ints, merits: Doubles, count: int) -> tuple[Ints, Doubles]:
        context, catalog = self.context, self.context.catalog
        vectors = likeness_vectors(context.model, catalog)
        chosen = np.array(self.items, np.int32) if self.items else NO_ITEMS
        diversity = 0.0 if self.query.by_count else DIVERSITY * self.query.diversity
        return pick(
            items,
            merits,
            chosen,
            count,
            vectors,
            diversity,
            self._ceiling,
            context.eligible,
            catalog.next_in_group,
        )

    def _openings(self, pool: Pool) -> list[int]:
        """The places offered to new items. Which they are varies with the visitor."""
        share = self.query.new_item_share
        if not (share and len(pool.sources.get("new", ())) and len(self.context.taste.items)):
            return []
        phase = int(self.context.taste.items[:3].sum()) * 0.618034 % 1
        return [
            place
            for place in range(BEST_PLACES, self.query.count)
            if int((place + 1) * share + phase) > int(place * share + phase)
        ]

    def _take_new(self, pool: Pool, merits: Doubles) -> bool:
        """Give the next place to the best new item that suits the visitor, if there is one."""
        among = np.isin(pool.items, _really_new(self.context, pool.sources["new"]))
        places, _ = self._pick(pool.items[among], merits[among], 1)
        if len(places):
            self._add(pool.items[among][places].tolist(), self.scores[-1:], [Reason("new")])
        return bool(len(places))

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
                    self.context.eligible[catalog.having(field, label)] = False
