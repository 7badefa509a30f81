import socket
from urllib.parse import quote

import pytest

EVENT = b'{"user_id": "bad", "item_id": "tea-1", %s}'
MANY = ["tea-1"] * 1001


def problem(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["Content-Type"] == "application/problem+json"
    document = reply.json()
    assert document["status"] == status
    assert document["request_id"] == reply.headers["X-Request-ID"]
    return document


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("recommendations", {"count": 101}, "count"),
        ("recommendations", {"count": 0}, "count"),
        ("recommendations", {"count": 10**30}, "count"),
        ("recommendations", {"history": MANY}, "history"),
        ("recommendations", {"exclude": MANY}, "exclude"),
        ("recommendations", {"candidates": MANY}, "candidates"),
        ("recommendations", {"shelf": "similar", "item_ids": MANY}, "item_ids"),
        ("recommendations", {"filter": "price < 1" + " " * 2000}, "filter"),
        ("recommendations", {"filter": "(" * 21 + "price < 1" + ")" * 21}, "filter"),
        ("recommendations", {"user_id": "x" * 257}, "user_id"),
        ("recommendations", {"user_id": "a\x00b"}, "user_id"),
        ("recommendations", {"interests": [["nested"]]}, "interests"),
        ("recommendations", {"at": 1e300}, "at"),
        ("recommendations", {"user_id": "u1", "at": "9999-12-31T23:59:59-12:00"}, "at"),
        ("recommendations", {"cursor": "damaged"}, "cursor"),
        ("recommendations", {"shelf": "popular", "measure": "count"}, "measure"),
        ("pages", {"shelves": [{}] * 21}, "shelves"),
        ("pages", {"shelves": [{}, {"count": -1}]}, "shelves[1].count"),
        ("events", {"events": [{"user_id": "bad", "item_id": "tea-1"}] * 1001}, "events"),
        ("events", {"events": [{"user_id": "bad"}]}, "events[0].item_id"),
        ("items", {"items": [{"item_id": "bad"}] * 1001}, "items"),
        ("items", {"item_id": "bad", "size": {"nested": 1}}, "size"),
        ("items", {"item_id": "bad", "title": "a\x00b"}, "title"),
        ("items", {"item_id": "bad", "price": "cheap"}, "price"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_field(site, path, body, field):
    document = problem(site.http.post(f"/v1/{path}", json=body), 422)
    assert document["errors"][0]["field"] == field


@pytest.mark.parametrize(
    "body",
    [
        EVENT % b'"value": NaN',
        EVENT % b'"value": -Infinity',
        EVENT % b'"value": 1e999',
        EVENT % b'"value": 1e300',
        EVENT % (b'"quantity": 1' + b"0" * 5000),
        EVENT % b'"timestamp": 1e18',
        EVENT % b'"timestamp": "9999-01-01T00:00:00Z"',
        EVENT % b'"order_id": "\\u0000"',
        EVENT % b'"order_id": "\\ud800"',
        EVENT % b'"\\ud800": 1',
        EVENT % b'"order_id": "\xff"',
        EVENT % b'"type": "unheard-of"',
        EVENT % (b'"value": ' + b"[" * 1000 + b"]" * 1000),
        EVENT % (b'"value": ' + b"[" * 10**6 + b"]" * 10**6),
        b'{"a":' * 500_000,
        b"[]",
        b"null",
        b"",
    ],
    ids=lambda body: ascii(body[-24:]),
)
def test_a_body_that_is_no_event_stores_nothing(site, body):
    problem(site.http.post("/v1/events", content=body), 422)
    assert site.http.get("/v1/users/bad/events").json()["events"] == []


@pytest.mark.parametrize(
    "address",
    [
        "recommendations?diversity=nan",
        "recommendations?freshness=inf",
        "recommendations?count=1&count=2",
        "recommendations?user_id=%ED%A0%80",
        "recommendations?user_id=",
        "recommendations?interests=a%00b",
        "search?q=a%00b",
        "users/u1/recommendations?shelf=popular",
        "users/u1/recommendations?user_id=u2",
        "users/%FF/events",
        "users/a%00b/events",
        "items/%2E%2E",
        "models?verbose=1",
    ],
)
def test_nothing_in_an_address_is_ignored_or_misread(site, address):
    problem(site.http.get(f"/v1/{address}"), 422)


def test_a_misspelt_field_gets_the_right_name_and_a_bad_filter_its_place(site):
    assert "`user_id`" in problem(site.http.get("/v1/recommendations?userid=1"), 422)["detail"]
    reply = site.http.post("/v1/recommendations", json={"filter": "price < 5 and prize > 1"})
    assert problem(reply, 422)["errors"][0]["position"] == 14


def test_a_time_that_is_not_understood_gets_an_example(site):
    reply = site.http.post("/v1/events", content=EVENT % b'"timestamp": "31/01/2024"')
    assert "ISO 8601, such as" in problem(reply, 422)["detail"]


def test_many_faults_make_a_short_reply(site):
    reply = site.http.post("/v1/recommendations", json={f"field{n}" * 99: n for n in range(999)})
    assert len(problem(reply, 422)["errors"]) == 20
    assert len(reply.content) < 10_000


@pytest.mark.parametrize(
    ("framing", "sent"),
    [
        (b"Content-Length: 4194305", b""),
        (b"Transfer-Encoding: chunked", (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 65),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_its_end(site, framing, sent):
    key = site.http.headers["X-API-Key"].encode()
    with socket.create_connection(("127.0.0.1", site.port), timeout=60) as connection:
        head = b"POST /v1/events HTTP/1.1\r\nHost: x\r\nX-API-Key: %s\r\n%s\r\n\r\n"
        connection.sendall(head % (key, framing) + sent)
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_at_the_limit_is_taken_even_with_a_byte_order_mark(site):
    body = b'\xef\xbb\xbf{"count": 1}'.ljust(4 * 2**20)
    assert site.http.post("/v1/recommendations", content=body).status_code == 200


def test_a_wrong_address_or_method_gets_a_problem_document(site):
    problem(site.http.get("/v1/nothing"), 404)
    reply = site.http.post("/v1/items/tea-1")
    problem(reply, 405)
    assert set(reply.headers["Allow"].split(", ")) == {"GET", "PUT", "PATCH", "DELETE"}


@pytest.mark.parametrize(
    "name",
    ["a/similar", "a/recommendations", "100%", "%2F", "a b+c?d#e", "Brontë/☕", "007", "../x"],
)
def test_an_id_in_a_path_can_be_any_text(site, name):
    encoded = quote(name, safe="")
    assert site.http.put(f"/v1/items/{encoded}", json={"title": "Odd"}).json()["item_id"] == name
    assert site.http.get(f"/v1/items/{encoded}/similar").json()["unknown_item_ids"] == []
    site.http.post("/v1/events", json={"user_id": name, "item_id": name})
    events = site.http.get(f"/v1/users/{encoded}/events").json()["events"]
    assert [event["item_id"] for event in events] == [name]
    assert site.http.delete(f"/v1/items/{encoded}").status_code == 204
    assert site.http.get(f"/v1/items/{encoded}").status_code == 404
