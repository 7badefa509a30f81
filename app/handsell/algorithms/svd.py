"""The truncated singular value decomposition, by iterating on a random subspace."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats
from handsell.algorithms.dense import blas_on_one_thread, rotate
from handsell.algorithms.threads import in_blocks

SPARE_COLUMNS = 16
ITERATIONS = 5
NEGLIGIBLE = 1e-5  # of the largest singular value: below this, float32 holds only rounding


def truncated_svd(matrix: csr_array, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """u, s, vt with matrix ≈ (u * s) @ vt, largest first. There are fewer than `rank` values
    where the matrix has fewer that are not zero."""
    by_row, by_column = csr_array(matrix, dtype=np.float32), csr_array(matrix.T, dtype=np.float32)
    width = min(rank + SPARE_COLUMNS, *matrix.shape)
    right = np.random.default_rng(seed).standard_normal((matrix.shape[1], width), np.float32)
    with blas_on_one_thread():
        for _ in range(ITERATIONS):
            left, _values, _turn = _thin_svd(_times(by_row, right))
            right, values, turn = _thin_svd(_times(by_column, left))
        left = left @ turn[:, :rank].astype(np.float32)
    return left, values[:rank].astype(np.float32), np.ascontiguousarray(right[:, :rank]).T


def _times(matrix: csr_array, dense: Floats) -> Floats:
    dense = np.ascontiguousarray(dense)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)

    def work(start: int, stop: int) -> None:
        product[start:stop] = matrix[start:stop] @ dense

    in_blocks(work, len(product))
    return product


def _thin_svd(tall: Floats) -> tuple[Floats, NDArray[np.float64], NDArray[np.float64]]:
    """u, s, v of a tall matrix, which becomes u. Its Gram matrix squares errors, hence float64."""
    gram = np.zeros((tall.shape[1], tall.shape[1]))
    for start in range(0, len(tall), 4096):
        chunk = tall[start : start + 4096].astype(np.float64)
        gram += chunk.T @ chunk
    squares, vectors = np.linalg.eigh(gram)
    values, vectors = np.sqrt(squares[::-1].clip(0)), vectors[:, ::-1]
    rank = np.count_nonzero(values > NEGLIGIBLE * values.max(initial=0))
    rotate(tall, vectors / np.where(np.arange(len(values)) < rank, values, np.inf))
    return tall[:, :rank], values[:rank], vectors[:, :rank]
