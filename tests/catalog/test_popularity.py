import numpy as np
import pytest

from handsell.catalog.popularity import DAY, Popularity
from handsell.events import Kind
from handsell.history import EVENT, FIRST_IN_ORDER, NO_ORDER, Meanings

NOW = 1.8e9
ITEMS = 40


def event(visitor, item, time=NOW, kind=Kind.PURCHASE, value=np.nan, quantity=1):
    return visitor, (item, kind, value, quantity, time, 0)


def crowd(item, visitors, time=NOW, **details):
    return [event(1000 * item + visitor, item, time, **details) for visitor in range(visitors)]


def popularity(events, size=ITEMS):
    visitors = np.array([visitor for visitor, _ in events], np.int64)
    return Popularity.of(visitors, np.array([row for _, row in events], EVENT), Meanings.of(), size)


def shop(end=NOW):
    """Sixty days. Item 0 led for forty and item 1 since; item 2 took off on the last."""
    sales = []
    for day in range(60):
        time = end - (59 - day) * DAY
        sales += [(0 if day < 40 else 1, time)] * 30 + [(item, time) for item in range(3, 30)]
    sales += [(2, end)] * 15
    return [event(visitor, item, time) for visitor, (item, time) in enumerate(sales)]


def test_votes_are_distinct_visitors_weighted_by_type():
    found = popularity(crowd(0, 3) + crowd(1, 5, kind=Kind.VIEW) + crowd(0, 3, kind=Kind.VIEW))
    assert found.popular.tolist() == [0, 1]
    assert found.scores[:2] == pytest.approx([3, 1.5])


def test_repeating_an_event_moves_nothing():
    once = [*shop(), event(-5, 35)]
    before, after = (
        popularity(once),
        popularity(once + [event(-5, 35, NOW + n) for n in range(999)]),
    )
    assert after.scores.tolist() == before.scores.tolist()
    assert after.trend.tolist() == before.trend.tolist()
    assert 35 not in after.trending


def test_one_visitor_can_neither_outweigh_the_rest_nor_fill_the_window():
    flood = [event(-5, item, NOW + 90 * DAY) for item in range(ITEMS, 5000)]
    found = popularity(shop() + flood, 5000)
    assert found.popular[0] in (0, 1)
    assert found.scores[ITEMS:].sum() == pytest.approx(100, rel=1e-3)
    assert not set(found.trending) & set(range(ITEMS, 5000))


def test_only_liking_counts():
    events = [
        *crowd(0, 9, kind=Kind.IMPRESSION),
        *crowd(1, 9, kind=Kind.DISLIKE),
        *crowd(2, 9, kind=Kind.RETURN),
        *crowd(3, 9, kind=Kind.RATING, value=2),
        *crowd(4, 9) + crowd(4, 9, NOW + 1, kind=Kind.RETURN),
        *crowd(5, 9) + crowd(5, 9, NOW + 1, kind=Kind.DISLIKE),
        *crowd(6, 2, quantity=3) + crowd(6, 2, NOW + 1, kind=Kind.RETURN),
        *crowd(7, 3, kind=Kind.RATING, value=5),
    ]
    assert popularity(events).popular.tolist() == [7, 6]


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(shop(), id="live"),
        pytest.param(shop(1e9), id="an old export"),
        pytest.param([*shop(1e9), event(-5, 35, kind=Kind.CLICK)], id="and one live click"),
        pytest.param([*shop(), event(-5, 35, 4e9)], id="one date far ahead"),
        pytest.param([*shop(), event(-5, 35, 0)], id="one date far behind"),
    ],
)
def test_popular_is_recent_volume_and_trending_is_growth(events):
    found = popularity(events)
    assert found.popular[0] == 1
    assert found.popular[-1] == 0 or found.scores[0] < 0.1
    assert found.trending[0] == 2
    assert found.trend[2] > 5 * found.trend[1]


def test_rows_with_only_an_order_all_count_and_can_still_trend():
    found = popularity([event(v, row[0], FIRST_IN_ORDER + v) for v, row in shop()])
    assert found.popular[:2].tolist() == [0, 1]
    assert 2 in found.trending[:2]


def test_rows_with_no_order_are_popular_but_only_live_events_trend():
    events = [event(visitor, row[0], NO_ORDER) for visitor, row in shop()]
    assert popularity(events).popular[:2].tolist() == [0, 1]
    assert not len(popularity(events).trending)
    live = popularity(events + crowd(35, 3, kind=Kind.CLICK))
    assert live.popular[:2].tolist() == [0, 1]
    assert live.trending.tolist() == [35]


@pytest.mark.parametrize("events", [[], crowd(0, 1, kind=Kind.IMPRESSION), crowd(ITEMS, 2)])
def test_nothing_to_count(events):
    found = popularity(events)
    assert found.scores.tolist() == found.trend.tolist() == [0] * ITEMS
    assert len(found.popular) == len(found.trending) == 0
