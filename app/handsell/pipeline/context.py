"""All that the stages know about one request."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.algorithms.links import Scratch
from handsell.algorithms.taste import Rules, Taste, taste_of
from handsell.catalog.catalog import Catalog
from handsell.history import EVENT, History
from handsell.model.model import Arrays, Model
from handsell.pipeline.query import Query

if TYPE_CHECKING:
    from handsell.pipeline.profile import Profile

SCORED_ITEMS = 150  # of a history; eligibility sees all of it
UNSCALED: Floats = np.empty(0, np.float32)


class Workspace(threading.local):
    """Each thread's working memory, so that no request allocates a catalogue's worth."""

    size = -1

    def fit(self, size: int) -> None:
        if size > self.size:
            self.size = size + size // 8
            self.scratch = Scratch.of(self.size)
            self.eligible = np.empty(self.size, np.bool_)
            self.everything = np.ones(self.size, np.bool_)


_workspace = Workspace()


class Context:
    def __init__(self, model: Model | None, catalog: Catalog, history: History, query: Query):
        self.model, self.catalog, self.query, self.visitor = model, catalog, query, history.visitor
        content = catalog.content
        _workspace.fit(
            max(catalog.size, model.widest if model else 0, content.term_count if content else 0)
        )
        self.scratch, self.everything = _workspace.scratch, _workspace.everything
        self.slots = self.scratch.slots[: catalog.size]
        self.eligible: Mask = _workspace.eligible[: catalog.size]
        self.profile: Profile | None = None

        meanings = catalog.meanings
        low, high = meanings.rating_scale or (model.manifest.rating_scale if model else (1, 5))
        self._rules = Rules(meanings.weights, meanings.owns, float(low), float(high))
        events = history.events
        if len(query.history):
            later = interactions(query.history, query.at + np.arange(len(query.history)) / 1000)
            events = np.concatenate([events, later]) if len(events) else later
        self.taste = self.taste_of(events)

    def taste_of(self, events: NDArray[np.void]) -> Taste:
        return taste_of(events, self._rules, SCORED_ITEMS, self.slots)

    @property
    def arrays(self) -> Arrays:
        """For the stages that run only with a model."""
        assert self.model
        return self.model.arrays


@dataclass(slots=True)
class Pool:
    """One round of candidates. Each later stage adds a column."""

    items: Ints
    sources: dict[str, Ints]
    strengths: Floats = field(default_factory=lambda: UNSCALED)  # where one source also scores
    features: Floats | None = None
    causes: Ints | None = None  # the item that did most for each candidate, or -1


def interactions(items: Ints, times: float | NDArray[np.float64]) -> NDArray[np.void]:
    events = np.zeros(len(items), EVENT)
    events["item"], events["time"] = items, times
    return events
