"""From a log to a model's matrices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms import cooccurrence, factorizers
from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.cooccurrence import Groups, Pairing, pair
from handsell.algorithms.factorizers import Factors, from_item_vectors
from handsell.algorithms.features import NAMES
from handsell.algorithms.knowledge import Visitors
from handsell.algorithms.links import Links
from handsell.algorithms.predictors import best_predictors
from handsell.algorithms.retrieval import build_index
from handsell.algorithms.sources import NEXT_ITEMS, TERM_ITEMS, widest_quotas
from handsell.algorithms.taste import OBJECTIVES, OBSERVED, Rules, as_entries, tastes_of
from handsell.catalog.catalog import Catalog
from handsell.catalog.popularity import Popularity
from handsell.history import FIRST_TIMED, NO_ORDER, EventLog
from handsell.model.manifest import Manifest, Recipe
from handsell.model.model import Arrays, Cooccurrence, Model
from handsell.training.traits import era_ends, traits_of, with_company

NEIGHBOURS, PREDICTORS = 100, 32
UNPROVEN = 200
SWEEPS = 6


@dataclass(frozen=True)
class Workshop:
    """What every fit of one training shares, and where its heavy work runs."""

    catalog: Catalog
    zone: tzinfo
    rating_scale: tuple[float, float]
    neighbours: Callable[[Pairing, int], Links] = cooccurrence.best_neighbours
    factorize: Callable[..., Factors] = factorizers.factorize


class Fitting:
    """One log, read once for any number of fits."""

    def __init__(self, log: EventLog, shop: Workshop):
        self.log, self.shop, self.size = log, shop, shop.catalog.size
        meanings = shop.catalog.meanings
        rules = Rules(meanings.weights, meanings.owns, *map(float, shop.rating_scale))
        starts, items, signed, amounts, self.stands = tastes_of(
            log.starts, log.events, rules, np.zeros(self.size, np.int32)
        )
        self.tastes = csr_array((signed, items, starts), (len(log.visitors), self.size))
        self.mean_rating = (
            float(as_entries(OBSERVED, signed, 0.0)[1].mean()) if len(signed) else 0.0
        )
        liked = signed > 0
        self.repeaters = np.bincount(items[liked & (amounts > 1)], minlength=self.size)
        starts = _starts_among(starts, liked)
        self.present = np.diff(starts) > 0
        self.liked = Groups(np.append(starts[:-1][self.present], starts[-1]), items[liked])
        self.popularity = np.bincount(self.liked.items, minlength=self.size)

    @cached_property
    def catalog(self) -> Catalog:
        return as_of(self.shop.catalog, self.log)

    def factors(self, recipe: Recipe, sweeps: int = SWEEPS) -> Factors:
        constants = recipe.model_dump(
            include={"unobserved_weight", "regularization", "frequency_exponent"}
        )
        if not self.tastes.nnz:
            return from_item_vectors(np.zeros((self.size, 1)), **constants)
        objective = OBJECTIVES.index(recipe.objective)
        weights, targets = as_entries(objective, self.tastes.data, self.mean_rating)
        return self.shop.factorize(
            recipe.factorizer,
            csr_array((weights, self.tastes.indices, self.tastes.indptr), self.tastes.shape),
            targets=None if (targets == 1).all() else targets,
            factors=recipe.factors,
            sweeps=sweeps,
            seed=recipe.seed,
            **constants,
        )

    def model(self, recipe: Recipe, factors: Factors, neighbours: Links | None = None) -> Model:
        """All but the rankers."""
        catalog, log, liked = self.shop.catalog, self.log, self.liked
        items, times = log.events["item"][self.stands], log.events["time"][self.stands]
        sequences = Groups(_starts_among(log.starts, self.stands), items)
        ends, baskets = era_ends(times), self._baskets()
        last_times = times[sequences.starts[1:][self.present] - 1]
        # These two need much memory for a moment, so they come before the large arrays.
        traits = traits_of(
            items, times, self.popularity, self.repeaters, catalog.born, ends, self.shop.zone
        )
        by_term = self._by_term()
        by_visitor = self._cooccurrence(liked, neighbours)
        forward = pair(sequences, self.size, times, direction=1)
        arrays = Arrays(
            factors=factors,
            factor_index=build_index(factors.items, recipe.seed),
            by_visitor=by_visitor,
            by_basket=self._cooccurrence(baskets) if baskets else None,
            predictors=best_predictors(*by_visitor, PREDICTORS),
            after=self.shop.neighbours(forward, NEXT_ITEMS),
            before=self.shop.neighbours(forward._replace(direction=-1), NEXT_ITEMS),
            visitors=Visitors(
                log.visitors[self.present],
                (np.diff(liked.starts) ** -0.5).astype(np.float32),
                np.searchsorted(ends, last_times).astype(np.float32),
            ),
            traits=with_company(traits, *by_visitor),
            damping=self.damping(recipe),
            era_ends=ends,
            unproven=catalog.newest[self.popularity[catalog.newest] == 0][:UNPROVEN],
            content=catalog.content.space if catalog.content else None,
            by_term=by_term,
            quotas=widest_quotas(recipe.factors),
        )
        manifest = Manifest(
            settings=recipe,
            counts={
                "events": len(log.events),
                "users": len(log.visitors),
                "items": self.size,
                "items_with_events": int(np.count_nonzero(self.popularity)),
            },
            rating_scale=self.shop.rating_scale,
            mean_rating=self.mean_rating,
            number_scales=catalog.number_scales(),
            features=NAMES,
        )
        return Model(manifest, catalog.ids[: self.size], arrays)

    def refitted(self, model: Model, recipe: Recipe, sweeps: int = SWEEPS) -> Model:
        """The model with other settings. Only what depends on those that differ is fitted again."""
        damping = {"popularity_damping": recipe.popularity_damping}
        if model.manifest.settings.model_copy(update=damping) != recipe:
            factors = self.factors(recipe, sweeps)
            model = model.with_arrays(
                factors=factors,
                factor_index=build_index(factors.items, recipe.seed),
                quotas=widest_quotas(recipe.factors),
            )
        manifest = model.manifest.model_copy(update={"settings": recipe})
        return replace(model, manifest=manifest).with_arrays(damping=self.damping(recipe))

    def damping(self, recipe: Recipe) -> Floats:
        return ((1.0 + self.popularity) ** -recipe.popularity_damping).astype(np.float32)

    def _cooccurrence(self, groups: Groups, neighbours: Links | None = None) -> Cooccurrence:
        pairing = pair(groups, self.size)
        return Cooccurrence(
            neighbours or self.shop.neighbours(pairing, NEIGHBOURS),
            Links.of(pairing.item_starts, pairing.groups),
            Links.of(groups.starts, groups.items),
        )

    def _baskets(self) -> Groups | None:
        """Each order; and for each visitor, whatever they took outside any order. Mere views stay
        out, unless there is next to nothing else. None if that leaves just the visitors' items."""
        events, catalog = self.log.events, self.shop.catalog
        owns = catalog.meanings.owns.take(events["kind"], mode="clip")
        taken = self.stands & (owns | (events["basket"] != 0))
        if taken.sum() < min(50, 0.05 * self.stands.sum()):
            taken = self.stands
        orders = events["basket"][taken]
        if not orders.any() and taken.sum() == self.stands.sum():
            return None
        keys = np.where(orders, orders, self.log.rows()[taken])
        distinct, rows = np.unique(keys, return_inverse=True)
        entries = np.ones(len(rows), np.bool_), (rows, events["item"][taken])
        matrix = csr_array(entries, (len(distinct), self.size))
        return Groups(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))

    def _by_term(self) -> Links:
        """For each term, the items that have most of it and are best liked."""
        content = self.shop.catalog.content
        if not content:
            return cooccurrence.joined([])
        weights = (
            content.term_weights[: self.size] * np.sqrt(self.popularity, dtype=np.float32)[:, None]
        )
        items, places = np.nonzero(weights)
        terms, weights = content.terms[items, places], weights[items, places]
        order = np.lexsort((-weights, terms))
        starts = np.searchsorted(terms[order], np.arange(content.term_count + 1))
        leading = np.arange(len(order)) - starts[terms[order]] < TERM_ITEMS
        kept = order[leading]
        return Links.of(_starts_among(starts, leading), items[kept], weights[kept])


def as_of(catalog: Catalog, log: EventLog) -> Catalog:
    """With popularity as this log has it, and with no age that only later events tell of."""
    popularity = Popularity.of(log.rows(), log.events, catalog.meanings, catalog.size)
    end = log.events["time"].max(initial=NO_ORDER)
    return (catalog.seen_by(end) if end >= FIRST_TIMED else catalog).replaced(popularity=popularity)


def _starts_among(starts: NDArray[np.integer], kept: NDArray[np.bool_]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(kept)])[starts]


def hiding(model: Model, hidden: Ints, unborn: NDArray[np.bool_]) -> Model:
    """The model as if these items, whose events it was fitted without, were added after it."""
    traits = model.arrays.traits.copy()
    traits[hidden] = traits[unborn] = 0
    unproven = model.arrays.unproven
    unproven = np.concatenate([hidden, unproven[traits[unproven, 0] > 0]])
    return model.with_arrays(traits=traits, unproven=unproven[:UNPROVEN])
