"""What the kernels of a request read of the model and the catalogue, and their working memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Bytes, Floats, Ints, Mask, inlined
from handsell.algorithms.fold_in import Factors
from handsell.algorithms.links import Links, Scratch
from handsell.algorithms.retrieval import Index

# The columns of an item's traits. The plain ones come first, then one for each era, hour and day.
TRAITS = (
    *("known", "popularity", "lately", "very_lately", "just_now", "repeat_rate", "age"),
    *("ties", "closest_tie", "ties_inward", "tie_popularity", "visitor_size", "visitor_share"),
)
TRAIT_UNIT = 1 / 1024  # they are stored as int16, so that an item's fill just two cache lines
ERAS = 20  # stretches of the log with as many events each
FIRST_ERA = len(TRAITS)
FIRST_HOUR = FIRST_ERA + ERAS
FIRST_WEEKDAY = FIRST_HOUR + 24

USUAL_FACTORS = 64


class Visitors(NamedTuple):
    """About each visitor that a model knows."""

    keys: NDArray[np.int64]  # the store's, ascending
    scale: Floats  # less for one with many items
    eras: Floats  # of their last event


class Knowledge(NamedTuple):
    """A part that a model or a catalogue lacks is empty."""

    factors: Factors
    factor_index: Index
    objective: int
    mean_rating: float
    breadth: float  # by which the depths of searches are multiplied

    alike: Links  # from an item to the items that the same visitors have
    predictors: Links
    in_basket: Links
    after: Links
    before: Links
    damping: Floats

    owners: Links  # from an item to its visitors
    belongings: Links  # and back
    visitors: Visitors
    not_erased: Mask

    meanings: Bytes
    terms: Links  # from an item to its terms
    by_term: Links  # and from a term to its best items
    new: Ints  # items with no events yet

    traits: NDArray[np.int16]
    era_ends: NDArray[np.float64]
    numbers: Floats
    votes: Floats
    popular: Ints  # best first

    scratch: Scratch
    everything: Mask


def breadth_of(factors: int) -> float:
    """Data that earns a model more factors than usual also repays a wider search."""
    return min(max((factors / USUAL_FACTORS) ** 0.5, 1.0), 2.0)


@inlined
def scaled(known: Knowledge, amount: int) -> int:
    return int(amount * known.breadth)
