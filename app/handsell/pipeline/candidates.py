"""Sources add candidates. Each gives the best eligible ones, whatever the list's length."""

import numpy as np

from handsell.algorithms.arrays import Floats, Ints, Mask
from handsell.algorithms.links import Links, follow
from handsell.algorithms.profile import vector_of
from handsell.algorithms.retrieval import nearest
from handsell.algorithms.selection import distinct, first_eligible
from handsell.algorithms.sources import ALIKE, POPULAR, SOURCES, propose, widest_quotas
from handsell.algorithms.taste import BOUGHT, STEPS
from handsell.algorithms.vectors import directions
from handsell.model.model import Cooccurrence
from handsell.pipeline.context import UNSCALED, Context, Pool
from handsell.pipeline.query import NO_ITEMS

POOL = 100  # candidates in one round from a shelf's only source
CONTENT, BOOSTED = 30, 30  # and from these, beside other sources
BASKETS = 5000
MOST_INTERESTS = 8  # any further ones are sought together with the last
ALL = 2**31 - 1

NOTHING = Pool(NO_ITEMS, NO_ITEMS, {})


def personal(context: Context) -> Pool:
    """From the visitor's history."""
    if not context.has_profile:
        return NOTHING
    query, eligible, quotas = context.query, context.eligible.mask, context.arrays.quotas
    pool = _proposed(context, quotas, personal=True)
    # A search of all meanings costs as much as that of the factors, so it waits until it is needed.
    if pool.counts["co-occurrence"] < min(CONTENT, quotas.item(ALIKE)):
        _add_content(context, pool)
    if len(pool.proposed) == pool.counts["popular"]:
        return NOTHING

    if query.text:
        _add(context, pool, "interests", interesting(context).items)
    for number, boost in enumerate(query.boosts, 1):
        _add(
            context, pool, f"boost {number}", _nearest(context, eligible & boost.items, BOOSTED)[0]
        )
    if query.candidates is not None:
        _add(context, pool, "candidates", first_eligible(query.candidates, eligible, 1000))
    elif pool.counts["popular"] < quotas.item(POPULAR):  # so few are eligible that all may compete
        _add(context, pool, "catalogue", first_eligible(context.catalog.newest, eligible, POOL))
    return pool


def similar(context: Context) -> Pool:
    """From the items on the page."""
    if not context.has_profile:
        return NOTHING
    assert context.model
    pool = _proposed(
        context, widest_quotas(context.model.manifest.settings.factors), personal=False
    )
    _add_content(context, pool)
    return pool


def neighbours(context: Context) -> Pool:
    """What shares baskets with the items on the page, as far as the model lists it."""
    if not context.model:
        return NOTHING
    items = _distinct(context, context.query.items)
    ones = np.ones(len(items), np.float32)
    links = baskets(context).neighbours
    return _only("co-occurrence", *_best(context, links, items, ones, ALL, POOL))


