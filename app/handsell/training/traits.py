"""What the log says of each item by itself: how popular it is, when, and in what company."""

from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.knowledge import (
    ERAS,
    FIRST_ERA,
    FIRST_HOUR,
    FIRST_WEEKDAY,
    TRAIT_UNIT,
    TRAITS,
)
from handsell.algorithms.links import Links
from handsell.history import FIRST_IN_ORDER, FIRST_TIMED

HALF_LIVES = (0.15, 0.04, 0.01)  # as shares of the log, so that they suit any pace, or a mere order
DOUBT = 3.0  # events added to what was seen and to what was expected


def era_ends(times: NDArray[np.float64]) -> NDArray[np.float64]:
    ends = _marks(times, ERAS) if len(times) else np.zeros(1)
    return np.unique(ends.clip(FIRST_IN_ORDER - 1))


def traits_of(
    items: Ints,
    times: NDArray[np.float64],
    visitors: NDArray[np.integer],
    repeaters: NDArray[np.integer],
    born: NDArray[np.float64],
    ends: NDArray[np.float64],
    zone: tzinfo,
) -> Floats:
    """From the events that show a liking, and how many visitors had each item, or had it twice."""
    size = len(visitors)
    traits = np.zeros((size, FIRST_WEEKDAY + 7), np.float32)
    plain = dict(zip(TRAITS, traits.T, strict=False))
    plain["known"][:] = 1
    plain["popularity"][:] = np.log1p(visitors)
    plain["repeat_rate"][:] = repeaters / (visitors + DOUBT)
    if not len(items):
        return traits
    plain["age"][:] = np.log1p(np.nan_to_num(ends[-1] - born).clip(0) / 86_400)

    totals, marks = np.bincount(items, minlength=size), _marks(times, 1000)
    later = 1 - np.searchsorted(marks, marks, side="right") / len(marks)
    places = np.searchsorted(marks, times).clip(0, len(marks) - 1)
    for name, half_life in zip(("lately", "very_lately", "just_now"), HALF_LIVES, strict=True):
        weights = (0.5 ** (later / half_life))[places]
        plain[name][:] = _lift(np.bincount(items, weights, size), totals * weights.mean())

    eras = np.searchsorted(ends, times).clip(0, len(ends) - 1)
    _lifts(items, eras, traits[:, FIRST_ERA:FIRST_HOUR])
    timed = times >= FIRST_TIMED
    if timed.any():
        halves, which = np.unique(times[timed] // 1800, return_inverse=True)
        local = [datetime.fromtimestamp(half * 1800, zone) for half in halves.tolist()]
        hours, days = np.array([(moment.hour, moment.weekday()) for moment in local]).T
        _lifts(items[timed], hours[which], traits[:, FIRST_HOUR:FIRST_WEEKDAY], smooth=True)
        _lifts(items[timed], days[which], traits[:, FIRST_WEEKDAY:])
    return traits


def with_company(
    traits: Floats, neighbours: Links, owners: Links, belongings: Links
) -> NDArray[np.int16]:
    """The traits as a model keeps them, with how tied each item is to others, and who has it."""
    plain = dict(zip(TRAITS, traits.T, strict=False))
    ties, visitors = _matrix(neighbours, len(traits)), _matrix(owners, len(belongings.spans))
    sizes, strength = np.diff(belongings.spans)[:, 0].astype(np.float32), ties.sum(axis=1)
    plain["ties"][:] = np.log1p(10 * strength)
    plain["ties_inward"][:] = np.log1p(10 * ties.sum(axis=0))
    plain["closest_tie"][:] = ties.max(axis=1).toarray()
    plain["tie_popularity"][:] = ties @ plain["popularity"] / strength.clip(1e-9)
    plain["visitor_size"][:] = visitors @ np.log(sizes) / np.diff(visitors.indptr).clip(1)
    plain["visitor_share"][:] = np.log1p(100 * (visitors @ (1 / sizes)))
    return np.rint(traits / TRAIT_UNIT).clip(-32_767, 32_767).astype(np.int16)


def _matrix(links: Links, columns: int) -> csr_array:
    """Of links whose rows lie end to end."""
    weights = links.weights if len(links.weights) else np.ones(len(links.targets), np.float32)
    starts = np.append(links.spans[:, 0], len(weights)).astype(np.int32)
    return csr_array((weights, links.targets, starts), (len(links.spans), columns))


def _marks(times: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The times that cut the events into so many equal parts, the last included."""
    return np.sort(times)[np.linspace(0, len(times) - 1, count + 1)[1:].astype(int)]


def _lift(seen: NDArray[np.number], expected: NDArray[np.number]) -> NDArray[np.floating]:
    return np.log((seen + DOUBT) / (expected + DOUBT))


def _lifts(items: Ints, slots: NDArray[np.integer], out: Floats, *, smooth: bool = False) -> None:
    """How much more of each slot an item has than its share of all."""
    counts = np.bincount(items.astype(np.int64) * out.shape[1] + slots, minlength=out.size)
    seen = counts.reshape(out.shape).astype(np.float32)
    if smooth:
        seen += np.roll(seen, 1, axis=1) + np.roll(seen, -1, axis=1)
    out[:] = _lift(seen, np.outer(seen.sum(axis=1), seen.sum(axis=0) / seen.sum()))
