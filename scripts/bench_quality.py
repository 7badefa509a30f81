"""The quality of default lists on public data, through the same commands that a user runs.

python scripts/bench_quality.py DATA_FOLDER [SET]...

Each set is a folder with train.csv.gz, test.csv.gz and perhaps items.csv.gz.
"""

import csv
import gzip
import json
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from loadtest import handsell
from rich import print
from rich.table import Table

from handsell.history import History
from handsell.pipeline.query import Query
from handsell.service.engine import Engine
from handsell.settings import load_settings
from handsell.training.measures import Question, accuracy, replay


class Protocol(NamedTuple):
    count: int
    ordered: bool = False
    repeats: bool = False


SETS = {
    "goodbooks": Protocol(10, ordered=True),
    "online-retail": Protocol(10),
    "amazon-beauty": Protocol(10, ordered=True),
    "gowalla": Protocol(20),
    "diginetica": Protocol(20, ordered=True, repeats=True),
}
MEASURES = "recall", "ndcg", "hit_rate", "mrr", "coverage", "bestsellers", "diversity"


def evaluated(home: Path, test: Path, protocol: Protocol) -> Table:
    options = "--test", test, "--count", protocol.count, *["--repeats"] * protocol.repeats
    result = json.loads(handsell(home, "evaluate", "--json", *options).output)
    caption = f"{result['requests']:,} requests, candidate recall {result['candidate_recall']:.2f}"
    table = Table(f"{test.parent.name}/{test.name}", *MEASURES, caption=caption)
    for system, figures in result["systems"].items():
        margins = (f" ±{figures[f'{name}_margin']:.4f}" for name in MEASURES[:4])
        table.add_row(system, *(f"{figures[name]:.4f}{next(margins, '')}" for name in MEASURES))
    return table


def most_bought(train: Path, test: Path, count: int) -> float:
    """The NDCG of each customer's own most-bought items, the latest first among equals."""
    bought, wanted = _by_user(train), _by_user(test)
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))
    lists = [
        [numbers[item] for item, _ in Counter(reversed(bought[user])).most_common(count)]
        for user in wanted
    ]
    asked = [
        Question(History(), 0, np.unique([*map(numbers.__getitem__, its)]))
        for its in wanted.values()
    ]
    return float(accuracy(lists, asked, count)["ndcg"].mean())


def bestseller_bias(home: Path, test: Path) -> Table:
    """How much of `together` the 100 most-read items fill, for items with 20 readers or more; and
    how often the list for a reader's last item holds one of their next ten."""
    table = Table("together", "share of the top 100", "hit rate")
    with Engine(load_settings(home=home)) as engine:
        model, catalog = engine.current()
        readers = model.visitors_of(np.arange(catalog.size, dtype=np.int32))
        pages = np.flatnonzero(readers >= 20).astype(np.int32)[:, None]
        read = [Question(History(), 0, page, page) for page in pages]
        asked = [
            Question(History(), 0, np.array([*map(catalog.key_of, items)]), last.copy())
            for user, items in _by_user(test).items()
            if len(last := engine.store.history(user).events["item"][-1:])
        ]
        plain = Query(at=0, shelf="together")
        for name, query in {
            "plain counts": replace(plain, by_count=True),
            "cosine": plain,
            "cosine with dials": replace(plain, **engine.settings.dials.model_dump()),
        }.items():
            slots = np.concatenate(replay(model, catalog, read, query))
            share = np.isin(slots, np.argsort(-readers)[:100]).mean()
            hits = accuracy(replay(model, catalog, asked, query), asked, 10)["hit_rate"].mean()
            table.add_row(name, f"{share:.1%}", f"{hits:.4f}")
    return table


def _by_user(path: Path) -> dict[str, list[str]]:
    items = defaultdict(list)
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            items[row["user_id"]].append(row["item_id"])
    return items


def main(folder: Path, sets: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    for name in sets or SETS:
        protocol, train = SETS[name], folder / name / "train.csv.gz"
        with tempfile.TemporaryDirectory() as temporary:
            home = Path(temporary)
            if (items := folder / name / "items.csv.gz").exists():
                handsell(home, "import", "items", items)
            handsell(home, "import", "events", train, *["--ordered"] * protocol.ordered)
            report, seconds, memory = handsell(home, "train")
            print(f"{report}The command took {seconds:.0f} s and {memory:.2f} GiB.")
            print(evaluated(home, folder / name / "test.csv.gz", protocol))
            if name == "goodbooks":
                print(bestseller_bias(home, folder / name / "test.csv.gz"))
            if (again := folder / name / "test-with-repeats.csv.gz").exists():
                print(evaluated(home, again, protocol._replace(repeats=True)))
                print(f"Most-bought items: NDCG {most_bought(train, again, protocol.count):.4f}")


if __name__ == "__main__":
    typer.run(main)
