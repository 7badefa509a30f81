"""What training learnt from the catalogue's text. Arrays by item end in spare rows of zeros."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import ByItem, Floats, Ints, ItemKeys
from handsell.algorithms.lsi import Concepts
from handsell.algorithms.postings import Entries
from handsell.algorithms.retrieval import Index


class ContentSpace(NamedTuple):
    vocabulary: NDArray[np.uint8]  # the terms, commonest first, as lines of UTF-8
    holders: Ints  # how many items have each term
    described: float  # how many items have any
    concepts: Concepts
    typical_share: float  # of an item's text, held by the concepts

    fingerprints: ByItem  # of the text that was read, so that any later edit is noticed
    vectors: ByItem
    meanings: ByItem  # their directions, at a byte for each number
    terms: ByItem
    term_weights: ByItem
    topics: ByItem  # from 1
    vector_index: Index

    topic_centres: Floats
    topic_terms: Ints  # a row for each topic, most telling first, padded with -1

    postings: Entries
    posted_items: ItemKeys  # the key of each item that the postings number
