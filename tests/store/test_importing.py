import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from handsell.errors import BadInput, Conflict
from handsell.history import FIRST_IN_ORDER, NO_ORDER
from tests.store.helpers import (
    T,
    catalogue,
    event,
    exported,
    guest,
    load,
    load_items,
    once,
    seen,
    send,
)


def test_real_repeats_survive_and_overlaps_double_nothing(store):
    a, b, c = event("a", at=1), event("b", at=2), event("c", at=3)
    assert load(store, [a, a, b], [b, b, c])[:2] == (5, 1)
    assert load(store, [a, a, b])[:2] == (0, 3)
    assert load(store, [c, c, c | {"value": 0}])[:2] == (2, 1)
    assert seen(store) == list("aabbccc")


def test_a_live_purchase_counts_once_when_the_nightly_export_brings_it(store):
    line = {"type": "purchase", "order_id": "o"}
    send(store, guest("a", **line), event("b", event_id="e"), event("c", at=1, event_id="f"))
    rows = [event("a", at=1, **line), event("b", at=1, event_id="e"), event("c", at=1)]
    assert load(store, [*rows, event("d", at=1, **line)])[:2] == (1, 3)
    assert send(store, event("d", **line)) == (0, 1)


def test_guests_baskets_are_visitors_that_no_id_reaches(store):
    rows = [
        event(item, None, order_id=order, quantity=2) for item, order in ("a1", "b1", "a1", "a2")
    ]
    assert load(store, rows, rows)[:3] == (3, 4, 1)
    log = store.event_log()
    baskets = [log.history(row).events for row in range(2)]
    assert sorted(basket["quantity"].tolist() for basket in baskets) == [[2], [4, 2]]
    assert len(set(log.events["basket"])) == 2
    assert seen(store, "1", "1") == []


def test_rows_with_no_order_then_ordered_ones_come_before_timed_ones(store):
    load(store, [event("timed", at=0), event("b"), event("a")], [event("c")], ordered=True)
    load(store, [event("a"), event("d")], ordered=True)
    load(store, [event("loose")])
    assert seen(store) == ["loose", "b", "a", "c", "d", "timed"]
    times = store.history("ann").events["time"]
    assert times[0] == NO_ORDER
    assert FIRST_IN_ORDER <= times[1] < times[4] < 0


def test_a_dry_run_reports_the_same_and_changes_nothing(store):
    load_items(store, {"item_id": "a"})
    send(store, event("a", at=1, type="purchase", event_id="e"))
    rows = [event("a", event_id="e"), event("b", "bob", 5, type="purchase")]
    rows += [
        event(item, user, at, type="return")
        for item, user, at in [("a", "ann", 2), ("b", "ann", 9), ("b", "bob", 4)]
    ]
    before = store.revision(), exported(store)
    report = load(store, rows, dry_run=True)
    assert (store.revision(), exported(store)) == before
    assert report == load(store, rows) == (4, 1, 0, 0, 2, 3, 1)


@pytest.mark.parametrize("bad", [{"type": "stare"}, {"user_id": None}, {"event_id": "a\nb"}])
def test_a_bad_row_stops_everything(store, bad):
    with pytest.raises(BadInput):
        load(store, [event("a")], [event("b") | bad])
    assert store.counts() == (0, 0, 0, 0)


def test_exported_events_import_again_unchanged(store, empty):
    send(store, event("é/1", value=4.1), guest("a", event_id="é", recommendation_id="r"))
    send(store, *[event("b", at=0.123456)] * 2, *[event("b", order_id="o", quantity=0.5)] * 2)
    load(store, [event("c"), event("d"), event("c"), event("e", None, order_id="p")], ordered=True)
    load(store, [event("f"), event("f")])
    assert store.import_events([store.export_events()])[:2] == (0, 11)
    empty.import_events([store.export_events()])
    assert exported(empty) == exported(store)
    assert seen(empty) == seen(store)
    assert store.user_events("ann")[-2]["value"] == 4.1


