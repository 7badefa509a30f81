"""The candidate sources that draw on a profile. Each gives its best eligible items."""

import numpy as np

from handsell.algorithms.arrays import Floats, Ints, Mask, inlined, kernel
from handsell.algorithms.held import Held
from handsell.algorithms.knowledge import Knowledge, breadth_of
from handsell.algorithms.links import VIEWS, Links, follow, strongest
from handsell.algorithms.profile import Profile, depth
from handsell.algorithms.retrieval import nearest
from handsell.algorithms.selection import distinct, first_eligible
from handsell.algorithms.vectors import affinities

SOURCES = ("factors", "co-occurrence", "tags", "new", "next", "like-minded", "own", "popular")
FACTORS, ALIKE, TAGS, NEW, NEXT, LIKE_MINDED, OWN, POPULAR = range(len(SOURCES))
VISITS = 3000  # links that one source follows, however long the history
LAST_ITEMS, NEXT_ITEMS = 20, 60  # from which "what comes next" is followed, and how far
PEER_ITEMS = 50
LEADING_TERMS, TERM_ITEMS = 24, 40
FITTING = 0.15  # the least cosine at which a new item suits a taste


def widest_quotas(factors: int) -> Ints:
    """How many each of SOURCES proposes, before training trims them."""
    wide = breadth_of(factors)
    return np.array([56 * wide, 56 * wide, 20 * wide, 8, 56 * wide, 30 * wide, 60, 48], np.int32)


@kernel
def propose(
    knowledge: Held[Knowledge], held: Held[Profile], eligible: Mask, quotas: Ints, personal: bool
) -> tuple[Ints, Ints, tuple[int, ...]]:
    """The pool; what each of SOURCES proposed, end to end; and how many each did.

    The last four draw on a visitor, and have nothing for the items of a page.
    """
    known, profile, none = knowledge.value, held.value, np.empty(0, np.int32)
    taste, terms, peers = profile.taste, profile.terms, profile.peers
    unscaled = known.damping[:0]

    def best(
        links: Links, rows: Ints, strengths: Floats, reach: int, scale: Floats, source: int
    ) -> Ints:
        count = int(quotas[source])
        return follow(links, rows, strengths, reach, eligible, scale, count, known.scratch)[0]

    reach, leading = depth(known, VISITS, taste), terms.strengths[:LEADING_TERMS]
    factors = nearest(known.factor_index, profile.vector, eligible, int(quotas[FACTORS]))
    alike = best(known.alike, taste.items, taste.strengths, reach, known.damping, ALIKE)
    tags = best(known.by_term, terms.rows, leading, TERM_ITEMS, unscaled, TAGS)
    new = _fitting(known, profile, eligible, int(quotas[NEW]))
    following = liked = own = popular = none
    if personal:
        last = taste.views[:LAST_ITEMS, 2].copy()
        following = best(known.after, taste.items, last, NEXT_ITEMS, unscaled, NEXT)
        liked = best(
            known.belongings, peers.rows, peers.strengths, PEER_ITEMS, unscaled, LIKE_MINDED
        )
        own = first_eligible(taste.items, eligible, int(quotas[OWN]))
        popular = first_eligible(known.popular, eligible, int(quotas[POPULAR]))

    proposed = np.concatenate((factors, alike, tags, new, following, liked, own, popular))
    sizes = len(factors), len(alike), len(tags), len(new), len(following), len(liked), len(own)
    return distinct(proposed, known.scratch.slots), proposed, (*sizes, len(popular))


@inlined
def _fitting(known: Knowledge, profile: Profile, eligible: Mask, count: int) -> Ints:
    """The new items whose text best suits the taste."""
    new = first_eligible(known.new, eligible, len(known.new))
    cosines = np.zeros((VIEWS, len(new)), np.float32)
    affinities(known.meanings, new, profile.meaning, profile.vector, cosines)
    return new[strongest(cosines[1] - np.float32(FITTING), count)]
