"""What a server with two workers promises, whatever happens around it."""

import resource
import sqlite3
import sys
from contextlib import ExitStack, closing

import psutil
import pytest

from handsell.model import folder
from handsell.model.versions import Versions
from tests import shop
from tests.running import Server, eventually, run
from tests.service.traffic import assert_each_counts_once, await_more, batch, ids, repeating, write


@pytest.fixture(scope="module")
def server(copy_of_shop):
    with Server(copy_of_shop(), workers=2) as server:
        yield server


@pytest.fixture
def workers(server):
    """Two clients whose connections have reached different workers."""
    clients = {}
    with ExitStack() as opened:

        def connect():
            http = opened.enter_context(server.client())
            worker = http.get("/health/live").headers["X-Request-ID"].split("-")[0]
            clients.setdefault(worker, http)
            return len(clients) == 2

        eventually(connect)
        yield list(clients.values())


def processes_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def shelf(http, name, **fields):
    return ids(http.post("/v1/recommendations", json={"shelf": name, "count": 100} | fields))


def test_the_next_request_on_the_other_worker_knows_of_each_write(workers):
    for number in range(20):
        writer, reader = workers[number % 2], workers[1 - number % 2]
        user, item = f"reader-{number}", f"fresh-{number}"
        writer.post("/v1/events", json={"user_id": user, "item_id": item}).raise_for_status()
        assert shelf(reader, "recent", user_id=user) == [item]

        writer.put(f"/v1/items/{item}", json={"price": 1000 + number}).raise_for_status()
        assert shelf(reader, "new", filter=f"price == {1000 + number}") == [item]

        writer.delete(f"/v1/items/{item}").raise_for_status()
        assert shelf(reader, "recent", user_id=user) == []


def test_popularity_follows_live_events_without_training(workers):
    assert shelf(workers[0], "popular")[0] != "garden-30"
    events = [{"user_id": f"fan-{number}", "item_id": "garden-30"} for number in range(200)]
    workers[0].post("/v1/events", json={"events": events}).raise_for_status()
    for http in workers:
        eventually(lambda http=http: shelf(http, "popular", diversity=0)[0] == "garden-30")


def test_a_locked_database_refuses_writes_while_reads_go_on(server, workers):
    with closing(sqlite3.connect(server.home / "data/handsell.db")) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        with repeating([server], lambda http, _: shelf(http, "for-you", user_id="u1")) as lists:
            assert workers[0].post("/v1/events", json=batch("locked", "u5")).status_code == 503
        assert len(lists) > 10
        assert all(shop.aisle_of(items[0]) == shop.aisle_of("u1") for items in lists)
    assert workers[0].post("/v1/events", json=batch("locked", "u5")).json()["accepted"] == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_refuses_writes_while_reads_go_on(server, workers):
    def limit_files_to(size):
        for worker in processes_of(server):
            worker.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files_to(0)
    try:
        for http in workers:
            assert http.post("/v1/events", json=batch("full", "u5")).status_code == 503
            assert http.get("/v1/users/u1/recommendations").json()["personalized"]
    finally:
        limit_files_to(resource.RLIM_INFINITY)
    assert workers[0].post("/v1/events", json=batch("full", "u5")).json()["accepted"] == 3


def test_models_swap_under_load_and_an_erased_user_is_in_none(server, workers):
    def peers(http):
        return [peer["user_id"] for peer in http.get("/v1/users/u0/similar").json()["users"]]

    def model_served(http, _=None):
        reply = http.get("/v1/users/u2/recommendations")
        assert len(ids(reply)) == 10
        return reply.json()["model"]

    def all_serve(version):
        eventually(lambda: all(model_served(http) == version for http in workers))

    http, first = workers[0], model_served(workers[0])
    erased = peers(http)[0]
    http.delete(f"/v1/users/{erased}").raise_for_status()
    assert erased not in peers(workers[1])

    assert http.post("/v1/models").json()["training"]["running"]
    assert workers[1].post("/v1/models").status_code == 409
    eventually(lambda: not http.get("/v1/models").json()["training"]["running"], seconds=600)
    status = http.get("/v1/models").json()
    second = status["active"]
    assert [version["version"] for version in status["versions"]] == [second, first]
    assert status["versions"][0]["counts"]["events"] == status["data"]["events"]

    with repeating([server], model_served) as served:
        for version in (second, first, second, first):
            assert http.post(f"/v1/models/{version}/activate").json()["pinned"]
            assert model_served(http) == version
            all_serve(version)
    assert set(served) == {first, second}
    for http in workers:
        assert erased not in peers(http)
        assert not http.get(f"/v1/users/{erased}/recommendations").json()["personalized"]


def test_a_model_that_arrives_damaged_is_not_served(server, workers):
    versions = Versions(server.home / "models")
    sound = versions.unpin().active
    with versions.drafting() as draft:
        folder.save(folder.load(versions.path(sound)), draft, store_id="")
        (draft / "traits.npy").write_bytes(b"cut short")
        damaged = versions.add(draft)
    versions.offer(damaged)
    for http in workers:
        eventually(lambda http=http: "traits.npy" in str(http.get("/v1/models").json()["warnings"]))
        assert http.get("/v1/users/u2/recommendations").json()["model"] == sound
    assert workers[0].post(f"/v1/models/{damaged}/activate").status_code == 409
    assert workers[0].post(f"/v1/models/{sound}/activate").status_code == 200


def test_a_backup_can_be_made_while_serving_but_not_restored(server, tmp_path):
    run(server.home, "backup", tmp_path / "shop.zip")
    assert "Stop it first" in run(server.home, "restore", tmp_path / "shop.zip", ok=False).stderr


def test_kill_9_loses_no_acknowledged_event_and_doubles_none(server):
    """The workers are replaced, and the new ones find on disk all that the old ones promised."""
    with repeating([server] * 3, write) as writes:
        await_more(writes, 60)
        for worker in processes_of(server):
            worker.kill()
        eventually(lambda: any(status is None for _, status in writes))
    with server.client() as http:
        assert_each_counts_once(http, writes)
