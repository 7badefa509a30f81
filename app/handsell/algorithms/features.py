"""Every feature of every candidate. Requests and the ranker's training both come through here."""

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, inlined, kernel
from handsell.algorithms.held import Held
from handsell.algorithms.knowledge import (
    FIRST_ERA,
    FIRST_HOUR,
    FIRST_WEEKDAY,
    TRAIT_UNIT,
    TRAITS,
    Knowledge,
    scaled,
)
from handsell.algorithms.links import VIEWS, gather, tally
from handsell.algorithms.profile import WHOLE_ROW, Profile, depth
from handsell.algorithms.sources import LAST_ITEMS, NEXT_ITEMS, PEER_ITEMS, VISITS
from handsell.algorithms.taste import AMOUNT, BOUGHT, LAST_WEIGHT, STEPS, TIME, Taste
from handsell.algorithms.vectors import affinities, fetch

DAY = 86_400.0
NEIGHBOURS_BACK = 16  # of each candidate's own

NAMES: list[str] = []


def _rows(*names: str) -> slice:
    NAMES.extend(names)
    return slice(len(NAMES) - len(names), len(NAMES))


def _views(name: str, *more: str) -> slice:
    return _rows(*(f"{name}_{view}" for view in ("whole", "recent", "latest", "last")), *more)


_ALIKE, _BASKET = _views("alike", "alike_strongest"), _views("basket")
_AFTER, _BEFORE = _views("after"), _views("before")
_PEERS = _rows("peers", "peers_closest", "peers_number", "peers_of_the_time")
_BACK = _rows("back_whole", "back_recent", "back_alike", "back_factors")
_TERMS, _FACTORS = _views("terms"), _views("factors", "factors", "factors_length")
_EVIDENCE, _RELATIVE = slice(0, len(NAMES)), _rows(*(f"{name}_relative" for name in NAMES))
_CONTENT = _views("content")
_TRAITS = _rows(*TRAITS, "era", "era_before", "hour", "weekday")
_NUMBERS = _rows(*(f"number_{field}{part}" for field in range(4) for part in ("", "_gap")))
_OWN = _rows("own", "own_amount", "own_steps", "own_days", "own_type", "own_bought")
_HISTORY = _rows(
    "history_items", "history_moments", "last_type", "last_days", "stranger", "constant"
)
_POPULAR = _rows("popular_now")
_ROW_COUNT = len(NAMES)

ROW = {name: row for row, name in enumerate(NAMES)}


@kernel
def features_of(
    knowledge: Held[Knowledge], held: Held[Profile], pool: Ints, at: float, hour: int, weekday: int
) -> tuple[Floats, Ints]:
    """A row for each of NAMES and a column for each candidate, where zero means nothing is known;
    and the item that did most for each candidate that is not the visitor's own, or -1."""
    known, profile = knowledge.value, held.value
    taste, terms, peers, scratch = profile.taste, profile.terms, profile.peers, known.scratch
    seen, views, last = taste.items, taste.views, taste.views[:LAST_ITEMS]
    out, reach = np.zeros((_ROW_COUNT, len(pool)), np.float32), depth(known, VISITS, taste)

    causes = tally(known.alike, seen, views, reach, pool, scratch, out[_ALIKE])
    tally(known.in_basket, seen, views, reach, pool, scratch, out[_BASKET])
    leads = tally(known.after, seen, last, NEXT_ITEMS, pool, scratch, out[_AFTER])
    tally(known.before, seen, last, NEXT_ITEMS, pool, scratch, out[_BEFORE])
    tally(known.belongings, peers.rows, peers.views, PEER_ITEMS, pool, scratch, out[_PEERS])
    affinities(known.factors.items, pool, profile.directions, profile.vector, out[_FACTORS])
    _back(known, taste, pool, out[_ALIKE][0], out[_FACTORS][VIEWS], out[_BACK])
    gather(known.terms, pool, WHOLE_ROW, terms.rows, terms.views, scratch, out[_TERMS])
    _compress(out[_EVIDENCE], out[_RELATIVE])

    # Time stands still a week after the last that is known, or an old export would look all alike.
    now = min(at, max(known.era_ends[-1], taste.facts[0, TIME]) + 7 * DAY)
    affinities(known.meanings, pool, profile.meaning, profile.vector, out[_CONTENT])
    _traits(known.traits, pool, profile.era, hour, weekday, out[_TRAITS])
    _numbers(known.numbers, pool, seen, taste.strengths, out[_NUMBERS])
    _own(pool, seen, taste.facts, now, scratch.slots, out[_OWN])
    _history(taste.facts, now, profile.stranger, out[_HISTORY])
    _popularity(known.votes, known.popular, pool, out[_POPULAR][0])
    for each in range(len(pool)):
        cause = causes[each] if causes[each] >= 0 else leads[each]
        causes[each] = -1 if out[_OWN][0, each] else cause
    return out, causes


