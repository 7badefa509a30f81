"""Evaluation on the store's own events, or on a file of right answers."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content
from handsell.errors import BadInput
from handsell.history import FIRST_TIMED, History
from handsell.model.model import Model
from handsell.pipeline.context import Context
from handsell.pipeline.query import Query
from handsell.service.engine import Engine
from handsell.tables.reading import read_columns
from handsell.training.evaluation import Evaluation, Judge, completions
from handsell.training.fitting import as_of
from handsell.training.measures import Question, questions
from handsell.training.splits import latest_moment, split
from handsell.training.train import train

REQUESTS = 10_000  # held out of the store's events, at most
BASKETS = 5000

Progress = Callable[[str], None]


class Exam(NamedTuple):
    method: str
    model: Model
    catalog: Catalog
    asked: list[Question]
    baskets: list[list[int]]


def evaluate(
    engine: Engine,
    test: Path | None,
    *,
    count: int,
    repeats: bool,
    curves: bool,
    progress: Progress,
) -> Evaluation:
    settings = engine.settings
    exam = _from_file(engine, test) if test else _held_out(engine, repeats, progress)
    order = np.random.default_rng(0).permutation
    asked = [exam.asked[each] for each in order(len(exam.asked))]
    some = [exam.baskets[each] for each in order(len(exam.baskets))[: 2 * BASKETS]]
    baskets = completions(some, asked[0].at if asked else time.time(), 0)[:BASKETS]
    if not (asked or baskets):
        raise BadInput(
            f"{test} has no rows to test."
            if test
            else "There is too little to evaluate: no visitor liked anything new after a cut."
        )
    query = Query(at=0, zone=settings.zone, count=count, repeats=repeats)
    return Judge(exam.model, exam.catalog, query).evaluate(
        exam.method, asked, baskets, settings.dials, curves=curves, progress=progress
    )


def _held_out(engine: Engine, repeats: bool, progress: Progress) -> Exam:
    """Train afresh, tuning included: the active model and its settings have seen the answers."""
    log, settings = engine.store.event_log(), engine.settings
    catalog = engine.current().catalog
    now, seed = latest_moment(log, catalog), settings.training.seed + 1
    past, cases, method = split(log, now=now, cases=REQUESTS, seed=seed)
    if len(past.events) == len(log.events):  # nobody came back, but orders can still be completed
        baskets = log.events["basket"]
        past = log.where((baskets == 0) | (baskets % 10 != 0))
    catalog = as_of(catalog, past)
    model = train(past, catalog, settings, progress=progress)
    catalog = catalog.replaced(content=Content(model.content, catalog) if model.content else None)
    orders = _orders(log.events[~np.isin(log.events["basket"], past.events["basket"])])
    taste_of = Context(model, catalog, History(), Query(at=now)).taste_of
    liked = [taste_of(each).items.tolist() for each in orders or (case.future for case in cases)]
    return Exam(method, model, catalog, questions(cases, catalog, model, repeats), liked)


def _orders(events: NDArray[np.void]) -> list[NDArray[np.void]]:
    lines = events[events["basket"] != 0]
    lines = lines[lines["basket"].argsort(kind="stable")]
    return np.split(lines, np.unique(lines["basket"], return_index=True)[1])[1:]


def _from_file(engine: Engine, path: Path) -> Exam:
    """Rows of one user make one request; each row with a history is a request of its own."""
    model, catalog = engine.current()
    if model is None:
        raise BadInput("There is no model to test. Run `handsell train` first.")
    end = float(model.arrays.era_ends[-1])
    at = end if end >= FIRST_TIMED and model.manifest.counts["events"] else time.time()
    unknown: dict[str, int] = {}  # answers that no list can hold still count

    def key_of(item_id: str) -> int:
        key = catalog.key_of(item_id)
        return unknown.setdefault(item_id, -1 - len(unknown)) if key is None else key

    asked, by_user = [], defaultdict(list)
    for batch in read_columns(
        path, ["user_id", "history", "item_id"], [["user_id", "history"], ["item_id"]]
    ):
        nothing = [None] * len(batch["item_id"])
        rows = zip(
            batch.get("user_id", nothing),
            batch.get("history", nothing),
            batch["item_id"],
            strict=True,
        )
        for user_id, history, item_id in rows:
            if item_id is None or (user_id is None and "history" not in batch):
                raise BadInput(f"{path} has a row with no {'user' if item_id else 'item'}_id.")
            if user_id is not None and history is None:
                by_user[user_id].append(key_of(item_id))
                continue
            later = np.array([key_of(each) for each in (history or "").split()], np.int32)
            stored = engine.store.history(user_id) if user_id else History()
            asked.append(Question(stored, at, np.array([key_of(item_id)]), later=later[later >= 0]))
    for user_id, answers in by_user.items():
        asked.append(Question(engine.store.history(user_id), at, np.unique(answers)))
    return Exam(f"the file {path.name}", model, catalog, asked, list(by_user.values()))
