"""Durable writes, reads among writes, memory under load, and PostgreSQL. Needs Linux and wrk.

python scripts/bench_live.py WORK_FOLDER --requests 1000000 --postgres postgresql://...

The server has one core and the clients the other. `--postgres` names an empty database.
"""

import http.client
import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import orjson
import typer
from loadtest import CLIENT_CORE, KEY, Served, Shop, handsell, prepare, scratch_copy, serve, wrk
from rich import print
from rich.table import Table

EVENTS_A_SECOND = 500
WRITERS = 10
ROUNDS = 3

Rows = Iterator[tuple[str, str]]


def writes(shop: Shop, server: Served, seconds: int) -> Rows:
    for batch, connections in ((100, 8), (1, 32)):
        load = wrk(server.url, _posting(shop, batch), seconds, connections)
        name = f"durable events a second, {batch} a call, {connections} connections"
        yield name, f"{batch * load.rate:,.0f}"


def reads_among_writes(shop: Shop, server: Served, seconds: int) -> Rows:
    quiet, busy, rates = [], [], []
    for _ in range(ROUNDS):
        quiet.append(wrk(server.url, shop.for_you(), seconds).p99_ms)
        with ThreadPoolExecutor(WRITERS) as pool:
            sent = [pool.submit(_send_steadily, shop, server, seconds) for _ in range(WRITERS)]
            busy.append(wrk(server.url, shop.for_you(), seconds).p99_ms)
        rates.append(sum(writer.result() for writer in sent) / seconds)
    yield "read p99 with no writes", f"{median(quiet):.1f} ms"
    ratio = median(busy) / median(quiet)
    yield (
        f"read p99 under {median(rates):.0f} events a second",
        f"{median(busy):.1f} ms ({ratio:.2f}×)",
    )


def memory(shop: Shop, server: Served, seconds: int, requests: int) -> Rows:
    served, reported = 0, 0
    while reported < 4:
        served += wrk(server.url, shop.for_you(), seconds).requests
        if served >= requests * reported / 3:
            yield f"private memory after {served:,} requests", f"{_private_mib(server):.1f} MiB"
            reported += 1


def on_postgres(shop: Shop, url: str, seconds: int) -> Rows:
    with scratch_copy(shop) as moved:
        handsell(moved.home, "move", HANDSELL_DATABASE_URL=url)
        with serve(shop.home) as lite, serve(moved.home, HANDSELL_DATABASE_URL=url) as replica:
            rounds = [
                [wrk(server.url, shop.for_you(), seconds).rate for server in (lite, replica)]
                for _ in range(ROUNDS)
            ]
            embedded, remote = map(median, zip(*rounds, strict=True))
            yield "requests a second on SQLite", f"{embedded:,.0f}"
            yield "requests a second on PostgreSQL", f"{remote:,.0f} ({remote / embedded:.2f}×)"
            for name, figure in writes(moved, replica, seconds):
                yield f"PostgreSQL: {name}", figure


def _posting(shop: Shop, batch: int) -> str:
    return f"""
    local run, sent = math.random(1e9), 0
    function request()
      local events = {{}}
      for i = 1, {batch} do
        sent = sent + 1
        events[i] = string.format(
          '{{"user_id":"%d","item_id":"%d","type":"view","event_id":"%d-%d"}}',
          math.random(0, {shop.users - 1}), math.random(0, {shop.items - 1}), run, sent)
      end
      local body = '{{"events":[' .. table.concat(events, ",") .. ']}}'
      return wrk.format("POST", "/v1/events", nil, body)
    end"""


def _send_steadily(shop: Shop, server: Served, seconds: int) -> int:
    os.sched_setaffinity(0, {CLIENT_CORE})
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    gap = WRITERS / EVENTS_A_SECOND
    began, sent = time.monotonic() + gap * random.random(), 0
    while (now := time.monotonic() - began) < seconds:
        time.sleep(max(sent * gap - now, 0))
        event = {"user_id": random.randrange(shop.users), "item_id": random.randrange(shop.items)}
        connection.request("POST", "/v1/events", orjson.dumps(event), {"X-API-Key": KEY})
        sent += orjson.loads(connection.getresponse().read())["accepted"]
    connection.close()
    return sent


def _private_mib(server: Served) -> float:
    """Leaves out mapped files, whose pages the kernel can drop."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


def main(
    work: Path,
    items: int = 10_000,
    seconds: int = 5,
    requests: int = 150_000,
    postgres: str | None = None,
) -> None:
    shop = prepare(work, items)
    with scratch_copy(shop) as copy, serve(copy.home) as server:
        rows = [
            *memory(copy, server, seconds, requests),
            *reads_among_writes(copy, server, seconds),
            *writes(copy, server, seconds),
        ]
    if postgres:
        rows += on_postgres(shop, postgres, seconds)
    table = Table("what", "measured", title=f"{items:,} items")
    for row in rows:
        table.add_row(*row)
    print(table)


if __name__ == "__main__":
    typer.run(main)
