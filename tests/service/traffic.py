"""Clients that keep servers busy while a test does something to them."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from tests.running import eventually


def ids(reply):
    assert reply.status_code == 200, reply.text
    return [item["item_id"] for item in reply.json()["items"]]


@contextmanager
def repeating(servers, call):
    """Calls call(http, n) on two connections to each server, and lists what it returns."""
    results, numbers, over = [], itertools.count(), threading.Event()

    def repeat(server):
        with server.client() as http:
            while not over.wait(0.002):
                results.append(call(http, next(numbers)))

    with ThreadPoolExecutor(2 * len(servers)) as pool:
        clients = [pool.submit(repeat, server) for server in 2 * servers]
        try:
            yield results
        finally:
            over.set()
        for client in clients:
            client.result()


def await_more(results, count=30):
    goal = len(results) + count
    eventually(lambda: len(results) >= goal)


def batch(number, user_id="writer"):
    event = {"user_id": user_id, "item_id": "tea-1", "type": "view"}
    return {"events": [event | {"event_id": f"{number}.{part}"} for part in range(3)]}


def write(http, number, user_id="writer"):
    """The number of a batch of events, and its status; None if no reply came."""
    with suppress(httpx.TransportError):
        return number, http.post("/v1/events", json=batch(number, user_id)).status_code
    return number, None


def assert_each_counts_once(http, writes, user_id="writer"):
    """Sent again, an acknowledged batch is all duplicates, and any other is all or nothing."""
    assert {status for _, status in writes} <= {200, 503, None}
    for number, status in writes:
        accepted = http.post("/v1/events", json=batch(number, user_id)).json()["accepted"]
        assert accepted in ([0] if status == 200 else [0, 3])
    assert len(http.get(f"/v1/users/{user_id}/events").json()["events"]) == 3 * len(writes)
