from datetime import UTC, datetime

import pytest

from handsell.errors import BadInput, NotFound
from handsell.items import Item
from tests.store.helpers import T, catalogue, event, load, load_items, once, send


def put(store, item_id, **fields):
    return store.put_items([Item(item_id=item_id, **fields)])


def test_put_replaces_patch_changes_and_delete_keeps_the_key(store):
    assert put(store, "a/b 01", title="Emma", price=3) == 1
    assert put(store, "a/b 01", title="Émma", tags=["x"], stock=2) == 0
    patched = store.patch_item("a/b 01", {"stock": None, "price": 4.5})
    expected = {"item_id": "a/b 01", "title": "Émma", "tags": ["x"], "price": 4.5}
    assert patched == store.item("a/b 01") == expected
    store.delete_item("a/b 01")
    for call in store.item, store.delete_item, lambda name: store.patch_item(name, {}):
        with pytest.raises(NotFound):
            call("a/b 01")
    assert store.item_keys(["new", "a/b 01", "new"], create=True).tolist() == [1, 0, 1]


def test_events_make_items_exist_but_revive_none(store):
    send(store, event("a"), event("b"))
    assert store.item("a") == {"item_id": "a"}
    store.delete_item("a")
    send(store, event("a", at=1))
    load(store, [event("a", at=0)])
    assert catalogue(store) == {"b": {}}
    assert put(store, "a") == 1


def test_an_item_is_first_seen_at_its_earliest_timed_event(store):
    put(store, "a")
    send(store, event("a", at=9), event("a", at=5), event("b", at=7))
    load(store, [event("a", at=6), event("b", at=3), event("b")], ordered=True)
    put(store, "b", title="Emma")
    assert [record[3] for record in store.items().records] == [T + 5, T + 3]


def test_a_follower_gets_just_what_changed(store, other):
    send(store, event("a"), event("b"), event("c"))
    revision = other.items().revision
    send(store, event("a"))
    assert other.revision() == other.glance([("ann", None)])[0] == revision
    for change, expected in [
        (lambda: store.delete_item("b"), ["b"]),
        (lambda: load_items(store, {"item_id": "d"}, {"item_id": "a", "n": 1}), ["a", "d"]),
        (lambda: load_items(store, {"item_id": "a", "n": 1}), []),
        (lambda: put(store, "a", n=2), ["a"]),
    ]:
        change()
        assert other.revision() != revision
        revision, _, records = other.items(revision)
        assert [record[1] for record in records] == expected


def test_a_field_has_one_type_until_no_item_keeps_the_old(store):
    put(store, "a", price="cheap", sale="2024-05-01", note="soon")
    put(store, "b", note="2024-05-01")
    assert store.field_types() == {"price": "text", "sale": "date", "note": "text"}
    assert store.item("a")["sale"] == "2024-05-01T00:00:00+00:00"
    before = catalogue(store)
    for refused in [
        lambda: put(store, "b", price=3),
        lambda: store.patch_item("b", {"sale": "never"}),
        lambda: load_items(store, {"item_id": "b", "price": 3}),
        lambda: store.put_items([Item(item_id="c", n=1), Item(item_id="d", n=True)]),
    ]:
        with pytest.raises(BadInput, match=r"is .* in item '.' but .* in item '.'"):
            refused()
    with pytest.raises(BadInput, match="must be true or false"):
        load_items(store, {"item_id": "a", "available": "yes"})
    assert catalogue(store) == before
    load_items(store, {"item_id": "a", "price": 3})
    assert store.field_types()["price"] == "number"


def test_an_import_changes_only_its_columns(store):
    put(store, "a", title="Emma", price=3, stock=1)
    put(store, "b", price=2)
    rows = [{"item_id": "a", "price": 4, "stock": None}, {"item_id": "b", "price": 2.0}]
    rows += [{"item_id": "c", "price": 1}, {"item_id": "c", "title": "Kim"}]
    before = store.revision()
    assert load_items(store, *rows, dry_run=True) == (1, 1, 1, 0)
    assert store.revision() == before
    assert load_items(store, *rows) == (1, 1, 1, 0)
    assert catalogue(store) == {
        "a": {"title": "Emma", "price": 4},
        "b": {"price": 2},
        "c": {"price": 1, "title": "Kim"},
    }


def test_a_sync_withdraws_what_is_missing_until_it_is_listed_again(store):
    a, b, c = ({"item_id": name} for name in "abc")
    load_items(store, a, b, c | {"available": False})
    assert load_items(store, a, sync=True).withdrawn == 1
    assert store.item("b")["available"] is False
    load_items(store, a, b, c, sync=True)
    assert catalogue(store) == {"a": {}, "b": {}, "c": {"available": False}}
    with pytest.raises(BadInput, match="no items"):
        load_items(store, sync=True)


def test_an_import_shows_at_once_and_loses_no_edit_made_meanwhile(store, other):
    put(store, "0", price=1, stock=5)

    def meanwhile():
        other.patch_item("0", {"stock": 4})
        send(other, event("1"), event("new"))
        assert catalogue(other) == {"0": {"price": 1, "stock": 4}, "1": {}, "new": {}}
        assert [record[0] for record in other.items().records] == list(range(5001))

    rows = ({"item_id": str(number), "price": 2} for number in range(5001))
    load_items(store, *rows, progress=once(meanwhile))
    items = catalogue(other)
    assert len(items) == 5002
    assert [items["0"], items["1"]] == [{"price": 2, "stock": 4}, {"price": 2}]


def test_exported_items_import_again_unchanged(store, empty):
    when = datetime(1813, 1, 28, 1, 2, 3, 4, UTC)
    put(store, "007", title="=1", published_at=when, tags=["a|b", ""], n=2**53, x=0.1, ok=False)
    put(store, "bare")
    assert store.import_items(store.export_items()) == (0, 0, 2, 0)
    empty.import_items(store.export_items())
    assert catalogue(empty) == catalogue(store)
    assert empty.field_types() == store.field_types()
