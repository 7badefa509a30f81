"""Choosing the matrices' settings on a validation split."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from handsell.model.manifest import Recipe
from handsell.model.model import Model
from handsell.pipeline.query import Query
from handsell.settings import Training
from handsell.training.fitting import Fitting
from handsell.training.measures import Question, accuracy, replay

TUNED = ("unobserved_weight", "regularization", "factors")
STEPS = {"unobserved_weight": 3.0, "regularization": 2.5, "factors": 2}
MOST_TRIALS = 12
EFFORT = 12_000_000  # events over all trials
QUESTIONS = 2000
FEWEST_FACTORS, MOST_FACTORS = 16, 256
WORTH_DOUBLING = 1.04  # more factors slow every request, so they must earn their place
DAMPINGS = (-0.3, -0.15, 0.0, 0.15)


def fixed_by(training: Training) -> dict[str, Any]:
    """The settings that the operator chose, or that follow from the objective."""
    implied = {"zeros": {"unobserved_weight": 1.0}, "observed": {"unobserved_weight": 0.0}}
    chosen = training.model_dump(include=set(Recipe.model_fields), exclude_none=True)
    return implied.get(training.objective, {}) | chosen


def first_guess(fitting: Fitting, training: Training) -> Recipe:
    """Sparser data needs less weight on what was not seen, and smaller data fewer factors."""
    entries, visitors = max(fitting.tastes.nnz, 1), max(fitting.present.sum(), 1)
    items = max(np.count_nonzero(fitting.popularity), 1)
    weight = np.abs(fitting.tastes.data).mean() if fitting.tastes.nnz else 1
    unobserved = float(weight * min(0.5, 1.5 * np.sqrt(entries / visitors / items)))
    guess = {
        "factors": 64 if min(visitors, items) > 1000 else FEWEST_FACTORS,
        "unobserved_weight": unobserved,
    } | fixed_by(training)
    typical = entries / np.sqrt(visitors * items) + guess["unobserved_weight"] * np.sqrt(
        visitors * items
    )
    exponent = guess.get("frequency_exponent", 1)
    return Recipe(**{"regularization": float(weight * 4 / typical**exponent)} | guess)


def trials_for(events: int) -> int:
    return min(MOST_TRIALS, EFFORT // max(events, 1))


def tune(
    fitting: Fitting,
    model: Model,
    asked: Sequence[Question],
    training: Training,
    progress: Callable[[str], None],
) -> Model:
    """Step each setting in turn for as long as the lists improve. Gives the best model found."""
    asked, trials = asked[:QUESTIONS], trials_for(len(fitting.log.events))

    def merit(model: Model, shelf: str) -> float:
        lists = replay(model, fitting.catalog, asked, Query(at=0, shelf=shelf, count=50))
        return float(accuracy(lists, asked, 50)["ndcg"].mean())

    def changed(model: Model, **settings: float) -> Model:
        return fitting.refitted(model, model.manifest.settings.model_copy(update=settings))

    dampened = [changed(model, popularity_damping=damping) for damping in DAMPINGS]
    model = max(dampened, key=lambda each: merit(each, "co-occurrence"))
    best, tried = merit(model, "factors"), 0
    for name in (name for name in TUNED if name not in fixed_by(training)):
        for step in (STEPS[name], 1 / STEPS[name]):
            start = model
            while tried < trials:
                value, bar = getattr(model.manifest.settings, name) * step, 1.005
                if name == "factors":
                    value, bar = int(value), WORTH_DOUBLING if step > 1 else 1
                    if not FEWEST_FACTORS <= value <= MOST_FACTORS:
                        break
                tried += 1
                progress(f"Choosing settings, trial {tried} of at most {trials}")
                trial = changed(model, **{name: value})
                if (score := merit(trial, "factors")) <= best * bar:
                    break
                model, best = trial, score
            if model is not start:
                break
    return model
