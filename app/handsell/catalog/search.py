"""Search: a whole title or name first, then the query's words together with its meaning."""

from bisect import bisect
from collections.abc import Collection
from functools import lru_cache
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms import lsi, postings, retrieval
from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.algorithms.links import strongest
from handsell.algorithms.postings import GROUP, START, STOP, Entries, Runs
from handsell.algorithms.selection import first_eligible
from handsell.catalog.columns import NO_KEYS, hashes_of
from handsell.catalog.reading import Part, slot_of
from handsell.catalog.vocabulary import Vocabulary
from handsell.catalog.words import STOP_WORDS, has_meaning, words
from handsell.items import composed

if TYPE_CHECKING:
    from handsell.catalog.content import Content

MAX_WORDS = 32
EXACT_CANDIDATES = 200  # beyond the count asked for, taken from the rarest words first
POPULAR_CANDIDATES = 200
EXPANSIONS = 3
EXPANDING_TERMS = 2048  # the commonest terms, from which a query is expanded
RELATED = 0.6  # the cosine from which a term expands a query
RELEVANT = 0.35  # the cosine from which an item with none of the query's words is a result
OTHER_NUMBER = 0.9  # the worth of "dragons" to a query for "dragon", and the reverse
COMPLETED = 0.8  # the worth of "russian" to a query for "russia", where no item has that
COMPLETIONS = 8

# What a match is worth, by where it is. None is any other field.
WORTH: dict[tuple[str | None, Part], float] = {
    ("title", "whole"): 1.0,
    ("title", "lead"): 0.85,
    (None, "whole"): 0.9,
    ("title", "word"): 1.0,
    ("description", "word"): 0.8,
    (None, "word"): 0.9,
}
WHOLE, WORDS, MEANING, EXPANDED, LIKED = 0.5, 0.25, 0.18, 0.03, 0.04  # shares of the score
_LIKING = np.linspace(LIKED, LIKED / 2, POPULAR_CANDIDATES, dtype=np.float32)

# A text, its worth, and its group: 0 for the whole query, then each word, then related terms.
Probe = tuple[str, float, int]


