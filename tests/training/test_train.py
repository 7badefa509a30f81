import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from handsell.algorithms.sources import widest_quotas
from handsell.errors import BadInput
from handsell.history import FIRST_IN_ORDER, NO_ORDER
from handsell.pipeline.peers import like_minded
from handsell.pipeline.query import Query
from handsell.shelves import BUILT_IN_SHELVES
from handsell.training.measures import Question, accuracy, questions, replay
from handsell.training.splits import split
from tests.training.logs import DAY, START, Trained, log_of, tasteful

ORDERS = {
    "timed": lambda times: times,
    "in order": lambda times: FIRST_IN_ORDER + times.argsort().argsort(),
    "with no order": lambda times: NO_ORDER,
}


@pytest.fixture(scope="module")
def trained():
    return Trained(log_of(*tasteful()), 300)


def test_the_known_answer_for_plain_counts():
    rows = ["01010", "00101", "10101", "01001", "11111", "01101", "00110", "11010"]
    users, books = np.nonzero([[*map(int, row)] for row in rows])
    shop = Trained(log_of(users, books, NO_ORDER), 5)
    known = [[3, 2, 2, 2, 2], [2, 5, 2, 3, 3], [2, 2, 5, 2, 4], [2, 3, 2, 4, 1], [2, 3, 4, 1, 5]]
    for cart in [0], [1], [2], [3], [4], [1, 2]:
        ranking = shop.ask(shelf="together", items=cart, by_count=True)
        counts = {book: sum(known[c][book] for c in cart) for book in range(5) if book not in cart}
        assert dict(zip(ranking.items, ranking.scores, strict=True)) == counts
        assert ranking.scores == sorted(ranking.scores, reverse=True)
    assert set(shop.ask(shelf="together", items=[1], by_count=True, count=2).items) == {3, 4}


def test_the_learned_ranker_finds_a_taste_and_beats_popularity(trained):
    assert trained.model.arrays.ranker is not None
    scores = trained.manifest.scores
    assert scores["served"]["ndcg"] > 4 * scores["popular"]["ndcg"]
    assert {item % 10 for item in trained.ask(history=[3, 53]).items} == {3}


def test_trimmed_quotas_give_nearly_the_same_lists_from_fewer_candidates():
    users, items, times = tasteful()
    log = log_of(users, items, ORDERS["in order"](times))
    trained = Trained(log, 300)
    widest = widest_quotas(trained.manifest.settings.factors)
    assert trained.model.arrays.quotas.sum() < 0.7 * widest.sum()
    untrimmed = trained.model.with_arrays(quotas=widest)
    asked = [Question(log.history(row), START, None) for row in range(100)]
    lists = (replay(m, trained.catalog, asked, Query(at=0)) for m in (trained.model, untrimmed))
    assert np.mean([np.isin(*pair) for pair in zip(*lists, strict=True)]) > 0.9
    assert len(set(trained.ask(history=[3], count=250).items)) == 250


def test_no_request_leaves_a_trace_in_the_next_one_s_eligibility(trained):
    random, masks = np.random.default_rng(0), [None, np.arange(300) % 2 == 0, np.arange(300) < 40]

    def some(count):
        return random.integers(300, size=count).tolist()

    for _ in range(60):
        fields = {"history": some(5), "exclude": some(20), "allowed": masks[random.integers(3)]}
        fields |= [{}, {}, {"candidates": some(30)}, {"pins": {2: some(1)[0]}}][random.integers(4)]
        with ThreadPoolExecutor(1) as fresh:
            assert trained.ask(**fields) == fresh.submit(trained.ask, **fields).result()


def test_the_same_seed_gives_the_same_model(trained):
    again = Trained(log_of(*tasteful()), 300)
    assert np.array_equal(again.model.arrays.factors.items, trained.model.arrays.factors.items)
    assert again.ask(history=[3, 4]) == trained.ask(history=[3, 4])


