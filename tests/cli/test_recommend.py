import csv
import json

import pytest

from tests.running import Server, run

REQUEST = {"count": 4, "filter": "price < 30"}
FLAGS = ["--count", 4, "--filter", "price < 30"]


@pytest.fixture(scope="module")
def server(copy_of_shop):
    """One of its own, since other tests' events would move the scores."""
    with Server(copy_of_shop()) as server:
        yield server


def test_the_table_shows_the_sites_list_and_no_title_can_steer_the_terminal(server):
    def listed():
        reply = server.http.get("/v1/users/u3/recommendations", params=REQUEST)
        return [item["item_id"] for item in reply.json()["items"]]

    server.http.patch(f"/v1/items/{listed()[0]}", json={"title": "\x1b[2J[red]Odd"})
    table = run(server.home, "recommend", "u3", *FLAGS).stdout
    header, *lines = table.splitlines()
    assert header.split() == ["#", "item", "title", "score", "why"]
    assert [line.split()[1] for line in lines] == listed()
    assert " [2J[red]Odd" in table
    assert "\x1b" not in table


def test_a_mistake_is_named(server):
    assert "count" in run(server.home, "recommend", "u3", "--count", 0, ok=False).stderr


def test_an_export_equals_the_api_less_what_was_sent(server, tmp_path):
    users, sent, out = tmp_path / "users.txt", tmp_path / "sent.jsonl", tmp_path / "out.csv"
    users.write_text("u3\nnobody\n")
    first = server.http.get("/v1/users/u3/recommendations").json()["items"][0]["item_id"]
    sent.write_text(json.dumps({"user_id": "u3", "item_id": first}))
    options = ["--users", users, "--exclude-sent", sent, *FLAGS]
    assert "2 lists" in run(server.home, "export", "recommendations", out, *options).stdout

    requests = [{"user_id": "u3", "exclude": [first]}, {"user_id": "nobody"}]
    rows = csv.DictReader(out.read_text().splitlines())
    assert [(row["user_id"], row["item_id"]) for row in rows] == [
        (request["user_id"], item["item_id"])
        for request in requests
        for item in server.http.post("/v1/recommendations", json=REQUEST | request).json()["items"]
    ]