class Searcher:
    def __init__(self, vocabulary: Vocabulary, concepts: lsi.Concepts):
        self._vocabulary, self._concepts = vocabulary, concepts
        self._relatable = np.flatnonzero(vocabulary.is_word & (vocabulary.holders > 1))
        self._words = sorted(set(" ".join(compress(vocabulary.terms, vocabulary.is_word)).split()))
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
        popular: Ints,
        hidden: Mask,
    ) -> tuple[Ints, Floats]:
        segments, stale, found = content.segments, content.refolded, words(text)
        slots = _slots(frozenset(content.table.texts if visible is None else visible))
        sought = list(dict.fromkeys([w for w in found if w not in STOP_WORDS] or found))[:MAX_WORDS]
        whole = ("".join(found) or composed(text.strip()), 1.0, 0)
        runs = _look_up(segments, slots, [whole, *_forms(sought)])
        if completions := self._completions(sought, set(runs[:, GROUP].tolist())):
            runs = np.concatenate([runs, _look_up(segments, slots, completions)])
        if not len(runs):
            return NO_KEYS, np.empty(0, np.float32)

        # A query means what the items that hold its words mean. This is LSI's fold-in by another
        # road, which also knows words newer than the model and reads no private field.
        groups = len(sought) + 2
        meaning, rarity = postings.centroid(segments, stale, runs, groups, content.vectors, hidden)
        runs = runs.take(((runs[:, STOP] - runs[:, START]) * (runs[:, GROUP] > 0)).argsort(), 0)
        if expansion := self._expansion(meaning, sought, groups - 1):
            runs = np.concatenate([runs, _look_up(segments, slots, expansion)])

        liked = first_eligible(popular, eligible, POPULAR_CANDIDATES)
        holding = postings.holders(segments, stale, runs, eligible, count + EXACT_CANDIDATES)
        items = _union(holding, liked, content.nearest(meaning, eligible, count))

        best = postings.best_matches(segments, stale, runs, groups, items)
        coverage = rarity[1:] @ best[1:] / max(sum(rarity[1:].tolist()), lsi.NOISE)
        closeness = np.maximum(postings.cosines(content.vectors, items, meaning), 0)
        scores = WHOLE * best[0] + WORDS * coverage**2 + MEANING * closeness + EXPANDED * best[-1]
        scores[items.searchsorted(liked)] += _LIKING[: len(liked)]
        scores *= (closeness >= RELEVANT) | (best[0] + coverage > 0)
        order = strongest(scores, count)
        return items.take(order), scores.take(order)

    def related(self, text: str, count: int) -> list[tuple[str, float]] | None:
        """The terms nearest in meaning, with scores. None if the text has no known term."""
        if not (asked := self._terms_in(words(text))):
            return None
        meaning = self._positions(np.array(asked)).sum(axis=0, keepdims=True)
        lsi.make_unit(meaning)
        others = np.setdiff1d(self._relatable, asked)
        # A rare term may be close by chance, so its cosine is discounted.
        holders = self._vocabulary.holders[others].astype(np.float32)
        scores = self._positions(others) @ meaning[0] * holders / (holders + 1)
        best = strongest(scores * (scores > 0.1), count)
        return [(self._vocabulary.terms[others[each]], float(scores[each])) for each in best]

    def _terms_in(self, found: list[str]) -> list[int]:
        """The words as one term; else each as a term; else the names that they are part of."""
        numbers, phrase = self._vocabulary.numbers, " ".join(found)
        if phrase in numbers:
            return [numbers[phrase]]
        if own := [numbers[word] for word in found if word in numbers]:
            return own
        if not any(map(has_meaning, found)):
            return []
        return [number for name, number in numbers.items() if f" {phrase} " in f" {name} "]

    def _positions(self, terms: NDArray[np.integer]) -> Floats:
        """Rows of UΣ, at unit length."""
        vectors = self._concepts.term_vectors[terms] * self._concepts.strengths
        lsi.make_unit(vectors)
        return vectors

    def _completions(self, sought: list[str], matched: set[int]) -> list[Probe]:
        """A word that matched nothing may be the start of some that do: take the shortest."""
        probes = []
        for group, word in enumerate(sought, 1):
            if group not in matched and len(word) > 2:
                start, stop = bisect(self._words, word), bisect(self._words, word + "\U0010ffff")
                shortest = sorted(self._words[start:stop], key=len)[:COMPLETIONS]
                probes += [(longer, COMPLETED, group) for longer in shortest]
        return probes

    def _expansion(self, meaning: Floats, sought: list[str], group: int) -> list[Probe]:
        """Terms close to the query as a whole, so that a word's other sense brings in none."""
        terms = retrieval.nearest(self._common_index, meaning, self._any_term, 2 * EXPANSIONS)
        cosines = postings.cosines(self._common_vectors, terms, meaning)
        return [
            (self._common_terms[term], cosine, group)
            for term, cosine in zip(terms.tolist(), cosines.tolist(), strict=True)
            if cosine >= RELATED and self._common_terms[term] not in sought
        ][:EXPANSIONS]


def _forms(sought: list[str]) -> list[Probe]:
    probes = []
    for group, word in enumerate(sought, 1):
        probes.append((word, 1.0, group))
        if len(word) > 2 and word.isalpha():
            probes.append((word[:-1] if word.endswith("s") else word + "s", OTHER_NUMBER, group))
    return probes


@lru_cache(64)
def _slots(fields: frozenset[str]) -> tuple[Entries, Floats]:
    """The places to look in, and their worth to the whole query and to one of its words."""
    hashes, rows = [], []
    for field in sorted(fields):
        for (where, part), worth in WORTH.items():
            if where == field or (where is None and (field, part) not in WORTH):
                hashes.append(slot_of(field, part))
                rows.append((0, worth) if part == "word" else (worth, 0))
    return np.array(hashes, np.uint64), np.array(rows, np.float32).reshape(-1, 2).T.copy()


def _look_up(
    segments: postings.Segments, slots: tuple[Entries, Floats], probes: list[Probe]
) -> Runs:
    texts, worth, groups = zip(*probes, strict=True)
    hashes = np.fromiter(hashes_of(texts), np.uint64, len(texts))
    return postings.find_runs(
        segments, hashes, np.array(groups, np.int32), np.array(worth, np.float32), *slots
    )


def _union(*lists: Ints) -> Ints:
    """Ascending. `np.unique` takes several times as long over so few."""
    items = np.concatenate(lists)
    items.sort()
    first = np.ones(len(items), bool)
    np.not_equal(items[1:], items[:-1], out=first[1:])
    return items[first]
