"""Fold-in, and the time and recall of retrieval under filters, on factors of generated data.

python scripts/bench_retrieval.py --items 10000 --items 100000 --items 1000000
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import typer
from bench_training import usual_objective
from generated import generate
from rich import print
from rich.table import Table

from handsell.algorithms.factorizers import factorize
from handsell.algorithms.fold_in import fold_in
from handsell.algorithms.retrieval import build_index, nearest

COUNT, QUERIES = 100, 200


def _each(call: Callable[..., Any], inputs: Sequence[tuple[Any, ...]]) -> tuple[list[Any], str]:
    """The results, and the µs of CPU time that one took."""
    call(*inputs[0])
    start = time.thread_time()
    results = [call(*arguments) for arguments in inputs]
    return results, f"{(time.thread_time() - start) / len(inputs) * 1e6:.1f}"


def main(items: list[int] = [10_000, 100_000, 1_000_000], factors: int = 64) -> None:  # noqa: B006
    table = Table("items", "step", "µs", "recall")
    for size in items:
        random, data = np.random.default_rng(0), generate(size, 20 * size)
        matrix = data.matrix()
        settings = usual_objective(matrix, 1)._asdict()
        model = factorize("wals", matrix, factors=factors, sweeps=6, seed=0, **settings)
        began = time.perf_counter()
        index = build_index(model.items, seed=0)
        table.add_row(f"{size:,}", f"index built in {time.perf_counter() - began:.1f} s")

        lengths, ones = np.diff(matrix.indptr), np.ones(100, np.float32)
        long = [matrix[[user]].indices[:100] for user in np.flatnonzero(lengths >= 100)[:QUERIES]]
        table.add_row(
            "",
            "fold-in of 100 items",
            _each(fold_in, [(model, row, ones, ones) for row in long])[1],
        )
        rows = (matrix[[user]].indices[:100] for user in np.flatnonzero(lengths)[:QUERIES])
        queries = [fold_in(model, row, ones[: len(row)], ones[: len(row)]) for row in rows]

        chance, popularity = random.random(size), np.bincount(matrix.indices, minlength=size)
        filters = {
            f"{share:.1%} at random": chance < share for share in (1, 0.5, 0.1, 0.03, 0.01, 0.001)
        }
        filters["one genre"] = data.genres == 0
        filters["a fifth of the genres"] = data.genres % 5 == 0
        filters["the less popular half"] = popularity <= np.median(popularity)
        scores, known = np.array(queries) @ model.items.T, model.items.any(axis=1)
        for name, eligible in filters.items():
            found, cost = _each(nearest, [(index, query, eligible, COUNT) for query in queries])
            pool = np.flatnonzero(eligible & known)
            best = (
                pool[np.argpartition(row[pool], -min(COUNT, len(pool)))[-COUNT:]] for row in scores
            )
            recall = np.mean([np.isin(*pair).mean() for pair in zip(best, found, strict=True)])
            table.add_row("", f"best {COUNT} of {name}", cost, f"{recall:.3f}")
        table.add_section()
    print(table)


if __name__ == "__main__":
    typer.run(main)
