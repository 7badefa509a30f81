import numpy as np
import pytest

from handsell.algorithms.ranker import HIDDEN, Example, Ranker, fit_ranker


@pytest.mark.parametrize("candidates", [1, 4, 7, 150])
def test_scores_are_the_dense_ones(candidates):
    random = np.random.default_rng(0)
    shapes = (20, HIDDEN), HIDDEN, HIDDEN, (20, candidates)
    layer, floors, output, features = (random.normal(size=s).astype(np.float32) for s in shapes)
    layer[3], layer[4, :-1] = 0, 0
    expected = np.maximum(features.T @ layer, floors) @ output
    np.testing.assert_allclose(Ranker(layer, floors, output).score(features), expected, atol=1e-3)
    np.testing.assert_allclose(
        Ranker.linear(layer[:, 0]).score(features), layer[:, 0] @ features, atol=1e-4
    )


def test_it_learns_a_rule_that_no_linear_score_can_and_the_same_one_each_time():
    random = np.random.default_rng(0)

    def request():
        features = np.vstack([random.normal(size=(2, 12)), np.ones(12)]).astype(np.float32)
        best = np.abs(features[0] - features[1]).argmin()
        return Example(features, np.eye(12, dtype=np.float32)[best], np.zeros(12, np.float32))

    examples = [request() for _ in range(2000)]
    ranker = fit_ranker(examples, constant=2, seed=0)
    unseen = [request() for _ in range(300)]
    assert np.mean([gains[ranker.score(features).argmax()] for features, gains, _ in unseen]) > 0.7
    assert np.array_equal(ranker.layer, fit_ranker(examples, constant=2, seed=0).layer)
