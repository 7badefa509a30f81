"""Stochastic gradient descent on the loss in objective.py.

Entries are dealt into a grid of user blocks by item blocks. The cells of one diagonal share no row,
so threads take them at once without locks, and the seed fixes the result.

The unobserved entries are never visited. Their gradient, and the penalty's, is found for whole rows
before each epoch from the other side's Gram matrix, and each of a row's entries carries a share.
That gradient goes stale, and on dense data the descent can run away. It then begins again, slower.
"""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats, kernel
from handsell.algorithms.dense import balancing, blas_on_one_thread, gram, on_each, rotate
from handsell.algorithms.lanes import LANES, load, repeated, store, total, widened
from handsell.algorithms.objective import Fit, Objective, Side, loss, random_rows, usable_rank

EPOCHS_A_SWEEP = 5
FIRST_RATES = (1.0, 0.3, 0.1, 0.03, 0.01)  # a rate falls evenly to zero
GRID = 8

ENTRY = np.dtype([("user", "i4"), ("item", "i4"), ("weight", "f4"), ("target", "f4")])


class Moving(NamedTuple):
    """One side during an epoch. The arrays have one shape."""

    rows: Floats
    rates: Floats
    shares: Floats  # of the gradient that no single entry owns


def fit_sgd(
    weights: csr_array,
    targets: Floats | None,
    objective: Objective,
    *,
    factors: int,
    sweeps: int,
    seed: int,
) -> Fit:
    by_user, by_item = sides = Side.both(weights, targets, objective)
    random = np.random.default_rng(seed)
    rank = usable_rank(factors, *sides)
    start = Fit(*(random_rows(side, rank, random) for side in sides))
    cells, epochs = _dealt(by_user, len(start.items), random), EPOCHS_A_SWEEP * sweeps
    w0, at_start = float(objective.unobserved_weight), loss(start, weights, targets, objective)

    def attempt(first_rate: float) -> Fit:
        users, items = map(widened, start)
        for epoch in range(epochs if rank else 0):
            grams = [
                gram(rows * np.sqrt(side.penalties[:, None]), rank)
                for side, rows in zip(sides, (users, items), strict=True)
            ]
            if not np.isfinite(grams).all():
                break
            for_users, for_items = balancing(*grams)
            rotate(users, for_users)
            rotate(items, for_items)
            rate = first_rate * (1 - epoch / epochs)
            moving = (
                _moving(by_user, users, by_item, items, rank, w0, rate),
                _moving(by_item, items, by_user, users, rank, w0, rate),
            )
            for shift in random.permutation(GRID):
                diagonal = [cells[row * GRID + (row + shift) % GRID] for row in range(GRID)]
                on_each(lambda entries: _descend(entries, *moving, w0), diagonal)  # noqa: B023
        return Fit(users[:, :rank], items[:, :rank])

    with blas_on_one_thread(), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for first_rate in FIRST_RATES:
            if loss(found := attempt(first_rate), weights, targets, objective) <= at_start:
                return found
    return Fit(start.users[:, :rank], start.items[:, :rank])


def _dealt(by_user: Side, item_count: int, random: np.random.Generator) -> list[NDArray[np.void]]:
    """The entries of each cell of the grid, shuffled."""
    users = np.repeat(np.arange(len(by_user.penalties), dtype=np.int32), by_user.counts)
    columns = [users, by_user.others, by_user.weights, by_user.targets]
    entries = np.asarray(np.rec.fromarrays(columns, ENTRY), ENTRY)[random.permutation(len(users))]
    cells = (entries["user"] % GRID * GRID + entries["item"] % GRID).astype(np.uint8)
    ends = np.cumsum(np.bincount(cells, minlength=GRID * GRID))
    return np.split(entries[np.argsort(cells, kind="stable")], ends[:-1])


def _moving(
    side: Side, rows: Floats, other: Side, fixed: Floats, rank: int, w0: float, rate: float
) -> Moving:
    """Each rate is `rate` over the loss's curvature, so that no setting needs its own."""
    counts, penalties = side.counts.astype(np.float32)[:, None], side.penalties[:, None]
    unobserved = (w0 * gram(fixed, rows.shape[1])).astype(np.float32)
    typical = np.average(fixed * fixed, 0, other.counts.astype(np.float32)) * side.weights.mean()
    curvatures = np.abs(unobserved).sum(axis=0) + penalties + counts * typical
    rates = np.float32(rate) / (curvatures + 1e-6)
    return Moving(rows, rates, (rows @ unobserved + rows * penalties) / counts.clip(1))


@kernel
def _descend(entries: NDArray[np.void], users: Moving, items: Moving, w0: float) -> None:
    width = users.rows.shape[1]
    for entry in entries:
        user, item = entry["user"] * width, entry["item"] * width
        products = reach = repeated(0)
        for f in range(0, width, LANES):
            u, v = load(users.rows, user + f), load(items.rows, item + f)
            products += u * v
            reach += load(users.rates, user + f) * v * v + load(items.rates, item + f) * u * u
        slope = (entry["weight"] - w0) * total(products) - entry["weight"] * entry["target"]
        damping = 1 / (1 + entry["weight"] * total(reach))  # a step never overshoots its entry
        for f in range(0, width, LANES):
            u, v = load(users.rows, user + f), load(items.rows, item + f)
            step = (v * slope + load(users.shares, user + f)) * load(users.rates, user + f)
            store(users.rows, user + f, u - step * damping)
            step = (u * slope + load(items.shares, item + f)) * load(items.rates, item + f)
            store(items.rows, item + f, v - step * damping)
