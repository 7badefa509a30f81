import numpy as np
import pytest

from handsell.history import FIRST_IN_ORDER, NO_ORDER
from handsell.training.measures import Question, accuracy
from handsell.training.splits import split
from tests.training.logs import START, log_of

USERS = np.arange(6000) // 30
ORDERS = 1 + np.arange(6000) // 3
MOMENTS = np.random.default_rng(0).integers(10**6, size=2001)[ORDERS] + np.arange(6000) % 3 * 9000


@pytest.mark.parametrize(
    ("times", "method"),
    [
        (START + MOMENTS, "a cut in time"),
        (FIRST_IN_ORDER + MOMENTS, "the end of each history"),
        (NO_ORDER, "random events of each history"),
    ],
)
@pytest.mark.parametrize("fold", [0, 1])
def test_no_line_of_a_held_out_order_is_in_the_past_or_the_history(times, method, fold):
    log = log_of(USERS, np.arange(6000), times, ORDERS)
    past, cases, how = split(log, now=START, cases=500, seed=0, fold=fold)
    assert (how, len(cases) > 50) == (method, True)
    for history, future, _ in cases:
        assert len(future) % 3 == 0 < len(future)
        assert len(history.events)
        for earlier in past.events, history.events:
            assert not np.isin(future["basket"], earlier["basket"]).any()
        assert history.events["time"].max() <= future["time"].min() + 18_000


def test_the_measures_of_a_list():
    asked = [Question(None, 0, np.array(answers)) for answers in ([1, 2], [1, 2, 3, 4, 5], [8])]
    measured = accuracy([[9, 1, 2], [1, 2, 3], [1]], asked, 3)
    second = 1 / np.log2(3)
    assert measured["recall"].tolist() == [1, 0.6, 0]
    assert measured["hit_rate"].tolist() == [1, 1, 0]
    assert measured["mrr"].tolist() == [0.5, 1, 0]
    assert measured["ndcg"] == pytest.approx([(second + 0.5) / (1 + second), 1, 0])


def test_with_no_order_some_long_histories_hold_out_a_pair_whole():
    def share_split(pairs_each):
        random = np.random.default_rng(0)
        pairs = np.array([random.permutation(60)[:pairs_each] for _ in range(1500)]).ravel()
        items = (2 * pairs[:, None] + [0, 1]).ravel()
        log = log_of(np.arange(len(items)) // (2 * pairs_each), items, NO_ORDER)
        _, cases, _ = split(log, now=START, cases=1500, seed=0)
        held = [np.isin(future["item"] ^ 1, history.events["item"]) for history, future, _ in cases]
        return np.concatenate(held).mean()

    assert share_split(pairs_each=5) > 0.9
    assert 0.3 < share_split(pairs_each=15) < 0.7
