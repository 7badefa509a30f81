"""The terms that training kept, and where each lies among the concepts."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms import lsi
from handsell.algorithms.arrays import Floats, Ints
from handsell.catalog.reading import CODE, Reading

MAX_TERMS = 2**17
KEY_TERMS = 32


class Vocabulary:
    def __init__(self, terms: list[str], holders: Ints, described: int):
        self.terms, self.holders, self.described = terms, holders, described
        self.numbers = {term: number for number, term in enumerate(terms)}
        self.is_word = np.array([not term.startswith(CODE) for term in terms], bool)

    @classmethod
    def of(cls, reading: Reading) -> Self:
        """The commonest terms. A code counts only if items share it."""
        holders = np.bincount(reading.counts.indices, minlength=len(reading.terms))
        kept = [
            number
            for number in np.argsort(-holders, kind="stable").tolist()
            if holders[number] > 1 or not reading.terms[number].startswith(CODE)
        ][:MAX_TERMS]
        described = np.count_nonzero(np.diff(reading.counts.indptr))
        return cls([reading.terms[n] for n in kept], holders[kept].astype(np.int32), int(described))

    @classmethod
    def unpacked(cls, lines: NDArray[np.uint8], holders: Ints, described: float) -> Self:
        return cls(lines.tobytes().decode().splitlines(), holders, int(described))

    def packed(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytearray("\n".join(self.terms).encode()), np.uint8)

    def weigh(self, reading: Reading) -> csr_array:
        """TF-IDF. An unknown word has no column, but takes its share of its row's length."""
        numbers = np.array([self.numbers.get(term, -1) for term in reading.terms], np.int32)
        known = np.flatnonzero(numbers >= 0)
        holders = np.ones(len(numbers), np.int32)
        holders[known] = self.holders[numbers[known]]
        idf = lsi.inverse_frequencies(holders, max(1, self.described))
        idf[(numbers < 0) & np.array([term.startswith(CODE) for term in reading.terms], bool)] = 0
        matrix = lsi.tf_idf(reading.counts, idf)[:, known]
        shape = (matrix.shape[0], max(1, len(self.terms)))
        return csr_array((matrix.data, numbers[known][matrix.indices], matrix.indptr), shape=shape)

    def key_terms(self, matrix: csr_array) -> tuple[Ints, Floats]:
        """The strongest terms of `weigh`'s rows, with rarity counted twice more.

        Sharing an author or a series says far more than sharing ten genres, and the concepts
        already tell of the genres.
        """
        rarity = np.log((self.described + 1) / self.holders[matrix.indices])
        sharpened = matrix.copy()
        sharpened.data *= (rarity / np.log(self.described + 2)) ** 2
        return lsi.strongest_terms(sharpened, KEY_TERMS)
