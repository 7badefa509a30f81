"""Rates, their intervals, and whether an experiment has a winner.

One visitor's lists are alike, so the visitor is the unit: a rate is a ratio of sums over visitors,
and its variance comes from the delta method.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from handsell.schemas import Estimate, Verdict
from handsell.shelves import Goal

ERROR_RATE = 0.05
FEWEST_VISITORS = 100
FEWEST_SUCCESSES = 10
_Z = 1.96


@dataclass(slots=True)
class Sums:
    """Over visitors, of the lists that each was served and of those that were hits."""

    visitors: float = 0
    lists: float = 0
    lists_squared: float = 0
    visitors_hit: float = 0
    hits: float = 0
    hits_squared: float = 0
    products: float = 0

    def add_hits(self, lists: int, hits: int, visitors: int = 1) -> None:
        """Of visitors who are already counted, and who each have these numbers."""
        self.visitors_hit += visitors * (hits > 0)
        self.hits += visitors * hits
        self.hits_squared += visitors * hits**2
        self.products += visitors * hits * lists


def rate(sums: Sums) -> Estimate:
    """Wilson's interval, on as many independent lists as would give the same variance."""
    if not sums.lists:
        return Estimate(value=0, low=0, high=1)
    share, variance = sums.hits / sums.lists, _variance(sums)
    if sums.visitors >= FEWEST_VISITORS and variance > 0:
        size = min(sums.lists, share * (1 - share) / variance)
    else:  # too little to measure how alike a visitor's lists are, so take them as identical
        size = sums.lists**2 / sums.lists_squared
    pull = _Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = max(0, min(share, centre - radius)), min(1, max(share, centre + radius))
    return Estimate(value=share, low=low, high=high)


def difference(arm: Sums, other: Sums, arm_count: int) -> Estimate | None:
    """The arm's rate less the other's, or None while it is too early to say.

    People stop an experiment when it looks good, so this is a confidence sequence (Robbins's normal
    mixture): it holds at every look at once. The error rate is shared among all pairs of arms.
    """
    fewest = min(arm.visitors, other.visitors)
    succeeding = (arm.visitors_hit + other.visitors_hit) / max(1, arm.visitors + other.visitors)
    if fewest < FEWEST_VISITORS or fewest * succeeding < FEWEST_SUCCESSES:
        return None
    # An arm with no hits shows no variance, so give it at least that of independent lists.
    pooled = (arm.hits + other.hits) / (arm.lists + other.lists)
    variance = sum(max(_variance(s), pooled * (1 - pooled) / s.lists) for s in (arm, other))
    evidence = fewest / (2 * FEWEST_VISITORS)  # narrowest at a few thousand visitors an arm
    error_rate = ERROR_RATE / math.comb(arm_count, 2)
    radius = math.sqrt(variance * (1 + 1 / evidence) * math.log((1 + evidence) / error_rate**2))
    gap = arm.hits / arm.lists - other.hits / other.lists
    return Estimate(value=gap, low=gap - radius, high=gap + radius)


def judge(arms: Mapping[str, Sums], goal: Goal) -> Verdict:
    """The winner is the arm that is ahead of every other."""
    behind: dict[str, set[str]] = {name: set() for name in arms}
    for first, second in combinations(arms, 2):
        gap = difference(arms[first], arms[second], len(arms))
        if gap is None:
            summary = (
                f"Too early to tell: each arm needs {FEWEST_VISITORS} visitors, and enough of them "
                f"to expect {FEWEST_SUCCESSES} who {goal}."
            )
            return Verdict(goal=goal, status="too_early", winner=None, summary=summary)
        if gap.low > 0:
            behind[first].add(second)
        if gap.high < 0:
            behind[second].add(first)
    for name, beaten in behind.items():
        if len(beaten) == len(arms) - 1:
            summary = f"{name} has a higher {goal} rate than every other arm."
            return Verdict(goal=goal, status="winner", winner=name, summary=summary)
    summary = f"No arm is clearly ahead of all the others in {goal} rate."
    return Verdict(goal=goal, status="no_clear_winner", winner=None, summary=summary)


def _variance(sums: Sums) -> float:
    share = sums.hits / sums.lists
    scatter = sums.hits_squared - 2 * share * sums.products + share**2 * sums.lists_squared
    return max(0, scatter) / sums.lists**2
