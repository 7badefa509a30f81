"""Search, cold start, and what content and the catalogue cost at scale.

python scripts/bench_content.py search DATA_FOLDER/goodbooks
python scripts/bench_content.py cold-start DATA_FOLDER/goodbooks
python scripts/bench_content.py scale --items 100000
"""

import csv
import gzip
import resource
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import typer
from rich import print
from rich.table import Table
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content, fit_content
from handsell.catalog.table import Record
from handsell.history import EVENT, FIRST_IN_ORDER, EventLog
from handsell.pipeline.query import Query
from handsell.settings import Settings
from handsell.training.measures import Question, accuracy, replay, summary
from handsell.training.train import train

app = typer.Typer(help=__doc__)


@app.command()
def search(folder: Path) -> None:
    """How often a book's title or author finds it, and how long a search takes."""
    books = _books(folder)
    catalog = _with_content(Catalog.of(books))
    queries = {
        "title": [book["title"] for book in books],
        "title without its series": [book["title"].split(" (")[0] for book in books],
        "that title and the author": [
            f"{book['title'].split(' (')[0]} {book['authors'][0]}" for book in books
        ],
    }
    content, servable = catalog.content, catalog.servable(0)
    assert content
    table = Table("query", "in the top 3", "first", "µs for 100 results")
    for name, texts in queries.items():
        content.search(texts[0], servable, 100)
        start = time.thread_time()
        found = [content.search(text, servable, 100)[0][:3].tolist() for text in texts]
        each = (time.thread_time() - start) / len(texts)
        top = np.mean([key in keys for key, keys in enumerate(found)])
        first = np.mean([[key] == keys[:1] for key, keys in enumerate(found)])
        table.add_row(name, f"{top:.1%}", f"{first:.1%}", f"{each * 1e6:.0f}")
    print(table)


@app.command()
def cold_start(folder: Path, seed: int = 0) -> None:
    """Hide a tenth of the books from training, add them, and rank them for each reader."""
    random, books = np.random.default_rng(seed), _books(folder)
    books = [books[row] for row in random.permutation(len(books))]
    known = len(books) * 9 // 10
    keys = {book["item_id"]: key for key, book in enumerate(books)}
    reads = np.array(
        [(int(r["user_id"]), keys[r["item_id"]]) for r in _rows(folder / "train.csv.gz")]
    )
    events = np.zeros(len(reads), EVENT)
    events["item"], events["value"], events["quantity"] = reads[:, 1], np.nan, 1
    events["time"] = FIRST_IN_ORDER + np.arange(len(reads))
    everything = EventLog.of(reads[:, 0], events)
    log, hidden = (
        everything.where((everything.events["item"] < known) == side) for side in (True, False)
    )

    catalog = Catalog.of(books[:known])
    model = train(log, catalog, Settings())
    assert model.content
    catalog = catalog.replaced(content=Content(model.content, catalog)).edited(books[known:])
    asked = [
        Question(log.history(row), 0, answers)
        for row in range(len(log.visitors))
        if len(answers := hidden.history(row).events["item"])
    ]
    new = np.arange(known, len(books), dtype=np.int32)

    def by_cosine(vectorizer: TfidfVectorizer, texts: list[Any]) -> list[list[int]]:
        matrix = csr_array(vectorizer.fit(texts[:known]).transform(texts))
        cosines = (matrix[:known] @ matrix[known:].T).toarray()
        scores = (cosines[question.history.events["item"]].sum(axis=0) for question in asked)
        return [new[np.argsort(-row)[:10]].tolist() for row in scores]

    names = [[*book["authors"], *book["genres"]] for book in books]
    titles = [book["title"] for book in books]
    split = TfidfVectorizer().build_analyzer()
    systems = {
        "Handsell": replay(model, catalog, asked, Query(at=0, candidates=new)),
        "TF-IDF cosine on words": by_cosine(
            TfidfVectorizer(),
            [" ".join([title, *its]) for title, its in zip(titles, names, strict=True)],
        ),
        "TF-IDF cosine with whole authors and genres": by_cosine(
            TfidfVectorizer(analyzer=list),
            [split(title) + its for title, its in zip(titles, names, strict=True)],
        ),
        "random": [random.permutation(new)[:10].tolist() for _ in asked],
    }
    scores = {name: summary(accuracy(lists, asked, 10)) for name, lists in systems.items()}
    table = Table(f"{len(new):,} new books, {len(asked):,} readers", "NDCG@10", "times random")
    for name, score in scores.items():
        ndcg = f"{score['ndcg']:.4f} ± {score['ndcg_margin']:.4f}"
        table.add_row(name, ndcg, f"{score['ndcg'] / scores['random']['ndcg']:.1f}")
    print(table)


