"""Why each chosen item is there, read from the numbers that ranked it."""

from collections.abc import Callable

import numpy as np

from handsell.algorithms.features import ROW
from handsell.algorithms.links import VIEWS, shared, tally
from handsell.algorithms.vectors import closest
from handsell.pipeline.candidates import POOL, baskets
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.query import Reason
from handsell.schemas import ReasonKind

Reasoner = Callable[[Context, Pool, list[int]], list[Reason]]

ALIKE = 0.35  # the least cosine at which one item is named as the cause of another


def always(kind: ReasonKind) -> Reasoner:
    return lambda context, pool, places: [Reason(kind)] * len(places)


def personal(context: Context, pool: Pool, places: list[int]) -> list[Reason]:
    return [
        Reason("because_of", cause)
        if (cause := pool.causes.item(place)) >= 0
        else _other(context, pool, place)
        for place in places
    ]


def similar(context: Context, pool: Pool, places: list[int]) -> list[Reason]:
    page = context.query.items
    if len(page) == 1:
        return [Reason("similar", int(page[0]))] * len(places)
    chosen = zip(pool.items[places].tolist(), pool.causes[places].tolist(), strict=True)
    causes = [cause if cause >= 0 else _most_alike(context, item) for item, cause in chosen]
    return [Reason("similar", cause if cause >= 0 else None) for cause in causes]


def together(context: Context, pool: Pool, places: list[int]) -> list[Reason]:
    """An item of the cart that goes with each, and how many baskets the two share."""
    cart, chosen, table = context.query.items, pool.items[places], baskets(context)
    views, out = np.ones((len(cart), VIEWS), np.float32), np.zeros((VIEWS, len(chosen)), np.float32)
    causes = tally(table.neighbours, cart, views, POOL, chosen, context.scratch, out)
    unlisted, counts = causes < 0, np.zeros(len(chosen), np.int32)
    for item in (cart if unlisted.any() else np.unique(causes)).tolist():
        rows = np.flatnonzero(unlisted | (causes == item))
        found = shared(table.groups, item, chosen[rows], context.scratch.slots)
        more = found > counts[rows]
        causes[rows[more]], counts[rows[more]] = item, found[more]
    pairs = zip(causes.tolist(), counts.tolist(), strict=True)
    return [Reason("bought_together", item, count) for item, count in pairs]


def _other(context: Context, pool: Pool, place: int) -> Reason:
    """For an item that is the visitor's own, or that is no neighbour of one that is."""
    item, features = int(pool.items[place]), pool.features[:, place]
    if features[ROW["own"]]:
        return Reason("again" if features[ROW["own_bought"]] else "recent")
    if (cause := _most_alike(context, item)) >= 0:
        return Reason("because_of", cause)
    if item in pool.by("interests"):
        return Reason("interests")
    if features[ROW["peers"]] or item in pool.by("factors"):
        return Reason("like_minded")
    return Reason("popular" if features[ROW["popular_now"]] else "filler")


def _most_alike(context: Context, item: int) -> int:
    """In the history or on the page, by factors or by meaning; -1 if nothing is much alike."""
    taste, content = context.subject, context.catalog.content
    spaces = [context.arrays.factors.items, *([content.meanings] if content else [])]
    found = (closest(vectors, item, taste.items[: len(taste.views)]) for vectors in spaces)
    cause, cosine = max(found, key=lambda pair: pair[1])
    return cause if cosine >= ALIKE else -1
