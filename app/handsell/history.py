"""Events as arrays: the form in which the store hands them to training and to the pipeline."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from handsell.events import BUILT_IN_TYPES, EventType, Kind

EVENT = np.dtype(
    [
        ("item", "<i4"),  # the store's key
        ("kind", "<i4"),  # `Kind`, or the code of an operator's own type
        ("value", "<f4"),  # NaN when there is none
        ("quantity", "<f4"),  # positive, in a return too
        ("time", "<f8"),
        ("basket", "<i8"),  # an opaque key for the order; 0 when there is none
    ]
)

# One number orders all events: those with no order, then those with only an order, then timed ones.
NO_ORDER = -np.inf
FIRST_IN_ORDER = -(2.0**40)  # the nth row known only by its order is at FIRST_IN_ORDER + n
FIRST_TIMED = 0.0  # from here on, Unix seconds

NO_VISITOR = -1

LOW_RATING = 0.4  # of the way up the scale: 1 or 2 stars of 5, and up to 4 of 10, are dislikes


class History(NamedTuple):
    """One visitor's events, oldest first."""

    visitor: int = NO_VISITOR
    events: NDArray[np.void] = np.empty(0, EVENT)
    first_session: str | None = None  # the guest that a new user was, for their experiment arm


class EventLog(NamedTuple):
    """Everyone's histories end to end: row r is events[starts[r]:starts[r + 1]], oldest first."""

    visitors: NDArray[np.int64]  # the store's keys, ascending
    starts: NDArray[np.int64]
    events: NDArray[np.void]

    @classmethod
    def of(cls, visitors: NDArray[np.integer], events: NDArray[np.void]) -> Self:
        """Group loose events, given the visitor of each."""
        keys, counts = np.unique(visitors, return_counts=True)
        starts = np.concatenate([[0], np.cumsum(counts)])
        return cls(keys.astype(np.int64), starts, events[np.lexsort((events["time"], visitors))])

    def history(self, row: int) -> History:
        return History(
            int(self.visitors[row]), self.events[self.starts[row] : self.starts[row + 1]]
        )

    def rows(self) -> NDArray[np.int32]:
        """The row of each event."""
        return np.repeat(np.arange(len(self.visitors), dtype=np.int32), np.diff(self.starts))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """The same rows, with only some of their events."""
        starts = np.concatenate([[0], np.cumsum(keep)])[self.starts]
        return self._replace(starts=starts, events=self.events[keep])


class Meanings(NamedTuple):
    """The operator's event types, by stored code."""

    weights: NDArray[np.float32]
    owns: NDArray[np.bool_]
    rating_scale: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        types: Mapping[str, EventType] = BUILT_IN_TYPES,
        names: Sequence[str] = tuple(BUILT_IN_TYPES),
        rating_scale: tuple[float, float] | None = None,
    ) -> Self:
        """`names` are the store's, by code. A type that the settings have lost means nothing."""
        known = [types.get(name, EventType(weight=0)) for name in names]
        weights = np.array([kind.weight for kind in known], np.float32)
        return cls(weights, np.array([kind.owns for kind in known]), rating_scale)

    def scale_of(self, events: NDArray[np.void]) -> tuple[float, float]:
        """The lowest and highest rating: the operator's, or else what these events suggest."""
        if self.rating_scale:
            return self.rating_scale
        values = events["value"][events["kind"] == Kind.RATING]
        values = values[~np.isnan(values)]
        if not len(values):
            return 1.0, 5.0
        # Quantiles, because a browser can send any value.
        low, high = np.quantile(values, [0.02, 0.98], method="nearest").tolist()
        if len(values) < 20 or 1 < high == low:  # too little to go by: take a usual scale
            high = next((usual for usual in (5.0, 10.0, 100.0) if high <= usual), high)
        return min(low, 1.0 if high > 1 else 0.0), high
