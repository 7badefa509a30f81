import time

import jwt
import pytest

from tests.running import API_KEY

NO = 403
VIEW = {"item_id": "tea-1", "type": "view"}

# The route, what is sent to it, and its status for the secret key, the publishable key, a token
# for user u1, and a guest's token. Writes aim at what does not exist, so as to change little.
TABLE = [
    ("GET /v1/recommendations", "?shelf=popular", 200, 200, 200, 200),
    ("GET /v1/recommendations", "?shelf=for-you", 200, NO, 200, 200),
    ("GET /v1/recommendations", "?shelf=recent", 200, NO, 200, 200),
    ("GET /v1/recommendations", "?shelf=popular&user_id=u1", 200, NO, 200, NO),
    ("GET /v1/recommendations", "?shelf=popular&user_id=u2", 200, NO, NO, NO),
    ("GET /v1/recommendations", "?shelf=popular&session_id=s", 200, NO, NO, NO),
    ("GET /v1/recommendations", "?shelf=popular&at=2025-06-01T00:00:00Z", 200, NO, NO, NO),
    ("POST /v1/recommendations", {"shelf": "new"}, 200, 200, 200, 200),
    ("POST /v1/recommendations", {"shelf": "new", "user_id": "u2"}, 200, NO, NO, NO),
    ("GET /v1/users/{u1}/recommendations", "", 200, NO, 200, NO),
    ("GET /v1/users/{u2}/recommendations", "", 200, NO, NO, NO),
    ("GET /v1/items/{tea-1}/similar", "", 200, 200, 200, 200),
    ("GET /v1/items/{tea-1}/similar", "?user_id=u2", 200, NO, NO, NO),
    ("GET /v1/items/{tea-1}/together", "", 200, 200, 200, 200),
    ("POST /v1/pages", {"shelves": [{"shelf": "popular"}]}, 200, 200, 200, 200),
    ("POST /v1/pages", {"shelves": [{"shelf": "popular"}, {}]}, 200, NO, 200, 200),
    ("POST /v1/pages", {"user_id": "u2", "shelves": [{"shelf": "new"}]}, 200, NO, NO, NO),
    ("GET /v1/search", "?q=kettle", 200, 200, 200, 200),
    ("GET /v1/search", "?q=kettle&user_id=u2", 200, NO, NO, NO),
    ("POST /v1/explanations", {"user_id": "u1", "target_item_id": "tea-1"}, 200, NO, NO, NO),
    ("GET /v1/shelves", "", 200, NO, NO, NO),
    ("GET /v1/topics", "", 200, NO, NO, NO),
    ("GET /v1/terms/{kettle}/related", "", 200, NO, NO, NO),
    ("POST /v1/events", VIEW, 422, NO, 200, 200),
    ("POST /v1/events", VIEW | {"user_id": "u1"}, 200, NO, 200, NO),
    ("POST /v1/events", VIEW | {"user_id": "u2"}, 200, NO, NO, NO),
    ("POST /v1/events", VIEW | {"session_id": "s"}, 200, NO, NO, NO),
    ("POST /v1/events", VIEW | {"user_id": "u1", "session_id": "s"}, 200, NO, NO, NO),
    ("POST /v1/items", {"items": []}, 200, NO, NO, NO),
    ("GET /v1/items/{tea-1}", "", 200, NO, NO, NO),
    ("PUT /v1/items/{hidden}", {"available": False}, 200, NO, NO, NO),
    ("PATCH /v1/items/{absent}", {"price": 1}, 404, NO, NO, NO),
    ("DELETE /v1/items/{absent}", "", 404, NO, NO, NO),
    ("POST /v1/tokens", {}, 200, 200, NO, NO),
    ("POST /v1/tokens", {"user_id": "u1"}, 200, NO, NO, NO),
    ("POST /v1/tokens", {"session_id": "s"}, 200, NO, NO, NO),
    ("POST /v1/tokens", {"expires_in": 60}, 200, NO, NO, NO),
    ("POST /v1/users/{u1}/merge", {"session_id": "absent"}, 200, NO, NO, NO),
    ("GET /v1/users/{u1}/events", "", 200, NO, NO, NO),
    ("GET /v1/users/{u1}/similar", "", 200, NO, NO, NO),
    ("DELETE /v1/users/{absent}", "", 200, NO, NO, NO),
    ("GET /v1/models", "", 200, NO, NO, NO),
    ("POST /v1/models", {"nonsense": 1}, 422, NO, NO, NO),
    ("POST /v1/models/{absent}/activate", "", 404, NO, NO, NO),
    ("POST /v1/models/unpin", "", 200, NO, NO, NO),
    ("GET /v1/stats", "", 200, NO, NO, NO),
    ("GET /metrics", "", 200, NO, NO, NO),
]


def test_every_route_against_every_credential(site, using, page, user, guest):
    claims = {"user_id": "u1", "iat": time.time(), "exp": time.time() + 600}
    brief = site.http.post("/v1/tokens", json={"user_id": "u1", "expires_in": 1}).json()["token"]
    time.sleep(max(jwt.decode(brief, options={"verify_signature": False})["exp"] - time.time(), 0))
    with site.client(None) as nobody:
        strangers = [
            nobody,
            using("wrong"),
            using(brief),
            using(jwt.encode(claims, jwt.Key.load("someone else's key, of full length", "HS256"))),
            using(jwt.encode(claims, None, "none")),
        ]
        clients = [site.http, page, user("u1"), guest()[0], *strangers]
        found = {}
        for route, sent, *expected in TABLE:
            method, path = route.replace("{", "").replace("}", "").split()
            url, body = (path + sent, None) if isinstance(sent, str) else (path, sent)
            statuses = [client.request(method, url, json=body).status_code for client in clients]
            if statuses != expected + [401] * len(strangers):
                found[route, str(sent)] = statuses
    assert found == {}


def test_the_table_has_every_route(site):
    def pattern(route):
        return tuple("{}" if part.startswith("{") else part for part in route.split("/"))

    documented = {
        pattern(f"{method.upper()} {path}")
        for path, operations in site.http.get("/openapi.json").json()["paths"].items()
        for method in operations
        if not path.startswith("/health/")
    }
    assert documented == {pattern(route) for route, *_ in TABLE}


@pytest.mark.parametrize(
    "path", ["/health/live", "/health/ready", "/docs", "/openapi.json", "/console", "/handsell.js"]
)
def test_open_addresses_need_no_key(site, path):
    with site.client(None) as nobody:
        assert nobody.get(path).status_code == 200


def test_the_secret_key_works_as_a_bearer_and_a_token_outranks_it(using, user):
    assert using(API_KEY).get("/v1/models").status_code == 200
    assert user("u1").get("/v1/models", headers={"X-API-Key": API_KEY}).status_code == 403


def test_a_key_that_is_not_text_is_refused_like_any_other(site):
    reply = site.http.get("/v1/models", headers={"X-API-Key": b"\xff\xfe.\xc3\xa9.x"})
    assert reply.status_code == 401
    assert reply.headers["WWW-Authenticate"] == "Bearer"
