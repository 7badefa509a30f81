"""Reading items' text, into terms that carry meaning and postings that find exact words."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Ints
from handsell.algorithms.postings import Entries, entries_of
from handsell.catalog.columns import Hashes, Rows, hash_of, hashes_of
from handsell.catalog.table import Table, seconds
from handsell.catalog.words import has_meaning, words
from handsell.items import composed

# A word of a value; a whole value; or a title up to its subtitle or series.
Part = Literal["word", "whole", "lead"]

CODE = "#"  # starts a term that is no word, such as a category's number
NAME_WORDS = 5  # a longer value is prose
TITLE_WEIGHT = 2.0
NAME_WEIGHT = 2.0
NAME_WORD_WEIGHT = 0.5

_SUBTITLE = re.compile(r"[:(\[]| - ")
_SEPARATOR = re.compile(r"[,;|>]")


class Reading(NamedTuple):
    terms: list[str]
    counts: csr_array  # the items read, by those terms
    postings: Entries


class _Passage(NamedTuple):
    terms: list[str]
    weights: list[float]
    hashes: list[int]


@lru_cache(4096)
def slot_of(field: str, part: Part) -> int:
    return hash_of(f"{part}:{field}")


def text_fields(table: Table) -> list[str]:
    return sorted(table.texts.keys() - {"group_id"})


def fingerprints(table: Table, rows: Rows) -> Hashes:
    """They change with an item's text and with nothing else."""
    salted = (
        table.texts[field].digests[rows] * np.uint64(hash_of(field) | 1)
        for field in text_fields(table)
    )
    return sum(salted, np.zeros(1, np.uint64))


def read(table: Table, keys: Ints) -> Reading:
    fields = text_fields(table)
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    terms, weights, hashes = array("i"), array("f"), array("Q")
    term_ends, hash_ends = array("i", [0]), array("q", [0])
    for key in keys.tolist():
        document = table.document(key)
        for field in fields:
            for passage in _passages(field, document.get(field)):
                terms.extend(map(numbers.__getitem__, passage.terms))
                weights.fromlist(passage.weights)
                hashes.fromlist(passage.hashes)
        term_ends.append(len(terms))
        hash_ends.append(len(hashes))
    arrays = tuple(map(np.asarray, (weights, terms, term_ends)))
    counts = csr_array(arrays, shape=(len(keys), len(numbers)))
    counts.sum_duplicates()
    postings = entries_of(np.asarray(hashes, np.uint64), np.repeat(keys, np.diff(hash_ends)))
    return Reading(list(numbers), counts, postings)


def _passages(field: str, value: str | list[str] | None) -> Iterator[_Passage]:
    if not value:
        return
    if not isinstance(value, str):
        yield from (_name(field, name, True) for name in value)
    elif field == "title":
        yield _title(value)
    elif field == "description" or len(value) > 120:
        yield _prose(field, words(value), 1)
    elif "/" in value and " " not in value:  # an address, which may hold commas
        yield _prose(field, words(value), NAME_WORD_WEIGHT)
    elif seconds(value) is None:
        yield from (_name(field, name, False) for name in _SEPARATOR.split(value))


def _prose(field: str, found: list[str], weight: float) -> _Passage:
    terms, slot = list(filter(has_meaning, found)), slot_of(field, "word")
    hashes = [hashed ^ slot for hashed in hashes_of(set(found))]
    return _Passage(terms, [weight] * len(terms), hashes)


def _title(title: str) -> _Passage:
    found = words(title)
    passage = _prose("title", found, TITLE_WEIGHT)
    passage.hashes.append(
        hash_of("".join(found) or composed(title.strip())) ^ slot_of("title", "whole")
    )
    if subtitle := _SUBTITLE.search(title, 1):
        lead = "".join(words(title[: subtitle.start()]))
        passage.hashes.append(hash_of(lead) ^ slot_of("title", "lead"))
    return passage


@lru_cache(2**14)
def _name(field: str, name: str, listed: bool) -> _Passage:
    """A tag, author or category is one term. Outside a list, its words count a little too."""
    found = words(name)
    if not found:
        return _Passage([], [], [])
    if len(found) > NAME_WORDS:
        passage = _prose(field, found, 1)
    else:
        passage = _prose(field, found, NAME_WORD_WEIGHT)
        term = " ".join(found) if passage.terms else f"{CODE}{hash_of(field):x} {' '.join(found)}"
        if listed:
            passage = _Passage([], [], passage.hashes)
        passage.terms.append(term)
        passage.weights.append(NAME_WEIGHT)
    passage.hashes.append(hash_of("".join(found)) ^ slot_of(field, "whole"))
    return passage
