"""One item's way through the pipeline."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from handsell.algorithms.features import NAMES
from handsell.catalog.catalog import Catalog
from handsell.history import History
from handsell.model.model import Model
from handsell.pipeline.context import Context
from handsell.pipeline.eligibility import obstacle
from handsell.pipeline.query import Query, Ranking, Reason
from handsell.pipeline.recommend import Round, recommend

DEPTH = 500  # how far down the list the item is looked for


class Explanation(NamedTuple):
    place: int | None = None  # from 0; it may be past the end of the list asked for
    score: float | None = None
    reason: Reason | None = None
    dropped_by: str | None = None
    sources: tuple[str, ...] = ()
    features: dict[str, float] = {}  # noqa: RUF012
    moves: dict[str, float] = {}  # noqa: RUF012  (what each rule added to the score's logarithm)


def explain(
    model: Model | None, catalog: Catalog, history: History, query: Query, target: int
) -> Explanation:
    if rule := obstacle(Context(model, catalog, history, query), target):
        return Explanation(dropped_by=rule)
    rounds: list[Round] = []
    longer = replace(query, count=max(DEPTH, query.count))  # which begins with the list asked for
    ranking = recommend(model, catalog, history, longer, rounds)
    found = next((each for each in rounds if target in each.pool.items), None)
    explanation = _traced(found, target, model) if found else Explanation()
    if target not in ranking.items:
        return explanation._replace(dropped_by=_crowded_out(catalog, query, ranking, target, found))

    place = ranking.items.index(target)
    score, reason = ranking.scores[place], ranking.reasons[place]
    if found and query.diversity and score > 1e-4 and reason.kind not in ("pinned", "new"):
        before = found.scores[found.pool.items == target][0] + sum(explanation.moves.values())
        explanation.moves["diversity"] = round(min(math.log(score) - float(before), 0), 2)
    dropped_by = None if place < query.count else "ranked too low"
    return explanation._replace(place=place, score=score, reason=reason, dropped_by=dropped_by)


def _traced(found: Round, target: int, model: Model | None) -> Explanation:
    pool = found.pool
    column = int(np.flatnonzero(pool.items == target)[0])
    features = {"score_before_reranking": math.exp(found.scores[column])}
    if model and hasattr(pool, "features"):
        names = NAMES
        for number, (field, *_) in enumerate(model.manifest.number_scales):
            names = [name.replace(f"number_{number}", f"field_{field}") for name in names]
        values = zip(names, pool.features[:, column].tolist(), strict=True)
        features |= {name: value for name, value in values if value and name != "constant"}
    return Explanation(
        sources=tuple(source for source in pool.counts if target in pool.by(source)),
        features=features,
        moves={name: float(move[column]) for name, move in found.moves.items()},
    )


def _crowded_out(
    catalog: Catalog, query: Query, ranking: Ranking, target: int, found: Round | None
) -> str:
    """Why an eligible item is missing even from the long list."""
    other = int(catalog.next_in_group[target])
    while other != target:
        if other in ranking.items:
            return "another item of its group ranks higher"
        other = int(catalog.next_in_group[other])
    for field, most in query.max_per.items():
        for label in catalog.labels(field, target):
            if sum(label in catalog.labels(field, item) for item in ranking.items) >= most:
                return f"the cap on {field}"
    return "ranked too low" if found else "no source proposed it"
