import random
import time
from concurrent.futures import ThreadPoolExecutor
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from handsell.errors import BadInput
from handsell.events import Event, Kind
from handsell.history import NO_VISITOR
from handsell.store import Store
from handsell.store.recent import MOST_OF_ONE_VISITOR, SAMPLE
from tests.store.helpers import T, event, guest, load, seen, send


def test_an_event_is_read_back_at_once_by_another_worker(store, other):
    send(store, event("a", at=5, type="rating", value=4.5, quantity=2, order_id="o"))
    [stored] = other.history("ann").events
    assert stored.tolist()[:5] == (0, Kind.RATING, 4.5, 2, T + 5)
    assert stored["basket"] != 0
    assert other.history("ann").events.flags.writeable  # or kernels would compile twice
    assert other.history("nobody").visitor == NO_VISITOR


def test_users_and_sessions_are_separate_namespaces(store):
    send(store, event("a", "7", 2), guest("b", "7", 1), event("c", "7", 3, session_id="7"))
    assert seen(store, "7") == ["a", "c"]
    assert seen(store, None, "7") == ["b"]
    assert seen(store, "7", "7") == ["b", "a", "c"]
    _, histories = store.glance([("7", None), (None, None), (None, "7"), ("8", None)])
    assert [len(history.events) for history in histories] == [2, 0, 1, 0]


def test_late_events_take_their_place_and_ties_keep_their_order(store):
    times = random.Random(0).choices(range(10), k=40)  # enough writes for blocks to be joined
    for number, at in enumerate(times):
        send(store, event(str(number), at=at, event_id=f"e{number}"), event("x", "bob", at))
    expected = [str(number) for number in np.argsort(times, kind="stable")]
    assert seen(store) == expected
    assert [row["event_id"][1:] for row in store.user_events("ann")] == expected
    log = store.event_log()
    for row, user in enumerate(["ann", "bob"]):
        assert log.history(row).events.tobytes() == store.history(user).events.tobytes()
    assert store.database.rows("SELECT count(*) FROM blocks")[0][0] < 32


def test_a_retry_counts_once_and_a_real_repeat_twice(store):
    retried = event("a", event_id="e")
    assert send(store, retried, retried) == (1, 1)
    assert send(store, retried, event("b", at=1), event("b", at=1)) == (2, 1)
    assert store.events_added() == 3


def test_lines_of_an_order_add_up_in_one_upload_only(store):
    line = event("a", type="purchase", order_id="o", quantity=2)
    first, second = [Event(**line, event_id=name) for name in "12"]
    assert store.add_events([[first, first, second], [Event(**line)]]) == [(2, 1), (0, 1)]
    assert send(store, line | {"user_id": "bob"}, line | {"type": "return"}) == (1, 1)
    assert store.history("ann").events["quantity"].tolist() == [4, 2]


def test_a_bad_batch_is_left_out_whole_and_spoils_no_other(store):
    bad = [Event(**event("a")), Event(**event("b", type="stare"))]
    refusal, receipt = store.add_events([bad, [Event(**event("c"))]])
    assert "'stare'" in str(refusal)
    assert "add_to_cart" in str(refusal)
    assert refusal.field == "events[1].type"
    assert receipt == (1, 0)
    assert store.item_keys(["a", "c"]).tolist() == [-1, 0]


def test_times_near_the_future_become_now_and_absurd_ones_are_refused(url):
    with Store(url, ZoneInfo("Asia/Tokyo")) as store:
        send(
            store, event("a", timestamp=time.time() + 600), event("b", timestamp="2020-01-01T09:00")
        )
        local, soon = store.history("ann").events["time"]
        assert local == 1_577_836_800
        assert soon <= time.time()
        for absurd in 0, "0001-01-01T00:00", "9999-12-31T23:59", time.time() + 10**6:
            with pytest.raises(BadInput, match="timestamp"):
                send(store, event("c", timestamp=absurd))


