import numpy as np
import pytest
from scipy.sparse import csr_array

from handsell.algorithms import cooccurrence
from handsell.algorithms.cooccurrence import Groups, best_neighbours, pair
from tests.algorithms.planted import as_dense


def groups_of(rows):
    return Groups(np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(np.int32))


def assert_keeps_the_best(links, dense, count):
    np.fill_diagonal(dense, 0)
    found = as_dense(links, len(dense))
    np.testing.assert_allclose(found[found > 0], dense[found > 0], rtol=1e-4)
    for (start, stop), row in zip(links.spans, dense, strict=True):
        best = np.sort(row[row > 0])[::-1][:count]
        np.testing.assert_allclose(links.weights[start:stop], best, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 7, 100])
def test_neighbours_are_the_best_of_the_dense_cosines(count):
    random = np.random.default_rng(count)
    matrix = random.random((150, 60)) < np.linspace(0, 0.4, 60)
    sparse = csr_array(matrix)
    weighted = matrix / np.sqrt(matrix.sum(axis=1, keepdims=True).clip(1))
    popularity = weighted.sum(axis=0) + cooccurrence.SHRINKAGE * weighted[matrix].mean()
    cosines = weighted.T @ matrix / np.sqrt(np.outer(popularity, popularity))

    links = best_neighbours(pair(Groups(sparse.indptr.astype(np.int64), sparse.indices), 60), count)
    assert_keeps_the_best(links, cosines, count)


@pytest.mark.parametrize("direction", [1, -1])
def test_what_comes_next_counts_later_moments_by_their_distance(direction):
    random = np.random.default_rng(0)
    rows = [random.integers(25, size=random.integers(1, 30)) for _ in range(40)]
    times = [np.sort(random.integers(20, size=len(row))).astype(float) for row in rows]
    sums = np.zeros((25, 25))
    for row, moments in zip(rows, times, strict=True):
        for item, moment in zip(row, moments, strict=True):
            others = row[direction * moments > direction * moment][::direction]
            for distance, other in enumerate(others[: cooccurrence.WINDOW], 1):
                sums[item, other] += 1 / distance
    popularity = np.bincount(np.concatenate(rows), minlength=25) + cooccurrence.SHRINKAGE

    links = best_neighbours(pair(groups_of(rows), 25, np.concatenate(times), direction), 10)
    assert_keeps_the_best(links, sums / np.sqrt(np.outer(popularity, popularity)), 10)


def test_the_item_that_everyone_has_is_not_everyones_best_neighbour():
    rows = [[0, 1 + 2 * (user % 20), 2 + 2 * (user % 20)][: 2 + (user > 40)] for user in range(200)]
    links = best_neighbours(pair(groups_of(rows), 41), 1)
    assert links.targets[1:41:2].tolist() == list(range(2, 42, 2))


def test_a_huge_basket_pairs_each_item_only_with_those_near_it():
    size = 4 * cooccurrence.REACH
    links = best_neighbours(pair(groups_of([np.arange(size)]), size), size)
    assert np.diff(links.spans).max() == 2 * cooccurrence.REACH
