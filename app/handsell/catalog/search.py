"""Search: a whole title or name first, then the query's words together with its meaning."""

from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handsell.algorithms import lsi, postings, retrieval
from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.algorithms.postings import PROBE, SLOT, START, STOP, Entries, Runs
from handsell.catalog.columns import hash_of
from handsell.catalog.reading import Part, slot_of
from handsell.catalog.vocabulary import Vocabulary
from handsell.catalog.words import STOP_WORDS, words
from handsell.model.content import ContentSpace

if TYPE_CHECKING:
    from handsell.catalog.content import Content

MAX_WORDS = 32
EXACT_CANDIDATES = 300  # beyond the count asked for, taken from the rarest words first
EXPANSIONS = 3
EXPANDING_TERMS = 4096  # the commonest terms, from which a query is expanded
RELATED = 0.6  # the cosine from which a term expands a query
RELEVANT = 0.35  # the cosine from which an item with none of the query's words is a result
OTHER_NUMBER = 0.9  # the worth of "dragons" to a query for "dragon", and the reverse

# What a match is worth, by where it is. A field that is not named is None.
WORTH: dict[tuple[str | None, Part], float] = {
    ("title", "whole"): 1.0,
    ("title", "lead"): 0.85,
    (None, "whole"): 0.9,
    ("title", "word"): 1.0,
    ("description", "word"): 0.8,
    (None, "word"): 0.9,
}
WHOLE, WORDS, MEANING, EXPANDED = 0.5, 0.22, 0.24, 0.04  # shares of the score


class Slots(NamedTuple):
    """Places to look in."""

    hashes: Entries
    worth: Floats


class Matches(NamedTuple):
    """Runs of postings, each standing for one group: the whole query, a word or a related term."""

    runs: Runs
    groups: Ints
    worth: Floats


