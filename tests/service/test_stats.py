import random
import sqlite3
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from handsell.errors import BadInput
from handsell.service.engine import Engine
from handsell.settings import load_settings
from handsell.store import Store
from tests.service.worlds import Shop, ids

DAY = 86_400
HOME = {
    "base": "new",
    "filter": "price < 15",
    "holdout": 0.2,
    "arms": {"usual": {"weight": 3}, "dear": {"filter": "price >= 10", "novelty": 0.5}},
}


@pytest.fixture
def worker(request, tmp_path):
    """Opens another worker on one store."""
    engines, database = [], {}
    if getattr(request, "param", None) == "postgres":
        database["database_url"] = request.getfixturevalue("postgres_url")

    def open_worker(home=HOME, **options):
        settings = load_settings(home=tmp_path, shelves={"home": home}, **database)
        engines.append(Engine(settings))
        shop = Shop(engines[-1], **options)
        shop.put(*({"item_id": price, "price": price} for price in range(20)))
        return shop

    yield open_worker
    for engine in engines:
        engine.close()


on_both_databases = pytest.mark.parametrize("worker", ["sqlite", "postgres"], indirect=True)


def stats(shop, shelf="home", days=30):
    return next(each for each in shop.recommender.stats(days).shelves if each.shelf == shelf)


def follow(reply, kind="click", **visitor):
    return {"item_id": 1, "type": kind, "recommendation_id": reply["recommendation_id"]} | visitor


def test_visitors_are_split_by_weight_and_stay_in_their_arm_on_every_worker(worker):
    one, other = worker(), worker()
    replies = [one.ask(shelf="home", user_id=n, count=20) for n in range(1000)]
    arms = [reply["arm"] for reply in replies]
    assert Counter(arms) == pytest.approx({"usual": 600, "dear": 200, "holdout": 200}, abs=50)
    assert [other.ask(shelf="home", user_id=n)["arm"] for n in range(100)] == arms[:100]
    prices = {reply["arm"]: sorted(map(int, ids(reply))) for reply in replies}
    assert prices == {"usual": [*range(15)], "dear": [*range(10, 15)], "holdout": [*range(15)]}


def test_the_holdout_gets_the_popular_list(worker):
    worker().send(*({"user_id": f"fan{n}", "item_id": i} for i in range(5) for n in range(i + 1)))
    shop = worker({"base": "similar", "holdout": 0.5})
    replies = [shop.ask(shelf="home", user_id=n, item_ids=[3], count=3) for n in range(20)]
    assert {tuple(ids(r)) for r in replies if r["arm"] == "holdout"} == {("4", "2", "1")}
    assert {reply["arm"] for reply in replies} == {"control", "holdout"}


def test_a_request_cannot_set_a_dial_that_is_under_test(worker):
    with pytest.raises(BadInput, match="novelty"):
        worker().ask(shelf="home", novelty=0)


@on_both_databases
def test_a_new_user_keeps_the_arm_that_they_had_as_a_guest(worker):
    shop = worker()
    for number in range(12):
        before = shop.ask(shelf="home", session_id=f"guest{number}")["arm"]
        shop.store.merge(f"user{number}", f"guest{number}")
        shop.send({"user_id": f"user{number}", "item_id": 1})
        shop.store.merge(f"user{number}", f"phone{number}")
        assert shop.ask(shelf="home", user_id=f"user{number}")["arm"] == before
    assert (stats(shop).visitors, stats(shop).lists) == (12, 24)


@on_both_databases
def test_events_are_credited_to_their_list_across_workers(worker):
    one, other = worker(), worker()
    first, second = (shop.ask(shelf="home", user_id="ann") for shop in (one, other))
    one.ask(shelf="home", user_id="bob")
    anonymous = [one.ask(shelf="popular") for _ in range(4)]
    click = follow(second, user_id="ann", event_id="once")
    one.send(click, follow(second, user_id="ann"), follow(first, "impression", user_id="ann"))
    other.send(click, follow(first, "purchase", user_id="ann"), follow(anonymous[0], user_id="cy"))
    other.send({"user_id": "ann", "item_id": 1, "type": "click", "recommendation_id": "junk"})
    other.recommender.stats(1)

    home, popular = stats(one), stats(one, "popular")
    assert (home.visitors, home.lists, home.clicks, home.purchases) == (2, 3, 2, 1)
    assert home.click_rate.value == home.purchase_rate.value == pytest.approx(1 / 3)
    assert {arm.arm: arm.clicks for arm in home.arms if arm.clicks} == {first["arm"]: 2}
    assert home.experiment.status == "too_early"
    assert (popular.visitors, popular.click_rate.value, popular.experiment) == (4, 0.25, None)


