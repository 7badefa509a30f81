"""What every factoriser promises."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from handsell.algorithms.factorizers import factorize, fit
from handsell.algorithms.fold_in import fold_in
from handsell.errors import BadInput
from tests.algorithms.planted import CLANS, clans, weighted

SETTINGS = {
    "factors": 4,
    "unobserved_weight": 0.1,
    "regularization": 0.01,
    "frequency_exponent": 1,
    "sweeps": 6,
    "seed": 0,
}


@pytest.fixture(params=["wals", "sgd", "svd", "implicit"])
def name(request):
    return request.param


def scores(factors, items, targets=None):
    ones = np.ones(len(items), np.float32)
    targets = ones if targets is None else np.array(targets, np.float32)
    return factors.items @ fold_in(factors, np.array(items, np.int32), ones, targets)


def test_a_new_visitor_gets_their_clan(name):
    weights, targets = weighted(clans())
    factors = factorize(name, weights, targets=targets, **SETTINGS)
    for clan in range(CLANS):
        best = np.argsort(-scores(factors, [clan, clan + CLANS]))[:15]
        assert (best % CLANS == clan).all()


def test_folding_in_a_trained_user_gives_their_scores(name):
    weights = clans()
    (users, items), _ = fit(name, weights, **SETTINGS | {"frequency_exponent": 0})
    factors = factorize(name, weights, **SETTINGS | {"frequency_exponent": 0})
    for user in range(10):
        assert scores(factors, weights[[user]].indices) == pytest.approx(
            items @ users[user], abs=0.05
        )


def test_disliked_entries_teach_no_taste(name):
    weights = clans()
    targets = (weights.indices != 0).astype(np.float32)
    liked = scores(factorize(name, weights, targets=targets, **SETTINGS), [4, 8, 12, 16])
    assert abs(liked[0]) < 0.1 * liked[20]


def test_the_basis_makes_the_gram_matrix_diagonal(name):
    factors = factorize(name, clans(), **SETTINGS)
    assert factors.items.dtype == np.float32
    assert factors.items.T @ factors.items == pytest.approx(
        np.diag(factors.spectrum), abs=1e-4 * float(factors.spectrum[0])
    )


def test_an_item_with_no_events_has_no_vector(name):
    factors = factorize(name, clans(), **SETTINGS)
    assert factors.items.any(axis=1).tolist() == [True] * 79 + [False]


def test_the_seed_fixes_the_result(name):
    first, again, other = (factorize(name, clans(), **SETTINGS | {"seed": s}) for s in (1, 1, 2))
    assert np.array_equal(first.items, again.items)
    assert not np.array_equal(first.items, other.items)


@pytest.mark.parametrize(
    "rows",
    [[[0, 0]], [[1]], [[1, 1, 1]], [[1], [1], [0]], [[1, 1], [1, 1]], [[100, 0], [0, 1e-3]]],
    ids=str,
)
@pytest.mark.parametrize("regularization", [0, 0.01, 1000])
def test_tiny_data_gives_finite_numbers(name, rows, regularization):
    settings = SETTINGS | {"factors": 64, "regularization": regularization}
    factors = factorize(name, csr_array(np.array(rows, np.float32)), **settings)
    assert len(factors.items) == len(rows[0])
    assert np.isfinite(scores(factors, [0])).all()
    assert np.count_nonzero(factors.items.any(axis=0)) <= min(np.shape(rows))


@pytest.mark.parametrize("name", ["svd", "implicit"])
def test_one_that_cannot_fit_observed_entries_alone_says_so(name):
    with pytest.raises(BadInput, match=f"{name} .* observed entries alone"):
        factorize(name, clans(), **SETTINGS | {"unobserved_weight": 0})
