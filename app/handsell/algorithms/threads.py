"""Running serial kernels on all the cores that this process may use."""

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
    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(lambda block: work(*block), pairwise(edges)))
