import os

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares, calculate_loss
from scipy.sparse import csr_array, csr_matrix, random_array, vstack
from threadpoolctl import threadpool_limits

from handsell.algorithms.factorizers import fit, from_item_vectors
from handsell.algorithms.fold_in import fold_in
from handsell.algorithms.objective import Fit, Objective, Side, loss
from handsell.algorithms.svd import truncated_svd
from handsell.algorithms.threads import core_count
from tests.algorithms.planted import CLANS, clans, dense_problem, dense_solve, weighted

WEIGHTS, TARGETS = weighted(clans())
objectives = pytest.mark.parametrize(
    "objective",
    [Objective(0.1, 0.5, 0), Objective(0.5, 0.02, 1), Objective(0, 0.1, 0.5), Objective(1, 0, 0)],
    ids=["plain", "by frequency", "observed only", "no penalty"],
)


def fitted(objective, name="wals", weights=WEIGHTS, targets=TARGETS, **settings):
    settings = {"factors": CLANS, "sweeps": 25, "seed": 0} | settings
    return fit(name, weights, targets=targets, **objective._asdict(), **settings)[0]


@objectives
def test_the_loss_is_the_sum_over_every_cell(objective):
    users, items = found = fitted(objective, sweeps=2)
    weights, goals, by_user, by_item = dense_problem(WEIGHTS, TARGETS, objective)
    expected = (weights * (goals - users @ items.T) ** 2).sum()
    expected += by_user @ (users**2).sum(1) + by_item @ (items**2).sum(1)
    assert loss(found, WEIGHTS, TARGETS, objective) == pytest.approx(expected, rel=1e-5)


@objectives
@pytest.mark.parametrize("factors", [3, 20])
def test_the_loss_never_rises(objective, factors):
    fits = (fitted(objective, factors=factors, sweeps=sweeps) for sweeps in range(1, 13))
    losses = np.array([loss(each, WEIGHTS, TARGETS, objective) for each in fits])
    assert (np.diff(losses) <= 1e-5 * losses[0]).all()
    assert losses[-1] < 0.95 * losses[0]


@objectives
def test_it_does_as_well_as_exact_dense_solves(objective):
    weights, goals, by_user, by_item = dense_problem(WEIGHTS, TARGETS, objective)
    items = np.random.default_rng(0).normal(size=(WEIGHTS.shape[1], 4))
    for _ in range(12):
        users = np.array(
            [dense_solve(items, *row) for row in zip(weights, goals, by_user, strict=True)]
        )
        items = np.array(
            [dense_solve(users, *row) for row in zip(weights.T, goals.T, by_item, strict=True)]
        )
    ours = loss(fitted(objective), WEIGHTS, TARGETS, objective)
    assert ours <= 1.01 * loss(Fit(users, items), WEIGHTS, TARGETS, objective)


def test_the_loss_is_implicits_and_so_is_the_minimum():
    objective = w0, penalty, _ = Objective(0.1, 0.5, 0)
    confidences = csr_matrix(WEIGHTS / w0)
    confidences.data *= 2 * TARGETS - 1
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(CLANS, penalty / w0, iterations=30, random_state=0)
        peer.fit(confidences, show_progress=False)
    theirs, ours = Fit(peer.user_factors, peer.item_factors), fitted(objective)
    assert loss(ours, WEIGHTS, TARGETS, objective) == pytest.approx(
        loss(theirs, WEIGHTS, TARGETS, objective), rel=2e-3
    )
    # implicit reports its loss over the total of all confidences. It expands w (C − s)² with
    # C² = 1 for every entry, so each dislike adds its weight as a constant.
    total = abs(confidences).sum() + np.prod(WEIGHTS.shape) - WEIGHTS.nnz
    reported = calculate_loss(confidences, *map(np.ascontiguousarray, ours), penalty / w0)
    assert reported * total * w0 - WEIGHTS.data[TARGETS == 0].sum() == pytest.approx(
        loss(ours, WEIGHTS, TARGETS, objective), rel=1e-4
    )


def test_with_even_weights_and_no_penalty_it_is_the_truncated_svd():
    left, values, right = np.linalg.svd(clans().toarray(), full_matrices=False)
    best = left[:, :4] * values[:4] @ right[:4]
    users, items = fitted(Objective(1, 0, 0), weights=clans(), targets=None)
    assert users @ items.T == pytest.approx(best, abs=1e-3)
    left, values, right = truncated_svd(clans(), 4, seed=0)
    assert left * values @ right == pytest.approx(best, abs=1e-2)


