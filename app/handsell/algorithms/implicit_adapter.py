"""The implicit library's alternating least squares, on a GPU where it finds one.

Its loss is ours over w₀, with confidences w / w₀, one penalty for all rows, and targets of 0 or 1.
"""

import math

import numpy as np
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

from handsell.algorithms.arrays import Floats
from handsell.algorithms.objective import Fit, Objective, Side, usable_rank, with_values
from handsell.algorithms.threads import core_count
from handsell.errors import BadInput

ITERATIONS_A_SWEEP = 2.5  # it needs more of its own to get as far
LEAST_PENALTY = 1e-3  # with none, it can divide by zero


def fit_implicit(
    weights: csr_array,
    targets: Floats | None,
    objective: Objective,
    *,
    factors: int,
    sweeps: int,
    seed: int,
) -> tuple[Fit, Objective]:
    """Also gives the loss that was minimised, where every row has the geometric mean penalty."""
    w0 = objective.unobserved_weight
    by_user, by_item = Side.both(weights, targets, objective)
    if not np.isin(by_user.targets, [0, 1]).all():
        raise BadInput("The implicit factorizer takes no ratings as targets. Use wals or sgd.")
    rank = usable_rank(factors, by_user, by_item)
    if not rank:
        return Fit(*(np.zeros((size, 0), np.float32) for size in weights.shape)), objective
    means = (side.penalties[side.counts > 0].mean(dtype=float) for side in (by_user, by_item))
    penalty = max(math.sqrt(math.prod(means)), LEAST_PENALTY * w0)
    confidences = by_user.weights / w0 * (2 * by_user.targets - 1)  # a dislike is negative
    with threadpool_limits(1, "blas"):  # SciPy's too, which importing implicit may have just loaded
        model = AlternatingLeastSquares(
            rank,
            penalty / w0,
            iterations=round(ITERATIONS_A_SWEEP * sweeps),
            num_threads=core_count(),
            random_state=seed,
        )
        matrix = csr_matrix(with_values(weights, confidences))
        matrix.indices, matrix.indptr = by_user.others, by_user.starts.astype(np.int32)
        model.fit(matrix, show_progress=False)
    if hasattr(model, "to_cpu"):
        model = model.to_cpu()
    return Fit(model.user_factors, model.item_factors), Objective(w0, penalty, 0)