@inlined
def _back(
    known: Knowledge, taste: Taste, pool: Ints, alike: Floats, fit: Floats, out: Floats
) -> None:
    """From the other side: how much of each candidate's neighbourhood is history, or promising."""
    marked = np.concatenate((pool, taste.items[: len(taste.views)]))
    marks = np.zeros((len(marked), VIEWS), np.float32)
    for each in range(len(pool)):
        marks[each, 2], marks[each, 3] = alike[each], max(fit[each], np.float32(0))
    for each, view in enumerate(taste.views):
        marks[len(pool) + each, 0], marks[len(pool) + each, 1] = view[0], view[1]
    gather(
        known.predictors, pool, scaled(known, NEIGHBOURS_BACK), marked, marks, known.scratch, out
    )


@kernel
def _traits(
    traits: NDArray[np.int16], pool: Ints, era: int, hour: int, weekday: int, out: Floats
) -> None:
    """Each candidate's plain traits, and those of this moment."""
    fetch(traits, pool)
    unit = np.float32(TRAIT_UNIT)
    now = FIRST_ERA + era, FIRST_ERA + max(era - 1, 0), FIRST_HOUR + hour, FIRST_WEEKDAY + weekday
    for each, item in enumerate(pool):
        if item < len(traits):
            for row in range(FIRST_ERA):
                out[row, each] = np.float32(traits[item, row]) * unit
            for row, column in enumerate(now):
                out[FIRST_ERA + row, each] = np.float32(traits[item, column]) * unit


@kernel
def _numbers(table: Floats, pool: Ints, items: Ints, strengths: Floats, out: Floats) -> None:
    """For each numeric field, two rows: its value, and how far that is from the visitor's usual."""
    for field in range(table.shape[1]):
        total = weight = np.float32(0)
        for each in range(len(strengths)):
            value = table[items[each], field]
            if not np.isnan(value):
                total, weight = total + strengths[each] * value, weight + strengths[each]
        for each in range(len(pool)):
            value = table[pool[each], field]
            if not np.isnan(value):
                out[2 * field, each] = value
                out[2 * field + 1, each] = abs(value - total / weight) if weight else 0


@kernel
def _own(
    pool: Ints, items: Ints, facts: NDArray[np.float64], now: float, slots: Ints, out: Floats
) -> None:
    """The visitor's own past with each candidate."""
    for each in range(len(pool)):
        slots[pool[each]] = each + 1
    for row in range(len(items)):
        each = slots[items[row]] - 1
        if each >= 0:
            out[0, each], out[1, each] = 1, np.log(1 + facts[row, AMOUNT])
            out[2, each] = 1 / (1 + facts[row, STEPS] - facts[0, STEPS])
            out[3, each] = 1 / (1 + _days_since(facts[row, TIME], now) / 30)
            out[4, each], out[5, each] = facts[row, LAST_WEIGHT], facts[row, BOUGHT]
    for item in pool:
        slots[item] = 0


@kernel
def _history(facts: NDArray[np.float64], now: float, stranger: bool, out: Floats) -> None:
    """The same for every candidate. They let the ranker weigh the rest by the kind of visitor."""
    size, moments = np.log(len(facts)), np.log(1 + facts[-1, STEPS] - facts[0, STEPS])
    lately = 1 / (1 + _days_since(facts[0, TIME], now))
    for row, value in enumerate(
        (size, moments, facts[0, LAST_WEIGHT], lately, 1.0 * stranger, 1.0)
    ):
        out[row].fill(value)


@kernel
def _days_since(time: float, now: float) -> float:
    return max(now - time, 0.0) / DAY if time >= 0 else np.inf


@kernel
def _compress(evidence: Floats, relative: Floats) -> None:
    """Draw in the positive evidence's long tails, and set it beside the best in this request.

    Roots do much the same as logarithms, keep zero at zero, and are one vector instruction.
    """
    for row in range(len(evidence)):
        bits, top = evidence[row].view(np.int32), np.int32(0)
        for each in range(len(bits)):
            top = max(top, bits[each])
        best = np.sqrt(np.int32(top).view(np.float32)) + np.float32(1e-30)
        for each in range(len(bits)):
            root = np.sqrt(max(evidence[row, each], np.float32(0)))
            evidence[row, each], relative[row, each] = np.sqrt(root), root / best


@kernel
def _popularity(scores: Floats, best_first: Ints, pool: Ints, out: Floats) -> None:
    """Relative to the most popular item, because the window's size varies."""
    for each in range(len(pool) if len(best_first) else 0):
        if pool[each] < len(scores):
            out[each] = np.sqrt(np.sqrt(scores[pool[each]] / scores[best_first[0]]))
