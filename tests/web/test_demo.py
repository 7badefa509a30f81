import json
import re
import subprocess

import httpx
import pytest

from handsell.demo.homes import fill_home
from handsell.settings import load_settings
from tests.running import run
from tests.web.processes import run_demo


def shelf(demo, **request):
    reply = demo.http.post("/v1/recommendations", json={"fields": ["*"], **request})
    return [item["fields"] for item in reply.raise_for_status().json()["items"]]


def paste_curl(printed):
    line = re.search(r"curl .*", printed)[0]
    return json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)


def test_what_it_prints_works(demo):
    served = paste_curl(demo.printed)
    assert served["personalized"]
    assert len({item["fields"]["title"] for item in served["items"]}) == 10
    assert httpx.get(re.search(r"\S+/docs", demo.printed)[0]).is_success
    assert "simulated" in demo.printed


def test_it_keeps_to_a_folder_of_its_own(demo):
    assert [path.name for path in demo.folder.iterdir()] == ["data"]
    assert [path.name for path in (demo.folder / "data").iterdir()] == ["demo"]


@pytest.mark.parametrize("name", ["for-you", "popular", "trending", "new", "cheap-fantasy"])
def test_a_shelf_is_full(demo, name):
    assert len(shelf(demo, shelf=name, user_id="reader-1")) == 10


def test_the_lists_make_sense(demo):
    austen = shelf(demo, shelf="similar", item_ids=["1"], count=5)
    assert all({"romance", "society"} & set(book["genres"]) for book in austen)
    assert sum("mystery" in book["genres"] for book in shelf(demo, user_id="reader-1")) >= 6
    assert shelf(demo, shelf="again", user_id="reader-3")
    popular, trending = (shelf(demo, shelf=name, count=5) for name in ("popular", "trending"))
    assert sum(book not in popular for book in trending) >= 3


def test_the_experiment_has_traffic_in_every_arm(demo):
    shelves = {shelf["shelf"]: shelf for shelf in demo.http.get("/v1/stats").json()["shelves"]}
    arms = shelves["discoveries"]["arms"]
    assert [arm["arm"] for arm in arms] == ["familiar", "adventurous", "holdout"]
    assert all(arm["clicks"] and len(arm["days"]) > 20 for arm in arms)


def test_a_second_run_has_nothing_to_import_or_train(demo):
    steps = []
    assert fill_home(load_settings(home=demo.folder / "data" / "demo"), None, steps.append)
    assert steps == []


def test_goodbooks_from_a_folder_and_a_random_key_off_loopback(tmp_path):
    books = "".join(f"{n},{n + 90},Book {n},Author {n},{1900 + n}.0\n" for n in range(1, 13))
    ratings = "".join(
        f"{user},{user % 12 + 1},{user % 5 + 1}\n{user},1,5\n" for user in range(1, 12)
    )
    header = "book_id,goodreads_book_id,title,authors,original_publication_year\n"
    (tmp_path / "books.csv").write_text(header + books)
    (tmp_path / "ratings.csv").write_text("user_id,book_id,rating\n" + ratings)
    # "127.1" is this machine too, but it is not known for loopback.
    with run_demo(tmp_path, "--goodbooks", tmp_path, "--host", "127.1") as (url, printed):
        served = paste_curl(printed)
        assert httpx.get(f"{url}/v1/models", headers={"X-API-Key": "demo"}).status_code == 401
    assert "CC BY-SA" in printed
    assert served["model"]
    unread = {f"Book {n}" for n in range(2, 13)}
    assert len({item["fields"]["title"] for item in served["items"]} & unread) == 10


def test_a_folder_needs_goodbooks(tmp_path):
    assert "--goodbooks DIR" in run(tmp_path, "demo", tmp_path, ok=False).stderr
