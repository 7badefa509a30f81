from datetime import UTC, datetime, timedelta

import pytest

from handsell.api.credentials import Caller
from handsell.api.limits import Limits
from handsell.api.problems import TooMany
from handsell.settings import Browser
from tests.running import Server

VIEW = {"item_id": "tea-3", "type": "view"}
ORIGIN = "https://shop.example"


def recent(client, **query):
    reply = client.get("/v1/recommendations", params={"shelf": "recent"} | query)
    return [item["item_id"] for item in reply.json()["items"]]


def test_a_guest_logs_in_and_the_next_person_sees_nothing(site, guest, user):
    browser, token = guest()
    browser.post("/v1/events", json=VIEW)
    assert recent(browser) == ["tea-3"]

    proof = {"session_id": token["session_id"], "guest_token": token["token"]}
    logged_in = user("newcomer")
    assert logged_in.post("/v1/users/newcomer/merge", json=proof).json() == {"moved": 1}
    assert recent(logged_in) == ["tea-3"]
    assert recent(browser) == []

    browser.post("/v1/events", json={"item_id": "tea-4", "type": "view"})
    assert recent(logged_in) == ["tea-3"]


def test_a_merge_needs_both_tokens(guest, user):
    (browser, victim), (_, own) = guest(), guest()
    browser.post("/v1/events", json=VIEW)
    thief = user("thief")
    session = {"session_id": victim["session_id"]}
    for proof in (None, "", own["token"], thief.headers["Authorization"].split()[1]):
        reply = thief.post("/v1/users/thief/merge", json=session | {"guest_token": proof})
        assert reply.status_code == 403
    for client in (thief, browser):
        reply = client.post("/v1/users/u5/merge", json=session | {"guest_token": victim["token"]})
        assert reply.status_code == 403
    assert recent(browser) == ["tea-3"]


@pytest.mark.parametrize(
    "change",
    [
        {"type": "purchase"},
        {"type": "return"},
        {"order_id": "order-1"},
        {"item_id": "made-up"},
        {"type": "rating", "value": 1e6},
        {"quantity": 1e6},
        {"timestamp": (datetime.now(UTC) - timedelta(minutes=6)).isoformat()},
        {"timestamp": "2020-01-01T00:00:00"},
    ],
    ids=lambda change: "-".join(change),
)
def test_events_that_a_token_may_not_send_spoil_their_batch(site, guest, change):
    browser, _ = guest()
    assert browser.post("/v1/events", json={"events": [VIEW, VIEW | change]}).status_code == 403
    assert recent(browser) == []
    assert site.http.get("/v1/items/made-up").status_code == 404


def test_a_token_cannot_mention_a_deleted_item(site, guest):
    site.http.put("/v1/items/withdrawn", json={})
    site.http.delete("/v1/items/withdrawn").raise_for_status()
    assert guest()[0].post("/v1/events", json={"item_id": "withdrawn"}).status_code == 403


def test_a_browsers_event_id_is_its_own(site, guest):
    (first, _), (second, _) = guest(), guest()
    event = VIEW | {"event_id": "order-77"}
    assert first.post("/v1/events", json=event).json() == {"accepted": 1, "duplicates": 0}
    assert first.post("/v1/events", json=event).json() == {"accepted": 0, "duplicates": 1}
    assert second.post("/v1/events", json=event).json()["accepted"] == 1
    assert site.http.post("/v1/events", json=event | {"user_id": "buyer"}).json()["accepted"] == 1


def test_a_page_left_open_cannot_write_an_erased_user_back(site, user):
    browser = user("leaver")
    browser.post("/v1/events", json=VIEW)
    assert site.http.delete("/v1/users/leaver").json() == {"removed": 1}
    assert browser.post("/v1/events", json=VIEW).status_code == 401
    assert site.http.get("/v1/users/leaver/events").json()["events"] == []


def test_private_fields_look_like_missing_ones(page):
    def ask(**query):
        return page.get("/v1/items/tea-1/similar", params=query)

    everything = ask(fields="*").json()["items"]
    assert set(everything[0]["fields"]) == {"title", "description", "tags", "price"}
    for query in ("fields={}", "filter={} < 5", "filter=price < item.{}"):
        private, missing = (ask(**dict([query.format(f).split("=")])) for f in ("cost", "zzzz"))
        assert private.status_code == missing.status_code == 422
        assert private.json()["detail"] == missing.json()["detail"].replace("zzzz", "cost")
    assert "cost" not in ask(filter="cosr < 5").text


