"""Small matrices with a known answer."""

import numpy as np
from scipy.sparse import csr_array

CLANS = 4


def clans(users=200, items=80, seed=0):
    """User u takes mostly the items i with i % CLANS == u % CLANS. The last item has no events."""
    random = np.random.default_rng(seed)
    same = np.arange(users)[:, None] % CLANS == np.arange(items) % CLANS
    taken = random.random((users, items)) < np.where(same, 0.5, 0.01)
    taken[:, -1] = False
    return csr_array(taken.astype(np.float32))


def weighted(matrix, seed=0):
    """The same entries with uneven weights, and targets of which a tenth are dislikes."""
    random, matrix = np.random.default_rng(seed), matrix.copy()
    matrix.data = random.uniform(0.3, 3, matrix.nnz).astype(np.float32)
    return matrix, (random.random(matrix.nnz) > 0.1).astype(np.float32)


def dense_problem(weights, targets, objective):
    """The loss written out in full: weights, targets, and each user's and item's penalty."""
    w0, strength, exponent = objective
    entries, seen = weights.tocoo(), weights.toarray() > 0
    goals = np.zeros(weights.shape)
    goals[entries.row, entries.col] = 1 if targets is None else targets
    by_user = strength * (seen.sum(1) + w0 * seen.any(0).sum()) ** exponent
    by_item = strength * (seen.sum(0) + w0 * seen.any(1).sum()) ** exponent
    return np.where(seen, weights.toarray(), w0), goals, by_user, by_item


def dense_solve(fixed, weights, goals, penalty):
    fixed = fixed.astype(np.float64)
    system = fixed.T * weights @ fixed + penalty * np.eye(fixed.shape[1])
    return np.linalg.lstsq(system, fixed.T @ (weights * goals))[0]


def as_dense(links, width, depth=None):
    """The matrix of each row's first `depth` links."""
    dense = np.zeros((len(links.spans), width))
    for row, (start, stop) in enumerate(links.spans):
        weights = links.weights[start:stop][:depth] if len(links.weights) else 1
        dense[row, links.targets[start:stop][:depth]] = weights
    return dense
