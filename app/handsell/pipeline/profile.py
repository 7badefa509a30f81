"""Where a set of items points: in the factors, in meaning, among terms and among other visitors."""

from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.algorithms.features import directions, peer_views
from handsell.algorithms.fold_in import fold_in
from handsell.algorithms.links import VIEWS, follow, tally
from handsell.algorithms.taste import TIME, Taste, as_entries
from handsell.model.model import Model
from handsell.pipeline.context import UNSCALED, Context

PEERS = 50
PEER_VISITS = 4000  # links followed to find them, however long the history
TERMS = 64
WHOLE_ROW = 64  # of an item's terms


class Text(NamedTuple):
    directions: Floats  # a row for each view
    terms: Ints  # the strongest first
    strengths: Floats
    views: Floats


class Peers(NamedTuple):
    rows: Ints  # the most alike first
    similarities: Floats
    views: Floats


class Profile(NamedTuple):
    taste: Taste
    vector: Floats
    directions: Floats
    text: Text | None
    peers: Peers
    era: int  # of the last event
    row: int  # the visitor's own in the model, or -1


def profile_of(context: Context, taste: Taste) -> Profile:
    arrays = context.arrays
    era = min(int(arrays.era_ends.searchsorted(taste.facts[0, TIME])), len(arrays.era_ends) - 1)
    keys = arrays.visitors.keys
    row = int(keys.searchsorted(context.visitor))
    if context.visitor < 0 or row == len(keys) or keys[row] != context.visitor:
        row = -1
    rows, similarities = find_peers(context, taste, row, PEERS)
    return Profile(
        taste,
        vector_of(context, taste),
        directions(arrays.factors.items, taste.items, taste.views),
        _text(context, taste),
        Peers(rows, similarities, peer_views(rows, similarities, arrays.visitors.eras, era)),
        era,
        row,
    )


def vector_of(context: Context, taste: Taste) -> Floats:
    assert context.model
    manifest = context.model.manifest
    entries = as_entries(manifest.settings.objective, taste.signed, manifest.mean_rating)
    return fold_in(context.arrays.factors, taste.rated, *entries)


def find_peers(context: Context, taste: Taste, own_row: int, count: int) -> tuple[Ints, Floats]:
    """The visitors who share most of these items, rare ones above all."""
    assert context.model
    arrays = context.arrays
    rows, similarities = follow(
        arrays.by_visitor.groups,
        taste.items,
        taste.strengths,
        depth(PEER_VISITS, taste),
        _not_erased(context.model, context.catalog.erased),
        arrays.visitors.scale,
        count + 1,
        context.scratch,
    )
    others = rows != own_row
    return rows[others][:count], similarities[others][:count]


def depth(visits: int, taste: Taste) -> int:
    """How far to go down each item's links, so that a long history costs no more."""
    return max(visits // len(taste.views), 10)


def _text(context: Context, taste: Taste) -> Text | None:
    content = context.catalog.content
    if not content:
        return None
    links, scratch = content.term_links, context.scratch
    terms, strengths = follow(
        links, taste.items, taste.strengths, WHOLE_ROW, context.everything, UNSCALED, TERMS, scratch
    )
    views = np.empty((VIEWS, len(terms)), np.float32)
    tally(links, taste.items, taste.views, WHOLE_ROW, terms, scratch, views)
    towards = directions(content.vectors, taste.items, taste.views)
    return Text(towards, terms, strengths, views.T.copy())


_masks: WeakKeyDictionary[Model, tuple[object, Mask]] = WeakKeyDictionary()


def _not_erased(model: Model, erased: Collection[int]) -> Mask:
    known = _masks.get(model)
    if known is None or known[0] is not erased:
        known = _masks[model] = erased, ~np.isin(model.arrays.visitors.keys, list(erased))
    return known[1]
