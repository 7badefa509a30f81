"""An index of vectors: cells of 64 with like direction and length, at a byte for each number.

The best dot products mostly come from the longest vectors, so those fill the first cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import ByItem, Floats, Ints, ItemKeys
from handsell.algorithms.dense import CHUNK, blas_on_one_thread, chunks, on_each

CELL = 64
CLUSTER_SIZE, MOST_CLUSTERS = 256, 1024
FIRST_BAND, BAND_GROWTH = 512, 4  # items, longest first, that are clustered apart from the rest
SAMPLES_A_CLUSTER, ITERATIONS = 50, 8


class Codes(NamedTuple):
    """Vector i is about scales[i] times its bytes."""

    bytes: NDArray[np.int8]  # [i // CELL, pair of columns, i % CELL, 2]
    scales: Floats


class Index(NamedTuple):
    vectors: ByItem
    items: ItemKeys  # cell after cell
    codes: Codes  # of those items
    centres: Codes  # each cell's mean direction, at the length of its longest vector
    spreads: Floats  # the standard deviation about the centre, along a typical direction
    reaches: Floats  # the length of the longest vector in each cell or any after it


def build_index(vectors: Floats, seed: int) -> Index:
    """The index keeps `vectors` itself, which must not change afterwards."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    width, lengths = vectors.shape[1], np.sqrt(np.vecdot(vectors, vectors))
    random, bands = np.random.default_rng(seed), _bands(lengths)
    cells = np.concatenate([_cells(band, _clusters(vectors, band, random)) for band in bands])

    def describe(some: Ints) -> tuple[Codes, Floats, Floats]:
        real = some >= 0
        rows = vectors[some] * real[..., None]
        mean = (rows / lengths[some][..., None].clip(1e-30)).sum(1) / real.sum(1, keepdims=True)
        longest = lengths[some[:, 0]]
        spreads = longest * np.sqrt((1 - np.vecdot(mean, mean)).clip(0) / max(width, 1))
        return _encode(rows), mean * longest[:, None], spreads

    codes, centres, spreads = zip(*on_each(describe, chunks(cells, 64) or [cells]), strict=True)
    spare = -len(cells) % CELL
    all_centres = np.pad(np.concatenate(centres, dtype=np.float32), [(0, spare), (0, 0)])
    return Index(
        vectors,
        cells.ravel(),
        Codes(*map(np.concatenate, zip(*codes, strict=True))),
        _encode(all_centres.reshape(len(all_centres) // CELL, CELL, width)),
        np.pad(np.concatenate(spreads, dtype=np.float32), (0, spare)),
        np.maximum.accumulate(lengths[cells[::-1, 0]])[::-1].copy(),
    )


def _bands(lengths: Floats) -> list[Ints]:
    """The items with a vector, longest first, cut wherever their lengths have fallen clearly."""
    items = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].astype(np.int32)
    cuts, cut = [0], FIRST_BAND
    while 2 * cut < len(items):
        if lengths[items[cut]] < 0.8 * lengths[items[cuts[-1]]]:
            cuts.append(cut)
        cut *= BAND_GROWTH
    return np.split(items, cuts[1:])


def _clusters(vectors: Floats, items: Ints, random: np.random.Generator) -> Ints:
    """Each item's cluster, by k-means on the directions of a sample."""
    count = min(len(items) // CLUSTER_SIZE, MOST_CLUSTERS)
    if count < 2:
        return np.zeros(len(items), np.int32)
    sample = _unit(vectors[random.choice(items, count * SAMPLES_A_CLUSTER, replace=False)])
    centres = sample[:count]

    def closest(rows: Floats) -> Ints:
        return (rows @ centres.T).argmax(axis=1)

    with blas_on_one_thread():
        for _ in range(ITERATIONS):
            homes: Ints = np.concatenate(on_each(closest, chunks(sample)))
            members = np.ones(len(homes), np.float32), (homes, np.arange(len(homes)))
            centres = _unit(csr_array(members, (count, len(homes))) @ sample)
        return np.concatenate(on_each(lambda some: closest(vectors[some]), chunks(items, CHUNK)))


def _unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


def _cells(items: Ints, clusters: Ints) -> Ints:
    """Cut each cluster into rows of CELL items, in their order. -1 fills its last row."""
    sizes = np.bincount(clusters)
    spare = -sizes % CELL
    slots = np.full(len(items) + spare.sum(), -1, np.int32)
    places = np.arange(len(items)) + np.repeat(np.cumsum(spare) - spare, sizes)
    slots[places] = items[np.argsort(clusters, kind="stable")]
    return slots.reshape(-1, CELL)


def _encode(cells: Floats) -> Codes:
    cells = np.pad(cells, [(0, 0), (0, 0), (0, cells.shape[2] % 2)])
    scales = np.abs(cells).max(axis=2, initial=0) / 127
    rounded = np.rint(cells / scales[..., None].clip(1e-30)).astype(np.int8)
    pairs = rounded.reshape(len(cells), CELL, cells.shape[2] // 2, 2)
    return Codes(np.ascontiguousarray(pairs.swapaxes(1, 2)), scales.ravel())
