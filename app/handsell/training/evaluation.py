"""The served pipeline beside simple baselines, on requests whose answers it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from handsell.catalog.catalog import Catalog
from handsell.history import History
from handsell.model.model import Model
from handsell.pipeline.query import Query
from handsell.pipeline.recommend import Round, recommend
from handsell.pipeline.workspace import likeness_vectors
from handsell.shelves import Dials
from handsell.training.measures import BASELINES, Question, accuracy, replay, summary

LENGTHS = (0, 1, 3, 10, 30, 100)  # of a history, where each band begins
SETTINGS = (0, 0.1, 0.2, 0.4, 0.7, 1)  # of a dial
DIAL_QUESTIONS = 1500
BESTSELLERS = 0.01  # of the catalogue

Figures = dict[str, float]


class Band(BaseModel):
    history: str
    requests: int
    ndcg: dict[str, float]


class Evaluation(BaseModel):
    method: str
    count: int
    repeats: bool
    requests: int
    candidate_recall: float
    systems: dict[str, Figures]
    by_history_length: list[Band]
    baskets: int
    together: dict[str, Figures]
    dials: dict[str, list[Figures]]
    notes: list[str]


class Judge:
    def __init__(self, model: Model, catalog: Catalog, query: Query):
        self.model, self.catalog, self.query = model, catalog, query
        visitors = model.visitors_of(np.arange(catalog.size, dtype=np.int32))
        self.bestsellers = np.argsort(-visitors)[: max(1, int(BESTSELLERS * catalog.size))]

    def evaluate(
        self,
        method: str,
        asked: Sequence[Question],
        baskets: Sequence[Question],
        dials: Dials,
        *,
        curves: bool,
        progress: Callable[[str], None],
    ) -> Evaluation:
        """`served` has the dials at 0, and `served with dials` has them as the settings do."""
        query = self.query
        progress(f"Replaying {len(asked):,} requests")
        served, reached = self._served(asked)
        lists = {"served": served}
        others = {"served with dials": replace(query, **dials.model_dump())}
        others |= {name: replace(query, shelf=name) for name in BASELINES}
        for name, other in others.items():
            progress(f"Replaying them for: {name}")
            lists[name] = replay(self.model, self.catalog, asked, other)
        progress(f"Completing {len(baskets):,} baskets")
        together = {
            "together": replace(query, shelf="together"),
            "plain count": replace(query, shelf="together", by_count=True),
            "popular": replace(query, shelf="popular"),
        }
        return Evaluation(
            method=method,
            count=query.count,
            repeats=query.repeats,
            requests=len(asked),
            candidate_recall=reached,
            systems={name: self._figures(its, asked) for name, its in lists.items() if asked},
            by_history_length=self._bands(lists, asked),
            baskets=len(baskets),
            together={name: self._try(its, baskets) for name, its in together.items() if baskets},
            dials=self._curves(asked[:DIAL_QUESTIONS], progress) if curves and asked else {},
            notes=self.model.manifest.notes,
        )

    def _served(self, asked: Sequence[Question]) -> tuple[list[list[int]], float]:
        """The lists, and the mean share of answers that were among the candidates."""
        lists, reached = [], []
        for question in asked:
            rounds: list[Round] = []
            query = question.asking(self.query)
            lists.append(recommend(self.model, self.catalog, question.history, query, rounds).items)
            pool = {item for each in rounds for item in each.pool.items.tolist()}
            reached.append(
                len(pool.intersection(question.answers.tolist())) / len(question.answers)
            )
        return lists, _mean(reached)

    def _try(self, query: Query, asked: Sequence[Question]) -> Figures:
        return self._figures(replay(self.model, self.catalog, asked, query), asked)

    def _figures(self, lists: list[list[int]], asked: Sequence[Question]) -> Figures:
        slots = np.array([item for items in lists for item in items], np.int32)
        ages = (asked[0].at - self.catalog.born[slots]).clip(0) / 86_400
        return summary(accuracy(lists, asked, self.query.count)) | {
            "coverage": len(np.unique(slots)) / self.catalog.size,
            "bestsellers": _mean(np.isin(slots, self.bestsellers)),
            "diversity": _mean([self._spread(items) for items in lists if len(items) > 1]),
            "age_days": _mean(ages[~np.isnan(ages)]),
        }

    def _spread(self, items: list[int]) -> float:
        """One less the mean cosine between the items of a list."""
        vectors = likeness_vectors(self.model, self.catalog).take(items, axis=0, mode="clip")
        vectors = vectors.astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        pairs = np.square(vectors.sum(axis=0)).sum() - np.square(vectors).sum()
        return 1 - float(pairs) / (len(items) * (len(items) - 1))

    def _bands(self, lists: dict[str, list[list[int]]], asked: Sequence[Question]) -> list[Band]:
        ndcg = {name: accuracy(its, asked, self.query.count)["ndcg"] for name, its in lists.items()}
        lengths = [len(each.history.events) + len(each.later) for each in asked]
        bands = np.searchsorted(LENGTHS, lengths, side="right") - 1
        ends = [f" to {start - 1}" if start > 1 else "" for start in LENGTHS[1:]] + [" or more"]
        return [
            Band(
                history=f"{LENGTHS[band]}{ends[band]}",
                requests=np.count_nonzero(bands == band),
                ndcg={name: values[bands == band].mean() for name, values in ndcg.items()},
            )
            for band in np.unique(bands)
        ]

    def _curves(
        self, asked: Sequence[Question], progress: Callable[[str], None]
    ) -> dict[str, list[Figures]]:
        curves = {}
        for dial in ("diversity", "freshness", "novelty"):
            progress(f"Turning the {dial} dial")
            turned: list[dict] = [{dial: setting} for setting in SETTINGS]
            curves[dial] = [
                {"setting": each[dial]} | self._try(replace(self.query, **each), asked)
                for each in turned
            ]
        return curves


def completions(baskets: Sequence[Sequence[int]], at: float, seed: int) -> list[Question]:
    """For each basket, up to three of its items are the cart and the rest are the answers."""
    random, asked = np.random.default_rng(seed), []
    for basket in baskets:
        items = random.permutation(np.unique(basket)).astype(np.int32)
        cart = items[items >= 0][: min(3, len(items) // 2)]
        if len(cart):
            asked.append(Question(History(), at, items[~np.isin(items, cart)], page=cart))
    return asked


def _mean(values: Sequence[float] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else 0.0
