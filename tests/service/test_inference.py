"""Simulated experiments. Visitors differ widely in how often they come and how often they click."""

import numpy as np
import pytest

from handsell.service.inference import Sums, difference, judge, rate

CLICK_RATE = 0.1


def visitors(rng, count, lift=1.0):
    lists = np.ceil(rng.lognormal(1, 1, count))
    return lists, rng.binomial(lists.astype(int), (rng.beta(0.5, 4.5, count) * lift).clip(0, 1))


def sums(lists, hits):
    spread = len(lists), lists.sum(), lists @ lists
    return Sums(*spread, np.count_nonzero(hits), hits.sum(), hits @ hits, hits @ lists)


def first_winner(rng, lifts, size):
    """What an operator would conclude who looks twenty times, and stops at a winner."""
    arms = {name: visitors(rng, size, lift) for name, lift in lifts.items()}
    for seen in np.linspace(0, size, 21)[1:].astype(int):
        so_far = {name: sums(lists[:seen], hits[:seen]) for name, (lists, hits) in arms.items()}
        if winner := judge(so_far, "click").winner:
            return winner
    return None


def test_an_a_a_test_seldom_names_a_winner_however_often_it_is_looked_at():
    rng = np.random.default_rng(0)
    winners = [first_winner(rng, {"a": 1, "b": 1}, 4000) for _ in range(300)]
    assert sum(map(bool, winners)) <= 15


def test_a_planted_lift_is_found():
    rng = np.random.default_rng(1)
    winners = [first_winner(rng, {"a": 1, "b": 1.3, "holdout": 0.7}, 8000) for _ in range(40)]
    assert winners.count("b") >= 36
    assert set(winners) <= {"b", None}


@pytest.mark.parametrize("count", [10, 1000])
def test_an_interval_holds_the_true_rate(count):
    rng = np.random.default_rng(2)
    estimates = [rate(sums(*visitors(rng, count))) for _ in range(400)]
    assert sum(each.low <= CLICK_RATE <= each.high for each in estimates) >= 370
    assert count < 100 or np.mean([each.high - each.low for each in estimates]) < 0.04


def test_many_lists_from_few_visitors_are_too_early_to_tell():
    lists = np.full(20, 1000)
    keen, idle = sums(lists, lists // 2), sums(lists, lists * 0)
    assert judge({"a": keen, "b": idle}, "click").status == "too_early"
    assert difference(keen, idle, 2) is None


def test_an_arm_with_no_clicks_at_all_can_lose():
    lists = np.ones(1000)
    arms = {"a": sums(lists, lists * 0), "b": sums(lists, np.arange(1000) % 10 // 9)}
    assert judge(arms, "click").winner == "b"
