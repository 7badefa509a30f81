"""What the ranker expects of a list. It is far steadier than the few hits of held-out events."""

from collections.abc import Iterator, Sequence

import numpy as np

from handsell.algorithms.arrays import Doubles
from handsell.algorithms.sources import SOURCES
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.context import Pool
from handsell.pipeline.query import Query
from handsell.pipeline.recommend import Round, recommend
from handsell.training.measures import Question

MOST_REQUESTS = 1000


def appraised(
    model: Model, catalog: Catalog, asked: Sequence[Question], query: Query
) -> Iterator[tuple[Pool, Doubles]]:
    """Each personal list's first pool, with each candidate's score discounted by its place."""
    for question in asked[:MOST_REQUESTS]:
        rounds: list[Round] = []
        listed = recommend(model, catalog, question.history, question.asking(query), rounds).items
        if rounds and SOURCES[0] in rounds[0].pool.counts:
            pool, scores, _ = rounds[0]
            discounts = 1 / np.log2(2 + np.arange(len(listed)))
            yield pool, np.exp(scores) * ((pool.items[:, None] == listed) @ discounts)
