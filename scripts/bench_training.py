"""Training against the fastest peers, and on Dask against one machine.

python scripts/bench_training.py peers DATA_FOLDER     (needs the dependency group `peers`)
python scripts/bench_training.py cluster

Leave OPENBLAS_CORETYPE unset: it can hold BLAS, and so the peers, below what the processor can do.
"""

import contextlib
import io
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow.csv
import typer
from generated import generate
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from rich import print
from rich.table import Table
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_info, threadpool_limits

from handsell.algorithms import cooccurrence, factorizers
from handsell.algorithms.objective import Fit, Objective, loss
from handsell.algorithms.threads import core_count
from handsell.algorithms.wals import fit_wals
from handsell.training import cluster as remote

ITERATIONS, FEWEST_SWEEPS, MOST_SWEEPS, NEIGHBOURS = 15, 6, 30, 100
LARGE = 10_000_000  # entries, from which a peer takes minutes and runs only once
COLUMNS = "seconds", "against", "times sooner", "spread", "by CPU time"

app = typer.Typer(help=__doc__)


def read_matrix(path: Path) -> csr_array:
    """Users by items, with 1 where a CSV file has the pair."""
    table = pyarrow.csv.read_csv(path)
    users, items = (
        np.unique(table[name].to_numpy(), return_inverse=True)[1].astype(np.int32)
        for name in ("user_id", "item_id")
    )
    matrix = csr_array((np.ones(len(users), np.float32), (users, items)))
    matrix.data[:] = 1
    return matrix


def usual_objective(matrix: csr_array, exponent: float) -> Objective:
    """Where training's own search for settings begins."""
    side = float(np.sqrt(np.prod(matrix.shape, dtype=float)))
    w0 = 1.5 * matrix.nnz**0.5 / side
    return Objective(w0, 4 / (matrix.nnz / side + w0 * side) ** exponent, exponent)


def _implicit(matrix: csr_array, factors: int, objective: Objective) -> Fit:
    w0, penalty, _ = objective
    model = AlternatingLeastSquares(
        factors,
        penalty / w0,
        1 / w0,
        iterations=ITERATIONS,
        num_threads=core_count(),
        random_state=0,
    )
    model.fit(csr_matrix(matrix), show_progress=False)
    return Fit(model.user_factors, model.item_factors)


def _irspack(matrix: csr_array, factors: int, objective: Objective) -> Fit:
    from irspack import IALSRecommender

    extra = csr_matrix(matrix) * (1 - objective.unobserved_weight)  # it adds w₀ to every weight
    model = IALSRecommender(
        extra,
        factors,
        *objective,
        loss_type="ORIGINAL",
        train_epochs=ITERATIONS,
        n_threads=core_count(),
    )
    with contextlib.redirect_stdout(io.StringIO()):  # its progress bar
        model.learn()
    return Fit(model.get_user_embedding(), model.get_item_embedding())


def _cosine(matrix: csr_array) -> None:
    with warnings.catch_warnings(action="ignore"):  # about a format that it makes for itself
        CosineRecommender(NEIGHBOURS, core_count()).fit(csr_matrix(matrix), show_progress=False)


def _pairing(matrix: csr_array) -> cooccurrence.Pairing:
    groups = cooccurrence.Groups(matrix.indptr.astype(np.int64), matrix.indices)
    return cooccurrence.pair(groups, matrix.shape[1])


def _neighbours(matrix: csr_array) -> None:
    cooccurrence.best_neighbours(_pairing(matrix), NEIGHBOURS)


def _timed(work: Callable[[], Any]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def _race(ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int) -> list[str]:
    """Both in turn. Gives the medians for COLUMNS."""
    pairs = [(_timed(ours), _timed(theirs)) for _ in range(rounds)]
    ratios = [other[0] / own[0] for own, other in pairs]
    return [
        *(f"{median(pair[side][0] for pair in pairs):.3f}" for side in (0, 1)),
        f"{median(ratios):.2f}",
        f"{min(ratios):.2f}-{max(ratios):.2f}",
        f"{median(other[1] / own[1] for own, other in pairs):.2f}",
    ]


def _data_sets(folder: Path, items: list[int]) -> Iterator[tuple[str, csr_array]]:
    for name in ("goodbooks", "gowalla"):
        yield name, read_matrix(folder / name / "train.csv.gz")
    for size in items:
        yield f"{size:,} items", generate(size, 20 * size).matrix()


@app.command()
def peers(folder: Path, items: list[int] = [10_000, 100_000], rounds: int = 3) -> None:  # noqa: B006
    """The time to the loss that a peer has after 15 iterations, and to each item's neighbours."""
    threadpool_limits(1, "blas")
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    table = Table(
        "data", "task", "peer", *COLUMNS, caption=f"{core_count()} threads, BLAS for {kernels}"
    )
    rivals = ("implicit", _implicit, 0), ("irspack", _irspack, 1)  # each on its own default loss
    for name, matrix in _data_sets(folder, items):
        turns = rounds if matrix.nnz < LARGE else 1
        for factors, (peer, fit, exponent) in product((64, 128), rivals):
            objective = usual_objective(matrix, exponent)
            theirs = partial(fit, matrix, factors, objective)
            goal = loss(theirs(), matrix, None, objective)
            for sweeps in range(FEWEST_SWEEPS, MOST_SWEEPS):
                settings = objective._asdict() | {"factors": factors, "sweeps": sweeps, "seed": 0}
                ours = partial(fit_wals, matrix, **settings)
                if loss(ours(), matrix, None, objective) <= goal:
                    task = f"{factors} factors, {sweeps} sweeps"
                    table.add_row(name, task, peer, *_race(ours, theirs, turns))
                    break
            else:
                table.add_row(name, f"{factors} factors", peer, "never")
        _neighbours(matrix)
        race = _race(partial(_neighbours, matrix), partial(_cosine, matrix), turns)
        table.add_row(name, "neighbours", "implicit", *race, end_section=True)
    print(table)


@app.command()
def cluster(items: int = 1_000_000, events: int = 20_000_000, rounds: int = 2) -> None:
    """Two Dask workers of one thread each, against this machine's threads. Sending is timed too."""
    from distributed import LocalCluster

    matrix, small = generate(items, events).matrix(), generate(100, 1000).matrix()
    settings = usual_objective(matrix, 1)._asdict() | {"factors": 64, "sweeps": 6, "seed": 0}
    table = Table("task", *COLUMNS[:-1], caption=f"Dask against {core_count()} local threads")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as workers,
        remote.connected(workers.scheduler_address) as client,
    ):
        for data in (small, matrix):  # the first loads the kernels
            wals = _race(
                partial(remote.factorize, client, "wals", data, **settings),
                partial(factorizers.factorize, "wals", data, **settings),
                rounds,
            )
            neighbours = _race(
                partial(remote.best_neighbours, client, _pairing(data), NEIGHBOURS),
                partial(cooccurrence.best_neighbours, _pairing(data), NEIGHBOURS),
                rounds,
            )
    table.add_row("WALS", *wals[:-1])
    table.add_row("neighbours", *neighbours[:-1])
    both = [float(wals[side]) + float(neighbours[side]) for side in (0, 1)]
    table.add_row("both", *(f"{seconds:.3f}" for seconds in both), f"{both[1] / both[0]:.2f}")
    print(table)


if __name__ == "__main__":
    app()
