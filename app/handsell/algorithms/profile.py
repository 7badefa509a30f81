"""Where a set of items points: in the factors, in meaning, among terms and among other visitors."""

from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Floats, Ints, inlined, kernel
from handsell.algorithms.fold_in import fold_in
from handsell.algorithms.held import Held
from handsell.algorithms.knowledge import Knowledge, scaled
from handsell.algorithms.links import VIEWS, follow, tally
from handsell.algorithms.taste import TIME, Taste, as_entries
from handsell.algorithms.vectors import directions

PEERS = 25
PEER_VISITS = 1500  # links followed to find them, however long the history
TERMS = 128
WHOLE_ROW = 64  # of an item's terms


class Leads(NamedTuple):
    """Terms or visitors, the strongest first."""

    rows: Ints
    strengths: Floats
    views: Floats


class Profile(NamedTuple):
    taste: Taste
    vector: Floats
    directions: Floats  # a row for each view
    meaning: Floats  # likewise
    terms: Leads
    peers: Leads
    era: int  # of the last event
    stranger: bool  # to the model


@kernel
def profile_of(knowledge: Held[Knowledge], taste: Taste, visitor: int) -> Held[Profile]:
    known = knowledge.value
    era = min(int(np.searchsorted(known.era_ends, taste.facts[0, TIME])), len(known.era_ends) - 1)
    row = _row_of(known, visitor)
    peers, likeness = _peers(known, taste, row, PEER_VISITS, scaled(known, PEERS))
    profile = Profile(
        taste,
        _vector(known, taste),
        directions(known.factors.items, taste.items, taste.views),
        directions(known.meanings, taste.items, taste.views),
        _terms(known, taste),
        Leads(peers, likeness, _peer_views(peers, likeness, known.visitors.eras, era)),
        era,
        row < 0,
    )
    return Held(profile)


@kernel
def vector_of(knowledge: Held[Knowledge], taste: Taste) -> Floats:
    return _vector(knowledge.value, taste)


@kernel
def peers_of(
    knowledge: Held[Knowledge], taste: Taste, visitor: int, count: int
) -> tuple[Ints, Floats]:
    """As a profile's, but sought among far more visitors."""
    known = knowledge.value
    return _peers(known, taste, _row_of(known, visitor), 1000 * PEER_VISITS, count)


@inlined
def depth(known: Knowledge, visits: int, taste: Taste) -> int:
    """How far to go down each item's links, so that a long history costs no more."""
    return max(scaled(known, visits) // len(taste.views), 10)


@inlined
def _row_of(known: Knowledge, visitor: int) -> int:
    keys = known.visitors.keys
    row = int(np.searchsorted(keys, visitor))
    return row if visitor >= 0 and row < len(keys) and keys[row] == visitor else -1


@inlined
def _vector(known: Knowledge, taste: Taste) -> Floats:
    weights, targets = as_entries(known.objective, taste.signed, known.mean_rating)
    return fold_in(known.factors, taste.rated, weights, targets)


@inlined
def _peers(
    known: Knowledge, taste: Taste, own_row: int, visits: int, count: int
) -> tuple[Ints, Floats]:
    """Of each item's newest visitors, those who share most of these items."""
    reach = depth(known, visits, taste)
    scale, scratch = known.visitors.scale, known.scratch
    own = scratch.sums[max(own_row, 0) : own_row + 1]
    own.fill(1)  # as if reached already, so that nobody is their own peer
    peers = follow(
        known.owners, taste.items, taste.strengths, reach, known.not_erased, scale, count, scratch
    )
    own.fill(0)
    return peers


@kernel
def _peer_views(peers: Ints, similarities: Floats, eras: Floats, era: int) -> Floats:
    """Four ways to weigh like-minded visitors: by likeness, sharply by it, alike, and by time."""
    views = np.empty((len(peers), VIEWS), np.float32)
    for each in range(len(peers)):
        likeness = similarities[each]
        views[each, 0], views[each, 1] = likeness, (likeness / similarities[0]) ** 4
        views[each, 2], views[each, 3] = 1, likeness / (1 + abs(eras[peers[each]] - era))
    return views


@inlined
def _terms(known: Knowledge, taste: Taste) -> Leads:
    links, items, scratch, unscaled = known.terms, taste.items, known.scratch, known.damping[:0]
    terms, strengths = follow(
        links,
        items,
        taste.strengths,
        WHOLE_ROW,
        known.everything,
        unscaled,
        scaled(known, TERMS),
        scratch,
    )
    views = np.empty((VIEWS, len(terms)), np.float32)
    tally(links, items, taste.views, WHOLE_ROW, terms, scratch, views)
    return Leads(terms, strengths, views.T.copy())
