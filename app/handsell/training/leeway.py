"""Fitting the dials' strength to a ranker, so that they cost about the same on any data.

Where scores fall steeply, a nudge changes nothing. Where many are close, it reorders the list.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from handsell.algorithms.ranker import Ranker
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.query import Query
from handsell.shelves import Dials
from handsell.training.measures import Question
from handsell.training.worth import appraised

FEWEST_REQUESTS = 50
COST = 0.01  # of the lists' worth, at the default dials
LEAST, MOST = 0.5, 3.0
HALVINGS = 5


def with_leeway(
    ranker: Ranker, model: Model, catalog: Catalog, asked: Sequence[Question], query: Query
) -> Ranker:
    """The most leeway that keeps within COST."""
    if len(asked) < FEWEST_REQUESTS:
        return ranker

    def worth(leeway: float, query: Query) -> float:
        its = model.with_arrays(ranker=ranker._replace(leeway=leeway))
        return sum(float(worths.sum()) for _, worths in appraised(its, catalog, asked, query))

    dialled = replace(query, **Dials().model_dump(exclude={"new_item_share"}))
    enough, low, high = (1 - COST) * worth(1.0, query), LEAST, MOST
    for _ in range(HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if worth(middle, dialled) >= enough else (low, middle)
    return ranker._replace(leeway=low)
