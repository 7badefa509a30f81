"""What the log says of each item by itself: how popular it is, and when."""

from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints
from handsell.algorithms.knowledge import ERAS, FIRST_ERA, FIRST_HOUR, FIRST_WEEKDAY, TRAITS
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
