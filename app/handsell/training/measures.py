"""Replaying held-out requests through the pipeline, and measuring the lists."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Ints
from handsell.catalog.catalog import Catalog
from handsell.history import History
from handsell.model.model import Model
from handsell.pipeline.context import Context
from handsell.pipeline.query import NO_ITEMS, Query
from handsell.pipeline.recommend import recommend
from handsell.training.splits import Case

BASELINES = ("popular", "co-occurrence", "factors")


class Question(NamedTuple):
    """A request with its right answers."""

    history: History
    at: float
    answers: Ints
    page: Ints = NO_ITEMS
    later: Ints = NO_ITEMS  # the request's own history, after the stored one

    def asking(self, query: Query) -> Query:
        return replace(query, at=self.at, items=self.page, history=self.later)


def questions(
    cases: Iterable[Case], catalog: Catalog, model: Model, repeats: bool
) -> list[Question]:
    """The answers are what each visitor went on to like; without `repeats`, and did not own."""
    asked = []
    for history, future, at in cases:
        context = Context(model, catalog, history, Query(at=at))
        answers = context.taste_of(future).items
        if not repeats:
            owned = set(context.taste.owned.tolist())
            answers = answers[[item not in owned for item in answers.tolist()]]
        if len(answers):
            asked.append(Question(history, at, answers.copy()))
    return asked


def replay(
    model: Model, catalog: Catalog, asked: Iterable[Question], query: Query
) -> list[list[int]]:
    return [recommend(model, catalog, each.history, each.asking(query)).items for each in asked]


def accuracy(
    lists: Sequence[list[int]], asked: Sequence[Question], count: int
) -> dict[str, NDArray[np.float64]]:
    """Each measure for each list. NDCG's ideal list has min(count, answers) hits."""
    hits = np.zeros((len(lists), count))
    for row, (items, question) in enumerate(zip(lists, asked, strict=True)):
        answers = set(question.answers.tolist())
        hits[row, : len(items)] = [item in answers for item in items]
    wanted = np.array([len(question.answers) for question in asked], int)
    places = np.arange(1, count + 1)
    discounts = 1 / np.log2(1 + places)
    return {
        "recall": hits.sum(axis=1) / wanted,
        "ndcg": hits @ discounts / discounts.cumsum()[np.minimum(wanted, count) - 1],
        "hit_rate": hits.max(axis=1),
        "mrr": (hits / places).max(axis=1),
    }


def summary(measured: dict[str, NDArray[np.float64]]) -> dict[str, float]:
    """Each mean, and as `_margin` half the width of its 95% confidence interval."""
    means = {}
    for name, values in measured.items():
        means[name] = float(values.mean())
        margin = 1.96 * values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 1
        means[f"{name}_margin"] = min(float(margin), 1.0)
    return means
