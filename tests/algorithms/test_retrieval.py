import numpy as np
import pytest

from handsell.algorithms.retrieval import build_index, nearest


def exact(vectors, query, eligible, count):
    items = np.flatnonzero(eligible[: len(vectors)] & vectors.any(axis=1))
    return items[np.argsort(-(vectors[items] @ query), kind="stable")[:count]]


@pytest.mark.parametrize(("size", "width"), [(1, 1), (63, 5), (700, 16), (5000, 33)])
@pytest.mark.parametrize("share", [1, 0.4, 0.02, 0])
@pytest.mark.parametrize("count", [0, 1, 30, 2**31 - 1])
def test_a_small_index_is_exact(size, width, share, count):
    random = np.random.default_rng(size)
    vectors = random.standard_normal((size, width), np.float32)
    vectors[1::7] = 0
    index, eligible = build_index(vectors, seed=0), random.random(size + 9) < share
    for query in random.standard_normal((3, width), np.float32):
        found, best = nearest(index, query, eligible, count), exact(vectors, query, eligible, count)
        assert sorted(found) == sorted(best)
        assert vectors[found] @ query == pytest.approx(vectors[best] @ query, abs=1e-5)


def test_equal_vectors_all_get_their_turn():
    index = build_index(np.ones((3000, 4), np.float32), seed=0)
    assert len(set(nearest(index, np.ones(4, np.float32), np.ones(3000, bool), 100))) == 100


@pytest.mark.parametrize("size", [0, 10])
def test_nothing_is_near_a_zero_vector(size):
    ones, everything = np.ones((size, 4), np.float32), np.ones(size, bool)
    assert not len(nearest(build_index(ones, 0), np.zeros(4, np.float32), everything, 5))
    assert not len(nearest(build_index(0 * ones, 0), np.ones(4, np.float32), everything, 5))


@pytest.fixture(scope="module", params=["skewed lengths", "unit lengths", "no clusters"])
def large(request):
    random = np.random.default_rng(0)
    clusters = random.integers(100, size=60_000)
    vectors = random.standard_normal((len(clusters), 32), np.float32)
    if request.param != "no clusters":
        vectors += 1.5 * random.standard_normal((100, 32), np.float32)[clusters]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if request.param == "skewed lengths":
        vectors *= random.lognormal(0, 0.5, (len(vectors), 1))
    return build_index(vectors, seed=0), clusters


@pytest.mark.parametrize("kind", ["all", "half", "tenth", "hundredth", "some clusters", "short"])
def test_a_large_index_finds_nearly_all_under_any_filter(large, kind):
    index, clusters = large
    random, lengths = np.random.default_rng(1), np.linalg.norm(index.vectors, axis=1)
    chance = random.random(len(clusters))
    eligible = {
        "all": chance < 1,
        "half": chance < 0.5,
        "tenth": chance < 0.1,
        "hundredth": chance < 0.01,
        "some clusters": clusters < 15,
        "short": lengths <= np.median(lengths),
    }[kind]
    recalls = []
    for query in index.vectors[random.integers(len(clusters), size=(15, 3))].sum(axis=1):
        found = nearest(index, query, eligible, 100)
        assert len(set(found)) == 100
        assert eligible[found].all()
        recalls.append(np.isin(exact(index.vectors, query, eligible, 100), found).mean())
    assert np.mean(recalls) >= 0.95
