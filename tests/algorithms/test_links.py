"""Each kernel against the same sum on dense matrices."""

import numpy as np
import pytest

from handsell.algorithms.links import (
    SIEVE,
    Links,
    Scratch,
    follow,
    gather,
    shared,
    strongest,
    tally,
)
from tests.algorithms.planted import as_dense

ROWS, TARGETS, DEPTH = 40, 300, 45


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def scratch():
    scratch = Scratch.of(TARGETS)
    yield scratch
    assert not scratch.sums.any()
    assert not scratch.slots.any()
    assert not scratch.sieve.any()


def some(random, count, among):
    return random.permutation(among)[:count].astype(np.int32)


def random_links(random, weighted=True):
    rows = [np.sort(some(random, random.integers(80), TARGETS))[::-1] for _ in range(ROWS)]
    starts, targets = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    return Links.of(starts, targets, random.random(len(targets) * weighted, np.float32))


def padded(links):
    """With empty rows for items that came after the model."""
    return np.pad(as_dense(links, TARGETS, DEPTH), [(0, 5), (0, 0)])


@pytest.mark.parametrize("levels", [2, 9, 10**6])
def test_strongest_is_a_stable_sort_of_the_positive_scores(random, levels):
    for size in (0, 1, 15, 16, 17, 200, 3000):
        scores = random.integers(-1, levels, size) * 10.0 ** random.integers(-20, 20)
        scores = scores.astype(np.float32)
        expected = [place for place in np.argsort(-scores, kind="stable") if scores[place] > 0]
        for count in (0, 1, 10, 100):
            assert strongest(scores, count).tolist() == expected[:count]


@pytest.mark.parametrize("weighted", [True, False])
def test_follow(random, scratch, weighted):
    links, rows = random_links(random, weighted), some(random, 20, ROWS + 5)
    strengths, scale = random.random(20, np.float32), random.random(TARGETS, np.float32)
    allowed = random.random(TARGETS) < 0.7
    expected = strengths @ padded(links)[rows] * scale * allowed

    targets, scores = follow(links, rows, strengths, DEPTH, allowed, scale, 30, scratch)
    assert targets.tolist() == np.argsort(-expected)[:30].tolist()
    np.testing.assert_allclose(scores, expected[targets], rtol=1e-5)


def test_tally(random, scratch):
    links, rows, pool = random_links(random), some(random, 12, ROWS + 5), some(random, 90, TARGETS)
    views, out = random.random((12, 4), np.float32), np.zeros((5, 90), np.float32)
    dense = padded(links)[rows][:, pool]
    single = (3 * views[:, :1] + views[:, 1:2]) * dense

    causes = tally(links, rows, views, DEPTH, pool, scratch, out)
    np.testing.assert_allclose(out, [*(views.T @ dense), single.max(axis=0)], rtol=1e-5)
    assert causes.tolist() == np.where(dense.any(axis=0), rows[single.argmax(axis=0)], -1).tolist()


def test_tally_tells_apart_targets_that_share_a_place_in_the_sieve():
    links = Links.of(np.array([0, 2]), np.array([7 + SIEVE, 7]), np.array([5, 3], np.float32))
    row, out = np.zeros(1, np.int32), np.zeros((4, 1), np.float32)
    tally(links, row, np.ones((1, 4), np.float32), 2, row + 7, Scratch.of(2 * SIEVE), out)
    assert out.ravel().tolist() == [3] * 4


def test_gather(random, scratch):
    links, pool, marked = (
        random_links(random),
        some(random, 30, ROWS + 5),
        some(random, 70, TARGETS),
    )
    marks, out = random.random((70, 4), np.float32), np.zeros((4, 30), np.float32)
    gather(links, pool, DEPTH, marked, marks, scratch, out)
    np.testing.assert_allclose(out.T, padded(links)[pool][:, marked] @ marks, rtol=1e-5)


def test_shared(random, scratch):
    links = random_links(random, weighted=False)
    others, dense = some(random, 30, ROWS), as_dense(links, TARGETS)
    assert shared(links, 7, others, scratch.slots).tolist() == (dense[others] @ dense[7]).tolist()
