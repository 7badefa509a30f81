"""WALS and co-occurrence on a Dask cluster, with the kernels that train on one machine."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import cycle, pairwise
from operator import getitem
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from handsell.algorithms import factorizers
from handsell.algorithms.arrays import Floats
from handsell.algorithms.cooccurrence import Pairing, joined, neighbours_of
from handsell.algorithms.dense import Square, rotate
from handsell.algorithms.lanes import aligned_zeros, widened
from handsell.algorithms.links import Links
from handsell.algorithms.objective import Side
from handsell.algorithms.wals import Turn, improve_block
from handsell.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from distributed import Client, Future

PATIENCE = 10  # seconds to wait for the scheduler, or for a first worker
ATTEMPTS = 4

Result = TypeVar("Result")

log = logging.getLogger(__name__)


@contextmanager
def connected(address: str, patience: float = PATIENCE) -> Iterator["Client"]:
    """A client of a cluster that has workers, all with this release of Handsell."""
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError as error:
        raise BadInput("--cluster needs Dask: install handsell[dask].") from error
    try:
        resolve_address(address)  # a client that is given a bad one hangs as it is collected
        client = Client(address, timeout=patience, set_as_default=False, direct_to_workers=True)
    except ValueError as error:
        raise BadInput(f"{address} is not a Dask address such as tcp://host:8786.") from error
    except OSError as error:
        raise Unavailable(f"No Dask scheduler answers at {address}.") from error
    with client:
        _wait_for_workers(client)
        for worker, release in client.run(version, "handsell", on_error="return").items():
            if release != version("handsell"):
                raise Unavailable(f"Worker {worker} needs handsell {version('handsell')}.")
        yield client


def factorize(
    client: "Client", name: str, weights: csr_array, **settings: Any
) -> factorizers.Factors:
    """factorizers.factorize. Only `wals` leaves this machine."""
    place = partial(RemoteRows, client)
    return _retried(client, lambda: factorizers.factorize(name, weights, place=place, **settings))


def best_neighbours(client: "Client", pairing: Pairing, count: int) -> Links:
    """cooccurrence.best_neighbours. Any item may share a group with any, so all workers get all."""

    def attempt() -> Links:
        (shared,) = client.scatter([pairing], broadcast=True, hash=False)
        work = pairing.item_starts + np.arange(len(pairing.item_starts))
        shares = np.linspace(0, work[-1], 8 * sum(client.nthreads().values()) + 1)
        blocks = [
            client.submit(neighbours_of, shared, first, stop, count, pure=False)
            for first, stop in pairwise(np.unique(np.searchsorted(work, shares)).tolist())
        ]
        return joined(client.gather(blocks))

    return _retried(client, attempt)


class RemoteRows:
    """The vectors of one side, in blocks that stay on the workers beside their entries."""

    def __init__(self, client: "Client", side: Side, start: Floats):
        self._client = client
        threads = [worker for worker, count in client.nthreads().items() for _ in range(count)]
        self._blocks: list[tuple[str, Future]] = []
        self._rows: list[Future] = []
        self._owed: Square | None = None  # a rotation that the blocks have yet to be given
        for worker, (span, block) in zip(cycle(threads), side.split(len(threads))):
            entries, rows = client.scatter([block, start[span]], [worker], hash=False)
            self._blocks.append((worker, entries))
            self._rows.append(rows)

    def improve(self, fixed: Self, turn: Turn) -> list[Floats]:
        fixed._owed = fixed._after_owed(turn.fixed_rotation)
        turn, self._owed = turn._replace(rotation=self._after_owed(turn.rotation)), None
        workers = {worker for worker, _ in self._blocks}
        whole = {worker: self._run(worker, _joined, fixed._rows, fixed._owed) for worker in workers}
        grams = []
        for place, (worker, entries) in enumerate(self._blocks):
            both = self._run(worker, _improved, entries, self._rows[place], whole[worker], turn)
            self._rows[place] = self._run(worker, getitem, both, 0)
            grams.append(self._run(worker, getitem, both, 1))
        return self._client.gather(grams)

    def vectors(self) -> Floats:
        whole = np.concatenate(self._client.gather(self._rows))
        if self._owed is not None:
            rotate(whole, self._owed)
        return whole

    def _after_owed(self, rotation: Square) -> Square:
        return rotation if self._owed is None else self._owed @ rotation

    def _run(self, worker: str, task: Callable[..., Any], *arguments: Any) -> "Future":
        return self._client.submit(
            task, *arguments, workers=[worker], allow_other_workers=True, pure=False
        )


def _joined(blocks: list[Floats], rotation: Square) -> Floats:
    """All of a side's vectors, rotated."""
    rank, start = len(rotation), 0
    whole = aligned_zeros(sum(map(len, blocks)), rank)
    for block in blocks:
        out = whole[start : start + len(block), :rank]
        np.matmul(block[:, :rank], rotation.astype(np.float32), out=out)
        start += len(block)
    return whole


def _improved(block: Side, rows: Floats, fixed: Floats, turn: Turn) -> tuple[Floats, Floats]:
    rows = widened(rows)  # a task may run twice, so it leaves its inputs alone
    return rows, improve_block(block, rows, fixed, turn)


def _retried(client: "Client", attempt: Callable[[], Result]) -> Result:
    """A lost worker takes its blocks with it. The work starts again, and gives the same result."""
    from distributed import KilledWorker

    for _ in range(ATTEMPTS):
        _wait_for_workers(client)
        try:
            return attempt()
        except (CancelledError, KilledWorker, OSError) as error:
            log.warning("Lost a Dask worker, so this step starts again: %s", error)
    raise Unavailable("The Dask cluster keeps losing workers. Do they have enough memory?")


def _wait_for_workers(client: "Client") -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except OSError as error:
        raise Unavailable("The Dask cluster has no workers, or has gone away.") from error
