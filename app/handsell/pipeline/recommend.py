"""The pipeline. Every list, whether served, exported or evaluated, comes from `recommend`."""

import time
from functools import reduce
from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Doubles
from handsell.algorithms.links import NO_LINKS, Scratch, shared, tally
from handsell.algorithms.profile import peers_of, vector_of
from handsell.algorithms.selection import look_up
from handsell.algorithms.vectors import closest
from handsell.catalog.catalog import Catalog
from handsell.history import History
from handsell.model.folder import touch
from handsell.model.model import Model
from handsell.pipeline import eligibility, reranking
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.query import Query, Ranking
from handsell.pipeline.scoring import Scores
from handsell.pipeline.shelves import COUNTED, SHELVES
from handsell.shelves import BUILT_IN_SHELVES, SEARCH


class Round(NamedTuple):
    """What the stages made of one pool."""

    pool: Pool
    scores: Scores
    moves: dict[str, Doubles]


def recommend(
    model: Model | None,
    catalog: Catalog,
    history: History,
    query: Query,
    trace: list[Round] | None = None,
) -> Ranking:
    context = Context(model, catalog, history, query)
    eligibility.decide(context)
    shelf = reranking.Shelf(context)
    personalized = False

    for tier in (COUNTED,) if query.by_count else SHELVES[query.shelf]:
        while shelf.wanted and len((pool := tier.propose(context)).items):
            scores = tier.score(context, pool)
            moves = reranking.moves(context, pool)
            merits = reduce(np.add, moves.values(), scores)
            shelf.take(pool, merits, tier.reasons)
            personalized |= tier.personal or (query.shelf == SEARCH and context.has_profile)
            if trace is not None:
                trace.append(Round(pool, scores, moves))

    shelf.place_pins(all_left=True)
    return Ranking(shelf.items, shelf.scores, shelf.reasons, personalized)


def warm_up(model: Model | None, catalog: Catalog) -> None:
    """Compile or load the kernels and bring in the model, so that no request waits for them."""
    stand_in = Catalog.of({"item_id": item_id} for item_id in "abcde")  # the real one may be empty
    for its_model, its_catalog in (model, catalog), (None, stand_in):
        some = np.concatenate([its_catalog.popularity.popular[:2], its_catalog.newest[:2]])
        for shelf in (*BUILT_IN_SHELVES, SEARCH):
            query = Query(at=time.time(), shelf=shelf, items=some[:1], history=some[1:], text="a b")
            query.diversity = query.freshness = query.novelty = 0.5
            query.repeats = True  # or a tiny catalogue might leave nothing to score
            recommend(its_model, its_catalog, History(), query)
    if model:
        touch(model)
        context = Context(model, catalog, History(), Query(at=0, history=np.zeros(1, np.int32)))
        vector_of(context.knowledge, context.taste)
        peers_of(context.knowledge, context.taste, -1, 1)
    none, slots, vectors = some[:0], np.zeros(1, np.int32), np.zeros((1, 1), np.float32)
    look_up(none, none, np.zeros(0, np.float32), slots)
    closest(vectors, 0, none)
    closest(vectors.astype(np.int8), 0, none)
    shared(NO_LINKS, 0, none, slots)
    tally(NO_LINKS, none, vectors, 0, none, Scratch.of(0), vectors)
