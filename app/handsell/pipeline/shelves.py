"""A shelf is data: the tiers that it draws on, each only when those before it have run dry."""

from collections.abc import Callable
from typing import NamedTuple

from handsell.pipeline import candidates, reasons, scoring
from handsell.pipeline.context import Context, Pool


class Tier(NamedTuple):
    propose: Callable[[Context], Pool]
    score: Callable[[Context, Pool], scoring.Scores]
    reasons: reasons.Reasoner
    personal: bool = False


PERSONAL = Tier(candidates.personal, scoring.ranked, reasons.personal, personal=True)
INTERESTS = Tier(
    candidates.interesting, scoring.suitability, reasons.always("interests"), personal=True
)
POPULAR = Tier(candidates.popular, scoring.as_proposed, reasons.always("popular"))
FILLER = Tier(candidates.newest, scoring.nothing, reasons.always("filler"))
COUNTED = Tier(candidates.counted, scoring.as_proposed, reasons.together)

SHELVES: dict[str, tuple[Tier, ...]] = {
    "for-you": (PERSONAL, INTERESTS, POPULAR, FILLER),
    "similar": (Tier(candidates.similar, scoring.likeness, reasons.similar), POPULAR, FILLER),
    "together": (Tier(candidates.neighbours, scoring.as_proposed, reasons.together), COUNTED),
    "popular": (POPULAR, FILLER),
    "trending": (
        Tier(candidates.trending, scoring.as_proposed, reasons.always("trending")),
        POPULAR,
        FILLER,
    ),
    "new": (Tier(candidates.newest, scoring.as_proposed, reasons.always("new")),),
    "recent": (Tier(candidates.recent, scoring.as_proposed, reasons.always("recent"), True),),
    "again": (Tier(candidates.bought, scoring.chance_again, reasons.always("again"), True),),
    "search": (Tier(candidates.matches, scoring.relevance, reasons.always("match")),),
    # Baselines, for tuning and evaluation.
    "factors": (
        Tier(candidates.by_factors, scoring.as_proposed, reasons.always("like_minded"), True),
        POPULAR,
    ),
    "co-occurrence": (
        Tier(candidates.by_cooccurrence, scoring.as_proposed, reasons.always("like_minded"), True),
        POPULAR,
    ),
}
