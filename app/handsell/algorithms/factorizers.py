"""The factorisers by name. Each gives item vectors and the constants that fold-in needs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import blas_on_one_thread, eigenbasis, gram, rotate
from handsell.algorithms.fold_in import Factors
from handsell.algorithms.lanes import widened
from handsell.algorithms.objective import Side
from handsell.algorithms.wals import Solver, fit_wals, on_threads

__all__ = ["Factors", "factorize", "from_item_vectors"]


def factorize(
    name: str,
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
) -> Factors:
    constants = dict(
        unobserved_weight=unobserved_weight,
        regularization=regularization,
        frequency_exponent=frequency_exponent,
    )
    fit = fit_wals(
        weights, targets=targets, factors=factors, sweeps=sweeps, seed=seed,
        solver_for=solver_for, **constants,
    )  # fmt: skip
    return from_item_vectors(fit.items, **constants)


def from_item_vectors(
    vectors: NDArray[np.floating],
    *,
    unobserved_weight: float,
    regularization: float,
    frequency_exponent: float,
) -> Factors:
    """Make any item vectors ready for fold-in. Rotating them changes no score."""
    items = widened(vectors)
    with blas_on_one_thread():
        spectrum, basis = eigenbasis(gram(items, vectors.shape[1]))
        rotate(items, basis)
    trained = np.count_nonzero(items.any(axis=1))
    constants = trained, unobserved_weight, regularization, frequency_exponent
    return Factors(items, spectrum, *map(float, constants))
