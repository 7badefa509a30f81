"""A year in a simulated bookshop. The books are real; README.md says what is not."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handsell.demo import Files

READERS = 1200
DAY = 86_400
NEW_BOOKS = 14  # shelved in the last month
TALKED_ABOUT = 8  # books that sell far better than usual since yesterday
GIFT_GENRES = {"children", "poetry", "humour"}

Row = dict[str, Any]


def write_bookshop(folder: Path, now: float, readers: int = READERS) -> Files:
    """Write books.csv and orders.csv. Only their times depend on `now`."""
    shop = Bookshop(now)
    files = Files(folder / "books.csv", folder / "orders.csv")
    _write(files.items, shop.catalogue())
    _write(files.events, (row for n in range(readers) for row in shop.year_of(f"reader-{n + 1}")))
    return files


class Bookshop:
    def __init__(self, now: float):
        self.now = now
        self.random = np.random.default_rng(1813)
        with Path(__file__).with_name("books.csv").open(encoding="utf-8", newline="") as file:
            self.books = list(csv.DictReader(file))
        self.fame = np.array([2.2 ** int(book.pop("fame")) for book in self.books])
        self.kinship = _kinship(self.books)
        self.sequel = {
            number: number + 1
            for number, (book, after) in enumerate(pairwise(self.books))
            if book["series"] and book["series"] == after["series"]
        }
        self.prequel = {after: book for book, after in self.sequel.items()}

        alone = [number for number, book in enumerate(self.books) if not book["series"]]
        quiet = self.random.permutation([n for n in alone if self.fame[n] < self.fame.max()])
        days_on_shelf = self.random.uniform(370, 900, len(self.books))
        days_on_shelf[quiet[:NEW_BOOKS]] = self.random.uniform(1, 30, NEW_BOOKS)
        self.shelved = now - DAY * days_on_shelf
        self.talked_about = quiet[-TALKED_ABOUT:]

    def catalogue(self) -> Iterator[Row]:
        for book, shelved in zip(self.books, self.shelved, strict=True):
            price = f"{self.random.integers(4, 15)}.99"
            yield book | {"price": price, "published_at": _moment(shelved)}

    def year_of(self, reader: str) -> Iterator[Row]:
        """One reader's visits. Each is a look at a few books, and then an order."""
        loves = [self.pick(self.fame) for _ in range(self.random.choice([1, 1, 2]))]
        taste = self.kinship[loves].sum(axis=0) + 0.002
        days_ago = 0.02 + 365 * self.random.random(3 + self.random.poisson(4)) ** 1.4  # it grows
        owned: list[int] = []
        for visit, at in enumerate(np.sort(self.now - DAY * days_ago), 1):
            basket = self._basket(taste, owned, at)
            looked_at = basket.copy()
            if self.random.random() < 0.25:
                looked_at.insert(0, self.pick(self._wish(taste, owned + basket, at)))
            for minute, book in enumerate(looked_at, -len(looked_at)):
                yield self._event(reader, book, "view", at + 60 * minute)
            for book in basket:
                yield self._event(reader, book, "purchase", at, f"{reader}-order-{visit}")
            owned += basket

    def _basket(self, taste: NDArray, owned: list[int], at: float) -> list[int]:
        basket = [self._first_choice(taste, owned, at)]
        while self.random.random() < 0.42:
            sequel = self.sequel.get(basket[-1])
            if sequel and sequel not in owned + basket and self.random.random() < 0.6:
                basket.append(sequel)
            else:
                wish = self._wish(self.kinship[basket[0]] + 1e-6, owned + basket, at)
                basket.append(self.pick(wish))
        gifts = [book for book in owned[:4] if GIFT_GENRES & _genres(self.books[book])] or owned[:1]
        if gifts and self.random.random() < 0.15:
            basket.append(self.random.choice(gifts))
        return basket

    def _first_choice(self, taste: NDArray, owned: list[int], at: float) -> int:
        wish = self._wish(taste, owned, at)
        talked_about = [book for book in self.talked_about if wish[book]]
        if talked_about and self.now - at < 1.5 * DAY and self.random.random() < 0.3:
            return self.random.choice(talked_about)
        sequels = [self.sequel[book] for book in owned if book in self.sequel]
        unread = [book for book in sequels if book not in owned]
        if unread and self.random.random() < 0.5:
            return unread[-1]
        return self.pick(wish)

    def _wish(self, taste: NDArray, owned: list[int], at: float) -> NDArray:
        """How likely each book is to be chosen. Few readers start a series in the middle."""
        wish = taste * self.fame * (self.shelved < at - DAY / 24)
        wish[[book for book, before in self.prequel.items() if before not in owned]] *= 0.08
        wish[owned] = 0
        return wish

    def pick(self, weights: NDArray) -> int:
        return int(np.searchsorted(weights.cumsum(), self.random.random() * weights.sum(), "right"))

    def _event(self, reader: str, book: int, kind: str, at: float, order: str = "") -> Row:
        return {
            "user_id": reader,
            "item_id": self.books[book]["item_id"],
            "type": kind,
            "timestamp": _moment(at),
            "order_id": order,
        }


def _kinship(books: list[Row]) -> NDArray:
    """How well a lover of each book likes each other one, by genre, author and period."""
    names = sorted(set().union(*map(_genres, books)))
    genres = np.array([[name in _genres(book) for name in names] for book in books], float)
    genres /= np.linalg.norm(genres, axis=1, keepdims=True)
    authors = np.array([book["authors"] for book in books])
    years = np.array([int(book["year"] or 1500) for book in books])
    period = 0.3 + np.exp(-abs(years[:, None] - years) / 40)
    return ((genres @ genres.T) ** 3 + 0.5 * (authors[:, None] == authors)) * period


def _genres(book: Row) -> set[str]:
    return set(book["genres"].split("|"))


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _write(path: Path, rows: Iterable[Row]) -> None:
    table = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)
