"""Cutting each source's quota to what it brings to the lists. Every candidate costs time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handsell.algorithms.arrays import Doubles, Ints
from handsell.algorithms.sources import SOURCES, widest_quotas
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.query import Query
from handsell.pipeline.recommend import Round, recommend
from handsell.training.measures import Question

FEWEST_REQUESTS, MOST_REQUESTS = 200, 1000
LENGTH = 20  # of the lists that are judged
SPARED = 0.005  # of their worth may be lost, before other items fill the places
STEP, LEAST = 4, 8  # candidates
KEPT = ("new", "own")  # they serve ends that a usual list does not show
UNPROPOSED = 10_000


def trimmed_quotas(model: Model, catalog: Catalog, asked: Sequence[Question], query: Query) -> Ints:
    """Drop the last few of a source at a time, always those with least worth for their number."""
    quotas = widest_quotas(model.manifest.settings.factors)
    query = replace(query, count=LENGTH)
    pools = [_pool(model, catalog, question, query) for question in asked[:MOST_REQUESTS]]
    if len(pools) < FEWEST_REQUESTS:
        return quotas
    places, worths = map(np.concatenate, zip(*pools, strict=True))
    left = SPARED * worths.sum()
    while left > 0:
        within = places < quotas
        lost = within & (places >= quotas - STEP) & (within.sum(axis=1) == 1)[:, None]
        losses = worths @ lost
        possible = (losses < left) & (quotas - STEP >= LEAST) & ~np.isin(SOURCES, KEPT)
        possible &= (places < UNPROPOSED).any(axis=0)
        if not possible.any():
            break
        source = np.where(possible, losses / lost.sum(axis=0).clip(1), np.inf).argmin()
        quotas[source] -= STEP
        left -= losses[source]
    return quotas


def _pool(model: Model, catalog: Catalog, question: Question, query: Query) -> tuple[Ints, Doubles]:
    """Each candidate's place in each source; and its score, discounted by its place in the list."""
    rounds: list[Round] = []
    listed = recommend(model, catalog, question.history, question.asking(query), rounds).items
    if not rounds or SOURCES[0] not in rounds[0].pool.counts:
        return np.empty((0, len(SOURCES)), np.int32), np.empty(0)
    pool, scores, _ = rounds[0]
    rows = {item: row for row, item in enumerate(pool.items.tolist())}
    places, worths = np.full((len(rows), len(SOURCES)), UNPROPOSED, np.int32), np.zeros(len(rows))
    for column, source in enumerate(SOURCES):
        proposed = [rows[item] for item in pool.by(source).tolist()]
        places[proposed, column] = np.arange(len(proposed))
    for place, item in enumerate(listed):
        if item in rows:
            worths[rows[item]] = np.exp(scores[rows[item]]) / np.log2(place + 2)
    return places, worths