def test_the_svd_is_orthonormal_and_leaves_out_zero_values():
    matrix = vstack([clans(3, 30)] * 5, "csr")
    left, values, right = truncated_svd(matrix, 10, seed=0)
    assert values == pytest.approx(np.linalg.svd(matrix.toarray())[1][:3], rel=1e-4)
    assert left.T @ left == pytest.approx(np.eye(3), abs=1e-4)
    assert right @ right.T == pytest.approx(np.eye(3), abs=1e-4)


@pytest.mark.parametrize("objective", [Objective(0.1, 0.5, 0), Objective(0.1, 0.02, 1)])
def test_sgd_soon_comes_close_to_the_same_minimum(objective):
    best = loss(fitted(objective), WEIGHTS, TARGETS, objective)
    assert loss(fitted(objective, "sgd", sweeps=6), WEIGHTS, TARGETS, objective) < 1.02 * best


@pytest.mark.parametrize("unobserved_weight", [0.3, 1, 2, 12])
@pytest.mark.parametrize(("density", "slack"), [(0.1, 1.3), (0.6, 4)])
def test_sgd_does_not_run_away_where_the_unobserved_weigh_much(unobserved_weight, density, slack):
    random = np.random.default_rng(0)
    weights = random_array((200, 60), density=density, format="csr", dtype=np.float32, rng=random)
    weights.data[:] = random.choice([0.05, 0.2, 1, 4], weights.nnz)
    objective = Objective(unobserved_weight, 0.002, 1)
    best, found = (
        loss(fitted(objective, name, weights, None, factors=16, sweeps=6), weights, None, objective)
        for name in ("wals", "sgd")
    )
    assert found < slack * best


def test_sgd_reaches_the_observed_only_minimum():
    """Only a few stray entries now tie the clans together, so both crawl along a flat valley."""
    objective = Objective(0, 0.1, 1)
    best, found = (fitted(objective, name, sweeps=40) for name in ("wals", "sgd"))
    assert loss(found, WEIGHTS, TARGETS, objective) == pytest.approx(
        loss(best, WEIGHTS, TARGETS, objective), rel=0.01
    )


@pytest.mark.parametrize("name", ["wals", "sgd"])
def test_observed_only_predicts_hidden_ratings(name):
    random = np.random.default_rng(0)
    ratings = random.normal(size=(150, 2)) @ random.normal(size=(2, 100))
    seen = random.random(ratings.shape) < 0.3
    weights = csr_array(seen.astype(np.float32))
    users, items = fitted(Objective(0, 0.01, 1), name, weights, ratings[seen], factors=2, sweeps=15)
    assert np.std((users @ items.T - ratings)[~seen]) < 0.05 * ratings.std()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Cores cannot be limited here.")
@pytest.mark.parametrize("name", ["wals", "sgd"])
def test_the_cores_do_not_change_the_result(name):
    weights = random_array((9000, 3000), density=0.01, format="csr", dtype=np.float32, rng=0)
    objective, cores = Objective(0.1, 0.01, 1), os.sched_getaffinity(0)
    assert len(Side.both(weights, None, objective)[0].split()) > 2
    on_all = fitted(objective, name, weights, None, sweeps=2)
    try:
        os.sched_setaffinity(0, {min(cores)})
        core_count.cache_clear()
        on_one = fitted(objective, name, weights, None, sweeps=2)
    finally:
        os.sched_setaffinity(0, cores)
        core_count.cache_clear()
    assert np.array_equal(on_all.items, on_one.items)


@objectives
@pytest.mark.parametrize("count", [1, 2, 7, 70])
def test_fold_in_is_the_exact_solve(objective, count):
    random = np.random.default_rng(count)
    vectors = random.normal(size=(90, 24)) * np.geomspace(1, 0.1, 24)
    factors = from_item_vectors(vectors, **objective._asdict())
    items = random.permutation(90)[:count].astype(np.int32)
    weights, targets = random.uniform(0.05, 3, (2, count)).astype(np.float32)
    w0, strength, exponent = objective
    every_weight, goals = np.full(90, float(w0)), np.zeros(90)
    every_weight[items], goals[items] = weights, targets
    exact = dense_solve(vectors, every_weight, goals, strength * (count + 90 * w0) ** exponent)
    scores = factors.items @ fold_in(factors, items, weights, targets)
    assert scores == pytest.approx(vectors @ exact, abs=2e-3 * np.abs(vectors @ exact).max())


def test_items_with_no_vector_add_nothing_to_fold_in():
    objective = Objective(0.1, 0.02, 1)
    factors = from_item_vectors(fitted(objective).items, **objective._asdict())

    def vector(*items):
        ones = np.ones(len(items), np.float32)
        return fold_in(factors, np.array(items, np.int32), ones, ones)

    assert vector(3).any()
    assert np.array_equal(vector(79, 3, 80, 10**6), vector(3))
    assert not vector().any()
