"""The loss that every factoriser minimises. With s = uᵢ·vⱼ:

    Σ_observed wᵢⱼ (Cᵢⱼ − s)²  +  w₀ Σ_unobserved s²  +  Σ_rows λ (n_row + w₀ N_other)^ν ‖row‖²

Rows with no entries are zero, and are not counted in N_other.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.lanes import aligned_zeros


class Objective(NamedTuple):
    unobserved_weight: float  # w₀
    regularization: float  # λ
    frequency_exponent: float  # ν

    def penalties(self, counts: NDArray[np.integer], other_counts: NDArray[np.integer]) -> Floats:
        """What multiplies ‖row‖², given how many entries each row of either side has."""
        frequency = counts + self.unobserved_weight * np.count_nonzero(other_counts)
        return (self.regularization * frequency**self.frequency_exponent).astype(np.float32)


class Fit(NamedTuple):
    users: Floats
    items: Floats


class Side(NamedTuple):
    """The observed entries by user, or by item: row r has those from starts[r] to starts[r + 1]."""

    starts: NDArray[np.int64]
    others: Ints
    weights: Floats
    targets: Floats
    penalties: Floats  # by row

    @classmethod
    def both(
        cls, weights: csr_array, targets: Floats | None, objective: Objective
    ) -> tuple[Self, Self]:
        """By user, then by item."""
        by_item = weights.tocsc()
        if targets is None:
            targets = item_targets = np.ones(weights.nnz, np.float32)
        else:
            item_targets = with_values(weights, targets).tocsc().data
        return tuple(  # type: ignore[return-value]
            cls(
                matrix.indptr.astype(np.int64),
                np.ascontiguousarray(matrix.indices, np.int32),
                np.ascontiguousarray(matrix.data, np.float32),
                np.ascontiguousarray(values, np.float32),
                objective.penalties(np.diff(matrix.indptr), np.diff(other.indptr)),
            )
            for matrix, values, other in [
                (weights, targets, by_item),
                (by_item, item_targets, weights),
            ]
        )

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def split(self, most: int = 128) -> list[tuple[slice, Self]]:
        """Runs of rows that take about as long as each other. Their entries are not copied."""
        work = self.starts + 16 * np.arange(len(self.starts))
        count = min(most, 1 << int(work[-1] // 100_000).bit_length())
        edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
        return [(slice(start, stop), self._rows(start, stop)) for start, stop in pairwise(edges)]

    def _rows(self, start: int, stop: int) -> Self:
        entries = slice(self.starts[start], self.starts[stop])
        return type(self)(
            self.starts[start : stop + 1] - self.starts[start],
            self.others[entries],
            self.weights[entries],
            self.targets[entries],
            self.penalties[start:stop],
        )


def with_values(matrix: csr_array, values: Floats) -> csr_array:
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def usable_rank(factors: int, by_user: Side, by_item: Side) -> int:
    """More factors than the smaller side has rows would add nothing."""
    return min(factors, *(int(np.count_nonzero(side.counts)) for side in (by_user, by_item)))


def random_rows(side: Side, rank: int, random: np.random.Generator) -> Floats:
    """A start in whole lanes. Rows with more entries will end up longer, so they begin so."""
    rows = aligned_zeros(len(side.penalties), rank)
    random.random(dtype=np.float32, out=rows)
    rows -= 0.5
    rows *= 0.3 * np.sqrt(side.counts / side.counts.max(initial=1), dtype=np.float32)[:, None]
    rows[:, rank:] = 0
    return rows


def loss(fit: Fit, weights: csr_array, targets: Floats | None, objective: Objective) -> float:
    by_user, by_item = Side.both(weights, targets, objective)
    users, items = fit.users.astype(np.float64), fit.items.astype(np.float64)
    rows = np.repeat(np.arange(len(users)), by_user.counts)
    value = objective.unobserved_weight * np.vdot(users.T @ users, items.T @ items)
    value += by_user.penalties @ np.vecdot(users, users)
    value += by_item.penalties @ np.vecdot(items, items)
    for start in range(0, weights.nnz, 4096):
        part = slice(start, start + 4096)
        scores = np.vecdot(users[rows[part]], items[by_user.others[part]])
        value += by_user.weights[part] @ (by_user.targets[part] - scores) ** 2
        value -= objective.unobserved_weight * scores @ scores
    return float(value)