def test_settings_are_remembered_until_the_data_doubles_or_the_operator_chooses(trained):
    def is_tuned(users, **training):
        later = Trained(log_of(*tasteful(users, seed=1)), 300, trained.model, **training)
        tuned = any("Choosing settings" in step for step in later.steps)
        assert tuned or later.manifest.settings == trained.manifest.settings
        assert later.manifest.settings.factors == training.get("factors") or not training
        return tuned

    assert not is_tuned(1600)
    assert is_tuned(3200)
    assert is_tuned(1600, factors=24)


@pytest.mark.parametrize("order", ORDERS)
def test_with_the_items_permuted_nothing_beats_popularity(order):
    """Neither on training's own split, where a leak would show as skill, nor on a later one."""
    users, items, times = tasteful(2500, each=8)
    log = log_of(users, np.random.default_rng(0).permutation(items), ORDERS[order](times))
    past, cases, _ = split(log, now=START, cases=2000, seed=7)
    shop = Trained(past, 300)
    served, popular = (shop.manifest.scores[name] for name in ("served", "popular"))
    assert served["ndcg"] < popular["ndcg"] + popular["ndcg_margin"]

    asked = questions(cases, shop.catalog, shop.model, repeats=False)
    served, popular = (
        accuracy(replay(shop.model, shop.catalog, asked, Query(at=0, shelf=shelf)), asked, 10)
        for shelf in ("for-you", "popular")
    )
    gains = served["ndcg"] - popular["ndcg"]
    assert gains.mean() < 2 * gains.std() / np.sqrt(len(gains))


def test_the_time_of_day_changes_the_list_where_the_data_has_a_rhythm():
    users, items, times = tasteful(3000)
    mornings = items // 10 % 2 == 0
    shop = Trained(
        log_of(users, items, times // DAY * DAY + 3600 * np.where(mornings, 8, 20) + times % 3600),
        300,
    )
    for hour, parity in (8, 0), (20, 1):
        ranking = shop.ask(history=[3, 13], at=START + 60 * DAY + hour * 3600, count=6)
        assert [item // 10 % 2 for item in ranking.items] == [parity] * 6


def test_what_comes_next_is_learnt_from_order_alone():
    firsts = np.random.default_rng(0).integers(200, size=2000)
    items = (firsts[:, None] + np.arange(5)).ravel() % 200
    shop = Trained(log_of(np.arange(10_000) // 5, items, FIRST_IN_ORDER + np.arange(10_000)), 200)
    assert [shop.ask(history=[n, n + 1, n + 2]).items[0] for n in (10, 70)] == [13, 73]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("users", "items", "size"),
    [([], [], 3), ([0], [0], 1), ([0, 0, 0], [0, 1, 2], 4), ([0, 1, 2], [0, 0, 0], 2)],
)
def test_tiny_data_trains_says_that_it_blends_and_gives_no_nan(users, items, size, order):
    shop = Trained(log_of(users, items, ORDERS[order](START + np.arange(len(items)))), size)
    assert "fixed blend" in " ".join(shop.manifest.notes)
    for shelf in BUILT_IN_SHELVES:
        ranking = shop.ask(shelf=shelf, items=[0], history=[0], diversity=1, freshness=1, novelty=1)
        assert np.isfinite(ranking.scores).all()
        if shelf not in ("together", "recent", "again"):
            assert sorted(ranking.items) == list(range(1, size))


def test_an_empty_store_is_told_what_it_lacks():
    with pytest.raises(BadInput, match="no events and no items"):
        Trained(log_of([], [], 0), 0)


def test_a_thread_that_served_a_model_does_not_keep_it_in_memory():
    shop = Trained(log_of([0, 0, 1], [0, 1, 1], START), 3)
    shop.ask(history=[0])
    traits = weakref.ref(shop.model.arrays.traits)
    del shop
    gc.collect()
    assert traits() is None


def test_a_twin_is_the_most_like_minded_however_many_came_later():
    random = np.random.default_rng(0)
    rows = [np.arange(100)] * 2 + [random.permutation(200)[:60] for _ in range(400)]
    log = log_of(np.repeat(np.arange(402), [*map(len, rows)]), np.concatenate(rows), NO_ORDER)
    shop = Trained(log, 200, factors=16, unobserved_weight=0.1, regularization=0.01)
    assert like_minded(shop.model, shop.catalog, log.history(0), 1) == [(1, pytest.approx(1, 1e-3))]
