"""All that the stages know about one request."""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.held import Held
from handsell.algorithms.knowledge import Knowledge
from handsell.algorithms.profile import Profile, profile_of
from handsell.algorithms.taste import Taste, taste_of
from handsell.catalog.catalog import Catalog
from handsell.history import EVENT, History
from handsell.model.model import Arrays, Model
from handsell.pipeline.query import NO_ITEMS, Query
from handsell.pipeline.workspace import workspace_for

SCORED_ITEMS = 150  # of a history; eligibility sees all of it
UNSCALED: Floats = np.empty(0, np.float32)


class Context:
    def __init__(self, model: Model | None, catalog: Catalog, history: History, query: Query):
        self.model, self.catalog, self.query, self.visitor = model, catalog, query, history.visitor
        space = self._space = workspace_for(model, catalog)
        self.scratch, self.slots, self.likeness = space.scratch, space.slots, space.likeness
        self.eligible, self.arrivals = space.eligible, space.arrivals

        events = history.events
        if len(query.history):
            later = interactions(query.history, query.at + np.arange(len(query.history)) / 1000)
            events = np.concatenate([events, later]) if len(events) else later
        self.taste = self.subject = self.taste_of(events)  # the subject is what the list is about
        if query.shelf == "similar":
            self.subject = self.taste_of(interactions(query.items, query.at))
        self.has_profile = model is not None and len(self.subject.items) > 0
        self._profile: Held[Profile] | None = None

    def taste_of(self, events: NDArray[np.void]) -> Taste:
        return taste_of(events, self._space.rules, SCORED_ITEMS, self.slots)

    @property
    def profile(self) -> Held[Profile]:
        """Of the subject, for the stages that run only where there is one."""
        if self._profile is None:
            self._profile = profile_of(self.knowledge, self.subject, self.visitor)
        return self._profile

    @property
    def knowledge(self) -> Held[Knowledge]:
        assert self._space.knowledge
        return self._space.knowledge

    @property
    def arrays(self) -> Arrays:
        """For the stages that run only with a model."""
        assert self.model
        return self.model.arrays


class Pool:
    """One round of candidates. Each later stage adds a column."""

    features: Floats
    causes: Ints  # the visitor's item that did most for each candidate, or -1
    leeway = 1.0  # by which the dials' moves are multiplied

    def __init__(
        self, items: Ints, proposed: Ints, counts: dict[str, int], strengths: Floats = UNSCALED
    ):
        """`proposed` has each source's items end to end. It may give their `strengths` too."""
        self.items, self.proposed, self.counts, self.strengths = items, proposed, counts, strengths

    def by(self, source: str) -> Ints:
        """What one source proposed."""
        start = 0
        for name, count in self.counts.items():
            if name == source:
                return self.proposed[start : start + count]
            start += count
        return NO_ITEMS


def interactions(items: Ints, times: float | NDArray[np.float64]) -> NDArray[np.void]:
    events = np.zeros(len(items), EVENT)
    events["item"], events["time"] = items, times
    return events
