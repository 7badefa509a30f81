"""Cutting each source's quota to what it brings to the lists. Every candidate costs time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handsell.algorithms.arrays import Ints
from handsell.algorithms.sources import SOURCES, widest_quotas
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.context import Pool
from handsell.pipeline.query import Query
from handsell.training.measures import Question
from handsell.training.worth import appraised

FEWEST_REQUESTS = 200
LENGTH = 20  # of the lists that are judged
SPARED = 0.005  # of their worth may be lost, before other items fill the places
STEP, LEAST = 4, 8  # candidates
KEPT = ("new", "own")  # they serve ends that a usual list does not show
UNPROPOSED = 10_000


def trimmed_quotas(model: Model, catalog: Catalog, asked: Sequence[Question], query: Query) -> Ints:
    """Drop the last few of a source at a time, always those with least worth for their number."""
    quotas = widest_quotas(model.manifest.settings.factors)
    query = replace(query, count=LENGTH)
    pools = [(_places(pool), worths) for pool, worths in appraised(model, catalog, asked, query)]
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


def _places(pool: Pool) -> Ints:
    """Of each candidate in each source."""
    rows = {item: row for row, item in enumerate(pool.items.tolist())}
    places = np.full((len(rows), len(SOURCES)), UNPROPOSED, np.int32)
    for column, source in enumerate(SOURCES):
        proposed = [rows[item] for item in pool.by(source).tolist()]
        places[proposed, column] = np.arange(len(proposed))
    return places
