"""An order of events for a log that has none, so that some can stand for the future.

People take related items in bursts: a series, an outfit, the stops of one trip. A purely random
order splits every burst, and teaches the ranker to fill gaps that a real history does not have.
So in some long histories, an item is drawn along with its closest neighbours.
"""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Doubles, Ints
from handsell.algorithms.cooccurrence import Groups, best_neighbours, pair
from handsell.history import EventLog

BURSTY = 0.4  # of the long histories; with all of them, close neighbours would seem to be bad bets
LONG = 20  # items
MATES = 2
SHARED = 6  # visitors that two mates have in common, or the visitor alone could make them so


def lots(log: EventLog, random: np.random.Generator) -> Doubles:
    """A random moment for each order, and outside orders for each visitor's item."""
    pairs, pair_of = np.unique(
        log.rows().astype(np.int64) << 32 | log.events["item"], return_inverse=True
    )
    rows, items = pairs >> 32, pairs.astype(np.int32)
    sizes, drawn = np.bincount(rows), random.random(len(pairs))
    bursty = np.flatnonzero(((sizes >= LONG) & (random.random(len(sizes)) < BURSTY))[rows])
    moments = drawn.copy()
    for mates in _mates(Groups(np.append(0, sizes.cumsum()), items)).T:
        wanted = rows[bursty] << 32 | mates[items[bursty]]
        places = np.searchsorted(pairs, wanted).clip(0, len(pairs) - 1)
        moments[bursty] = np.maximum(moments[bursty], drawn[places] * (pairs[places] == wanted))

    orders, order_of = np.unique(log.events["basket"], return_inverse=True)
    return np.where(log.events["basket"], random.random(len(orders))[order_of], moments[pair_of])


def _mates(visitors: Groups) -> NDArray[np.int32]:
    """A row for each item, with the item itself where it lacks a mate."""
    count = int(visitors.items.max()) + 1
    pairing = pair(visitors, count)
    spans, targets, cosines = best_neighbours(pairing, MATES)
    sources: Ints = np.repeat(np.arange(count, dtype=np.int32), spans[:, 1] - spans[:, 0])
    usual_weight = pairing.group_weights[pairing.groups].mean()
    shared = cosines / (pairing.scale[sources] * pairing.scale[targets] * usual_weight)
    mates = np.arange(count, dtype=np.int32).repeat(MATES).reshape(count, MATES)
    places = np.arange(len(targets)) - spans[sources, 0]
    mates[sources, places] = np.where(shared >= SHARED, targets, sources)
    return mates
