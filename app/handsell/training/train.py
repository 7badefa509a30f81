"""Training: tune on a split, learn the ranker from held-out events, then fit on everything."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.dense import blas_on_one_thread
from handsell.algorithms.factorizers import from_item_vectors
from handsell.algorithms.links import Links
from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content, fit_content
from handsell.errors import BadInput
from handsell.history import EventLog
from handsell.model.manifest import Recipe
from handsell.model.model import Model
from handsell.settings import Settings
from handsell.training import cluster as dask_cluster
from handsell.training.fitting import NEIGHBOURS, Fitting, Workshop
from handsell.training.learning import learn
from handsell.training.splits import latest_moment
from handsell.training.tuning import fixed_by

RETUNE_AFTER = 2  # times as many events, or as few


def train(
    log: EventLog,
    catalog: Catalog,
    settings: Settings,
    previous: Model | None = None,
    *,
    cluster: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Model:
    if not catalog.size:
        raise BadInput(
            "There is nothing to train on: the store has no events and no items. "
            "Load some with `handsell import events FILE` or `handsell import items FILE`."
        )
    progress("Reading the catalogue's text")
    with _workshop(log, catalog, settings, cluster) as shop:
        recipe = _remembered(previous, settings, len(log.events))
        lesson = learn(log, shop, settings.training, recipe, latest_moment(log, catalog), progress)
        progress("Fitting on all events")
        fitting = Fitting(log, shop)
        model = fitting.model(lesson.recipe, fitting.factors(lesson.recipe))
    tuned_on = previous.manifest.tuned_on if previous and recipe else len(log.events) * lesson.tuned
    learnt = {"scores": lesson.scores, "notes": lesson.notes, "tuned_on": tuned_on}
    learnt["fixed"] = fixed_by(settings.training)
    learnt["first_trained_at"] = (previous or model).manifest.first_trained_at
    model = replace(model, manifest=model.manifest.model_copy(update=learnt))
    return model.with_arrays(
        ranker=lesson.ranker, repeat_ranker=lesson.repeat_ranker, quotas=lesson.quotas
    )


def assemble(
    log: EventLog,
    catalog: Catalog,
    settings: Settings,
    item_factors: NDArray[np.floating],
    *,
    neighbours: csr_array | None = None,
    **constants: float,
) -> Model:
    """A model around matrices computed elsewhere, whose rows are the store's keys.

    They may have seen any event, so no ranker can be learnt honestly: the fixed blend serves.
    """
    recipe = Recipe.model_validate(
        {"factorizer": "imported", "factors": item_factors.shape[1]} | constants
    )
    factors = from_item_vectors(item_factors, **constants)
    with _workshop(log, catalog, settings, None) as shop:
        links = None if neighbours is None else _best_of(neighbours)
        model = Fitting(log, shop).model(recipe, factors, links)
    model.manifest.notes.append("The matrices were imported, so a fixed blend does the scoring.")
    return model


@contextmanager
def _workshop(
    log: EventLog, catalog: Catalog, settings: Settings, address: str | None
) -> Iterator[Workshop]:
    with ExitStack() as stack:
        elsewhere: dict[str, Any] = {}
        if address:
            client = stack.enter_context(dask_cluster.connected(address))
            elsewhere["neighbours"] = partial(dask_cluster.best_neighbours, client)
            elsewhere["factorize"] = partial(dask_cluster.factorize, client)
        space = fit_content(catalog, settings.training.seed)
        catalog = catalog.replaced(content=Content(space, catalog) if space else None)
        stack.enter_context(blas_on_one_thread())
        yield Workshop(catalog, settings.zone, catalog.meanings.scale_of(log.events), **elsewhere)


def _remembered(previous: Model | None, settings: Settings, events: int) -> Recipe | None:
    """The last model's settings, while the data is of much the same size."""
    if previous is None or settings.training.retune:
        return None
    recipe, tuned_on = previous.manifest.settings, previous.manifest.tuned_on
    fixed = fixed_by(settings.training)
    if (
        fixed != previous.manifest.fixed
        or not tuned_on / RETUNE_AFTER < events < tuned_on * RETUNE_AFTER
    ):
        return None
    return recipe


def _best_of(matrix: csr_array) -> Links:
    entries = matrix.tocoo()
    rows, items, weights = entries.row, entries.col, entries.data
    order = np.flatnonzero((rows != items) & (weights > 0))
    order = order[np.lexsort((-weights[order], rows[order]))]
    starts = np.searchsorted(rows[order], np.arange(matrix.shape[0] + 1))
    order = order[np.arange(len(order)) - starts[rows[order]] < NEIGHBOURS]
    starts = np.searchsorted(rows[order], np.arange(matrix.shape[0] + 1))
    return Links.of(starts, items[order], weights[order] / weights.max(initial=1e-30))
