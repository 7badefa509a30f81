"""Every feature of every candidate. Requests and the ranker's training both come through here."""

from datetime import datetime

import numpy as np

from handsell.algorithms import features as fill
from handsell.algorithms.arrays import Floats
from handsell.algorithms.links import gather, tally
from handsell.algorithms.taste import TIME
from handsell.model.model import FIRST_ERA, FIRST_HOUR, FIRST_WEEKDAY, TRAITS
from handsell.pipeline.candidates import LAST_ITEMS, PEER_ITEMS, VISITS
from handsell.pipeline.context import Context, Pool
from handsell.pipeline.profile import WHOLE_ROW, depth

WEEK = 7 * 86_400
NEIGHBOURS_BACK = 32  # of each candidate's own


def _views(name: str) -> list[str]:
    return [f"{name}_{view}" for view in ("whole", "recent", "latest", "last")]


_EVIDENCE = {
    "alike": [*_views("alike"), "alike_strongest"],
    "basket": _views("basket"),
    "after": _views("after"),
    "before": _views("before"),
    "peers": ["peers", "peers_closest", "peers_number", "peers_of_the_time"],
    "back": ["back_whole", "back_recent", "back_alike", "back_factors"],
    "terms": _views("terms"),
    "factors": [*_views("factors"), "factors"],
}
_PLAIN = {
    "content": _views("content"),
    "traits": [*TRAITS, "era", "era_before", "hour", "weekday"],
    "numbers": [f"number_{field}{part}" for field in range(4) for part in ("", "_gap")],
    "own": [
        *("own", "own_amount", "own_steps", "own_days", "own_type", "own_bought"),
        *("history_items", "history_moments", "last_type", "last_days"),
    ],
    "request": ["popular_now", "stranger", "constant"],
}
_RELATIVE = [f"{name}_relative" for names in _EVIDENCE.values() for name in names]
_BLOCKS = _EVIDENCE | {"relative": _RELATIVE} | _PLAIN

NAMES = [name for names in _BLOCKS.values() for name in names]
ROW = {name: row for row, name in enumerate(NAMES)}
_ROWS = {block: slice(ROW[names[0]], ROW[names[-1]] + 1) for block, names in _BLOCKS.items()}


def describe(context: Context, pool: Pool) -> Floats:
    """A row for each of NAMES and a column for each candidate. Zero means nothing is known."""
    assert context.model
    assert context.profile
    arrays, profile, catalog = context.arrays, context.profile, context.catalog
    items, scratch, taste, peers = pool.items, context.scratch, profile.taste, profile.peers
    out = pool.features = np.zeros((len(NAMES), len(items)), np.float32)
    seen, views, last = taste.items, taste.views, taste.views[:LAST_ITEMS]
    reach, neighbours = depth(VISITS, taste), arrays.by_visitor.neighbours

    pool.causes = tally(neighbours, seen, views, reach, items, scratch, out[_ROWS["alike"]])
    if arrays.by_basket:
        tally(arrays.by_basket.neighbours, seen, views, reach, items, scratch, out[_ROWS["basket"]])
    tally(arrays.after, seen, last, 100, items, scratch, out[_ROWS["after"]])
    tally(arrays.before, seen, last, 100, items, scratch, out[_ROWS["before"]])
    members = arrays.by_visitor.members
    tally(members, peers.rows, peers.views, PEER_ITEMS, items, scratch, out[_ROWS["peers"]])
    vectors = arrays.factors.items
    fill.affinities(vectors, items, profile.directions, profile.vector, out[_ROWS["factors"]])
    np.maximum(out[_ROWS["factors"]], 0, out=out[_ROWS["factors"]])

    # From the other side: how much of each candidate's own neighbourhood is history, or promising.
    marks = np.zeros((len(items) + len(views), 4), np.float32)
    marks[: len(items), 2], marks[: len(items), 3] = out[ROW["alike_whole"]], out[ROW["factors"]]
    marks[len(items) :, :2] = views[:, :2]
    marked = np.concatenate([items, seen[: len(views)]])
    gather(neighbours, items, NEIGHBOURS_BACK, marked, marks, scratch, out[_ROWS["back"]])

    if catalog.content and (text := profile.text):
        links, vectors = catalog.content.term_links, catalog.content.vectors
        gather(links, items, WHOLE_ROW, text.terms, text.views, scratch, out[_ROWS["terms"]])
        fill.affinities(vectors, items, text.directions, text.directions[0], out[_ROWS["content"]])
    fill.compress(out[: len(_RELATIVE)], out[_ROWS["relative"]])

    local = datetime.fromtimestamp(context.query.at, context.query.zone)
    era = FIRST_ERA + profile.era
    moment = era, max(era - 1, FIRST_ERA), FIRST_HOUR + local.hour, FIRST_WEEKDAY + local.weekday()
    picked = np.array((*range(len(TRAITS)), *moment), np.int32)
    fill.columns(arrays.traits, items, picked, out[_ROWS["traits"]])
    if scales := context.model.manifest.number_scales:
        fill.numbers(catalog.numbers(scales), items, seen, taste.strengths, out[_ROWS["numbers"]])
    # Time stands still a week after the last that is known, or an old export would look all alike.
    now = min(context.query.at, max(arrays.era_ends[-1], taste.facts[0, TIME]) + WEEK)
    fill.own(items, seen, taste.facts, float(now), context.slots, out[_ROWS["own"]])
    fill.popularity(
        catalog.popularity.scores, catalog.popularity.popular, items, out[ROW["popular_now"]]
    )
    out[ROW["stranger"]], out[ROW["constant"]] = profile.row < 0, 1
    return out
