"""The ranker's training rows, made by the same candidate and feature code that serves requests."""

from collections.abc import Iterable, Iterator

import numpy as np

from handsell.algorithms.ranker import Example
from handsell.algorithms.selection import look_up
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline import candidates, eligibility
from handsell.pipeline.context import Context
from handsell.pipeline.query import Query
from handsell.pipeline.scoring import BLEND, describe
from handsell.training.measures import Question

LIKELY = 40  # candidates that are always kept; of the unlikely rest, one in
THINNING = 5


def examples(
    model: Model, catalog: Catalog, asked: Iterable[Question], query: Query, seed: int
) -> Iterator[Example]:
    """One for each question with an answer among its candidates."""
    random = np.random.default_rng(seed)
    for question in asked:
        context = Context(model, catalog, question.history, question.asking(query))
        eligibility.decide(context)
        pool, answers = candidates.personal(context), question.answers
        gain = np.full(len(answers), len(answers) ** -0.5, np.float32)
        gains = look_up(pool.items, answers, gain, context.slots)
        if not gains.any():
            continue
        features = describe(context, pool)
        sure = gains > 0
        sure[np.argsort(-BLEND.score(features))[:LIKELY]] = True
        kept = np.flatnonzero(sure | (random.random(len(sure)) < 1 / THINNING))
        offsets = np.where(sure[kept], 0, np.log(THINNING)).astype(np.float32)
        yield Example(features.take(kept, axis=1).astype(np.float16), gains[kept], offsets)
