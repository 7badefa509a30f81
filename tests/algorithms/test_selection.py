import numpy as np
import pytest

from handsell.algorithms.selection import log_shares, pick, unstrike
from handsell.algorithms.vectors import affinities, as_bytes, closest, directions


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize("width", [3, 16, 41])
def test_directions_and_cosines_are_the_dense_ones(width):
    random = np.random.default_rng(width)
    vectors = random.normal(size=(50, width)).astype(np.float32)
    views, items = random.random((4, 4), np.float32), np.array([7, 2, 30, 50], np.int32)
    towards = directions(vectors, items, views)
    np.testing.assert_allclose(towards, unit(views[:3].T @ unit(vectors[items[:3]])), atol=1e-5)

    out = np.zeros((6, 51), np.float32)
    affinities(vectors, np.arange(51, dtype=np.int32), towards, vectors[0], out)
    expected = [*(towards @ unit(vectors).T), vectors @ vectors[0], np.linalg.norm(vectors, axis=1)]
    np.testing.assert_allclose(out, np.pad(expected, [(0, 0), (0, 1)]), atol=1e-4)

    coarse = np.zeros((4, 50), np.float32)
    affinities(as_bytes(vectors), np.arange(50, dtype=np.int32), towards, vectors[0], coarse)
    np.testing.assert_allclose(coarse, expected[:4], atol=0.01)

    cosines = unit(vectors[1:]) @ unit(vectors[0])
    found = closest(vectors, 0, np.arange(50, dtype=np.int32))
    assert found == (1 + cosines.argmax(), pytest.approx(cosines.max(), abs=1e-5))


@pytest.mark.parametrize("diversity", [0.0, 1.0, 6.0])
def test_pick_is_maximal_marginal_relevance_with_one_item_of_a_group(diversity):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(80, 5)).astype(np.float32)
    merits, pool = random.normal(size=80), np.arange(80, dtype=np.int32)
    eligible, cosines = random.random(80) < 0.8, unit(vectors) @ unit(vectors).T
    left, expected, values = eligible.copy(), [], []
    for _ in range(20):
        worth = merits - diversity * cosines[:, expected].max(axis=1, initial=0)
        expected.append(best := int(np.where(left, worth, -np.inf).argmax()))
        values.append(worth[best])
        left[[best, best ^ 1]] = False

    before, struck = eligible.copy(), np.zeros(82, np.int32)
    places, items, scores = pick(
        pool, merits, pool[:0], 20, vectors, diversity, np.inf, eligible, struck, pool ^ 1
    )
    assert places == items == expected
    np.testing.assert_allclose(scores, np.exp(values), rtol=1e-4, atol=1e-6)
    assert eligible.tolist() == left.tolist()
    unstrike(eligible, struck)
    assert eligible.tolist() == before.tolist()


def test_shares_survive_large_logits():
    shares = np.exp(log_shares(np.array([1000, 1000 + np.log(3), -1000], np.float32)))
    np.testing.assert_allclose(shares, [0.25, 0.75, 0], atol=1e-4)
