"""Latent semantic indexing. Rows are items and columns are terms: TF-IDF ≈ V Σ Uᵀ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.svd import truncated_svd

LONE_TERM = 0.3  # the weight of a term that only one item has: it links nothing yet
NOISE = 1e-3  # a projection shorter than this points nowhere in particular
CLUSTERED_ITEMS = 20_000


class Concepts(NamedTuple):
    term_vectors: Floats  # U
    strengths: Floats  # the diagonal of Σ


def inverse_frequencies(holders: NDArray[np.integer], items: int) -> Floats:
    """`holders` counts the items that have each term."""
    rarity = np.log((items + 1) / holders)
    return np.where(holders > 1, rarity, LONE_TERM * rarity).astype(np.float32)


def tf_idf(counts: csr_array, idf: Floats) -> csr_array:
    """Unit rows. A term's second mention counts for less than its first."""
    matrix = counts.copy()
    matrix.data = np.log1p(matrix.data) * idf[matrix.indices]
    matrix.eliminate_zeros()
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def fit_concepts(matrix: csr_array, rank: int, seed: int) -> Concepts:
    if not matrix.nnz:
        return Concepts(np.zeros((matrix.shape[1], 1), np.float32), np.zeros(1, np.float32))
    _, strengths, by_term = truncated_svd(matrix, rank, seed)
    return Concepts(np.ascontiguousarray(by_term.T), strengths)


def fold_in(concepts: Concepts, matrix: csr_array) -> tuple[Floats, Floats]:
    """Each row d as the unit vector along Uᵀd = Σv, and the share of d that the concepts hold."""
    vectors = matrix @ concepts.term_vectors
    return vectors, make_unit(vectors) ** 2


def make_unit(rows: Floats) -> Floats:
    """Scale the rows in place, and give the lengths that they had."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > NOISE, lengths, np.inf)[:, None]
    return lengths


def strongest_terms(matrix: csr_array, width: int) -> tuple[Ints, Floats]:
    """Each row's heaviest terms and their weights, as unit rows padded with weight 0."""
    terms = np.zeros((matrix.shape[0], width), np.int32)
    weights = np.zeros(terms.shape, np.float32)
    rows = np.repeat(np.arange(len(terms)), np.diff(matrix.indptr))
    order = np.argsort(2.0 * rows - matrix.data, kind="stable")  # weights are at most 1
    places = np.arange(len(rows)) - matrix.indptr[rows]
    rows, order, places = (array[places < width] for array in (rows, order, places))
    terms[rows, places], weights[rows, places] = matrix.indices[order], matrix.data[order]
    weights /= np.maximum(weights[:, :1], 1e-30)  # so that no row is taken for noise
    make_unit(weights)
    return terms, weights


def cluster_centres(vectors: Floats, count: int, seed: int) -> Floats:
    """Up to `count` unit vectors, by k-means on a sample of the rows that are not zero."""
    from sklearn.cluster import KMeans  # slow to import, and serving has no use for it

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(vectors.any(axis=1)))
    points, copies = np.unique(vectors[rows[:CLUSTERED_ITEMS]].round(2), axis=0, return_counts=True)
    if len(points) > count:
        means = KMeans(count, n_init=3, max_iter=30, random_state=seed)
        points = means.fit(points, sample_weight=copies).cluster_centers_.astype(np.float32)
    make_unit(points)
    return points


def nearest_centre(vectors: Floats, centres: Floats) -> Ints:
    """Numbered from 1, with 0 for a vector that is close to none."""
    return np.pad(vectors @ centres.T, ((0, 0), (1, 0))).argmax(axis=1).astype(np.int32)
