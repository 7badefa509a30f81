import csv
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from handsell.demo.bookshop import write_bookshop

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_bookshop(tmp_path_factory.mktemp("bookshop"), NOW.timestamp(), readers=200)


def test_the_catalogue_is_complete(files):
    books = rows(files.items)
    assert [book["item_id"] for book in books] == [str(n + 1) for n in range(len(books))]
    assert len({book["title"] for book in books}) == len(books) >= 300
    assert all(book["authors"] and book["genres"] and book["description"] for book in books)
    assert max(int(book["year"]) for book in books if book["year"]) < 1930


def test_nothing_happens_before_a_book_is_shelved_or_after_now(files):
    shelved = {book["item_id"]: book["published_at"] for book in rows(files.items)}
    for event in rows(files.events):
        assert shelved[event["item_id"]] < event["timestamp"] < NOW.isoformat()


def test_readers_mostly_take_a_series_in_order(files):
    books = {book["item_id"]: book for book in rows(files.items)}
    owned, in_order = defaultdict(set), []
    for event in rows(files.events):
        book, before = event["item_id"], str(int(event["item_id"]) - 1)
        if event["type"] == "purchase":
            if books[book]["series"] and books[book]["series"] == books[before]["series"]:
                in_order.append(before in owned[event["user_id"]])
            owned[event["user_id"]].add(book)
    assert len(in_order) > 100
    assert sum(in_order) > 0.8 * len(in_order)


def test_the_same_moment_gives_the_same_files(files, tmp_path):
    again = write_bookshop(tmp_path, NOW.timestamp(), readers=200)
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in files]
