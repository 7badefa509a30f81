"""What each thread keeps between requests, so that none allocates a catalogue's worth of memory."""

import threading
from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from handsell.algorithms.arrays import Ints, Mask
from handsell.algorithms.held import Held, lend
from handsell.algorithms.knowledge import Knowledge, breadth_of
from handsell.algorithms.lanes import Matrix
from handsell.algorithms.links import NO_LINKS, Scratch
from handsell.algorithms.taste import OBJECTIVES, Rules
from handsell.catalog.catalog import Catalog
from handsell.model.model import Model
from handsell.pipeline.eligible import Eligible
from handsell.pipeline.query import NO_ITEMS

NEWEST = 1000  # of the items added since training, which are tried against each taste

_NO_MEANINGS = np.zeros((0, 1), np.int8)


class Memory(NamedTuple):
    scratch: Scratch
    eligible: Eligible
    everything: Mask

    @classmethod
    def of(cls, size: int) -> "Memory":
        return cls(Scratch.of(size), Eligible(size), np.ones(size, np.bool_))


class Workspace:
    """Good for one model and one snapshot of the catalogue."""

    def __init__(self, model: Model | None, catalog: Catalog):
        content, meanings = catalog.content, catalog.meanings
        size = max(catalog.size, model.widest if model else 0, content.term_count if content else 0)
        if size > len(_thread.memory.everything):
            _thread.memory = Memory.of(size + size // 8)
        self.catalog, self.scratch = catalog, _thread.memory.scratch
        self.slots = self.scratch.slots[: catalog.size]
        self.eligible = _thread.memory.eligible
        low, high = meanings.rating_scale or (model.manifest.rating_scale if model else (1, 5))
        self.rules = Rules(meanings.weights, meanings.owns, float(low), float(high))
        self.likeness = likeness_vectors(model, catalog)
        self._lent = _knowledge(model, catalog, _thread.memory) if model else None
        self.knowledge: Held[Knowledge] | None = lend(self._lent) if model else None
        self.arrivals = _arrivals(model, catalog, self._lent.new) if model and self._lent else {}


class _Thread(threading.local):
    def __init__(self) -> None:
        self.memory = Memory.of(0)
        self.workspaces = WeakKeyDictionary[Model, Workspace]()  # so that an old model is let go


_thread = _Thread()


def workspace_for(model: Model | None, catalog: Catalog) -> Workspace:
    if model is None:
        return Workspace(None, catalog)
    workspace = _thread.workspaces.get(model)
    if workspace is None or workspace.catalog is not catalog:
        workspace = _thread.workspaces[model] = Workspace(model, catalog)
    return workspace


def likeness_vectors(model: Model | None, catalog: Catalog) -> Matrix:
    """Those in which a list should be varied: meaning where there is text, and else behaviour."""
    if catalog.content:
        return catalog.content.meanings
    return model.arrays.factors.items if model else _NO_MEANINGS


def _knowledge(model: Model, catalog: Catalog, memory: Memory) -> Knowledge:
    arrays, manifest, content = model.arrays, model.manifest, catalog.content
    newcomers = content.newcomers[-NEWEST:] if content else NO_ITEMS
    return Knowledge(
        factors=arrays.factors,
        factor_index=arrays.factor_index,
        objective=OBJECTIVES.index(manifest.settings.objective),
        mean_rating=float(manifest.mean_rating),
        breadth=breadth_of(manifest.settings.factors),
        alike=arrays.by_visitor.neighbours,
        predictors=arrays.predictors,
        in_basket=arrays.by_basket.neighbours if arrays.by_basket else NO_LINKS,
        after=arrays.after,
        before=arrays.before,
        damping=arrays.damping,
        owners=arrays.by_visitor.groups,
        belongings=arrays.by_visitor.members,
        visitors=arrays.visitors,
        not_erased=_not_erased(model, catalog.erased),
        meanings=content.meanings if content else _NO_MEANINGS,
        terms=content.term_links if content else NO_LINKS,
        by_term=arrays.by_term,
        new=np.concatenate([newcomers, arrays.unproven]),
        traits=arrays.traits,
        era_ends=arrays.era_ends,
        numbers=catalog.numbers(manifest.number_scales),
        votes=catalog.popularity.scores,
        popular=catalog.popularity.popular,
        scratch=memory.scratch,
        everything=memory.everything,
    )


def _arrivals(model: Model, catalog: Catalog, items: Ints) -> dict[int, float]:
    """When each item with no events came. An undated item of the first import was always there."""
    born, undated = catalog.born[items], catalog.table.dates["published_at"].missing(items)
    backlist = undated & (born < model.manifest.first_trained_at.timestamp())
    arrived = (model.visitors_of(items) == 0) & ~backlist
    return dict(zip(items[arrived].tolist(), born[arrived].tolist(), strict=True))


_masks: WeakKeyDictionary[Model, tuple[object, Mask]] = WeakKeyDictionary()


def _not_erased(model: Model, erased: Collection[int]) -> Mask:
    known = _masks.get(model)
    if known is None or known[0] is not erased:
        known = _masks[model] = erased, ~np.isin(model.arrays.visitors.keys, list(erased))
    return known[1]
