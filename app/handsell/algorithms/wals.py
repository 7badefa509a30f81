"""Weighted alternating least squares: improve every user, then every item, a few times over.

A sweep is cheap, since rows take only two steps (see least_squares.py). Few are needed, since
each step overshoots on purpose, and the two sides are rebalanced so that neither has to grow slowly
while the other shrinks. Nothing here can raise the loss.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import (
    CHUNK,
    Square,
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
RELAXATION = 1.5


class Turn(NamedTuple):
    """What every row of one side needs for half a sweep."""

    rotation: Floats  # brings the rows into the basis of `fixed`
    fixed: Floats
    spectrum: Floats
    unobserved_weight: float
    relaxation: float
    penalised: bool  # whether the Gram matrix weighted by the rows' penalties is wanted too


# Improves all rows of one side in place, and gives the sum of what improve_block gives.
Solver = Callable[[Floats, Turn], Floats]


def improve_block(block: Side, rows: Floats, turn: Turn) -> Floats:
    """Improve rows in place, and give their Gram matrices: plain, then penalised if wanted."""
    rank = len(turn.rotation)
    grams = np.zeros((1 + turn.penalised, rank, rank), np.float32)
    for start in range(0, len(rows), CHUNK):  # each chunk stays in the cache for all of this
        chunk, penalties = rows[start : start + CHUNK], block.penalties[start : start + CHUNK]
        vectors = chunk[:, :rank]
        vectors[:] = vectors @ turn.rotation
        improve_rows(
            block.starts[start:], block.others, block.weights, block.targets, penalties, chunk,
            turn.fixed, turn.spectrum, turn.unobserved_weight, STEPS, 1e-10, turn.relaxation,
        )  # fmt: skip
        grams[0] += vectors.T @ vectors
        if turn.penalised:
            vectors = vectors * np.sqrt(penalties[:, None])
            grams[1] += vectors.T @ vectors
    return grams


def on_threads(side: Side) -> Solver:
    blocks = side.split()

    def solver(rows: Floats, turn: Turn) -> Floats:
        grams = on_each(lambda part: improve_block(part[1], rows[part[0]], turn), blocks)
        return reduce(np.add, grams)

    return solver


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
    solver_for: Callable[[Side], Solver] = on_threads,
) -> Fit:
    """Minimise the loss in objective.py. `targets` go with `weights.data`, and are 1 by default."""
    w0 = float(unobserved_weight)
    objective = Objective(w0, regularization, frequency_exponent)
    by_user, by_item = Side.both(weights, targets, objective)
    rank = usable_rank(factors, by_user, by_item)
    users = aligned_zeros(weights.shape[0], rank)
    items = random_rows(by_item, rank, np.random.default_rng(seed))
    solve_users, solve_items = solver_for(by_user), solver_for(by_item)

    with blas_on_one_thread():
        item_grams = gram(items, rank)[None]
        for_users = for_items = unchanged = np.eye(rank)
        for sweep in range(sweeps if rank else 0):
            rebalance = sweep % 2 == 0 and sweep < sweeps - 1  # more often gains nothing
            pace = w0, RELAXATION if sweep else 1.0, rebalance and frequency_exponent != 0

            spectrum, basis = eigenbasis(for_items.T @ item_grams[0] @ for_items)
            rotate(items, for_items @ basis)
            turn = Turn((for_users @ basis).astype(np.float32), items, spectrum, *pace)
            user_grams = solve_users(users, turn).astype(np.float64)

            spectrum, basis = eigenbasis(user_grams[0])
            rotate(users, basis)
            turn = Turn(basis.astype(np.float32), users, spectrum, *pace)
            item_grams = solve_items(items, turn).astype(np.float64)

            balancing = rebalance and _balancing(basis.T @ user_grams[-1] @ basis, item_grams[-1])
            for_users, for_items = balancing or (unchanged, unchanged)
    return Fit(users[:, :rank], items[:, :rank])


def _balancing(user_gram: Square, item_gram: Square) -> tuple[Square, Square] | None:
    """A and B for which UA and VB have equal Gram matrices, and all the scores of U and V.

    Of all such pairs, this has the least penalty. There is none if a side is near singular.
    """
    try:
        user_root, item_root = np.linalg.cholesky(user_gram), np.linalg.cholesky(item_gram)
    except np.linalg.LinAlgError:
        return None
    left, values, right = np.linalg.svd(user_root.T @ item_root)
    if values[-1] < 1e-5 * values[0]:
        return None
    return item_root @ right.T / np.sqrt(values), user_root @ left / np.sqrt(values)