def counted(context: Context) -> Pool:
    """Uᵀ(Uq): how many baskets each item shares with those on the page.

    It is exact where the count is what was asked for, and else reads only the latest baskets.
    """
    if not context.model:
        return NOTHING
    table, items = baskets(context), _distinct(context, context.query.items)
    spans, groups, _ = table.groups
    most = ALL if context.query.by_count else max(BASKETS // max(len(items), 1), 20)
    rows = [groups[a:b][:most] for a, b in spans[items[items < len(spans)]]]
    holding = np.concatenate([NO_ITEMS, *rows])
    ones = np.ones(len(holding), np.float32)
    return _only("co-occurrence", *_best(context, table.members, holding, ones, ALL, POOL))


def matches(context: Context) -> Pool:
    """For the words of a search."""
    return _only("text", *_search(context, context.query.text))


def interesting(context: Context) -> Pool:
    """For the visitor's interests. Each is sought by itself, or the rarest would drown the rest."""
    interests = [*filter(None, map(str.strip, context.query.text.split(",", MOST_INTERESTS - 1)))]
    if not interests:
        return NOTHING
    found, strengths = zip(*(_search(context, words) for words in interests), strict=True)
    items, places = np.unique(np.concatenate(found), return_inverse=True)
    shares = np.concatenate([its / its.max(initial=1e-9) for its in strengths]) / len(interests)
    return _only("text", items, np.bincount(places, shares, len(items)).astype(np.float32))


def popular(context: Context) -> Pool:
    popularity = context.catalog.popularity
    items = first_eligible(popularity.popular, context.eligible.mask, POOL)
    return _only("popular", items, popularity.scores[items])


def trending(context: Context) -> Pool:
    popularity = context.catalog.popularity
    items = first_eligible(popularity.trending, context.eligible.mask, POOL)
    return _only("trending", items, popularity.trend[items])


def newest(context: Context) -> Pool:
    items = first_eligible(context.catalog.newest, context.eligible.mask, POOL)
    days = np.nan_to_num((context.query.at - context.catalog.born[items]) / 86_400, nan=np.inf)
    return _only("catalogue", items, 1 / (1 + days.clip(0)))


def recent(context: Context) -> Pool:
    taste = context.taste
    rows = np.flatnonzero(context.eligible.mask[taste.items])[:POOL]
    return _only("own", taste.items[rows], 1 / (1 + taste.facts[rows, STEPS]))


def bought(context: Context) -> Pool:
    taste = context.taste
    wanted = context.eligible.mask[taste.items] & (taste.facts[:, BOUGHT] > 0)
    rows = np.flatnonzero(wanted)[: 5 * POOL]
    return _only("own", taste.items[rows], 1 / (1 + taste.facts[rows, STEPS]))


def by_factors(context: Context) -> Pool:
    """A baseline."""
    if not len(context.taste.items):
        return NOTHING
    items, vector = _nearest(context, context.eligible.mask, POOL)
    return _only("factors", items, np.exp(context.arrays.factors.items[items] @ vector))


def by_cooccurrence(context: Context) -> Pool:
    """A baseline."""
    taste, arrays = context.taste, context.arrays
    links, weights = arrays.by_visitor.neighbours, taste.views[:, 0].copy()
    found = _best(context, links, taste.items, weights, ALL, POOL, arrays.damping)
    return _only("co-occurrence", *found)


def baskets(context: Context) -> Cooccurrence:
    return context.arrays.by_basket or context.arrays.by_visitor


def _proposed(context: Context, quotas: Ints, *, personal: bool) -> Pool:
    items, proposed, sizes = propose(
        context.knowledge, context.profile, context.eligible.mask, quotas, personal
    )
    return Pool(items, proposed, dict(zip(SOURCES, sizes, strict=True)))


def _add(context: Context, pool: Pool, source: str, items: Ints) -> None:
    pool.proposed, pool.counts[source] = np.concatenate([pool.proposed, items]), len(items)
    pool.items = _distinct(context, pool.proposed)


def _add_content(context: Context, pool: Pool) -> None:
    if content := context.catalog.content:
        lately = directions(content.meanings, context.subject.items, context.subject.views)[1]
        _add(context, pool, "content", content.nearest(lately, context.eligible.mask, CONTENT))


def _search(context: Context, words: str) -> tuple[Ints, Floats]:
    catalog, query = context.catalog, context.query
    if not catalog.content:
        return NO_ITEMS, UNSCALED
    popular, hidden = catalog.popularity.popular, catalog.hidden(query.at)
    return catalog.content.search(
        words, context.eligible.mask, POOL, query.visible, popular, hidden
    )


def _nearest(context: Context, among: Mask, count: int) -> tuple[Ints, Floats]:
    """The items that best fit the visitor's vector, and that vector."""
    vector = vector_of(context.knowledge, context.taste)
    return nearest(context.arrays.factor_index, vector, among, count), vector


def _best(
    context: Context,
    links: Links,
    rows: Ints,
    strengths: Floats,
    reach: int,
    count: int,
    scale: Floats = UNSCALED,
) -> tuple[Ints, Floats]:
    return follow(
        links, rows, strengths, reach, context.eligible.mask, scale, count, context.scratch
    )


def _distinct(context: Context, items: Ints) -> Ints:
    return distinct(items, context.slots)


def _only(source: str, items: Ints, strengths: Floats) -> Pool:
    return Pool(items, items, {source: len(items)}, strengths)
