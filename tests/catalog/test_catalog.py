import math
import pickle
import random
from datetime import UTC, datetime

import numpy as np
import pytest

from handsell.catalog.catalog import Catalog


def keys(mask):
    return np.flatnonzero(mask).tolist()


def ring(catalog, key):
    members = [key]
    while (key := catalog.next_in_group[key]) != members[0]:
        members.append(key)
        assert len(members) <= catalog.size
    return sorted(members)


def test_an_item_is_servable_between_its_dates_unless_withdrawn():
    catalog = Catalog.of(
        [
            {"item_id": "plain"},
            {"item_id": "sold out", "available": False},
            {"item_id": "gone", "deleted": True},
            {"item_id": "seasonal", "published_at": 100, "expires_at": 200},
        ]
    )
    for at, servable in [(99, [0]), (100, [0, 3]), (200, [0, 3]), (201, [0]), (150, [0, 3])]:
        assert keys(catalog.servable(at)) == servable
    reasons = [catalog.why_unservable(key, 99) for key in range(4)]
    assert reasons == [None, "unavailable", "deleted", "not yet published"]
    assert catalog.why_unservable(3, 201) == "expired"
    assert catalog.servable(150) is catalog.servable(160)


def test_an_edit_that_adds_an_expiry_is_felt_when_it_falls_due():
    catalog = Catalog.of([{"item_id": "a"}, {"item_id": "b"}])
    assert keys(catalog.servable(10)) == [0, 1]
    catalog = catalog.edited([{"item_id": "a", "expires_at": 20}])
    assert keys(catalog.servable(11)) == [0, 1]
    assert keys(catalog.servable(21)) == [1]


def test_a_snapshot_keeps_its_length_while_the_catalogue_grows():
    before = Catalog.of([{"item_id": "a", "group_id": "g"}])
    after = before.edited([{"item_id": str(n), "group_id": "g"} for n in range(50)])
    assert len(after.servable(0)) == len(ring(after, 0)) == 51
    assert len(before.servable(0)) == len(ring(before, 0)) == len(before.newest) == 1
    assert keys(before.matching('group_id == "g"', at=0)) == [0]
    assert (before.key_of("7"), after.key_of("7")) == (None, 8)


def test_records_may_come_in_any_order_and_hold_no_fields():
    records = [(2, "c", '{"published_at": "1970-01-01T00:00:05+00:00"}', 50.0, False)]
    catalog = Catalog().updated(records, {"published_at": "text"})
    assert keys(catalog.servable(60)) == [2]
    catalog = catalog.updated([(0, "a", None, 40.0, False), (1, "b", None, None, False)], {})
    assert keys(catalog.servable(60)) == [0, 1, 2]
    assert catalog.newest.tolist() == [0, 2, 1]
    assert catalog.fields(0) == {}


def test_fields_and_labels():
    when = datetime(2030, 1, 2, tzinfo=UTC)
    catalog = Catalog.of(
        [
            {"item_id": "a", "authors": ["Ann", "Bo"], "year": 1999, "restocked": when},
            {"item_id": "b", "authors": ["Bo"], "year": 1999},
            {"item_id": "c"},
        ]
    )
    assert catalog.fields(0, ["restocked", "colour"]) == {"restocked": "2030-01-02T00:00:00+00:00"}
    ann, bo = catalog.labels("authors", 0)
    assert keys(catalog.having("authors", ann)) == [0]
    assert keys(catalog.having("authors", bo)) == [0, 1]
    assert keys(catalog.having("year", *catalog.labels("year", 1))) == [0, 1]
    assert not any(catalog.labels(field, 2) for field in ("authors", "year", "colour"))


def test_the_ranker_reads_filled_numbers_that_are_not_ids_on_a_fixed_scale():
    items = [
        {"item_id": n, "price": n, "work_id": n, "isbn13": n, "shopId": n, "same": 1, "paid": n % 2}
        for n in range(9)
    ]
    catalog = Catalog.of([*items, {"item_id": "dear", "price": 1e15}])
    scales = catalog.number_scales()
    assert [name for name, _, _ in scales] == ["price", "paid"]
    before = catalog.numbers(scales)
    assert np.all(np.diff(before[:, 0]) > 0)
    assert before[-1, 0] == 6
    assert math.isnan(before[-1, 1])

    after = catalog.edited([{"item_id": "new", "price": 3}]).numbers(scales)
    assert after[:, 0].tolist() == [*before[:, 0], before[3, 0]]
    assert np.isnan(Catalog.of([{"item_id": "bare"}]).numbers(scales)).all()


@pytest.mark.parametrize("seed", range(5))
def test_any_run_of_edits_equals_a_fresh_load(seed):
    rng = random.Random(seed)

    def item(number):
        return {
            "item_id": str(number),
            "group_id": rng.choice([None, "g", "h", "i"]),
            "published_at": rng.choice([None, 10, 20, 30]),
            "available": rng.choice([None, True, False]),
        }

    items = [item(number) for number in range(rng.choice([1, 150]))]
    catalog = Catalog.of(items)
    for _ in range(30):
        edits = []
        for _ in range(rng.choice([1, 1, 4])):
            number = rng.choice([len(items), rng.randrange(len(items))])
            edits.append(item(number))
            items[number : number + 1] = edits[-1:]
        catalog, fresh, at = catalog.edited(edits), Catalog.of(items), rng.choice([15, 15, 25])
        assert keys(catalog.servable(at)) == keys(fresh.servable(at))
        newest = sorted(range(len(items)), key=lambda n: (items[n]["published_at"] or 0, n))[::-1]
        assert catalog.newest.tolist() == newest
        group = items[number]["group_id"]
        mates = [n for n, other in enumerate(items) if group and other["group_id"] == group]
        assert ring(catalog, number) == (mates or [number])
        assert catalog.next_in_group.tolist() == fresh.next_in_group.tolist()


def test_a_catalogue_can_be_sent_to_another_process():
    catalog = pickle.loads(pickle.dumps(Catalog.of([{"item_id": "a", "tags": ["x"]}])))
    assert keys(catalog.matching('tags has "x"', at=0)) == [0]
