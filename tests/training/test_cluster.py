import os
import socket

import numpy as np
import pytest
from distributed import LocalCluster, WorkerPlugin
from scipy.sparse import random_array

from handsell.algorithms import cooccurrence, factorizers
from handsell.errors import BadInput, Unavailable
from handsell.training import cluster
from tests.running import run

WEIGHTS = random_array((6000, 2000), density=0.01, format="csr", dtype=np.float32, rng=0)
SETTINGS = {
    "factors": 10,
    "unobserved_weight": 0.1,
    "regularization": 0.001,
    "frequency_exponent": 1,
    "sweeps": 4,
    "seed": 0,
}


@pytest.fixture(scope="module")
def address():
    with LocalCluster(
        host="127.0.0.1", dashboard_address=None, n_workers=2, threads_per_worker=1
    ) as workers:
        yield workers.scheduler_address


@pytest.fixture
def client(address):
    with cluster.connected(address) as client:
        client.wait_for_workers(2)
        yield client


def wals_agrees(client):
    remote = cluster.factorize(client, "wals", WEIGHTS, **SETTINGS).items[:300]
    local = factorizers.factorize("wals", WEIGHTS, **SETTINGS).items[:300]
    np.testing.assert_allclose(remote @ remote.T, local @ local.T, atol=1e-3 * local.max() ** 2)


def neighbours_agree(client):
    groups = cooccurrence.Groups(WEIGHTS.indptr.astype(np.int64), WEIGHTS.indices)
    pairing = cooccurrence.pair(groups, WEIGHTS.shape[1])
    remote = cluster.best_neighbours(client, pairing, 20)
    np.testing.assert_equal(tuple(remote), tuple(cooccurrence.best_neighbours(pairing, 20)))


@pytest.mark.parametrize(
    ("agrees", "task"), [(wals_agrees, "_improved"), (neighbours_agree, "neighbours_of")]
)
def test_it_agrees_with_one_machine_even_if_a_worker_dies(client, agrees, task):
    agrees(client)
    doomed = min(client.nthreads())

    class Crash(WorkerPlugin):
        begun = 0

        def setup(self, worker):
            self.here = worker.address == doomed

        def transition(self, key, start, finish, **_):
            self.begun += key.startswith(task) and finish == "executing"
            if self.here and self.begun == 3:
                os._exit(1)

    client.register_plugin(Crash(), "crash")
    agrees(client)
    assert doomed not in client.nthreads()


def test_the_command_trains_on_the_cluster(client, address, home):
    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_run()
    assert "is active" in run(home, "train", "--cluster", address).stdout
    assert tasks_run() > before


def test_a_wrong_address_is_named():
    with pytest.raises(BadInput, match="not a Dask address"), cluster.connected("pigeon://loft"):
        pass
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(Unavailable, match=address), cluster.connected(address, patience=0.2):
            pass
