"""Two servers on one PostgreSQL database and one models folder."""

import shutil
from contextlib import ExitStack

import pytest

from tests.running import Server, eventually, run
from tests.service.traffic import assert_each_counts_once, await_more, ids, repeating, write


@pytest.fixture(scope="module")
def replicas(copy_of_shop, postgres):
    home, settings = copy_of_shop(), {"database_url": postgres.new_database()}
    assert "240 items" in run(home, "move", **settings).stdout
    shutil.rmtree(home / "data")
    with ExitStack() as running:
        yield [running.enter_context(Server(home, **settings)) for _ in range(2)]


def test_the_move_keeps_the_users_of_the_model(replicas):
    assert replicas[0].http.get("/v1/users/u0/similar").json()["users"]


def test_the_next_request_on_the_other_replica_knows_of_each_write(replicas):
    for number in range(20):
        writer, reader = replicas[number % 2].http, replicas[1 - number % 2].http
        recent = {"shelf": "recent", "user_id": f"reader-{number}"}
        item = f"fresh-{number}"
        writer.post("/v1/events", json={"user_id": recent["user_id"], "item_id": item})
        assert ids(reader.get("/v1/recommendations", params=recent)) == [item]
        writer.patch(f"/v1/items/{item}", json={"available": False})
        assert ids(reader.get("/v1/recommendations", params=recent)) == []


def test_tokens_and_cursors_are_good_on_either(replicas):
    first, second = replicas
    token = first.http.post("/v1/tokens", json={"user_id": "u3"}).json()["token"]
    page = first.http.get("/v1/users/u3/recommendations")
    following = {"cursor": page.json()["next_cursor"]}
    with second.client(key=None) as browser:
        browser.headers["Authorization"] = f"Bearer {token}"
        next_page = browser.get("/v1/users/u3/recommendations", params=following)
    assert len({*ids(page), *ids(next_page)}) == 20


def test_a_frozen_database_gives_503s_and_nothing_is_lost_or_doubled(replicas, postgres):
    http = replicas[0].http

    def write_apart(http, number):
        return write(http, f"frozen-{number}", "patient")

    with repeating(replicas, write_apart) as writes:
        await_more(writes)
        with postgres.frozen():
            assert http.patch("/v1/items/tea-3", json={"price": 1}).status_code == 503
            assert http.get("/v1/users/u1/recommendations").json()["degraded"]
            eventually(lambda: sum(status == 503 for _, status in writes) >= 4)
        eventually(lambda: writes[-1][1] == 200)
        await_more(writes)
    assert {status for _, status in writes} == {200, 503}
    assert_each_counts_once(http, writes, "patient")


def test_nothing_is_lost_to_an_outage_or_to_the_death_of_the_replica_that_trains(
    replicas, postgres
):
    http = replicas[0].http
    first_model = http.get("/v1/models").json()["active"]
    as_browser = {"X-API-Key": http.post("/v1/tokens").json()["token"]}
    with repeating(replicas, write) as writes:
        await_more(writes)
        postgres.stop()
        try:
            personal = http.get("/v1/users/u1/recommendations")
            assert len(ids(personal)) == 10
            assert (personal.json()["personalized"], personal.json()["degraded"]) == (False, True)
            assert ids(http.get("/v1/items/tea-0/together"))[0] == "tea-1"
            assert write(http, "in the outage")[1] == 503
            told = http.post("/v1/events", json={"item_id": "tea-1"}, headers=as_browser)
            assert (told.status_code, str(postgres.port) in told.json()["detail"]) == (503, False)
            await_more(writes, 4)
        finally:
            postgres.start()
        for replica in replicas:
            get = replica.http.get
            eventually(lambda get=get: get("/v1/users/u1/recommendations").json()["personalized"])

        eventually(lambda: http.post("/v1/models").status_code == 202)
        (trainer,) = eventually(lambda: [r for r in replicas if "Training, because" in r.log()])
        trainer.kill()
        await_more(writes)

    (http,) = (replica.http for replica in replicas if replica is not trainer)
    assert {status for _, status in writes} == {200, 503, None}
    assert_each_counts_once(http, writes)
    eventually(lambda: http.get("/v1/recommendations").json()["model"] > first_model, seconds=600)
    assert "cut short" in http.get("/v1/models").json()["training"]["reason"]