def test_an_operators_types_keep_their_codes(store, other):
    store.register_types(["play", "skip"])
    other.register_types(["share", "skip"])
    assert store.type_names()[-3:] == ["play", "skip", "share"]
    send(other, event("a", type="skip"))
    assert store.user_events("ann")[0]["type"] == "skip"
    with pytest.raises(BadInput, match="play"):
        send(other, event("a", type="play"))


def test_racing_workers_count_each_event_once(store, other):
    def work(worker):
        return sum(send(worker, event(str(n), event_id=n)).accepted for n in range(30))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, [store, other] * 2)) == 30
    assert sorted(store.history("ann").events["item"]) == list(range(30))


def test_recent_events_follow_every_kind_of_change(store, other):
    def check(limit=6):
        log = store.event_log()
        wanted = log.events["kind"] != Kind.IMPRESSION
        everything = zip(log.events["time"][wanted], log.visitors[log.rows()][wanted], strict=True)
        visitors, events = other.recent_events(limit)
        assert list(zip(events["time"], visitors, strict=True)) == sorted(everything)[-limit:]

    check()
    load(store, [event("a", f"u{n % 25}", n) for n in range(50)])
    check()
    send(store, *(event("a", f"v{n}", 100 + n, type="impression") for n in range(9)))
    check(limit=2)
    send(store, event("b", "u1", 60), guest("b", at=61), event("b", "late", 1))
    check()
    store.merge("u1", "s")
    check()
    erased = store.history("u1").visitor
    store.erase("u1")
    assert erased not in other.recent_events(6)[0]
    store.expire(events_before=T + 47)
    check()


@pytest.mark.parametrize("lead", [-SAMPLE, 0, 100, 400, SAMPLE])
def test_recent_events_are_exact_though_the_sampled_visitors_are_unlike_the_rest(store, lead):
    times = [n + lead * (n % 2 == 0) + n % 2 / 2 for n in range(SAMPLE + 1)]
    load(store, [event("a", f"u{n:05}", at) for n, at in enumerate(times)])
    assert (store.recent_events(100)[1]["time"] - T).tolist() == sorted(times)[-100:]


def test_credited_events_are_found_without_going_through_the_rest(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        load(store, [event("a", f"u{n}", n) for n in range(2000)])
        send(store, event("a", at=5, type="click", recommendation_id="list"))
        steps = []
        with store.database.reading() as tx:  # the connection that the next read takes
            tx.raw.set_progress_handler(lambda: steps.append(1), 1)
        assert list(store.credited(T)) == [("list", Kind.CLICK, T + 5)]
        assert 0 < len(steps) < 500


def test_one_visitor_cannot_crowd_the_rest_out_of_the_recent_events(store, other):
    limit = MOST_OF_ONE_VISITOR + 10
    send(store, *(event("a", f"u{n}", n) for n in range(10)))
    store.recent_events(limit)
    send(store, *(event("b", "busy", 10 + n) for n in range(3 * limit)))
    newest = range(3 * limit - MOST_OF_ONE_VISITOR + 10, 3 * limit + 10)
    for follower in store, other:
        assert (follower.recent_events(limit)[1]["time"] - T).tolist() == [*range(10), *newest]


def test_retention_removes_only_what_is_old(store):
    old = event("a", at=1, type="impression", event_id="old")
    send(store, old, event("b", at=2, event_id="kept"), event("c", at=9, type="impression"))
    load(store, [event("untimed")], ordered=True)
    assert store.expire(impressions_before=T + 5) == 1
    assert seen(store) == ["untimed", "b", "c"]
    assert store.user_events("ann")[1]["event_id"] == "kept"
    assert store.database.rows("SELECT count(*) FROM identities") == [(1,)]
    assert store.expire(events_before=T + 100) == 2
    assert seen(store) == ["untimed"]


def test_events_are_credited_to_the_list_that_they_name(store):
    kinds = {1: "click", 5: "click", 6: "impression"}
    send(
        store, *(event("a", at=at, type=kind, recommendation_id="r") for at, kind in kinds.items())
    )
    load(store, [event("a", at=7, type="purchase", recommendation_id="q"), event("b", at=8)])
    assert list(store.credited(T + 2)) == [("r", Kind.CLICK, T + 5), ("q", Kind.PURCHASE, T + 7)]
