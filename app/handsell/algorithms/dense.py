"""Products of tall matrices, in chunks of a fixed size so that no result depends on the cores."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from handsell.algorithms.arrays import Floats
from handsell.algorithms.lanes import widened
from handsell.algorithms.threads import in_blocks

CHUNK = 1024  # rows

Square = NDArray[np.float64]
Number = TypeVar("Number", bound=np.generic)
Part = TypeVar("Part")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)


def blas_on_one_thread() -> AbstractContextManager[object]:
    """Its own threads would spin on the cores that ours need, and round differently."""
    return _libraries().limit(limits=1, user_api="blas")


def on_each(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """map, on threads."""
    blocks = in_blocks(lambda start, stop: [work(part) for part in parts[start:stop]], len(parts))
    return [result for block in blocks for result in block]


def chunks(matrix: NDArray[Number], rows: int = CHUNK) -> list[NDArray[Number]]:
    return [matrix[start : start + rows] for start in range(0, len(matrix), rows)]


def gram(matrix: Floats, rank: int) -> Square:
    """MᵀM, of the first `rank` columns."""
    total = np.zeros((rank, rank))
    for part in on_each(lambda chunk: chunk.T @ chunk, chunks(matrix[:, :rank], 8 * CHUNK)):
        total += part
    return total


def rotate(matrix: Floats, by: Square) -> None:
    """matrix = matrix @ by, on its first len(by) columns."""
    single = by.astype(np.float32)
    on_each(lambda chunk: np.copyto(chunk, chunk @ single), chunks(matrix[:, : len(by)]))


def eigenbasis(gram: Square) -> tuple[Floats, Square]:
    """The eigenvalues, largest first and widened to whole lanes, and their vectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    return widened(values[None, ::-1].clip(0))[0], np.ascontiguousarray(vectors[:, ::-1])


def balancing(user_gram: Square, item_gram: Square) -> tuple[Square, Square]:
    """A and B for which UA and VB give all the scores of U and V, and the least sum of squares.

    Their Gram matrices are then equal. Where a side is near singular, both are the identity.
    """
    with suppress(np.linalg.LinAlgError):
        user_root, item_root = np.linalg.cholesky(user_gram), np.linalg.cholesky(item_gram)
        left, values, right = np.linalg.svd(user_root.T @ item_root)
        if values[-1] > 1e-5 * values[0]:
            return item_root @ right.T / np.sqrt(values), user_root @ left / np.sqrt(values)
    return np.eye(len(user_gram)), np.eye(len(item_gram))
