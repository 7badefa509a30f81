"""The factorisers by name. Each gives item vectors and the constants that fold-in needs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import blas_on_one_thread, eigenbasis, gram, rotate
from handsell.algorithms.fold_in import Factors
from handsell.algorithms.lanes import widened
from handsell.algorithms.objective import Fit, Objective, Side, with_values
from handsell.algorithms.sgd import fit_sgd
from handsell.algorithms.svd import truncated_svd
from handsell.algorithms.wals import LocalRows, Rows, fit_wals
from handsell.errors import BadInput

__all__ = ["Factors", "factorize", "fit", "from_item_vectors"]


def factorize(name: str, weights: csr_array, **settings: Any) -> Factors:
    """What a model keeps of `fit`."""
    vectors, objective = fit(name, weights, **settings)
    return from_item_vectors(vectors.items, **objective._asdict())


def fit(
    name: str,
    weights: csr_array,
    *,
    targets: Floats | None = None,
    place: Callable[[Side, Floats], Rows] = LocalRows,
    **settings: Any,
) -> tuple[Fit, Objective]:
    """Takes fit_wals's settings. Also gives the loss that this factoriser really minimised."""
    asked = Objective(*(settings.pop(constant) for constant in Objective._fields))
    if name in ("svd", "implicit") and not asked.unobserved_weight:
        raise BadInput(
            f"The {name} factorizer cannot fit observed entries alone. "
            "Use wals or sgd, or another objective with an unobserved_weight above 0."
        )
    match name:
        case "wals":
            constants = asked._asdict()
            return fit_wals(weights, targets=targets, place=place, **constants, **settings), asked
        case "sgd":
            return fit_sgd(weights, targets, asked, **settings), asked
        case "svd":
            matrix = weights if targets is None else with_values(weights, weights.data * targets)
            left, values, right = truncated_svd(matrix, settings["factors"], settings["seed"])
            return Fit(left * np.sqrt(values), right.T * np.sqrt(values)), Objective(1, 0, 0)
        case "implicit":
            from handsell.algorithms.implicit_adapter import fit_implicit  # slow to import

            return fit_implicit(weights, targets, asked, **settings)
    raise ValueError(f"There is no factorizer called {name}.")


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
    trained = int(np.count_nonzero(items.any(axis=1)))
    constants = trained, unobserved_weight, regularization, frequency_exponent
    return Factors(items, spectrum, *map(float, constants))
