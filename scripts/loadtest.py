"""What the HTTP benchmarks share: prepared homes, a server on one core, and wrk on another."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import generated
import httpx
import numpy as np
import pyarrow.csv

KEY = "benchmark"
COSTS = "costs.json"  # in a prepared home: the seconds and GiB of each step
FACTORS = 64
HANDSELL = str(Path(sys.executable).with_name("handsell"))
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

_REPORT = """
function done(summary, latency)
  local e = summary.errors
  local failures = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, summary.duration, latency:percentile(99), failures)
end
"""


class Shop(NamedTuple):
    """A trained home folder. Its ids are small numbers, and its users count up from 0."""

    home: Path
    items: int
    events: int
    users: int

    def for_you(self) -> str:
        """A wrk script that asks for a random user's list each time."""
        path = f'"/v1/users/" .. math.random(0, {self.users - 1}) .. "/recommendations"'
        return f'function request() return wrk.format("GET", {path}) end'


class Ran(NamedTuple):
    output: str
    seconds: float
    gib: float  # at its peak


class Served(NamedTuple):
    url: str
    pid: int


class Load(NamedTuple):
    requests: int
    seconds: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def prepare(work: Path, items: int) -> Shop:
    """Generate, import and train, unless an earlier run did. Delete the folder to start afresh."""
    events = max(50 * min(items, 10_000), 20 * items)
    home = work.absolute() / f"items-{items}"
    if not (home / COSTS).exists():
        shutil.rmtree(home, ignore_errors=True)
        generated.write(home, items, events)
        _load(home, home / "items.csv")
    return Shop(home, items, events, events // generated.EVENTS_A_USER)


def prepare_public(work: Path, folder: Path, *options: str) -> Shop:
    """As `prepare`, for a set with train.csv.gz and perhaps items.csv.gz."""
    home, table = work.absolute() / folder.name, pyarrow.csv.read_csv(folder / "train.csv.gz")
    names, users = np.unique(table["user_id"], return_inverse=True)
    if not (home / COSTS).exists():
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        pyarrow.csv.write_csv(table.set_column(0, "user_id", [users]), home / "events.csv")
        _load(home, folder / "items.csv.gz", *options)
    return Shop(home, len(table["item_id"].unique()), len(table), len(names))


def _load(home: Path, items: Path, *options: str) -> None:
    costs = {"import items": handsell(home, "import", "items", items)} if items.exists() else {}
    costs["import events"] = handsell(home, "import", "events", home / "events.csv", *options)
    costs["train"] = handsell(home, "train", "--factors", FACTORS)
    (home / COSTS).write_text(json.dumps({step: ran[1:] for step, ran in costs.items()}))


@contextmanager
def scratch_copy(shop: Shop) -> Iterator[Shop]:
    """On the same disk, for a benchmark that writes."""
    with tempfile.TemporaryDirectory(dir=shop.home.parent) as folder:
        for part in ("data", "models"):
            shutil.copytree(shop.home / part, Path(folder, part))
        yield shop._replace(home=Path(folder))


def handsell(home: Path, *arguments: object, **more: str) -> Ran:
    command, began = [HANDSELL, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, env=variables(home) | more, stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return Ran(output, time.perf_counter() - began, usage.ru_maxrss / 2**20)


@contextmanager
def serve(
    home: Path, command: Sequence[str] = (HANDSELL, "serve"), **more: str
) -> Iterator[Served]:
    """One worker on one core, with its log written to a file."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    pinned = ["taskset", "-c", str(SERVER_CORE), *command, "--port", str(port)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(pinned, env=variables(home) | more, stdout=log, stderr=log) as server,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            deadline = time.monotonic() + 600
            while not _is_ready(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"The server did not start:\n{log.read()}")
                time.sleep(0.1)
            yield Served(url, server.pid)
        finally:
            server.terminate()


def wrk(url: str, script: str, seconds: int, connections: int = 16) -> Load:
    """Any failed request ends the benchmark, since refusals are quick."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(f"math.randomseed({time.time_ns() % 2**31})\n{script}\n{_REPORT}")
        file.flush()
        options = [f"-c{connections}", f"-d{seconds}s", "-t1", "--timeout=30s", "-s", file.name]
        command = ["taskset", "-c", str(CLIENT_CORE), "wrk", *options, f"-HX-API-Key: {KEY}", url]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, microseconds, p99, failures = map(int, output.splitlines()[-1].split())
    if failures or not requests:
        sys.exit(f"Requests failed:\n{output}")
    return Load(requests, microseconds / 1e6, p99 / 1000)


def variables(home: Path) -> dict[str, str]:
    outside = {name: text for name, text in os.environ.items() if not name.startswith("HANDSELL_")}
    return outside | {
        "HANDSELL_HOME": str(home),
        "HANDSELL_API_KEY": KEY,
        "HANDSELL_TRAINING__AUTOMATIC": "false",
    }


def _is_ready(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health/ready", trust_env=False).is_success
    return False
