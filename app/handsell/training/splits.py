"""Holding events out the way the future will be."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.catalog.catalog import Catalog
from handsell.events import Kind
from handsell.history import FIRST_TIMED, NO_VISITOR, EventLog, History
from handsell.training.lots import lots

WINDOW = 0.06  # of all events, after a cut in time
TAIL, LONGEST_TAIL = 0.12, 10  # of one history
STRANGERS = 0.06  # of all visitors, at most, who stand for those that a model has never seen
MOST_EVENTS = 2000  # of one history, so that one enormous visitor slows nothing

Times = NDArray[np.float64]


class Case(NamedTuple):
    """A request, and what the visitor then did."""

    history: History
    future: NDArray[np.void]
    at: float


class Split(NamedTuple):
    past: EventLog  # all that a model for these cases may be fitted on
    cases: list[Case]
    method: str


def latest_moment(log: EventLog, catalog: Catalog) -> float:
    """The present as the data has it, so that no result depends on when it was computed."""
    born = catalog.born[catalog.born <= time.time()]
    return float(max(log.events["time"].max(initial=FIRST_TIMED), born.max(initial=FIRST_TIMED)))


def split(log: EventLog, *, now: float, cases: int, seed: int, fold: int = 0) -> Split:
    """After a cut in time; else the end of each history; else, with no order, at random.

    Each later fold holds out what comes before the last. `now` is the time of untimed requests.
    """
    random = np.random.default_rng([seed, fold])
    active = log.events["kind"] != Kind.IMPRESSION
    moments = _with_orders_whole(log.events["time"], log.events["basket"])
    sample = moments[active][:: 1 + len(moments) // 1_000_000]
    if not len(sample):
        return Split(log, [], "nothing")
    end, start = np.quantile(sample, [1 - fold * WINDOW, 1 - (fold + 1) * WINDOW], method="lower")
    if np.mean(sample >= FIRST_TIMED) > 0.5 and FIRST_TIMED <= start < end:
        end = end if fold else np.inf
        return _cut_in_time(log, moments, active, start, end, cases, random)
    if len(np.unique(sample)) > 10 and np.isfinite(sample).mean() > 0.5:
        return _tails(log, moments, active, now, cases, fold, random, "the end of each history")
    moments = lots(log, random)
    return _tails(log, moments, active, now, cases, 0, random, "random events of each history")


def _with_orders_whole(times: Times, baskets: NDArray[np.int64]) -> Times:
    """Each event at the time of its order's first line."""
    moments, ordered = times.copy(), np.flatnonzero(baskets)
    orders, which = np.unique(baskets[ordered], return_inverse=True)
    firsts = np.full(len(orders), np.inf)
    np.minimum.at(firsts, which, times[ordered])
    moments[ordered] = firsts[which]
    return moments


def _cut_in_time(
    log: EventLog,
    moments: Times,
    active: NDArray[np.bool_],
    start: float,
    end: float,
    wanted: int,
    random: np.random.Generator,
) -> Split:
    """A request comes at one of a visitor's moments after the cut, as between trainings."""
    held = (moments > start) & (moments <= end) & active
    cases: list[Case] = []
    for row in random.permutation(np.unique(log.rows()[held])):
        own = slice(log.starts[row], log.starts[row + 1])
        events, times = log.events[own], moments[own]
        choices = np.unique(times[held[own]])
        choices = choices[choices > times[active[own]].min()]
        if len(choices):
            at = choices[0] if random.random() < 0.5 else random.choice(choices)
            history = History(int(log.visitors[row]), events[times < at][-MOST_EVENTS:])
            cases.append(Case(history, events[held[own] & (times >= at)], float(at)))
        if len(cases) == wanted:
            break
    return Split(log.where(moments <= start), cases, "a cut in time")


def _tails(
    log: EventLog,
    moments: Times,
    active: NDArray[np.bool_],
    now: float,
    wanted: int,
    fold: int,
    random: np.random.Generator,
    method: str,
) -> Split:
    keep = np.ones(len(moments), np.bool_)
    strangers = STRANGERS * len(log.visitors)
    cases: list[Case] = []
    for row in random.permutation(np.flatnonzero(np.diff(log.starts) > 1)):
        own = slice(log.starts[row], log.starts[row + 1])
        events, times = log.events[own], moments[own]
        steps = np.append(np.unique(times[active[own]]), np.inf)
        tail = min(max(round(TAIL * len(steps)), 1), LONGEST_TAIL)
        if len(steps) - 1 <= tail * (fold + 1):
            continue
        start, end = steps[-1 - tail * (fold + 1)], steps[-1 - tail * fold]
        stranger = random.random() < min(0.5, strangers / min(wanted, len(log.visitors)))
        keep[own] = (times < start) & (not stranger)
        visitor = NO_VISITOR if stranger else int(log.visitors[row])
        history = History(visitor, events[times < start][-MOST_EVENTS:])
        cases.append(Case(history, events[active[own] & (times >= start) & (times < end)], now))
        if len(cases) == wanted:
            break
    return Split(log.where(keep), cases, method)
