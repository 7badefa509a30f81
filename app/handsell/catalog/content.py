"""What items are about: learnt from their text at training, and kept up to date between."""

import copy
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms import lsi, postings, retrieval
from handsell.algorithms.arrays import Bytes, Floats, Ints, Mask
from handsell.algorithms.links import Links
from handsell.algorithms.vectors import as_bytes
from handsell.catalog.columns import NO_KEYS, with_room
from handsell.catalog.reading import fingerprints, read
from handsell.catalog.search import Searcher
from handsell.catalog.vocabulary import KEY_TERMS, Vocabulary
from handsell.model.content import ContentSpace

if TYPE_CHECKING:
    from handsell.catalog.catalog import Catalog

MAX_CONCEPTS = 96
MAX_TOPICS = 40
TOPIC_TERMS = 8
NAMING_TERMS = 3
BLOCK = 50_000  # items described at once, to bound memory
OVERWRITTEN = 1  # as a fingerprint: the space's row no longer holds what training put there


class Topic(NamedTuple):
    id: int
    name: str
    terms: list[str]


def fit_content(catalog: "Catalog", seed: int) -> ContentSpace | None:
    """None when no item has any text."""
    size, rows = catalog.size, catalog.size + catalog.size // 8 + 64
    # Taken before the reading, so that an edit between the two is read again later.
    prints = np.pad(fingerprints(catalog.table, slice(size)), (0, rows - size))
    reading = read(catalog.table, np.arange(size, dtype=np.int32))
    if not len(reading.postings):
        return None
    vocabulary = Vocabulary.of(reading)
    matrix, entries = vocabulary.weigh(reading), reading.postings
    del reading

    # Far fewer concepts than items, or words that mean the same are not drawn together.
    scale = np.sqrt(vocabulary.described)
    concepts = lsi.fit_concepts(matrix, int(np.clip(1.3 * scale, 2, MAX_CONCEPTS)), seed)
    matrix.resize(rows, matrix.shape[1])
    vectors, shares = lsi.fold_in(concepts, matrix)
    centres = lsi.cluster_centres(vectors, int(np.clip(0.7 * scale, 2, MAX_TOPICS)), seed)
    terms, weights = (
        np.zeros((rows, KEY_TERMS), np.int32),
        np.zeros((rows, KEY_TERMS), np.float32),
    )
    topics = np.zeros(rows, np.int32)
    for start in range(0, size, BLOCK):
        block = slice(start, min(start + BLOCK, size))
        terms[block], weights[block] = vocabulary.key_terms(matrix[block])
        topics[block] = lsi.nearest_centre(vectors[block], centres)

    return ContentSpace(
        vocabulary=vocabulary.packed(),
        holders=vocabulary.holders,
        described=float(vocabulary.described),
        concepts=concepts,
        typical_share=float(shares.sum() / max(1, vocabulary.described)),
        fingerprints=prints,
        vectors=vectors,
        meanings=as_bytes(vectors),
        terms=terms,
        term_weights=weights,
        topics=topics,
        vector_index=retrieval.build_index(vectors, seed),
        topic_centres=centres,
        topic_terms=_telling_terms(matrix, topics, len(centres), vocabulary.is_word),
        postings=entries,
        posted_items=np.arange(size, dtype=np.int32),
    )


def _telling_terms(matrix: csr_array, topics: Ints, count: int, is_word: Mask) -> Ints:
    """For each topic, the words that weigh most in its items beyond what they weigh in all."""
    named = np.full((count, TOPIC_TERMS), -1, np.int32)
    overall = matrix.sum(axis=0) / max(1, np.count_nonzero(topics))
    for topic in np.unique(topics[topics > 0]).tolist():
        excess = (matrix[topics == topic].mean(axis=0) - 0.9 * overall) * is_word
        best = np.argsort(-excess, kind="stable")[: min(TOPIC_TERMS, np.count_nonzero(excess > 0))]
        named[topic - 1, : len(best)] = best
    return named


