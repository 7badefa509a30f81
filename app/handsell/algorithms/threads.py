"""Running serial kernels on all the cores that this process may use."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

import joblib
import numpy as np

Result = TypeVar("Result")


@cache
def core_count() -> int:
    """Respects CPU affinity and a container's quota."""
    return int(joblib.cpu_count())


def in_blocks(work: Callable[[int, int], Result], rows: int, blocks: int = 16) -> list[Result]:
    """Call work(start, stop) over range(rows) on threads, and give the results in row order."""
    edges = np.unique(np.linspace(0, rows, max(blocks, 4 * core_count()) + 1).astype(int)).tolist()
    blocks_left, results = enumerate(list(pairwise(edges))), {}

    def take_blocks() -> None:
        for number, block in blocks_left:
            results[number] = work(*block)

    helpers = [_pool().submit(take_blocks) for _ in range(core_count() - 1)]
    try:
        take_blocks()  # this thread is awake already, and most calls take a few milliseconds
    finally:
        deque(blocks_left, maxlen=0)  # after an error or Ctrl-C, leave the others nothing to begin
    for helper in helpers:
        helper.result()
    return [results[number] for number in range(len(results))]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "kernels")
