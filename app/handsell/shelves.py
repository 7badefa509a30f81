"""The shelves that are built in, and the settings of those that an operator names."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from handsell.events import Id
from handsell.items import composed

Base = Literal["for-you", "similar", "together", "popular", "trending", "new", "recent", "again"]
BUILT_IN_SHELVES: tuple[Base, ...] = get_args(Base)
SEARCH = "search"
HOLDOUT = "holdout"

MAX_DEPTH = 500
MAX_FILTER_LENGTH = 2000

Dial = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Filter = Annotated[Text, Field(max_length=MAX_FILTER_LENGTH)]
FieldName = Annotated[Text, Field(max_length=256), AfterValidator(composed)]
Goal = Literal["click", "purchase"]


def _unreserved(name: str) -> str:
    if name in (*BUILT_IN_SHELVES, SEARCH, HOLDOUT):
        raise ValueError(f"the name {name!r} is built in; choose another")
    return name


Name = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
ShelfName = Annotated[Name, AfterValidator(_unreserved)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Dials(_Table):
    """The re-ranking of a shelf whose settings and request say nothing of it."""

    diversity: Dial = 0.1
    freshness: Dial = 0.1
    novelty: Dial = 0.1
    new_item_share: Dial = 0.05


class Boost(_Table):
    filter: Filter
    factor: float = Field(gt=0, le=1000, description="Multiplies the score; under 1 buries.")


class Rules(_Table):
    """What a shelf sets, and what an arm of its experiment may set otherwise."""

    base: Base = "for-you"
    filter: Filter | None = None
    repeats: bool | None = None
    diversity: Dial | None = None
    freshness: Dial | None = None
    novelty: Dial | None = None
    new_item_share: Dial | None = None
    boosts: list[Boost] = []
    pins: dict[Id, Annotated[int, Field(ge=1, le=MAX_DEPTH)]] = {}  # item → place, from 1
    max_per: dict[FieldName, Annotated[int, Field(ge=1)]] = {}

    @model_validator(mode="after")
    def _one_pin_a_place(self) -> Self:
        if len(set(self.pins.values())) < len(self.pins):
            raise ValueError("two items are pinned to one place")
        return self


class Arm(Rules):
    weight: float = Field(1, gt=0, description="Its share of visitors, relative to other arms.")


class Shelf(Rules):
    arms: dict[Name, Arm] = {}
    holdout: float = Field(0, ge=0, lt=1, description="The share of visitors who get `popular`.")
    goal: Goal = "click"

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if HOLDOUT in self.arms:
            raise ValueError(f"an arm cannot be named {HOLDOUT!r}; set `holdout = 0.05` instead")
        if len(self.arms) == 1 and not self.holdout:
            raise ValueError("an experiment needs two arms, or a holdout")
        for arm in self.arms.values() or [Arm()]:
            rules = self.under(arm)
            if rules.base in ("recent", "again") and rules.repeats is False:
                raise ValueError(f"`{rules.base}` shows only repeats; remove `repeats = false`")
        return self

    def under(self, arm: Arm) -> Rules:
        """The rules for one arm's visitors. Its filter is not among them: that applies as well."""
        changes = arm.model_fields_set - {"filter"}
        sources = {name: arm if name in changes else self for name in Rules.model_fields}
        return Rules(**{name: getattr(source, name) for name, source in sources.items()})
