"""Products of tall matrices, in chunks of a fixed size so that no result depends on the cores."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from handsell.algorithms.arrays import Floats
from handsell.algorithms.lanes import widened
from handsell.algorithms.threads import in_blocks

CHUNK = 2048

_libraries = cache(ThreadpoolController)


def blas_on_one_thread() -> AbstractContextManager[object]:
    """BLAS's own threads would spin on the cores that ours need, and round differently."""
    return _libraries().limit(limits=1, user_api="blas")


def gram(matrix: Floats, rank: int, row_weights: Floats | None = None) -> NDArray[np.float64]:
    """MᵀM, of the first `rank` columns."""

    def work(start: int, stop: int) -> list[Floats]:
        parts = []
        for at in range(start * CHUNK, stop * CHUNK, CHUNK):
            chunk = matrix[at : at + CHUNK, :rank]
            if row_weights is not None:
                chunk = chunk * np.sqrt(row_weights[at : at + CHUNK, None])
            parts.append(chunk.T @ chunk)
        return parts

    blocks = in_blocks(work, -(-len(matrix) // CHUNK))
    return sum((part for block in blocks for part in block), np.zeros((rank, rank)))


def rotate(matrix: Floats, by: NDArray[np.float64]) -> None:
    """matrix = matrix @ by, on its first len(by) columns."""
    single = by.astype(np.float32)

    def work(start: int, stop: int) -> None:
        for at in range(start * CHUNK, stop * CHUNK, CHUNK):
            chunk = matrix[at : at + CHUNK, : len(by)]
            chunk[:] = chunk @ single

    in_blocks(work, -(-len(matrix) // CHUNK))


def eigenbasis(gram: NDArray[np.float64]) -> tuple[Floats, NDArray[np.float64]]:
    """The eigenvalues, largest first and widened to whole lanes, and their vectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    return widened(values[None, ::-1].clip(0).astype(np.float32))[0], vectors[:, ::-1]