def test_made_up_ids_cannot_give_more_hits_than_lists(worker):
    shop = worker()
    real = shop.ask(shelf="home", session_id="cheat")["recommendation_id"]
    forged = [{"recommendation_id": f"{real[:-2]}{n:02}"} for n in range(50)]
    shop.send(*(follow(reply, session_id="cheat") for reply in forged))
    assert stats(shop).click_rate.value == 1


def test_a_visitor_with_no_id_is_outside_the_experiment(worker):
    shop = worker()
    assert "arm" not in shop.ask(shelf="home")
    assert (stats(shop).lists, [arm.lists for arm in stats(shop).arms]) == (1, [0, 0, 0])


def test_changing_the_arms_starts_a_new_experiment_and_other_changes_do_not(worker):
    shop = worker()
    shop.ask(shelf="home", user_id="ann")
    shop.recommender.stats(1)
    for change, kept in (({"pins": {"3": 1}}, 1), ({"holdout": 0.1}, 0)):
        home = stats(worker(HOME | change))
        assert (home.lists, sum(arm.lists for arm in home.arms)) == (1, kept)


def test_a_planted_lift_is_found_from_served_lists_and_their_clicks(worker):
    shop, rng, clicks = worker(), random.Random(0), []
    for user in range(1500):
        reply = shop.ask(shelf="home", user_id=user, count=1)
        if rng.random() < {"usual": 0.1, "dear": 0.4, "holdout": 0.1}[reply["arm"]]:
            clicks.append(follow(reply, user_id=user))
    shop.send(*clicks)
    home = stats(shop)
    assert (home.experiment.winner, home.clicks) == ("dear", len(clicks))
    usual, dear, holdout = home.arms
    assert usual.difference is None
    assert 0 < dear.difference.low < 0.3 < dear.difference.high
    assert holdout.difference.low < 0 < holdout.difference.high


@on_both_databases
def test_days_form_a_series_and_old_ones_expire(worker):
    now = time.time()
    for age, lists in ((40, 5), (3, 2), (0, 1)):
        shop = worker(clock=lambda age=age: now - age * DAY)
        replies = [shop.ask(shelf="home", user_id="ann") for _ in range(lists)]
        shop.send(follow(replies[0], user_id="ann"))
        shop.recommender.stats(1)
    days = [datetime.fromtimestamp(now - age * DAY, UTC).date() for age in (3, 0)]
    assert [(d.day, d.lists, d.clicks) for d in stats(shop).days] == [
        (days[0], 2, 1),
        (days[1], 1, 1),
    ]
    assert (stats(shop).visitors, stats(shop, days=60).lists) == (1, 8)
    shop.store.expire(served_before=now - 2 * DAY)
    assert (stats(shop, days=60).lists, stats(shop, days=60).clicks) == (1, 1)


@on_both_databases
def test_erasure_takes_a_users_lists_and_clicks_for_good(worker, tmp_path):
    shop = worker()
    shop.ask(shelf="home", session_id="ann-as-guest")
    shop.store.merge("ann", "ann-as-guest")
    for user in ("ann", "bob", "cy"):
        shop.send(follow(shop.ask(shelf="home", user_id=user), user_id=user))
    assert (stats(shop).lists, stats(shop).clicks) == (4, 3)
    with Store(f"sqlite:///{tmp_path}/backup.db") as backup:
        backup.copy_from(shop.store)
        shop.store.erase("ann")
        shop.store.erase("bob")
        assert (stats(shop).lists, stats(shop).clicks) == (1, 1)
        shop.store.copy_from(backup, replace=True)
    assert (stats(shop).lists, stats(shop).clicks) == (1, 1)


def test_lists_are_served_while_the_store_is_locked_and_counted_afterwards(worker):
    shop = worker()
    other = sqlite3.connect(shop.store.database.path, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    assert shop.ids(shelf="home", user_id="ann")
    assert stats(shop).lists == 0
    other.close()
    assert stats(shop).lists == 1
