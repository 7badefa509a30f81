"""Sources add candidates. Each function gives the best eligible ones, whatever the list's length."""

import numpy as np

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.features import affinities
from handsell.algorithms.links import VIEWS, Links, follow, strongest
from handsell.algorithms.retrieval import nearest
from handsell.algorithms.selection import distinct, first_eligible
from handsell.algorithms.taste import BOUGHT, STEPS, Taste
from handsell.model.model import Cooccurrence
from handsell.pipeline.context import UNSCALED, Context, Pool, interactions
from handsell.pipeline.profile import Profile, depth, profile_of, vector_of
from handsell.pipeline.query import NO_ITEMS

POOL = 100  # candidates in one round from a shelf's only source
QUOTAS = {  # and from each of several
    "factors": 70,
    "co-occurrence": 70,
    "next": 70,
    "like-minded": 50,
    "tags": 30,
    "popular": 40,
    "own": 60,
    "content": 30,
    "new": 8,
}
VISITS = 4000  # links that one source follows, however long the history
LAST_ITEMS = 20  # from which "what comes next" is followed
PEER_ITEMS = 80
LEADING_TERMS, TERM_ITEMS = 24, 40
NEWEST = 1000  # of the items added since training
FITTING = 0.15  # the least cosine at which a new item suits a taste
ALL = 2**31 - 1

NOTHING = Pool(NO_ITEMS, {})


def personal(context: Context) -> Pool:
    """From the visitor's history."""
    if not (profile := _profile(context)):
        return NOTHING
    arrays, taste, peers = context.arrays, profile.taste, profile.peers
    sources = _related(context, profile, rounded_out=False)
    last = taste.views[:LAST_ITEMS, 2].copy()
    sources["next"] = _follow(context, arrays.after, taste.items, last, ALL, "next")
    sources["like-minded"] = _follow(
        context,
        arrays.by_visitor.members,
        peers.rows,
        peers.similarities,
        PEER_ITEMS,
        "like-minded",
    )
    sources["own"] = first_eligible(taste.items, context.eligible, QUOTAS["own"])
    if not any(map(len, sources.values())):
        return NOTHING

    popular = context.catalog.popularity.popular
    sources["popular"] = first_eligible(popular, context.eligible, QUOTAS["popular"])
    if context.query.text:
        sources["interests"] = matches(context).items
    for number, boost in enumerate(context.query.boosts, 1):
        boosted = context.eligible & boost.items
        sources[f"boost {number}"] = nearest(arrays.index, profile.vector, boosted, QUOTAS["tags"])
    if context.query.candidates is not None:
        sources["candidates"] = first_eligible(context.query.candidates, context.eligible, 1000)
    elif len(sources["popular"]) < QUOTAS["popular"]:  # so little is eligible that all may compete
        sources["catalogue"] = first_eligible(context.catalog.newest, context.eligible, POOL)
    return _united(context, sources)


def similar(context: Context) -> Pool:
    """From the items on the page."""
    if not (context.model and len(context.query.items)):
        return NOTHING
    if not context.profile:
        taste = _page(context)
        if not len(taste.items):
            return NOTHING
        context.profile = profile_of(context, taste)
    return _united(context, _related(context, context.profile, rounded_out=True))


def neighbours(context: Context) -> Pool:
    """What shares baskets with the items on the page, as far as the model lists it."""
    if not context.model:
        return NOTHING
    items = _distinct(context, context.query.items)
    ones = np.ones(len(items), np.float32)
    links = baskets(context).neighbours
    return _only("co-occurrence", *_best(context, links, items, ones, ALL, POOL))


def counted(context: Context) -> Pool:
    """Uᵀ(Uq): exactly how many baskets each item shares with those on the page."""
    if not context.model:
        return NOTHING
    table, items = baskets(context), _distinct(context, context.query.items)
    ones, everything = np.ones(len(items), np.float32), context.everything
    found = follow(table.groups, items, ones, ALL, everything, UNSCALED, ALL, context.scratch)
    return _only("co-occurrence", *_best(context, table.members, *found, ALL, POOL))


def matches(context: Context) -> Pool:
    content, text = context.catalog.content, context.query.text
    if not (content and text):
        return NOTHING
    return _only("text", *content.search(text, context.eligible, POOL, context.query.visible))


def popular(context: Context) -> Pool:
    popularity = context.catalog.popularity
    items = first_eligible(popularity.popular, context.eligible, POOL)
    return _only("popular", items, popularity.scores[items])