def test_identity_agrees_with_a_plain_reading_of_the_rules(store):
    chance, claimed, expected = random.Random(1), set(), []

    def take(rows, from_file):
        lines, stored = {}, Counter(fields(row) for row in expected)
        for row in rows:
            line = row.get("order_id") and (row["order_id"], row["item_id"])
            if "event_id" in row and row["event_id"] in claimed:
                continue
            claimed.add(row.get("event_id"))
            if line in lines:
                lines[line]["quantity"] += 1
            elif line and line not in claimed:
                claimed.add(line)
                expected.append(lines.setdefault(line, row | {"quantity": 1}))
            elif not line:
                plain = from_file and "event_id" not in row
                stored[fields(row)] -= plain
                if not plain or stored[fields(row)] < 0:
                    expected.append(row | {"quantity": 1})

    def fields(row):
        return row["user_id"], row["item_id"], row["timestamp"], row.get("quantity", 1)

    for _ in range(12):
        rows = [
            event(chance.choice("ab"), chance.choice("xy"), chance.randrange(4))
            | {
                name: str(chance.randrange(top))
                for name, top in [("event_id", 60), ("order_id", 20)]
                if chance.random() < 0.4
            }
            for _ in range(20)
        ]
        from_file = chance.random() < 0.6
        load(store, rows) if from_file else send(store, *rows)
        take(rows, from_file)
    found = [row | {"timestamp": row["timestamp"].timestamp()} for row in exported(store)]
    assert Counter(map(fields, found)) == Counter(map(fields, expected))


def test_a_large_import_is_unseen_until_its_end(store, other):
    users = np.append(np.zeros(45_000, int), np.arange(45_000) % 3000)
    times = np.random.default_rng(0).permutation(90_000)
    rows = {"user_id": users, "item_id": times % 50, "timestamp": (T + times) * 10**6}
    table = pa.table(rows)
    visible = []
    progress = lambda done: visible.append((done, other.counts().events))  # noqa: E731
    store.import_events([table.to_batches(25_000)], progress=progress)
    assert visible == sorted(visible)
    assert [events for _, events in visible] == [0] * (len(visible) - 1) + [90_000]
    assert (other.history("0").events["time"] == T + np.sort(times[users == 0])).all()
    assert len(other.event_log().visitors) == 3000
    assert store.import_events([table.to_batches()]).duplicates == 90_000


@pytest.mark.parametrize("share", [0.15, 0.6, 0.9])
def test_live_writes_during_an_import_are_neither_lost_nor_doubled(store, other, share):
    both = [event("a", at=1, event_id="e"), event("b", at=2, order_id="o")]

    def meanwhile():
        assert send(other, *both) == (2, 0)
        other.merge("ann", "s")
        other.erase("bob")
        other.delete_item("b")

    send(store, event("a", "bob"), guest("a", at=0), event("a", "cy"), event("a", "last"))
    rows = [*both, guest("a", at=0), guest("c", at=3), event("d", at=4), event("a", "bob", 1)]
    # Enough for two commits of events, with everyone but "last" in the first.
    filler = [event("a", "cy")] * 39_000 + [event("a", "last")] * 2000 if share > 0.6 else []
    send(store, event("a", at=-1))
    report = load(store, rows + filler, progress=once(meanwhile, share))
    assert report[:4] == (2 + len(filler), 3, 0, 1)
    assert seen(store) == ["a", "a", "a", "b", "c", "d"]
    assert seen(store, "bob", "s") == []
    assert sorted(store.users()) == ["ann", "cy", "last"]
    assert set(catalogue(store)) == {"a", "c", "d"}


KILLED_IMPORT = """
import os, sys
from handsell.store import Store
from tests.store.helpers import event, load, once
rows = [event("lost", f"u{n // 100}", -n, event_id=str(n)) for n in range(45_000)]
rows.append(event("old", at=-5))
load(Store(sys.argv[1]), rows, progress=once(lambda: os.kill(os.getpid(), 9), share=0.7))
"""


def test_a_killed_import_leaves_nothing(store, url):
    send(store, event("old", at=0))
    assert subprocess.run([sys.executable, "-c", KILLED_IMPORT, url]).returncode == -9
    assert store.database.rows("SELECT count(*) FROM blocks")[0][0] > 100
    assert store.counts() == (1, 1, 0, 1)
    assert send(store, event("b", event_id="1")) == (1, 0)
    assert load(store, [event("c", event_id="1"), event("c", event_id="2")])[:2] == (1, 1)
    assert store.counts() == (3, 1, 0, 3)
    assert next(store.items().records)[3] == T


def test_an_import_that_a_restore_overtakes_stops(store, other, empty):
    with pytest.raises(Conflict, match="took over"):
        load(store, [event("a")], progress=once(lambda: other.copy_from(empty, replace=True)))
    assert store.counts().events == 0
