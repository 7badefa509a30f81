"""Weighted alternating least squares: improve every user, then every item, a few times over.

A sweep is cheap, since rows take only two steps (see least_squares.py). Few are needed, since each
row overshoots on purpose until the last turn, and the sides are rebalanced in one go where sweeps
would do it slowly. None of this can raise the loss.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import (
    CHUNK,
    Square,
    balancing,
    blas_on_one_thread,
    eigenbasis,
    gram,
    on_each,
    rotate,
)
from handsell.algorithms.lanes import aligned_zeros
from handsell.algorithms.least_squares import improve_rows
from handsell.algorithms.objective import Fit, Objective, Side, random_rows, usable_rank

STEPS = 2
RELAXATION = 1.55


class Turn(NamedTuple):
    """Half a sweep. Both sides first change basis, so that the fixed one's Gram is diagonal."""

    rotation: Square
    fixed_rotation: Square
    spectrum: Floats
    unobserved_weight: float
    penalised: bool  # whether the Gram matrix weighted by the rows' penalties is wanted too
    steps: int
    relaxation: float


def improve_block(block: Side, rows: Floats, fixed: Floats, turn: Turn) -> Floats:
    """Rotate and improve rows in place. Gives their Gram matrices: plain, then penalised."""
    rank, rotation = len(turn.rotation), turn.rotation.astype(np.float32)
    grams = np.zeros((1 + turn.penalised, rank, rank), np.float32)
    spare = np.empty((CHUNK, rank), np.float32)
    for start in range(0, len(rows), CHUNK):  # a chunk stays in the cache for all of this
        chunk, penalties = rows[start : start + CHUNK], block.penalties[start : start + CHUNK]
        vectors, scratch = chunk[:, :rank], spare[: len(chunk)]
        vectors[:] = np.matmul(vectors, rotation, out=scratch)
        improve_rows(
            block.starts[start:], block.others, block.weights, block.targets, penalties, chunk,
            fixed, turn.spectrum, turn.unobserved_weight, turn.steps, 1e-10, turn.relaxation,
        )  # fmt: skip
        grams[0] += vectors.T @ vectors
        if turn.penalised:
            np.multiply(vectors, np.sqrt(penalties[:, None]), out=scratch)
            grams[1] += scratch.T @ scratch
    return grams


class Rows(Protocol):
    """The vectors of one side, wherever they are kept."""

    def improve(self, fixed: Any, turn: Turn) -> list[Floats]:
        """Rotate the other side's Rows, then call improve_block on each block of these."""

    def vectors(self) -> Floats: ...


class LocalRows:
    def __init__(self, side: Side, start: Floats):
        self._blocks, self._vectors = side.split(), start

    def improve(self, fixed: Self, turn: Turn) -> list[Floats]:
        rotate(fixed._vectors, turn.fixed_rotation)

        def work(part: tuple[slice, Side]) -> Floats:
            return improve_block(part[1], self._vectors[part[0]], fixed._vectors, turn)

        return on_each(work, self._blocks)

    def vectors(self) -> Floats:
        return self._vectors


def fit_wals(
    weights: csr_array,
    *,
    targets: Floats | None = None,
    factors: int,
    unobserved_weight: float,
    regularization: float,
    frequency_exponent: float,
    sweeps: int,
    seed: int,
    place: Callable[[Side, Floats], Rows] = LocalRows,
) -> Fit:
    """Minimise the loss in objective.py. `targets` go with `weights.data`, and are 1 by default."""
    w0 = float(unobserved_weight)
    objective = Objective(w0, regularization, frequency_exponent)
    by_user, by_item = Side.both(weights, targets, objective)
    rank = usable_rank(factors, by_user, by_item)
    start = random_rows(by_item, rank, np.random.default_rng(seed))
    # The items with most entries will shape the factors, so each begins with one of its own.
    start[np.argsort(-by_item.counts, kind="stable")[:rank], np.arange(rank)] += 2
    users, items = place(by_user, aligned_zeros(weights.shape[0], rank)), place(by_item, start)

    with blas_on_one_thread():
        item_grams = gram(start, rank)[None]
        for_users = for_items = np.eye(rank)
        for sweep in range(sweeps if rank else 0):
            last = sweep == sweeps - 1
            rebalance = (sweep + 1).bit_count() == 1 and not last  # ever less is left to gain
            steps, relaxation = (STEPS, RELAXATION) if sweep else (1, 1.0)
            pace = w0, rebalance and frequency_exponent != 0, steps

            spectrum, basis = eigenbasis(for_items.T @ item_grams[0] @ for_items)
            turn = Turn(for_users @ basis, for_items @ basis, spectrum, *pace, relaxation)
            user_grams = _summed(users.improve(items, turn))

            spectrum, basis = eigenbasis(user_grams[0])
            turn = Turn(basis, basis, spectrum, *pace, 1.0 if last else relaxation)
            item_grams = _summed(items.improve(users, turn))

            for_users = for_items = np.eye(rank)
            if rebalance:
                for_users, for_items = balancing(basis.T @ user_grams[-1] @ basis, item_grams[-1])
        return Fit(users.vectors()[:, :rank], items.vectors()[:, :rank])


def _summed(grams: list[Floats]) -> Square:
    total = np.zeros(grams[0].shape)
    for part in grams:
        total += part
    return total
