import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array

from handsell.algorithms.cooccurrence import Groups, best_neighbours, pair
from handsell.algorithms.links import Links
from handsell.algorithms.predictors import PENALTY, PENALTY_A_VISITOR, best_predictors
from tests.algorithms.planted import as_dense, clans


def predictors_of(matrix, count):
    groups = Groups(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
    pairing = pair(groups, matrix.shape[1])
    owners = Links.of(pairing.item_starts, pairing.groups)
    found = best_predictors(best_neighbours(pairing, 100), owners, Links.of(*groups), count)
    return as_dense(found, matrix.shape[1])


def test_they_are_close_to_the_exact_regression():
    matrix = clans()
    found, dense = predictors_of(matrix, 100), matrix.toarray()
    for item in range(0, 79, 6):
        others = np.delete(dense, item, axis=1)
        penalties = np.diag(np.sqrt(PENALTY + PENALTY_A_VISITOR * others.sum(axis=0)))
        exact, _ = nnls(np.vstack([others, penalties]), np.pad(dense[:, item], (0, 79)))
        error = found[item] - np.insert(exact, item, 0)
        assert np.linalg.norm(error) < 0.3 * np.linalg.norm(exact)
    assert not found[-1].any()


def test_items_that_always_go_together_share_the_credit_even_where_visitors_are_sampled():
    first, second = np.random.default_rng(0).random((2, 4000)) < 0.2
    columns = [first | second, first, second, second, second, second]
    alone, *quadruplets = predictors_of(csr_array(np.transpose(columns).astype(float)), 5)[0, 1:]
    assert max(quadruplets) < 0.6 * alone < sum(quadruplets) < 2 * alone