def test_search_does_not_find_by_a_private_field(site, page):
    query = {"q": "house"}  # every brand has the word, and no other field
    assert site.http.get("/v1/search", params=query).json()["items"]
    assert page.get("/v1/search", params=query).json()["items"] == []


def test_only_listed_origins_may_call(site, server):
    def preflight(server, origin):
        asking = {"Access-Control-Request-Method": "POST"}
        asking["Access-Control-Request-Headers"] = "authorization,content-type"
        return server.http.options("/v1/events", headers=asking | {"Origin": origin}).headers

    assert preflight(site, ORIGIN)["Access-Control-Allow-Origin"] == ORIGIN
    assert "Access-Control-Allow-Origin" not in preflight(site, "https://other.example")
    assert "Access-Control-Allow-Origin" not in preflight(server, ORIGIN)
    refused = site.http.get("/v1/models", headers={"Origin": ORIGIN, "X-API-Key": "wrong"})
    assert refused.headers["Access-Control-Allow-Origin"] == ORIGIN


def test_the_console_has_a_strict_policy_and_the_script_loads_anywhere(server):
    policy = server.http.get("/console").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    script = server.http.get("/handsell.js")
    assert script.headers["Access-Control-Allow-Origin"] == "*"
    assert "javascript" in script.headers["Content-Type"]
    for outside in ("%2E%2E/%2E%2E/app.py", "..%2F..%2Fapp.py", "x" * 5000):
        assert server.http.get(f"/console/{outside}").status_code == 404


def test_a_browser_that_keeps_to_its_rate_still_cannot_grow_an_endless_history():
    limits, visitor = Limits(Browser(requests_per_minute=5)), Caller("token", "ann")
    for _ in range(10):
        limits.events(visitor, 10)
    with pytest.raises(TooMany, match="100 events a day"):
        limits.events(visitor, 1)
    limits.events(Caller("token", "bob"), 1)


class TestAllowances:
    """Loopback is a trusted proxy, so X-Forwarded-For stands for the client's address."""

    @pytest.fixture(scope="class")
    @staticmethod
    def strict(tmp_path_factory):
        limits = {"requests_per_minute": 5, "guests_per_hour": 4, "guests_per_item": 2}
        settings = {f"browser__{name}": value for name, value in limits.items()}
        home = tmp_path_factory.mktemp("strict")
        with Server(home, browser__publishable_key="pk", **settings) as server:
            server.http.post("/v1/items", json={"items": [{"item_id": "a"}, {"item_id": "b"}]})
            yield server

    @staticmethod
    def send(server, key, address, path="/v1/recommendations", **body):
        headers = {"X-API-Key": key, "X-Forwarded-For": address}
        return server.http.post(path, json=body, headers=headers)

    def test_each_address_has_its_own_rate(self, strict):
        def statuses(*addresses, key="pk"):
            return [self.send(strict, key, a, shelf="popular").status_code for a in addresses]

        assert statuses(*["192.0.2.1"] * 6, "192.0.2.2") == [200] * 5 + [429, 200]
        assert statuses(*(f"2001:db8::{n}" for n in range(6))) == [200] * 5 + [429]
        assert set(statuses(*["192.0.2.1"] * 10, key=strict.http.headers["X-API-Key"])) == {200}
        refused = self.send(strict, "pk", "192.0.2.1", shelf="popular")
        assert 1 <= int(refused.headers["Retry-After"]) <= 12

    def test_a_token_cannot_escape_its_rate_by_moving_or_batching(self, strict):
        def token(name):
            return strict.http.post("/v1/tokens", json={"user_id": name}).json()["token"]

        moving = [self.send(strict, token("a"), f"198.51.100.{n}").status_code for n in range(6)]
        assert moving == [200] * 5 + [429]
        batch = [{"item_id": "a", "type": "view"}] * 20
        sent = [
            self.send(strict, token("b"), "198.51.100.9", "/v1/events", events=batch) for _ in "12"
        ]
        assert [reply.status_code for reply in sent] == [200, 429]

    def test_one_address_cannot_crowd_an_item_with_guests(self, strict):
        def view(token, item_id, address="203.0.113.1"):
            return self.send(strict, token, address, "/v1/events", item_id=item_id).status_code

        minted = [self.send(strict, "pk", "203.0.113.1", "/v1/tokens") for _ in range(5)]
        assert [reply.status_code for reply in minted] == [200] * 4 + [429]
        tokens = [reply.json()["token"] for reply in minted[:4]]
        assert [view(token, "a") for token in tokens] == [200, 200, 429, 429]
        assert view(tokens[0], "a") == view(tokens[2], "b") == 200
        assert view(tokens[3], "a", "203.0.113.2") == 200
