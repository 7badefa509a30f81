"""Comparing items by the directions of their vectors. An item past the last row has none."""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Bytes, Floats, Ints, kernel
from handsell.algorithms.lanes import Matrix, add_row, dot, four_dots, prefetch_row

TINY = np.float32(1e-30)


def as_bytes(vectors: Floats) -> Bytes:
    """The same directions in a quarter of the memory, which is what a request mostly waits for."""
    largest = np.maximum(vectors.max(axis=1, initial=TINY), -vectors.min(axis=1, initial=0))
    scaled = vectors * (127 / largest)[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8)


@kernel
def fetch(matrix: NDArray[np.number], items: Ints) -> None:
    """Ask memory for all the rows at once."""
    for item in items:
        prefetch_row(matrix, item)


@kernel
def directions(vectors: Matrix, items: Ints, views: Floats) -> Floats:
    """For each view, the unit vector towards the items as it weighs them."""
    fetch(vectors, items[: len(views)])
    width = vectors.shape[1]
    sums = np.zeros((views.shape[1], width), np.float32)
    for each in range(len(views)):
        item = items[each]
        if item < len(vectors):
            length = np.sqrt(dot(vectors, item, vectors, item) + TINY)
            for view in range(len(sums)):
                add_row(sums, view, vectors, item, views[each, view] / length)
    units = np.zeros((len(sums), width), np.float32)
    for view in range(len(sums)):
        add_row(
            units, view, sums, view, np.float32(1) / np.sqrt(dot(sums, view, sums, view) + TINY)
        )
    return units


@kernel
def affinities(vectors: Matrix, pool: Ints, towards: Floats, visitor: Floats, out: Floats) -> None:
    """A row of cosines for each of the four `towards`; then, if `out` has room, one of dot
    products with `visitor` and one of lengths."""
    fetch(vectors, pool)
    alone, lengths = visitor.reshape(1, len(visitor)), np.zeros(len(pool), np.float32)
    for each in range(len(pool)):
        item = pool[each]
        if item < len(vectors):
            a, b, c, d = four_dots(vectors, item, towards)
            out[0, each], out[1, each], out[2, each], out[3, each] = a, b, c, d
            lengths[each] = dot(vectors, item, vectors, item)
            if len(out) > 4:
                out[4, each] = dot(vectors, item, alone, 0)
    for each in range(len(pool)):
        lengths[each] = np.sqrt(lengths[each])
    for view in range(4):
        for each in range(len(pool)):
            out[view, each] /= lengths[each] + TINY
    for each in range(len(pool) if len(out) > 4 else 0):
        out[5, each] = lengths[each]


@kernel
def cosine(vectors: Matrix, a: int, b: int) -> float:
    if max(a, b) >= len(vectors):
        return 0.0
    squares = dot(vectors, a, vectors, a) * dot(vectors, b, vectors, b)
    return float(dot(vectors, a, vectors, b) / np.sqrt(squares + TINY))


@kernel
def closest(vectors: Matrix, item: int, others: Ints) -> tuple[int, float]:
    """Which of the others is most like the item, and their cosine."""
    best, highest = -1, 0.0
    for other in others:
        likeness = cosine(vectors, item, int(other))
        if likeness > highest and other != item:
            best, highest = other, likeness
    return best, highest