def trending(context: Context) -> Pool:
    popularity = context.catalog.popularity
    items = first_eligible(popularity.trending, context.eligible, POOL)
    return _only("trending", items, popularity.trend[items])


def newest(context: Context) -> Pool:
    items = first_eligible(context.catalog.newest, context.eligible, POOL)
    days = np.nan_to_num((context.query.at - context.catalog.born[items]) / 86_400, nan=np.inf)
    return _only("catalogue", items, 1 / (1 + days.clip(0)))


def recent(context: Context) -> Pool:
    taste = context.taste
    rows = np.flatnonzero(context.eligible[taste.items])[:POOL]
    return _only("own", taste.items[rows], 1 / (1 + taste.facts[rows, STEPS]))


def bought(context: Context) -> Pool:
    taste = context.taste
    rows = np.flatnonzero(context.eligible[taste.items] & (taste.facts[:, BOUGHT] > 0))[: 5 * POOL]
    if len(rows):
        _profile(context)
    return _only("own", taste.items[rows], 1 / (1 + taste.facts[rows, STEPS]))


def by_factors(context: Context) -> Pool:
    """A baseline."""
    if not len(context.taste.items):
        return NOTHING
    arrays, vector = context.arrays, vector_of(context, context.taste)
    items = nearest(arrays.index, vector, context.eligible, POOL)
    return _only("factors", items, np.exp(arrays.factors.items[items] @ vector))


def by_cooccurrence(context: Context) -> Pool:
    """A baseline."""
    taste, arrays = context.taste, context.arrays
    links, weights = arrays.by_visitor.neighbours, taste.views[:, 0].copy()
    found = _best(context, links, taste.items, weights, ALL, POOL, arrays.damping)
    return _only("co-occurrence", *found)


def baskets(context: Context) -> Cooccurrence:
    return context.arrays.by_basket or context.arrays.by_visitor


def _profile(context: Context) -> Profile | None:
    if not context.profile and context.model and len(context.taste.items):
        context.profile = profile_of(context, context.taste)
    return context.profile


def _page(context: Context) -> Taste:
    return context.taste_of(interactions(context.query.items, context.query.at))


def _related(context: Context, profile: Profile, *, rounded_out: bool) -> dict[str, Ints]:
    """By behaviour and by text. A search of all meanings costs as much as that of the factors, so
    unless `rounded_out` it waits until behaviour has little to say."""
    arrays, taste, eligible = context.arrays, profile.taste, context.eligible
    links, reach = arrays.by_visitor.neighbours, depth(VISITS, taste)
    sources = {
        "factors": nearest(arrays.index, profile.vector, eligible, QUOTAS["factors"]),
        "co-occurrence": _follow(
            context, links, taste.items, taste.strengths, reach, "co-occurrence", arrays.damping
        ),
    }
    content, text = context.catalog.content, profile.text
    if content and text and len(text.terms):
        leading = text.strengths[:LEADING_TERMS]
        sources["tags"] = _follow(context, arrays.by_term, text.terms, leading, TERM_ITEMS, "tags")
        if rounded_out or len(sources["co-occurrence"]) < QUOTAS["content"]:
            sources["content"] = content.nearest(text.directions[1], eligible, QUOTAS["content"])
        new = np.concatenate([content.newcomers[-NEWEST:], arrays.unproven])
        new = first_eligible(new, eligible, len(new))
        cosines = np.zeros((VIEWS, len(new)), np.float32)
        affinities(content.vectors, new, text.directions, text.directions[0], cosines)
        sources["new"] = new[strongest(cosines[1] - np.float32(FITTING), QUOTAS["new"])]
    return sources


def _best(
    context: Context,
    links: Links,
    rows: Ints,
    strengths: Floats,
    reach: int,
    count: int,
    scale: Floats = UNSCALED,
) -> tuple[Ints, Floats]:
    return follow(links, rows, strengths, reach, context.eligible, scale, count, context.scratch)


def _follow(
    context: Context,
    links: Links,
    rows: Ints,
    strengths: Floats,
    reach: int,
    source: str,
    scale: Floats = UNSCALED,
) -> Ints:
    return _best(context, links, rows, strengths, reach, QUOTAS[source], scale)[0]


def _distinct(context: Context, items: Ints) -> Ints:
    return distinct(items, context.slots)


def _only(source: str, items: Ints, strengths: Floats) -> Pool:
    return Pool(items, {source: items}, strengths)


def _united(context: Context, sources: dict[str, Ints]) -> Pool:
    return Pool(_distinct(context, np.concatenate(list(sources.values()))), sources)
