"""The factorisers side by side on goodbooks, each serving through fold-in alone.

python scripts/bench_factorizers.py DATA_FOLDER/goodbooks

The settings are where training's search begins, with no tuning. For ratings, the regularization is
chosen on a part of the training ratings.
"""

import time
from pathlib import Path

import numpy as np
import pyarrow.csv
import typer
from bench_training import usual_objective
from numpy.typing import NDArray
from rich import print
from rich.table import Table
from scipy.sparse import csr_array

from handsell.algorithms.factorizers import fit, from_item_vectors
from handsell.algorithms.fold_in import Factors, fold_in
from handsell.algorithms.objective import Objective, loss, with_values
from handsell.algorithms.retrieval import build_index, nearest
from handsell.training.fitting import SWEEPS

COUNT = 10
SHRINKAGE = 5  # ratings' worth of pull on a mean
STRENGTHS = (0.05, 0.1, 0.15, 0.2, 0.3)


def _columns(path: Path, *names: str) -> list[NDArray[np.int32]]:
    table = pyarrow.csv.read_csv(path)
    return [table[name].to_numpy().astype(np.int32) for name in names]


def _ndcg(factors: Factors, train: csr_array, test: csr_array) -> float:
    index, gains, scores = build_index(factors.items, 0), 1 / np.log2(np.arange(COUNT) + 2), []
    for user in np.flatnonzero(np.diff(test.indptr)):
        read, wanted = train[[user]], test[[user]].indices
        eligible = np.ones(train.shape[1], bool)
        eligible[read.indices] = False
        best = nearest(index, fold_in(factors, read.indices, read.data, read.data), eligible, COUNT)
        scores.append(gains[: len(best)] @ np.isin(best, wanted) / gains[: len(wanted)].sum())
    return float(np.mean(scores))


def _ranking(folder: Path, factors: int) -> Table:
    pairs = [
        _columns(folder / f"{part}.csv.gz", "user_id", "item_id") for part in ("train", "test")
    ]
    shape = tuple(int(column.max()) + 1 for column in np.hstack(pairs))
    train, test = (csr_array((np.ones(len(pair[0]), np.float32), pair), shape) for pair in pairs)
    weighted = usual_objective(train, 1)
    table = Table("factorizer", "objective", "seconds", "loss", f"NDCG@{COUNT}")
    runs = [(name, "weighted", weighted) for name in ("wals", "sgd", "implicit")]
    runs += [(name, "zeros", Objective(1, 0, 0)) for name in ("wals", "svd")]
    for name, label, objective in runs:
        settings = objective._asdict() | {"factors": factors, "seed": 0}
        fit(name, train, sweeps=1, **settings)  # loads the kernels
        began = time.perf_counter()
        vectors, minimised = fit(name, train, sweeps=SWEEPS, **settings)
        seconds = time.perf_counter() - began
        ndcg = _ndcg(from_item_vectors(vectors.items, **minimised._asdict()), train, test)
        value = loss(vectors, train, None, objective)
        table.add_row(name, label, f"{seconds:.2f}", f"{value:,.0f}", f"{ndcg:.4f}")
    return table


def _ratings(folder: Path, factors: int) -> Table:
    users, items, stars = _columns(folder / "original/ratings.csv", "user_id", "book_id", "rating")
    shape, parts = (
        (users.max() + 1, items.max() + 1),
        np.random.default_rng(0).integers(10, size=len(stars)),
    )

    def error(guesses: NDArray[np.floating], asked: NDArray[np.bool_]) -> float:
        return float(np.sqrt(np.mean((guesses.clip(1, 5) - stars)[asked] ** 2)))

    def item_means(known: NDArray[np.bool_], shrinkage: float) -> NDArray[np.floating]:
        mean = stars[known].mean()
        sums = np.bincount(items[known], stars[known] - mean, shape[1])
        return mean + (sums / (np.bincount(items[known], minlength=shape[1]) + shrinkage))[items]

    def predicted(name: str, known: NDArray[np.bool_], strength: float) -> NDArray[np.floating]:
        mean = stars[known].mean()
        ratings = csr_array((stars[known].astype(np.float32), (users[known], items[known])), shape)
        settings = Objective(0, strength, 1)._asdict() | {"factors": factors, "sweeps": SWEEPS}
        weights = with_values(ratings, np.ones_like(ratings.data))
        vectors, _ = fit(name, weights, targets=ratings.data - mean, seed=0, **settings)
        return mean + np.vecdot(vectors.users[users], vectors.items[items])

    test, check = parts == 0, parts == 1
    table = Table("observed only", "regularization", "RMSE on a held-out tenth")
    table.add_row("item mean", "", f"{error(item_means(~test, 1e-9), test):.4f}")
    table.add_row("shrunken item mean", "", f"{error(item_means(~test, SHRINKAGE), test):.4f}")
    for name in ("wals", "sgd"):
        best = min(
            (error(predicted(name, ~test & ~check, each), check), each) for each in STRENGTHS
        )[1]
        table.add_row(name, str(best), f"{error(predicted(name, ~test, best), test):.4f}")
    return table


def main(folder: Path, factors: int = 64) -> None:
    print(_ranking(folder, factors))
    print(_ratings(folder, factors))


if __name__ == "__main__":
    typer.run(main)