@app.command()
def scale(items: int = 100_000, words: int = 60) -> None:
    """Generated items, each with a title, a brand, tags, a price and a description of `words`."""
    table = Table(f"{items:,} items", "time", "peak memory so far")

    def timed(step: str, work: Callable[[], Any], times: int = 1) -> Any:
        start = time.perf_counter()
        for _ in range(times):
            result = work()
        took = (time.perf_counter() - start) / times
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        table.add_row(
            step, f"{took:.1f} s" if times == 1 else f"{took * 1e6:,.1f} µs", f"{peak:.2f} GiB"
        )
        return result

    records = list(_generated(items, words))
    types = {"brand": "text", "tags": "list", "price": "number"}
    catalog = timed("load the catalogue", lambda: Catalog().updated(records, types))
    space = timed("fit LSI, topics and indexes", lambda: fit_content(catalog, 0))
    catalog = catalog.replaced(content=timed("open them", lambda: Content(space, catalog)))
    numbers = count()
    condition = "price < 20 and not tags has 'tag3'"

    def edit(key: int, **changes: Any) -> None:
        nonlocal catalog
        catalog = catalog.edited([catalog.fields(0) | changes | {"item_id": key}])
        catalog.servable(0)
        catalog.matching(condition, at=0)

    def find() -> None:
        catalog.content.search(catalog.fields(next(numbers))["title"], catalog.servable(0), 100)

    find()
    edit(0)
    timed("search", find, 500)
    timed(
        "a new filter",
        lambda: catalog.matching(f"{condition} or price == {next(numbers)}", at=0),
        50,
    )
    timed("a filter seen before", lambda: catalog.matching(condition, at=0), 10_000)
    timed("what is servable", lambda: catalog.servable(0), 10_000)
    timed("change a price, then filter", lambda: edit(0, price=next(numbers)), 50)
    timed("add an item, then filter", lambda: edit(items + next(numbers)), 50)
    print(table)


def _generated(items: int, words: int) -> Iterator[Record]:
    """Half of an item's words are its subject's, and half follow Zipf's law."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (200_000, 7), np.uint8)
    vocabulary = letters.view("S7").astype(str).ravel().tolist()
    for key in range(items):
        subject = int(random.integers(500))
        own = 400 * subject + random.geometric(0.02, words + 4) % 400
        general = random.zipf(1.2, words + 4) % len(vocabulary)
        text = [vocabulary[n] for n in np.where(random.random(words + 4) < 0.5, own, general)]
        fields = {
            "title": " ".join(text[:4]),
            "description": " ".join(text[4:]),
            "brand": f"brand{random.integers(1 + items // 100)}",
            "tags": [f"tag{subject}", f"tag{subject // 10}", f"tag{random.integers(50)}"],
            "price": round(random.lognormal(3, 0.7), 2),
        }
        yield key, str(key), orjson.dumps(fields).decode(), float(key), False


def _rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _books(folder: Path) -> list[dict[str, Any]]:
    books = _rows(folder / "items.csv.gz")
    for book in books:
        book["year"] = float(book["year"]) if book["year"] else None
        for field in ("authors", "genres"):
            book[field] = book[field].split("|") if book[field] else []
    return books


def _with_content(catalog: Catalog) -> Catalog:
    space = fit_content(catalog, 0)
    assert space
    return catalog.replaced(content=Content(space, catalog))


if __name__ == "__main__":
    app()
