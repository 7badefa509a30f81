"""From a visitor's events to what they say about each item. Training and serving share it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, Ints, Mask, kernel
from handsell.algorithms.links import VIEWS
from handsell.events import Kind
from handsell.history import LOW_RATING

# Plain numbers, for the kernels.
INTERACTION, PURCHASE, RATING = int(Kind.INTERACTION), int(Kind.PURCHASE), int(Kind.RATING)
IMPRESSION, DISLIKE, RETURN = int(Kind.IMPRESSION), int(Kind.DISLIKE), int(Kind.RETURN)

OBJECTIVES = ("weighted", "zeros", "observed")
WEIGHTED, _, OBSERVED = range(3)

# The columns of a digest, which has one row an item.
WEIGHT = 0  # of the taste; negative for a dislike
AMOUNT = 1  # events, or the sum of their values
STEPS = 2  # how many separate moments of the history came after it
TIME = 3  # of its last event
OWNED = 4
BOUGHT = 5
LAST_WEIGHT = 6  # of its last event's type
IGNORED = 7  # impressions since its last other event
_QUANTITY, _PURCHASES, _RATED, _DISLIKED = 8, 9, 10, 11


class Rules(NamedTuple):
    """How to read events."""

    weights: Floats  # by type
    owns: Mask
    lowest_rating: float
    highest_rating: float


class Taste(NamedTuple):
    items: Ints  # liked, last seen first
    facts: NDArray[np.float64]  # their rows of the digest
    views: Floats  # for the first of them, which alone count for scoring; each column sums to 1
    strengths: Floats  # the views as one
    rated: Ints  # the latest liked or disliked, which fold-in is given
    signed: Floats  # their weights, negative for a dislike
    owned: Ints
    disliked: Ints
    ignored: Ints  # shown without a click
    times_ignored: Floats


@kernel
def as_entries(objective: int, signed: Floats, mean_rating: float) -> tuple[Floats, Floats]:
    """The weights and targets that an objective fits. Ratings as targets run from 0 to 1."""
    weights, targets = np.empty(len(signed), np.float32), np.empty(len(signed), np.float32)
    for each, weight in enumerate(signed):
        height = min(max(weight - 0.25 if weight > 0 else weight + 1, 0.0), 1.0)
        weights[each] = abs(weight) if objective == WEIGHTED else 1.0
        targets[each] = height - mean_rating if objective == OBSERVED else 1.0 * (weight > 0)
    return weights, targets


@kernel
def digest(events: NDArray[np.void], rules: Rules, slots: Ints) -> tuple[Ints, NDArray[np.float64]]:
    """Each item of a history with its row of facts, last seen first. `slots` is left zeroed."""
    items, facts = np.empty(len(events), np.int32), np.zeros((len(events), 12))
    count, steps, moment = 0, -1, np.nan
    for passive in (False, True):
        for back in range(len(events) - 1, -1, -1):
            item, kind, time = events[back]["item"], events[back]["kind"], events[back]["time"]
            if item >= len(slots) or passive != (kind in (IMPRESSION, RETURN)):
                continue
            steps, moment = steps + (time != moment), time
            if slots[item] == 0:
                items[count], facts[count, STEPS], facts[count, TIME] = item, steps, time
                count += 1
                slots[item] = count

    scale = rules.highest_rating - rules.lowest_rating
    for event in events:
        kind, value = event["kind"], event["value"]
        if event["item"] >= len(slots) or kind >= len(rules.weights):
            continue
        row, weight = slots[event["item"]] - 1, rules.weights[kind]
        if kind == IMPRESSION:
            facts[row, IGNORED] += 1
            continue
        if kind == RETURN:
            facts[row, _QUANTITY] = max(0.0, facts[row, _QUANTITY] - event["quantity"])
            facts[row, _PURCHASES] *= facts[row, _QUANTITY] > 0
            continue
        facts[row, IGNORED], facts[row, LAST_WEIGHT] = 0, weight
        if kind == PURCHASE:
            facts[row, _QUANTITY] += event["quantity"]
            facts[row, _PURCHASES] += 1
            continue
        facts[row, OWNED] = max(facts[row, OWNED], 1.0 * rules.owns[kind])
        facts[row, BOUGHT] = max(facts[row, BOUGHT], 1.0 * (kind == INTERACTION))
        if kind == RATING and scale > 0 and not np.isnan(value):
            height = min(max((value - rules.lowest_rating) / scale, 0.0), 1.0)
            facts[row, _RATED] = weight * (height + 0.25 if height >= LOW_RATING else height - 1)
        elif kind == DISLIKE or weight < 0:
            facts[row, _DISLIKED] = min(weight, -1e-3)
        else:
            facts[row, WEIGHT] = max(facts[row, WEIGHT], weight)
            facts[row, AMOUNT] += value if value > 0 and kind != RATING else 1.0

    for row in range(count):
        slots[items[row]] = 0
        if facts[row, _PURCHASES]:
            facts[row, WEIGHT] = max(facts[row, WEIGHT], rules.weights[PURCHASE])
            facts[row, AMOUNT] += facts[row, _PURCHASES]
            facts[row, OWNED] = max(facts[row, OWNED], 1.0 * rules.owns[PURCHASE])
            facts[row, BOUGHT] = 1
        amount = facts[row, AMOUNT]
        if amount != 1:  # a share watched counts in proportion; repeats count less and less
            facts[row, WEIGHT] *= (
                max(amount, 0.01) if amount < 1 else min(1 + np.log(amount) / 2, 4)
            )
        if facts[row, _RATED]:
            facts[row, WEIGHT], facts[row, AMOUNT] = facts[row, _RATED], amount + 1
        if facts[row, _DISLIKED]:
            facts[row, WEIGHT] = facts[row, _DISLIKED]
    return items[:count], facts[:count]


@kernel
def taste_of(events: NDArray[np.void], rules: Rules, cap: int, slots: Ints) -> Taste:
    """One visitor's taste. Scoring gets the last `cap` items; eligibility gets them all."""
    items, facts = digest(events, rules, slots)
    lists = np.empty((5, len(items)), np.int32)
    numbers = np.empty((2, len(items)), np.float32)
    liked, rated, owned, disliked, ignored = lists[0], lists[1], lists[2], lists[3], lists[4]
    signed, times_ignored = numbers[0], numbers[1]
    likes = kept = owns = dislikes = ignores = 0
    for row in range(len(items)):
        weight = facts[row, WEIGHT]
        if facts[row, OWNED]:
            owned[owns] = items[row]
            owns += 1
        if facts[row, IGNORED]:
            ignored[ignores], times_ignored[ignores] = items[row], facts[row, IGNORED]
            ignores += 1
        if weight < 0:
            disliked[dislikes] = items[row]
            dislikes += 1
        if weight and kept < cap:
            rated[kept], signed[kept] = items[row], weight
            kept += 1
        if weight > 0:
            liked[likes] = items[row]
            for column in range(IGNORED):
                facts[likes, column] = facts[row, column]
            likes += 1

    views = np.empty((min(likes, cap), VIEWS), np.float32)
    totals = np.zeros(VIEWS, np.float32)
    for row in range(len(views)):
        weight, later = facts[row, WEIGHT], 1 + facts[row, STEPS] - facts[0, STEPS]
        views[row, 0], views[row, 1] = weight, weight / (later + 2)
        views[row, 2], views[row, 3] = weight / (later + 1) ** 2, weight * (later == 1)
        for view in range(VIEWS):
            totals[view] += views[row, view]
    strengths = np.empty(len(views), np.float32)
    for row in range(len(views)):
        for view in range(VIEWS):
            views[row, view] /= totals[view]
        strengths[row] = 0.3 * views[row, 0] + 0.4 * views[row, 1] + 0.3 * views[row, 2]
    return Taste(
        liked[:likes],
        facts[:likes],
        views,
        strengths,
        rated[:kept],
        signed[:kept],
        owned[:owns],
        disliked[:dislikes],
        ignored[:ignores],
        times_ignored[:ignores],
    )


