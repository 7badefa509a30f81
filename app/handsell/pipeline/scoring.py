"""Scorers score. Each gives the logarithm of a score, so that re-ranking can add to it."""

from datetime import datetime

import numpy as np

from handsell.algorithms.arrays import Doubles, Floats
from handsell.algorithms.features import NAMES, ROW, features_of
from handsell.algorithms.ranker import Ranker
from handsell.algorithms.selection import log_shares, look_up
from handsell.pipeline import candidates
from handsell.pipeline.context import Context, Pool

Scores = Doubles


def _blend(**weights: float) -> Ranker:
    row = np.zeros(len(NAMES), np.float32)
    row[[ROW[name] for name in weights]] = list(weights.values())
    return Ranker.linear(row)


# For data too small to learn from.
BLEND = _blend(
    factors_relative=2.5,
    alike_recent_relative=2,
    after_latest_relative=1,
    peers_relative=1,
    terms_recent_relative=1,
    content_recent=1.5,
    popular_now=0.5,
    own_amount=1,
    own_steps=0.5,
)
SURE = 10  # an item with this many visitors is known half by behaviour and half by its text


def describe(context: Context, pool: Pool) -> Floats:
    query = context.query
    local = datetime.fromtimestamp(query.at, query.zone)
    pool.features, pool.causes = features_of(
        context.knowledge, context.profile, pool.items, float(query.at), local.hour, local.weekday()
    )
    return pool.features


def ranked(context: Context, pool: Pool) -> Scores:
    """Each candidate's share of the visitor's next choices, were those all among the pool."""
    ranker = _ranker(context)
    logits, pool.leeway = ranker.score(describe(context, pool)), ranker.leeway
    if context.query.text:
        interests = candidates.interesting(context)
        logits += 2 * look_up(pool.items, interests.items, interests.strengths, context.slots)
    return log_shares(logits)


def likeness(context: Context, pool: Pool) -> Scores:
    """Behaviour where both items have enough of it, and text where they have not."""
    assert context.model
    out = describe(context, pool)
    behaviour = 0.6 * out[ROW["alike_whole_relative"]] ** 2 + 0.4 * out[ROW["factors_whole"]] ** 4
    # Shared rare terms lead: a short title can be close among the concepts by one chance word.
    meaning = 0.25 * out[ROW["content_whole"]].clip(0) + 0.75 * out[ROW["terms_whole"]] ** 4
    on_page = context.model.visitors_of(context.query.items).sum()
    visitors = np.minimum(context.model.visitors_of(pool.items), on_page)
    trust = 0.7 * visitors / (visitors + SURE) if meaning.any() else 1
    return 3 * _log(trust * behaviour + (1 - trust) * meaning)


def relevance(context: Context, pool: Pool) -> Scores:
    """A search's matches, with near ties settled by the visitor's taste."""
    scores = 4 * _log(pool.strengths)
    if context.has_profile:
        logits = _ranker(context).score(describe(context, pool))
        scores += 0.4 * np.tanh((logits - logits.max()) / 3)
    return scores


def suitability(context: Context, pool: Pool) -> Scores:
    """Matches for a newcomer's interests, the well-liked among them first."""
    votes = context.catalog.popularity.scores
    known = pool.items[pool.items < len(votes)]
    liked = look_up(pool.items, known, votes[known], context.slots)
    return log_shares((4 * _log(pool.strengths) + 0.3 * np.log1p(liked)).astype(np.float32))


def chance_again(context: Context, pool: Pool) -> Scores:
    return ranked(context, pool) if context.has_profile else as_proposed(context, pool)


def as_proposed(context: Context, pool: Pool) -> Scores:
    return _log(pool.strengths)


def nothing(context: Context, pool: Pool) -> Scores:
    return _log(np.zeros(len(pool.items), np.float32))


def _ranker(context: Context) -> Ranker:
    arrays, query = context.arrays, context.query
    if query.shelf == "again":
        return arrays.repeat_ranker or BLEND
    return (arrays.repeat_ranker if query.repeats else None) or arrays.ranker or BLEND


def _log(strengths: Floats) -> Scores:
    return np.log(np.maximum(strengths, 1e-12, dtype=np.float64))
