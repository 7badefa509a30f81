"""Which items a list may still hold, kept so that no request copies a catalogue's worth of it."""

import numpy as np

from handsell.algorithms.arrays import Ints, Mask
from handsell.algorithms.selection import strike, unstrike


class Eligible:
    """One thread's mask. A request that starts where the last one did just undoes its strikes."""

    def __init__(self, room: int):
        self.mask = self._room = np.empty(room, np.bool_)
        self.struck = np.zeros(room + 2, np.int32)
        self._servable: Mask | None = None
        self._allowed: Mask | None = None

    def start(self, servable: Mask, allowed: Mask | None = None) -> None:
        """The two must never change afterwards."""
        if servable is self._servable and allowed is self._allowed:
            unstrike(self.mask, self.struck)
            return
        self.mask, self.struck[0] = self._room[: len(servable)], 0
        np.logical_and(servable, servable if allowed is None else allowed, out=self.mask)
        self._servable, self._allowed = servable, allowed

    def strike(self, items: Ints, next_in_group: Ints) -> None:
        strike(self.mask, self.struck, items, next_in_group)

    def keep_only(self, items: Ints) -> None:
        kept = self.mask[items]
        self.mask[:], self._servable = False, None
        self.mask[items] = kept

    def rule_out(self, items: Mask) -> None:
        self.mask[items], self._servable = False, None