@kernel
def tastes_of(
    starts: NDArray[np.int64], events: NDArray[np.void], rules: Rules, slots: Ints
) -> tuple[NDArray[np.int64], Ints, Floats, Floats, Mask]:
    """Everyone's items, last seen first, as sparse rows of weights and amounts; and, for each
    event, whether it stands as a sign of liking."""
    ends = np.zeros(len(starts), np.int64)
    items, stands = np.empty(len(events), np.int32), np.zeros(len(events), np.bool_)
    weights, amounts = np.empty(len(events), np.float32), np.empty(len(events), np.float32)
    filled = 0
    for visitor in range(len(starts) - 1):
        own, facts = digest(events[starts[visitor] : starts[visitor + 1]], rules, slots)
        for row in range(len(own)):
            slots[own[row]] = facts[row, WEIGHT] > 0
            items[filled], weights[filled] = own[row], facts[row, WEIGHT]
            amounts[filled] = facts[row, AMOUNT]
            filled += facts[row, WEIGHT] != 0
        for place in range(starts[visitor], starts[visitor + 1]):
            item, kind = events[place]["item"], events[place]["kind"]
            if item < len(slots) and kind < len(rules.weights) and kind != IMPRESSION:
                stands[place] = slots[item] and rules.weights[kind] > 0 and kind != RETURN
        for item in own:
            slots[item] = 0
        ends[visitor + 1] = filled
    return ends, items[:filled], weights[:filled], amounts[:filled], stands
