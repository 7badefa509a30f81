"""Seeded data with skewed popularity and clustered tastes, for benchmarks.

python scripts/generated.py FOLDER --items 100000 --events 2000000
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import typer
from numpy.typing import NDArray
from scipy.sparse import csr_array

EVENTS_A_USER = 40
TASTES_A_USER = 3
SKEW = 0.8  # the nth most popular item is chosen in proportion to n ** -SKEW
WANDERING, IN_GENRE = 0.2, 0.3  # shares of events; the rest fall within one of the user's tastes
LETTERS = str.maketrans("0123456789", "abcdefghij")  # a word with digits is read as a mere code
START, DAYS = 1_735_689_600, 365


class Generated(NamedTuple):
    """Events in time order, and the niche of each item. Niches are grouped into genres."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    times: NDArray[np.int64]
    niches: NDArray[np.int32]
    genres: NDArray[np.int32]

    def matrix(self) -> csr_array:
        """Users by items, with 1 where there is any event."""
        shape = int(self.users.max()) + 1, len(self.niches)
        matrix = csr_array((np.ones(len(self.users), np.float32), (self.users, self.items)), shape)
        matrix.data[:] = 1
        return matrix


def generate(items: int, events: int, seed: int = 0) -> Generated:
    random = np.random.default_rng(seed)
    user_count = max(1, events // EVENTS_A_USER)
    popularity = (1.0 + random.permutation(items)) ** -SKEW
    niche_count = max(1, round(items**0.5))
    niches = random.integers(niche_count, size=items, dtype=np.int32)
    genres = niches // max(1, round(niche_count**0.5))

    activity = random.lognormal(0, 1, user_count)
    counts = random.multinomial(events, activity / activity.sum())
    users = random.permutation(np.repeat(np.arange(user_count, dtype=np.int32), counts))
    favourites = random.integers(items, size=(user_count, TASTES_A_USER), dtype=np.int32)
    anchors = favourites[users, random.integers(TASTES_A_USER, size=events)]

    chosen = np.empty(events, np.int32)
    scope = np.digitize(random.random(events), [WANDERING, WANDERING + IN_GENRE])
    for level, groups in enumerate([np.zeros_like(niches), genres, niches]):
        here = scope == level
        chosen[here] = _draw(groups, popularity, groups[anchors[here]], random)
    times = START + np.arange(events) * (DAYS * 86_400) // events
    return Generated(users, chosen, times, niches, genres)


def _draw(
    groups: NDArray[np.int32],
    popularity: NDArray[np.float64],
    wanted: NDArray[np.int32],
    random: np.random.Generator,
) -> NDArray[np.intp]:
    """One item from each wanted group, by popularity."""
    order = np.argsort(groups, kind="stable")
    edges = np.concatenate([[0], np.cumsum(np.bincount(groups, popularity))])
    points = random.uniform(edges[wanted], edges[wanted + 1])
    return order[np.searchsorted(np.cumsum(popularity[order])[:-1], points)]


def catalogue(data: Generated, seed: int = 0) -> pa.Table:
    """Each title has two words of its niche, one of its genre and one from anywhere."""
    random = np.random.default_rng(seed)
    size = len(data.niches)
    words = zip(
        data.niches * 20 + random.integers(20, size=size),
        data.niches * 20 + random.integers(20, size=size),
        data.genres * 20 + random.integers(20, size=size),
        random.integers(5000, size=size),
        strict=True,
    )
    return pa.table(
        {
            "item_id": np.arange(size),
            "title": [
                f"niche{a} niche{b} genre{c} word{d}".translate(LETTERS) for a, b, c, d in words
            ],
            "category": [f"genre{genre}" for genre in data.genres],
            "brand": [f"brand{brand}" for brand in random.integers(1 + size // 100, size=size)],
            "price": random.lognormal(3, 0.7, size).round(2),
        }
    )


def write(folder: Path, items: int = 10_000, events: int = 500_000, seed: int = 0) -> None:
    """Write items.csv and events.csv, which `handsell import` takes as they are."""
    data = generate(items, events, seed)
    folder.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(catalogue(data, seed), folder / "items.csv")
    columns = {"user_id": data.users, "item_id": data.items, "timestamp": data.times}
    pyarrow.csv.write_csv(pa.table(columns), folder / "events.csv")


if __name__ == "__main__":
    typer.run(write)