class Content:
    """The space, with every item that was added or reworded since training folded in.

    Rows are written in place. The model's arrays are copy-on-write maps, so workers go on sharing
    all the pages that no edit has touched.
    """

    def __init__(self, space: ContentSpace, catalog: "Catalog"):
        self.space = space
        self.vocabulary = Vocabulary.unpacked(space.vocabulary, space.holders, space.described)
        self.term_count = len(space.concepts.term_vectors)
        self.vectors: Floats = space.vectors
        self.meanings: Bytes = space.meanings
        self.terms: Ints = space.terms
        self.term_weights: Floats = space.term_weights
        self._spans = _spans(np.arange(len(space.terms)), space.term_weights)
        self.topic_of: Ints = space.topics
        self.topics = [self._topic(number) for number in range(len(space.topic_centres))]
        self.newcomers = NO_KEYS
        self.refolded: Mask = np.empty(0, bool)  # the newcomers again, by key
        self.segments = (_renumbered(space), np.empty(0, np.uint64))
        self.searcher = Searcher(self.vocabulary, space.concepts)
        self._fingerprints = space.fingerprints.copy()
        self._shortfalls: Floats = np.empty(0, np.float32)
        self._catch_up(catalog, np.arange(catalog.size, dtype=np.int32))

    def updated(self, catalog: "Catalog", changed: Ints) -> Self:
        new = copy.copy(self)
        new._catch_up(catalog, changed)
        return new

    @property
    def drift(self) -> float:
        """The share of the catalogue's text that is new and that the concepts miss, from 0 to 1."""
        items = self.space.described + np.count_nonzero(
            self.newcomers >= len(self.space.posted_items)
        )
        return float(np.clip(self._shortfalls[self.newcomers].sum() / max(1, items), 0, 1))

    def nearest(self, vector: Floats, eligible: Mask, count: int) -> Ints:
        """Best first, by cosine. Items with no meaning are never among them."""
        spare = min(len(self.newcomers), count)  # the index has reworded items where they were
        found = retrieval.nearest(self.space.vector_index, vector, eligible, count + spare)
        if not len(self.newcomers):
            return found
        newcomers = self.newcomers[eligible[self.newcomers]]
        items = np.concatenate([found[~self.refolded[found]], newcomers])
        closeness = postings.cosines(self.vectors, items, vector)
        items, closeness = items[closeness != 0], closeness[closeness != 0]
        return items[np.argsort(-closeness)[:count]]

    def search(
        self,
        text: str,
        eligible: Mask,
        count: int,
        visible: Collection[str] | None = None,
        popular: Ints = NO_KEYS,
        hidden: Mask | None = None,
    ) -> tuple[Ints, Floats]:
        """Items and scores from 0 to 1, best first. Words are sought in `visible` fields alone.

        Among many items that match as well, the first of `popular` are preferred. The words of
        `hidden` items, by default the deleted ones, lead nowhere.
        """
        hidden = self.table.absent if hidden is None else hidden
        return self.searcher.search(self, text, eligible, count, visible, popular, hidden)

    def _catch_up(self, catalog: "Catalog", changed: Ints) -> None:
        size = catalog.size
        self.table = catalog.table
        self.vectors, self.topic_of = with_room(self.vectors, size), with_room(self.topic_of, size)
        self.meanings = with_room(self.meanings, size)
        self.terms, self.term_weights = (
            with_room(self.terms, size),
            with_room(self.term_weights, size),
        )
        self.refolded = with_room(self.refolded, max(size, len(self.space.posted_items)))
        self._fingerprints = with_room(self._fingerprints, size)
        self._shortfalls = with_room(self._shortfalls, size)
        self._spans = with_room(self._spans, size)
        self.term_links = Links(self._spans, self.terms.ravel(), self.term_weights.ravel())

        prints, before = fingerprints(catalog.table, changed), self._fingerprints[changed]
        differing = np.unique(changed[prints != before])
        # Where the store knows nothing of an item, what the model knows is better than nothing.
        reworded = [
            key
            for key in differing.tolist()
            if catalog.table.has_document(key) or self._fingerprints[key] == OVERWRITTEN
        ]
        for start in range(0, len(reworded), BLOCK):
            self._fold_in(np.array(reworded[start : start + BLOCK], np.int32))

    def _fold_in(self, keys: Ints) -> None:
        space = self.space
        self._fingerprints[keys] = fingerprints(self.table, keys)
        space.fingerprints[keys[keys < len(space.fingerprints)]] = OVERWRITTEN
        reading = read(self.table, keys)
        matrix = self.vocabulary.weigh(reading)
        vectors, shares = lsi.fold_in(space.concepts, matrix)
        self.vectors[keys], self.meanings[keys] = vectors, as_bytes(vectors)
        self.terms[keys], self.term_weights[keys] = self.vocabulary.key_terms(matrix)
        self._spans[keys] = _spans(keys, self.term_weights[keys])
        self.topic_of[keys] = lsi.nearest_centre(vectors, space.topic_centres)
        shortfalls = 1 - shares / max(space.typical_share, lsi.NOISE)
        self._shortfalls[keys] = shortfalls * (np.diff(reading.counts.indptr) > 0)
        trained, recent = self.segments
        self.segments = (trained, postings.with_replaced(recent, keys, reading.postings))
        self.newcomers = np.concatenate([self.newcomers, keys[~self.refolded[keys]]])
        self.refolded[keys] = True

    def _topic(self, row: int) -> Topic:
        terms = [self.vocabulary.terms[term] for term in self.space.topic_terms[row] if term >= 0]
        return Topic(row + 1, ", ".join(terms[:NAMING_TERMS]) or f"topic {row + 1}", terms)


def _spans(keys: NDArray[np.integer], weights: Floats) -> NDArray[np.int64]:
    """Where the real terms of these items lie, among all items' terms end to end."""
    starts = keys.astype(np.int64) * KEY_TERMS
    return np.column_stack([starts, starts + np.count_nonzero(weights, axis=1)])


def _renumbered(space: ContentSpace) -> postings.Entries:
    """The postings, for a model that has moved to a store with other keys."""
    if np.array_equal(space.posted_items, np.arange(len(space.posted_items))):
        return space.postings
    keys = space.posted_items[postings.items_of(space.postings)]
    return postings.entries_of(space.postings[keys >= 0], keys[keys >= 0])
