import json
import re

import pytest
from typer.testing import CliRunner

from handsell.cli import app
from handsell.events import Event
from handsell.service.home import open_store
from handsell.settings import load_settings
from tests.running import environment, run
from tests.service.worlds import opened


def evaluate(home, *options):
    arguments = ["evaluate", *map(str, options)]
    return CliRunner().invoke(app, arguments, env=environment(home), catch_exceptions=False).stdout


def test_a_split_in_time_gives_figures_and_a_report_and_leaves_the_models_alone(home):
    versions, report = set(home.glob("models/2*")), home / "report.html"
    result = json.loads(evaluate(home, "--json", "--report", report))
    systems, together = result["systems"], result["together"]
    assert result["method"] == "a cut in time"
    assert systems["served"]["ndcg"] > 2 * systems["popular"]["ndcg"] > 0
    assert together["together"]["hit_rate"] > 2 * together["popular"]["hit_rate"]
    assert result["candidate_recall"] >= systems["served"]["recall"]
    assert sum(band["requests"] for band in result["by_history_length"]) == result["requests"]
    dials = {dial: (points[0], points[-1]) for dial, points in result["dials"].items()}
    assert dials["diversity"][0]["diversity"] < dials["diversity"][1]["diversity"]
    assert dials["freshness"][0]["age_days"] > dials["freshness"][1]["age_days"]
    assert dials["novelty"][0]["bestsellers"] > dials["novelty"][1]["bestsellers"]

    page = report.read_text(encoding="utf-8")
    assert page.count("<svg") == 9
    assert not re.search(r"src=|href=|url\(|\bnan\b", page)
    assert set(home.glob("models/2*")) == versions != set()


def test_a_test_file_scores_the_lists_that_are_served(home):
    with opened(home) as shop:
        plain = {"diversity": 0, "freshness": 0, "novelty": 0}
        mine, theirs = (
            shop.ids(user_id="u1", **plain),
            shop.ids(history=["tea-1", "tea-4"], **plain),
        )
    test = home / "test.csv"
    test.write_text(f"user_id,item_id\nu1,{mine[0]}\nu1,never-seen\n")
    served = json.loads(evaluate(home, "--test", test, "--json"))["systems"]["served"]
    assert (served["recall"], served["mrr"]) == (0.5, 1)

    test.write_text(f"history,item_id\ntea-1 tea-4,{theirs[0]}\n")
    assert re.search(r"served +1\.0000", evaluate(home, "--test", test))


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "nothing to train on"), (("--report", "no/such.html"), "Cannot write")],
)
def test_what_is_missing_is_named(tmp_path, options, message):
    assert message in run(tmp_path, "evaluate", *options, ok=False).stderr


def imported(home, rows):
    with open_store(load_settings(home=home)) as store:
        store.add_events([[Event(**row) for row in rows]])
    return home


@pytest.mark.parametrize("timed", [True, False])
def test_orders_of_guests_who_never_return_test_together_alone(tmp_path, timed):
    rows = [
        {"session_id": f"s{order}", "order_id": f"o{order}", "item_id": order % 30 * 2 + line}
        | ({"timestamp": 1_700_000_000 + 60 * order} if timed else {})
        for order in range(400)
        for line in range(2)
    ]
    printed = evaluate(imported(tmp_path, rows), "--report", tmp_path / "report.html")
    assert "only `together`" in printed
    assert re.search(r"together +1\.0000", printed)


@pytest.mark.parametrize("in_orders", [True, False])
def test_what_was_disliked_is_no_right_answer(tmp_path, in_orders):
    rows = [
        {"user_id": f"u{user}", "item_id": (user + line) % 40, "type": "dislike"}
        | ({"order_id": f"o{user}-{line // 3}"} if in_orders else {})
        for user in range(60)
        for line in range(21)
    ]
    result = run(imported(tmp_path, rows), "evaluate", ok=False)
    assert "too little to evaluate" in result.stderr


def test_freshness_cannot_tell_which_unseen_item_is_about_to_be_chosen(tmp_path):
    rows = [{"user_id": user, "item_id": f"old{n}"} for n in range(5) for user in range(400)]
    rows += [{"user_id": user, "item_id": f"unseen{user}"} for user in range(120)]
    home = imported(
        tmp_path, [row | {"timestamp": 1_700_000_000 + 3600 * n} for n, row in enumerate(rows)]
    )
    result = json.loads(evaluate(home, "--json", "--report", home / "report.html"))
    assert result["requests"] > 100
    assert max(point["hit_rate"] for point in result["dials"]["freshness"]) < 0.15
