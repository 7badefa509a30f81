import json
from collections import Counter

import pytest
from distributed import LocalCluster

from handsell.errors import BadInput
from handsell.schemas import ListRequest
from handsell.service.mailing import export_recommendations
from handsell.service.recipients import read_sent
from tests.service.worlds import NOW, opened
from tests.shop import USERS

SETTINGS = """
[shelves.weekly]
holdout = 0.3
"""


@pytest.fixture(scope="module")
def shop(copy_of_shop):
    with opened(copy_of_shop(SETTINGS)) as shop:
        yield shop


@pytest.fixture
def export(shop, tmp_path):
    def export(request=(), name="out.jsonl", **options):
        request = ListRequest(**{"count": 3, "at": NOW} | dict(request))
        mailed = export_recommendations(shop.engine, tmp_path / name, request, **options)
        lines = (tmp_path / name).read_text().splitlines()
        return mailed, list(map(json.loads, lines)) if name.endswith("jsonl") else lines

    return export


def test_every_user_is_there_once(export):
    mailed, rows = export()
    assert Counter(row["user_id"] for row in rows) == {f"u{n}": 3 for n in range(USERS)}
    assert mailed == (USERS, 3 * USERS, 0, 0)


def test_given_users_come_once_in_their_order_and_cold_ones_too(export):
    mailed, rows = export({"count": 1}, users=["u7", "cold", "u7", "u2"])
    assert [(row["user_id"], row["personalized"]) for row in rows] == [
        ("u7", True),
        ("cold", False),
        ("u2", True),
    ]
    assert mailed.cold == 1
    assert export({"shelf": "again"}, users=["cold"]) == ((1, 0, 0, 1), [])


def test_earlier_sends_are_left_out_for_their_own_user_alone(export, shop, tmp_path):
    export(name="last.csv", users=["u0"])
    _, rows = export(users=["u0", "u6"], sent=read_sent(tmp_path / "last.csv"))
    sent = shop.ids(user_id="u0", count=3, at=NOW)
    assert [row["item_id"] for row in rows] == [
        *shop.ids(user_id="u0", count=3, at=NOW, exclude=sent),
        *shop.ids(user_id="u6", count=3, at=NOW),
    ]


def test_fields_keep_their_types_and_cannot_be_formulas_or_hide_a_column(export, shop):
    shop.put({"item_id": "odd", "title": "=1+1", "score": 7, "tags": ["a"], "price": 1000})
    request = {"filter": "price == 1000", "fields": ["title", "score", "tags", "title"]}
    _, (row,) = export(request, users=["=cmd"])
    assert (row["title"], row["item_score"], row["tags"]) == ("=1+1", 7, ["a"])
    _, (_, line) = export(request, name="out.csv", users=["=cmd"])
    assert line.startswith("'=cmd,")
    assert ",'=1+1," in line


def test_tracked_lists_count_in_the_stats_and_others_do_not(export, shop):
    def weekly():
        return next(each for each in shop.recommender.stats(1).shelves if each.shelf == "weekly")

    assert "recommendation_id" not in export({"shelf": "weekly"})[1][0]
    assert weekly().lists == 0
    _, rows = export({"shelf": "weekly"}, track=True)
    shop.send(
        {name: rows[0][name] for name in ("user_id", "item_id", "recommendation_id")}
        | {"type": "click"}
    )
    assert weekly().clicks == 1
    arms = Counter(row["arm"] for row in rows if row["rank"] == 1)
    assert {arm.arm: arm.lists for arm in weekly().arms} == arms


def test_a_failed_export_leaves_the_old_file_and_counts_nothing(export, shop, tmp_path):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    (tmp_path / "out.jsonl").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        export({"shelf": "new"}, users=map(str, range(600)), track=True, progress=interrupt)
    for request in ({"shelf": "similar"}, {"filter": "prise < 3"}, {"fields": ["prise"]}):
        with pytest.raises(BadInput):
            export(request, users=[])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert "new" not in [each.shelf for each in shop.recommender.stats(1).shelves]


def test_other_processes_and_a_cluster_write_the_same_file(home):
    def export(**options):
        users = (f"u{number}" for number in range(USERS + 2200))
        request = ListRequest(count=2, at=NOW)
        export_recommendations(shop.engine, home / "out.csv", request, users=users, **options)
        return (home / "out.csv").read_text()

    dask = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with opened(home) as shop, LocalCluster(n_workers=2, **dask) as cluster:
        assert export() == export(processes=2) == export(cluster=cluster.scheduler_address)
