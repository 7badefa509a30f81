"""Choosing the matrices' settings on a validation split."""

import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from handsell.model.manifest import Recipe
from handsell.model.model import Model
from handsell.pipeline.query import Query
from handsell.settings import Training
from handsell.training.fitting import Fitting
from handsell.training.measures import Question, accuracy, replay

STEPS = {"unobserved_weight": 3.0, "regularization": 2.5, "factors": 2}
MOST_TRIALS = 12
EFFORT = 12_000_000  # events over all trials
QUESTIONS = 4000
FEWEST_FACTORS, MOST_FACTORS = 16, 256
ROWS_A_FACTOR = 8  # at least, on the smaller side
WORTH_DOUBLING = 1.03  # more factors slow every request, so they must earn their place
DAMPINGS = (-0.3, -0.15, 0.0, 0.15)


def fixed_by(training: Training) -> dict[str, Any]:
    """The settings that the operator chose, or that follow from the objective."""
    implied = {"zeros": {"unobserved_weight": 1.0}, "observed": {"unobserved_weight": 0.0}}
    chosen = training.model_dump(include=set(Recipe.model_fields), exclude_none=True)
    return implied.get(training.objective, {}) | chosen


def first_guess(fitting: Fitting, training: Training) -> Recipe:
    """Sparser data needs less weight on what was not seen, and smaller data fewer factors."""
    entries, (visitors, items) = max(fitting.tastes.nnz, 1), _sides(fitting)
    weight = float(np.abs(fitting.tastes.data).mean()) if fitting.tastes.nnz else 1
    guess = {
        "factors": 64 if min(visitors, items) > 1000 else FEWEST_FACTORS,
        "unobserved_weight": weight * min(0.5, 1.5 * (entries / visitors / items) ** 0.5),
    }
    recipe = Recipe(**guess | fixed_by(training))
    return Recipe(
        **guess | {"regularization": 4 * weight / _load(fitting, recipe)} | fixed_by(training)
    )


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
    fixed = fixed_by(training)

    def merit(model: Model, shelf: str) -> float:
        lists = replay(model, fitting.catalog, asked, Query(at=0, shelf=shelf, count=50))
        return float(accuracy(lists, asked, 50)["ndcg"].mean())

    recipes = (
        model.manifest.settings.model_copy(update={"popularity_damping": d}) for d in DAMPINGS
    )
    dampened = [fitting.refitted(model, recipe) for recipe in recipes]
    model = max(dampened, key=lambda each: merit(each, "co-occurrence"))
    best, tried = merit(model, "factors"), 0
    tunable = ["factors"] if training.factorizer == "svd" else list(STEPS)
    for name in (name for name in tunable if name not in fixed):
        for step in (STEPS[name], 1 / STEPS[name]):
            start, bar = model, WORTH_DOUBLING if name == "factors" and step > 1 else 1.005
            while tried < trials and (recipe := _stepped(fitting, model, name, step, fixed)):
                tried += 1
                progress(f"Choosing settings, trial {tried} of at most {trials}")
                trial = fitting.refitted(model, recipe)
                if (score := merit(trial, "factors")) <= best * bar:
                    break
                model, best = trial, score
            if model is not start:
                break
    return model


def _stepped(
    fitting: Fitting, model: Model, name: str, step: float, fixed: Container[str]
) -> Recipe | None:
    """One setting times `step`, with a typical row's penalty otherwise kept. None past a limit."""
    before = model.manifest.settings
    value = getattr(before, name) * step
    if name == "factors":
        value = int(value)
        if not FEWEST_FACTORS <= value <= min(MOST_FACTORS, min(_sides(fitting)) / ROWS_A_FACTOR):
            return None
    recipe = before.model_copy(update={name: value})
    if "regularization" in fixed:
        return recipe
    kept = recipe.regularization * _load(fitting, before) / _load(fitting, recipe)
    return recipe.model_copy(update={"regularization": kept})


def _sides(fitting: Fitting) -> tuple[int, int]:
    """How many visitors and items have any event."""
    return max(int(fitting.present.sum()), 1), max(int(np.count_nonzero(fitting.popularity)), 1)


def _load(fitting: Fitting, recipe: Recipe) -> float:
    """What multiplies the regularization of a typical row."""
    side = math.sqrt(math.prod(_sides(fitting)))
    weight = max(fitting.tastes.nnz, 1) / side + recipe.unobserved_weight * side
    return float(weight**recipe.frequency_exponent)
