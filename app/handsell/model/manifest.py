"""What a model says of itself."""

from datetime import UTC, datetime
from functools import partial

from pydantic import BaseModel, Field

FORMAT = 1


class Recipe(BaseModel, frozen=True):
    """The settings that the matrices were fitted with."""

    factorizer: str = "wals"
    objective: str = "weighted"
    factors: int = 64
    unobserved_weight: float = 0.1
    regularization: float = 0.01
    frequency_exponent: float = 1.0
    popularity_damping: float = 0.0
    seed: int = 0


class Manifest(BaseModel):
    format: int = FORMAT
    trained_at: datetime = Field(default_factory=partial(datetime.now, UTC))
    first_trained_at: datetime = Field(default_factory=partial(datetime.now, UTC))  # of its line
    store_id: str = ""
    settings: Recipe = Recipe()
    fixed: dict[str, str | int | float] = {}  # those of them that the operator chose
    tuned_on: int = 0  # how many events there were when the settings were chosen
    counts: dict[str, int] = {}
    scores: dict[str, dict[str, float]] = {}  # on the validation split, by system and measure
    notes: list[str] = []
    rating_scale: tuple[float, float] = (1, 5)
    mean_rating: float = 0  # from 0 to 1; the observed-only objective centres on it
    number_scales: tuple[tuple[str, float, float], ...] = ()
    features: list[str] = []
    constants: dict[str, int | float] = {}  # the model's numbers that are not in arrays
    arrays: dict[str, str] = {}  # the file of each array
    checksums: dict[str, str] = {}  # of each file

    def fault(self) -> str | None:
        """Why this model must not go live. Being level with popularity is no fault."""
        if not self.scores:
            return None
        served, popular = self.scores["served"], self.scores["popular"]
        margin = served["ndcg_margin"] + popular["ndcg_margin"]
        if served["ndcg"] + margin < 0.8 * popular["ndcg"]:
            return (
                f"it is clearly worse than popularity on its validation split "
                f"(NDCG {served['ndcg']:.3f} against {popular['ndcg']:.3f})"
            )
        return None