class Searcher:
    def __init__(self, space: ContentSpace, vocabulary: Vocabulary):
        self._space, self._vocabulary = space, vocabulary
        self._relatable = np.flatnonzero(vocabulary.is_word & (vocabulary.holders > 1))
        common = self._relatable[:EXPANDING_TERMS]
        self._common_terms = [vocabulary.terms[term] for term in common]
        self._common_vectors = self._positions(common)
        self._common_index = retrieval.build_index(self._common_vectors, 0)
        self._any_term = np.ones(len(common), bool)

    def search(
        self,
        content: "Content",
        text: str,
        eligible: Mask,
        count: int,
        visible: Collection[str] | None,
    ) -> tuple[Ints, Floats]:
        fields = frozenset(content.table.texts if visible is None else visible)
        whole_slots, word_slots = _slots(fields.intersection(content.table.texts))
        found = words(text)
        sought = list(dict.fromkeys([w for w in found if w not in STOP_WORDS] or found))[:MAX_WORDS]
        whole = _look_up(content, whole_slots, [("".join(found) or text.strip(), 0, 1.0)])
        single = _look_up(content, word_slots, _forms(sought))
        exact = _joined(whole, single)
        if not len(exact.runs):
            return np.empty(0, np.int32), np.empty(0, np.float32)

        # A query means what the items that hold its words mean: LSI's fold-in by another road,
        # which also knows words newer than the model and needs no private field.
        width = 1 + len(sought)
        lengths = exact.runs[:, STOP] - exact.runs[:, START]
        holders = np.bincount(exact.groups, lengths, width)
        rarity = np.log1p((self._space.described + 1) / np.maximum(holders, 1)) * (holders > 0)
        pull = (lengths * rarity[exact.groups] / holders[exact.groups]).astype(np.float32)
        index = (content.segments, content.refolded)
        meaning = postings.centroid(*index, exact.runs, pull, content.vectors)
        meaning /= max(float(np.sqrt(meaning @ meaning)), lsi.NOISE)

        related = _look_up(content, word_slots, self._expansion(meaning, sought, width))
        rarest_first = exact.runs[np.argsort(lengths * (exact.groups > 0), kind="stable")]
        runs = np.concatenate([rarest_first, related.runs])
        holding = postings.holders(*index, runs, eligible, count + EXACT_CANDIDATES)
        items = _distinct(np.concatenate([holding, content.nearest(meaning, eligible, count)]))

        best = postings.best_matches(*index, *_joined(exact, related), items, width + 1)
        coverage = (rarity[1:] / max(rarity[1:].sum(), lsi.NOISE)).astype(np.float32) @ best[1:-1]
        closeness = np.maximum(content.vectors.take(items, axis=0) @ meaning, 0)
        scores = WHOLE * best[0] + WORDS * coverage**2 + MEANING * closeness + EXPANDED * best[-1]
        scores *= (closeness >= RELEVANT) | (best[0] + coverage > 0)
        order = np.argsort(-scores, kind="stable")[: min(count, np.count_nonzero(scores))]
        return items[order], scores[order]

    def related(self, text: str, count: int) -> list[tuple[str, float]] | None:
        """The terms nearest in meaning, with their cosines. None if the text has no known term."""
        numbers, found = self._vocabulary.numbers, words(text)
        own = [numbers[term] for term in found if term in numbers]
        asked = [numbers[name]] if (name := " ".join(found)) in numbers else own
        if not asked:
            return None
        meaning = self._positions(np.array(asked)).sum(axis=0, keepdims=True)
        lsi.make_unit(meaning)
        others = np.setdiff1d(self._relatable, asked)
        closeness = self._positions(others) @ meaning[0]
        # Of equally close terms the commoner is the surer: a rare one may be close by chance.
        holders = self._vocabulary.holders[others]
        order = np.argsort(-closeness * holders / (holders + 1), kind="stable")[:count]
        terms = self._vocabulary.terms
        return [
            (terms[others[n]], min(1, float(closeness[n]))) for n in order if closeness[n] > 0.1
        ]

    def _positions(self, terms: Ints) -> Floats:
        """Rows of UΣ, at unit length."""
        vectors = self._space.concepts.term_vectors[terms] * self._space.concepts.strengths
        lsi.make_unit(vectors)
        return vectors

    def _expansion(self, meaning: Floats, sought: list[str], group: int) -> "list[Probe]":
        """Terms close to the query as a whole, so that a word's other sense brings in none."""
        terms = retrieval.nearest(self._common_index, meaning, self._any_term, 2 * EXPANSIONS)
        cosines = self._common_vectors.take(terms, axis=0) @ meaning
        return [
            (self._common_terms[term], group, cosine)
            for term, cosine in zip(terms.tolist(), cosines.tolist(), strict=True)
            if cosine >= RELATED and self._common_terms[term] not in sought
        ][:EXPANSIONS]


Probe = tuple[str, int, float]  # a word, its group and its worth


def _forms(sought: list[str]) -> list[Probe]:
    probes = []
    for group, word in enumerate(sought, 1):
        probes.append((word, group, 1.0))
        if len(word) > 2 and word.isalpha():
            probes.append((word[:-1] if word.endswith("s") else word + "s", group, OTHER_NUMBER))
    return probes


@lru_cache(64)
def _slots(fields: frozenset[str]) -> tuple[Slots, Slots]:
    def of(*parts: Part) -> Slots:
        worth = {
            slot_of(field, part): value
            for field in sorted(fields)
            for part in parts
            if (value := WORTH.get((field, part), WORTH.get((None, part))))
        }
        return Slots(np.array(list(worth), np.uint64), np.array(list(worth.values()), np.float32))

    return of("whole", "lead"), of("word")


def _look_up(content: "Content", slots: Slots, probes: list[Probe]) -> Matches:
    hashes = np.array([hash_of(word) for word, _, _ in probes], np.uint64)
    runs = postings.find_runs(content.segments, hashes, slots.hashes)
    found = [probes[probe] for probe in runs[:, PROBE].tolist()]
    groups = np.array([group for _, group, _ in found], np.int32)
    worth = np.array([worth for _, _, worth in found], np.float32) * slots.worth[runs[:, SLOT]]
    return Matches(runs, groups, worth)


def _joined(first: Matches, second: Matches) -> Matches:
    return Matches(*map(np.concatenate, zip(first, second, strict=True)))


def _distinct(items: Ints) -> Ints:
    items.sort()
    return np.concatenate([items[:1], items[1:][items[1:] != items[:-1]]])
