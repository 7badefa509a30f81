import socket
from datetime import UTC, datetime

import httpx
import pytest

from handsell import client, schemas
from handsell.client import Client
from handsell.errors import BadInput, Forbidden, NotFound, Unavailable
from handsell.events import Event
from handsell.items import Item
from tests.running import API_KEY
from tests.shop import aisle_of


@pytest.fixture
def handsell(server):
    with Client(server.url, API_KEY, timeout=60) as handsell:
        yield handsell


class Lossy(httpx.HTTPTransport):
    """Delivers every request, but spoils the first replies."""

    def __init__(self, *faults):
        super().__init__()
        self.faults, self.tries = list(faults), 0

    def handle_request(self, request):
        self.tries += 1
        reply = super().handle_request(request)
        if not self.faults:
            return reply
        reply.close()
        if isinstance(fault := self.faults.pop(0), Exception):
            raise fault
        return fault


@pytest.mark.parametrize("name", ["ListRequest", "SearchRequest", "ShelfOptions", "Context"])
def test_the_typed_arguments_are_the_fields_of_the_api(name):
    fields = set(getattr(schemas, name).model_fields) - {"q"}
    assert set(getattr(client, name).__annotations__) == fields


def test_lists(handsell):
    served = handsell.recommend(user_id="u0", count=3, fields=["title"], at=datetime.now(UTC))
    assert [aisle_of(item.item_id) for item in served.items] == ["tea"] * 3
    assert all(item.fields["title"] for item in served.items)
    assert handsell.explain(served.items[0].item_id, user_id="u0").position == 1

    together, similar = handsell.page(
        [{"shelf": "together"}, {"shelf": "similar"}], item_ids=["tea-2"]
    )
    assert (together.items[0].item_id, similar.shelf) == ("tea-3", "similar")

    found = handsell.search("oolong", candidates=["tea-1", "tea-2"], user_id=None)
    assert {item.item_id for item in found.items} == {"tea-1", "tea-2"}


def test_an_item_with_an_awkward_id(handsell):
    name = "client/é 100%?#"
    assert handsell.put_items(Item(item_id=name, title="Old", available=False)).created == 1
    assert handsell.patch_item(name, title="New").title == "New"
    assert handsell.item(name).model_dump(exclude_none=True) == {
        "item_id": name,
        "title": "New",
        "available": False,
    }
    handsell.delete_item(name)
    with pytest.raises(NotFound):
        handsell.item(name)


def test_a_visitor_from_guest_to_erasure(handsell):
    handsell.send([Event(session_id="client-guest", item_id="tea-1", type="view")])
    assert handsell.merge("client/user", "client-guest").moved == 1
    assert [event.item_id for event in handsell.user_events("client/user").events] == ["tea-1"]
    assert handsell.token("client/user").user_id == "client/user"
    assert handsell.erase_user("client/user").removed == 1


def test_a_retry_counts_an_event_once(server):
    events = [{"user_id": "client-retry", "item_id": "tea-1", "type": "view"}] * 2
    lossy = Lossy(httpx.ReadError("lost"), httpx.Response(502, text="<h1>Bad gateway</h1>"))
    with Client(server.url, API_KEY, timeout=60, transport=lossy) as handsell:
        assert handsell.send(events).duplicates == 2
        assert len(handsell.user_events("client-retry").events) == 2
    assert "event_id" not in events[0]


def test_an_order_counts_once_however_often_it_is_sent(handsell):
    line = {"user_id": "client-order", "item_id": "tea-1", "type": "purchase", "order_id": "c-1"}
    assert [handsell.send(line).accepted for _ in range(2)] == [1, 0]


def test_a_refusal_names_its_field_and_is_not_retried(server):
    lossy = Lossy()
    with (
        Client(server.url, API_KEY, timeout=60, transport=lossy) as handsell,
        pytest.raises(BadInput, match="price") as refusal,
    ):
        handsell.recommend(filter="price > 1 and prize < 5")
    assert (refusal.value.field, refusal.value.position, lossy.tries) == ("filter", 14, 1)


def test_a_wrong_key(server):
    with Client(server.url, "wrong", timeout=60) as handsell, pytest.raises(Forbidden):
        handsell.recommend()


def test_what_a_url_would_lose_is_refused(handsell):
    with pytest.raises(BadInput, match="not an id"):
        handsell.erase_user("..")
    with pytest.raises(BadInput, match="candidates"):
        handsell.search("oolong", candidates=[])


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, API_KEY, timeout=0.01, retries=1) as handsell, pytest.raises(Unavailable):
            handsell.recommend()
