import pytest
from pydantic import ValidationError

from handsell.events import Event
from handsell.items import Item


@pytest.mark.parametrize("name", ["007", "a/b c", "né\u00a0", "...", "x" * 256, 17])
def test_an_id_is_any_printable_text_or_an_integer(name):
    assert Event(item_id=name, user_id=name).item_id == Item(item_id=name).item_id == str(name)


@pytest.mark.parametrize("name", ["", ".", "..", "a\n", "\0", "\ud800", "x" * 257, 1.5, True])
def test_what_is_no_id_is_refused(name):
    with pytest.raises(ValidationError, match="an id"):
        Event(item_id=name, user_id="ann")


@pytest.mark.parametrize("time", [1_700_000_000, 1_700_000_000_000, "2023-11-14T23:13:20+01:00"])
def test_times_are_iso_seconds_or_milliseconds(time):
    assert Event(item_id=1, user_id=1, timestamp=time).timestamp.timestamp() == 1_700_000_000


@pytest.mark.parametrize(
    "fields",
    [
        {"user_id": None},
        {"value": float("nan")},
        {"value": 10**400},
        {"value": True},
        {"quantity": 0},
        {"timestamp": float("inf")},
        {"timestamp": 1e300},
        {"rating": 5},
    ],
)
def test_bad_events_are_refused(fields):
    with pytest.raises(ValidationError):
        Event(**{"item_id": "a", "user_id": "ann"} | fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"x": {"nested": 1}},
        {"x": [1]},
        {"x": float("inf")},
        {"x": 10**400},
        {"x": "\0"},
        {"title": "\ud800"},
        {"\ud800": 1},
        {"": 1},
        {"available": "no"},
    ],
)
def test_bad_items_are_refused(fields):
    with pytest.raises(ValidationError):
        Item.model_validate({"item_id": "a"} | fields)
