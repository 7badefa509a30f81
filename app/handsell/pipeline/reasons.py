"""Why each chosen item is there, read from the numbers that ranked it."""

from collections.abc import Callable

import numpy as np

from handsell.algorithms.arrays import Ints
from handsell.algorithms.links import shared
from handsell.algorithms.selection import closest
from handsell.pipeline.candidates import baskets
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.features import ROW
from handsell.pipeline.query import Reason
from handsell.schemas import ReasonKind

Reasoner = Callable[[Context, Pool, Ints], list[Reason]]

ALIKE = 0.35  # the least cosine at which one item is named as the cause of another


def always(kind: ReasonKind) -> Reasoner:
    return lambda context, pool, places: [Reason(kind)] * len(places)


def personal(context: Context, pool: Pool, places: Ints) -> list[Reason]:
    assert pool.features is not None
    assert pool.causes is not None
    own, peers = pool.features[ROW["own"]], pool.features[ROW["peers"]]
    reasons = []
    for place, cause in zip(places.tolist(), pool.causes[places].tolist(), strict=True):
        if own[place]:
            reason = Reason("again" if pool.features[ROW["own_bought"], place] else "recent")
        elif cause >= 0 or (cause := _most_alike(context, int(pool.items[place]))) >= 0:
            reason = Reason("because_of", cause)
        elif pool.items[place] in pool.sources.get("interests", ()):
            reason = Reason("interests")
        elif peers[place] or pool.items[place] in pool.sources["factors"]:
            reason = Reason("like_minded")
        else:
            reason = Reason("popular" if pool.features[ROW["popular_now"], place] else "filler")
        reasons.append(reason)
    return reasons


def similar(context: Context, pool: Pool, places: Ints) -> list[Reason]:
    assert pool.causes is not None
    page = context.query.items
    if len(page) == 1:
        return [Reason("similar", int(page[0]))] * len(places)
    chosen = zip(pool.items[places].tolist(), pool.causes[places].tolist(), strict=True)
    causes = [cause if cause >= 0 else _most_alike(context, item) for item, cause in chosen]
    return [Reason("similar", cause if cause >= 0 else None) for cause in causes]


def together(context: Context, pool: Pool, places: Ints) -> list[Reason]:
    """The item of the cart that shares most baskets with each, and how many those are."""
    cart, chosen = context.query.items, pool.items[places]
    pairs = chosen.repeat(len(cart)), np.tile(cart, len(chosen))
    counts = shared(baskets(context).groups, *pairs).reshape(len(chosen), len(cart))
    causes = zip(cart[counts.argmax(axis=1)].tolist(), counts.max(axis=1).tolist(), strict=True)
    return [Reason("bought_together", item, count) for item, count in causes]


def _most_alike(context: Context, item: int) -> int:
    """In the history or on the page, by factors or by meaning; -1 if nothing is much alike."""
    assert context.profile
    taste, content = context.profile.taste, context.catalog.content
    spaces = [context.arrays.factors.items, *([content.vectors] if content else [])]
    found = (closest(vectors, item, taste.items[: len(taste.views)]) for vectors in spaces)
    cause, cosine = max(found, key=lambda pair: pair[1])
    return cause if cosine >= ALIKE else -1
