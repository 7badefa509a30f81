"""Weighted alternating least squares: improve every user, then every item, a few times over."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import blas_on_one_thread, eigenbasis, gram, rotate
from handsell.algorithms.lanes import aligned_zeros
from handsell.algorithms.least_squares import improve_rows
from handsell.algorithms.objective import Fit, Objective, Side, usable_rank
from handsell.algorithms.threads import in_blocks

STEPS = 2  # of conjugate gradients, from where the row already is
RELAXATION = 1.4

# solver(rows, fixed, spectrum, unobserved_weight, relaxation) improves the rows of one side in place.
Solver = Callable[[Floats, Floats, Floats, float, float], None]


def solve_block(
    side: Side, rows: Floats, fixed: Floats, spectrum: Floats, w0: float, relaxation: float
) -> None:
    improve_rows(*side, rows, fixed, spectrum, w0, STEPS, 1e-10, relaxation)


def on_threads(side: Side) -> Solver:
    def solver(rows: Floats, *system: object) -> None:
        def work(start: int, stop: int) -> None:
            solve_block(side.block(start, stop), rows[start:stop], *system)

        in_blocks(work, len(rows))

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
    """Minimise the loss in objective.py. `targets` are aligned with `weights.data`; 1 by default."""
    w0 = float(unobserved_weight)
    by_user, by_item = Side.both(
        weights, targets, Objective(w0, regularization, frequency_exponent)
    )
    rank = usable_rank(factors, by_user, by_item)
    users, items = aligned_zeros(weights.shape[0], rank), aligned_zeros(weights.shape[1], rank)
    noise = np.random.default_rng(seed).random((np.count_nonzero(by_item.counts), rank), np.float32)
    items[by_item.counts > 0, :rank] = (noise - 0.5) * 0.3
    solve_users, solve_items = solver_for(by_user), solver_for(by_item)

    with blas_on_one_thread():
        for sweep in range(sweeps if rank else 0):
            relaxation = RELAXATION if sweep else 1.0
            for_users = for_items = np.eye(rank)
            if sweep:
                for_users, for_items = _balancing(
                    gram(users, rank, by_user.penalties), gram(items, rank, by_item.penalties)
                )
            spectrum, basis = eigenbasis(for_items.T @ gram(items, rank) @ for_items)
            rotate(users, for_users @ basis)
            rotate(items, for_items @ basis)
            solve_users(users, items, spectrum, w0, relaxation)

            spectrum, basis = eigenbasis(gram(users, rank))
            rotate(users, basis)
            rotate(items, basis)
            solve_items(items, users, spectrum, w0, relaxation)
    return Fit(np.ascontiguousarray(users[:, :rank]), np.ascontiguousarray(items[:, :rank]))


def _balancing(
    user_gram: NDArray[np.float64], item_gram: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A and B that make the Gram matrices of UA and VB equal, with every score unchanged."""
    unchanged = np.eye(len(user_gram)), np.eye(len(user_gram))
    try:
        user_root, item_root = np.linalg.cholesky(user_gram), np.linalg.cholesky(item_gram)
    except np.linalg.LinAlgError:
        return unchanged
    left, values, right = np.linalg.svd(user_root.T @ item_root)
    if values[-1] < 1e-5 * values[0]:
        return unchanged
    return item_root @ right.T / np.sqrt(values), user_root @ left / np.sqrt(values)
