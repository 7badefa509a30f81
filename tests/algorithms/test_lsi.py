import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from handsell.algorithms import lsi

TERMS_BY_ITEMS = np.array([[1, 1, 0], [0, 1, 1], [1, 1, 1], [1, 0, 1]], np.float32)


def test_the_known_answer():
    matrix = csr_array(TERMS_BY_ITEMS.T)
    concepts = lsi.fit_concepts(matrix, 3, seed=0)
    assert concepts.strengths == pytest.approx([7**0.5, 1, 1], abs=1e-4)
    first = concepts.term_vectors[:, 0]
    assert abs(first) == pytest.approx([0.436, 0.436, 0.655, 0.436], abs=1e-3)
    assert abs(matrix @ first / concepts.strengths[0]) == pytest.approx([0.577] * 3, abs=1e-3)
    for rank, error in [(1, 2**0.5), (2, 1)]:
        terms = lsi.fit_concepts(matrix, rank, seed=0).term_vectors
        rebuilt = terms @ terms.T @ TERMS_BY_ITEMS
        assert np.linalg.norm(TERMS_BY_ITEMS - rebuilt) == pytest.approx(error, abs=1e-4)


def test_at_full_rank_folding_in_keeps_the_cosines_of_tf_idf():
    counts = 3 * TERMS_BY_ITEMS.T
    idf = np.array([1, 2, 0, 3], np.float32)
    dense = np.log1p(counts) * idf
    dense /= np.linalg.norm(dense, axis=1, keepdims=True)
    matrix = lsi.tf_idf(csr_array(counts), idf)
    vectors, shares = lsi.fold_in(lsi.fit_concepts(matrix, 3, seed=0), matrix)
    assert vectors @ vectors.T == pytest.approx(dense @ dense.T, abs=1e-4)
    assert shares == pytest.approx(1, abs=1e-4)


def test_strongest_terms_against_a_dense_twin():
    matrix = random_array((30, 20), density=0.2, rng=0, dtype=np.float32, format="csr")
    terms, weights = lsi.strongest_terms(matrix, 4)
    for row, its_terms, its_weights in zip(matrix.toarray(), terms, weights, strict=True):
        best = np.argsort(-row)[: min(4, np.count_nonzero(row))]
        assert its_terms[its_weights > 0].tolist() == best.tolist()
        assert its_weights[: len(best)] == pytest.approx(row[best] / np.linalg.norm(row[best]))
