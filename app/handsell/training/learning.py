"""What is learnt from held-out events: the matrices' settings, the rankers, quotas and scores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from handsell.algorithms.arrays import Ints
from handsell.algorithms.features import ROW
from handsell.algorithms.ranker import Example, Ranker, fit_ranker
from handsell.catalog.catalog import Catalog
from handsell.history import FIRST_TIMED, EventLog
from handsell.model.manifest import Recipe
from handsell.model.model import Model
from handsell.pipeline.query import NO_ITEMS, Query
from handsell.pipeline.scoring import BLEND
from handsell.settings import Training
from handsell.training.examples import examples
from handsell.training.fitting import Fitting, Workshop, hiding
from handsell.training.leeway import with_leeway
from handsell.training.measures import BASELINES, Question, accuracy, questions, replay, summary
from handsell.training.quotas import trimmed_quotas
from handsell.training.splits import Case, split
from handsell.training.tuning import first_guess, tune

REQUESTS = 60_000  # that a ranker learns from, at most
MOST_FOLDS = 4
FOLD_EFFORT = 4_000_000  # events over all folds
CHECKS = 2000  # requests kept from the ranker, at most, to score the model
FEWEST_CHECKS, FEWEST_EXAMPLES = 30, 300
HIDDEN_ITEMS = 0.02  # of each fold, which stand for items added after training
SYSTEMS = {"served": "for-you"} | {name: name for name in BASELINES}


@dataclass
class Lesson:
    recipe: Recipe
    tuned: bool = False
    ranker: Ranker | None = None
    repeat_ranker: Ranker | None = None
    quotas: Ints | None = None
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Check(NamedTuple):
    """A model and some requests from after all that it and the rankers saw."""

    model: Model
    catalog: Catalog
    asked: list[Question]
    query: Query

    def scores(self, shelf: str, ranker: Ranker | None) -> dict[str, float]:
        query = Query(at=0, zone=self.query.zone, shelf=shelf, repeats=self.query.repeats)
        lists = replay(self.model.with_arrays(ranker=ranker), self.catalog, self.asked, query)
        return summary(accuracy(lists, self.asked, query.count))

    def quotas(self, ranker: Ranker | None) -> Ints:
        model = self.model.with_arrays(ranker=ranker)
        return trimmed_quotas(model, self.catalog, self.asked, self.query)


def learn(
    log: EventLog,
    shop: Workshop,
    training: Training,
    recipe: Recipe | None,
    now: float,
    progress: Callable[[str], None],
) -> Lesson:
    """With no `recipe`, tunes one."""
    seed, taught, tuned = training.seed, 0, False
    rows: dict[bool, list[Example]] = {False: [], True: []}  # without and with repeats
    checks: dict[bool, Check] = {}
    for fold in range(int(np.clip(FOLD_EFFORT // (len(log.events) + 1), 1, MOST_FOLDS))):
        progress(f"Fitting without held-out events, round {fold + 1}")
        past, cases, _ = split(log, now=now, cases=REQUESTS + CHECKS - taught, seed=seed, fold=fold)
        fitting, model = _fold_model(past, shop, training, recipe, fold)
        catalog, kept_back = (
            fitting.catalog,
            0 if fold else min(CHECKS, max(len(cases) // 5, 2 * FEWEST_CHECKS)),
        )
        for repeats in _ways(model, catalog, cases) if fold == 0 else list(checks):
            query = Query(at=now, zone=shop.zone, repeats=repeats)
            asked = questions(cases[kept_back:], catalog, model, repeats)
            if recipe is None and len(asked) >= FEWEST_EXAMPLES:
                model, tuned = tune(fitting, model, asked, training, progress), True
            recipe = model.manifest.settings
            if fold == 0:
                held = questions(cases[:kept_back], catalog, model, repeats)
                checks[repeats] = Check(model, catalog, held, query)
            progress(f"Replaying {len(asked):,} requests" + " with repeats" * repeats)
            rows[repeats] += examples(model, catalog, asked, query, seed)
        taught += len(cases)
        if taught >= REQUESTS or len(cases) < FEWEST_CHECKS:
            break

    progress("Learning to rank")
    assert recipe
    lesson = Lesson(recipe, tuned)
    lesson.ranker = _ranker(rows.pop(False), checks[False], seed, lesson.notes)
    if True in checks:
        notes: list[str] = []
        lesson.repeat_ranker = _ranker(rows.pop(True), checks[True], seed, notes) or BLEND
        lesson.notes += [f"With repeats: {note}" for note in notes if note not in lesson.notes]
    rankers = {False: lesson.ranker, True: lesson.repeat_ranker}
    lesson.quotas = np.max([check.quotas(rankers[way]) for way, check in checks.items()], axis=0)
    check = checks[False]._replace(model=checks[False].model.with_arrays(quotas=lesson.quotas))
    if len(check.asked) >= FEWEST_CHECKS:
        lesson.scores = {
            name: check.scores(shelf, lesson.ranker) for name, shelf in SYSTEMS.items()
        }
    return lesson


def _fold_model(
    past: EventLog, shop: Workshop, training: Training, recipe: Recipe | None, fold: int
) -> tuple[Fitting, Model]:
    catalog, hidden = shop.catalog, NO_ITEMS
    if catalog.content:
        chance = np.random.default_rng([training.seed, fold]).random(catalog.size)
        hidden = np.flatnonzero(chance < HIDDEN_ITEMS).astype(np.int32)
        past = past.where(chance.take(past.events["item"], mode="clip") >= HIDDEN_ITEMS)
    fitting = Fitting(past, shop)
    recipe = recipe or first_guess(fitting, training)
    model = fitting.model(recipe, fitting.factors(recipe))
    # That an item exists at all can tell of events after the cut.
    end = model.arrays.era_ends[-1]
    unborn = (catalog.born > end) & (fitting.popularity == 0) & (end >= FIRST_TIMED)
    return fitting, hiding(model, hidden, unborn)


def _ways(model: Model, catalog: Catalog, cases: list[Case]) -> list[bool]:
    """A second ranker serves `repeats` where visitors often come back to what they own."""
    new, all_ = (
        sum(
            len(question.answers) for question in questions(cases[:CHECKS], catalog, model, repeats)
        )
        for repeats in (False, True)
    )
    return [False, True] if new < 0.98 * all_ else [False]


def _ranker(rows: list[Example], check: Check, seed: int, notes: list[str]) -> Ranker | None:
    if len(rows) < FEWEST_EXAMPLES or len(check.asked) < FEWEST_CHECKS:
        notes.append("There is too little data to learn from, so a fixed blend does the scoring.")
        return None
    ranker = fit_ranker(rows, ROW["constant"], seed)
    learnt, blended = check.scores("for-you", ranker), check.scores("for-you", None)
    if learnt["ndcg"] + learnt["ndcg_margin"] / 2 < blended["ndcg"]:
        notes.append("The learned ranker lost to the fixed blend, so the blend does the scoring.")
        return None
    return with_leeway(ranker, *check)
