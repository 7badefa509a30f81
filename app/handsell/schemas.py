"""Requests for lists, and the replies, as the API takes and gives them."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from handsell.events import Id, Time
from handsell.shelves import Base, Dial, Dials, FieldName, Filter, Goal, Rules, Text

MAX_IDS = 1000
MAX_COUNT = 100
MAX_SHELVES = 20

Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Words = Annotated[Text, Field(max_length=2000)]

ReasonKind = Literal[
    "because_of",
    "like_minded",
    "interests",
    "similar",
    "bought_together",
    "match",
    "popular",
    "trending",
    "new",
    "recent",
    "again",
    "pinned",
    "filler",
]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [fields]})


def _within_reason(moment: datetime) -> datetime:
    if not 1970 < moment.year < 3000:
        raise ValueError("the year must be from 1971 to 2999")
    return moment


class Visitor(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user_id: Id | None = Field(
        None, description="Whose stored events to use. An unknown user is a cold visitor."
    )
    session_id: Id | None = Field(None, description="The guest whose stored events to use.")
    history: Ids | None = Field(
        None, description="Item ids, oldest first, taken as interactions after the stored events."
    )
    at: Annotated[Time, AfterValidator(_within_reason)] | None = Field(
        None, description="The moment of the request, by default now. Needs the secret key."
    )


class Context(Visitor):
    item_ids: Ids | None = Field(
        None, description="The item page or the cart that `similar` and `together` are about."
    )
    interests: Words | Annotated[list[Words], Field(max_length=100)] | None = Field(
        None, description="Free text or tags, which give a new visitor a personal `for-you`."
    )


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    count: int = Field(10, ge=1, le=MAX_COUNT, description="How many items to give.")
    filter: Filter | None = Field(
        None, description='A condition on item fields, such as `price < 20 and tags has "sea"`.'
    )
    exclude: Ids | None = Field(None, description="Item ids to leave out.")
    candidates: Ids | None = Field(None, description="The only item ids to rank.")
    repeats: bool | None = Field(
        None, description="Allow what the visitor already has. False unless the shelf sets it."
    )
    diversity: Dial | None = Field(None, description="Spread the list out; 0 turns this off.")
    freshness: Dial | None = Field(None, description="Favour young items; 0 turns this off.")
    novelty: Dial | None = Field(None, description="Favour little-known items; 0 turns this off.")
    fields: Annotated[list[FieldName], Field(max_length=MAX_IDS)] | None = Field(
        None, description="Item fields to return; `*` is every field that the caller may see."
    )
    cursor: Annotated[str, Field(max_length=6000)] | None = Field(
        None, description="The `next_cursor` of an earlier list, to get its next page."
    )


class ShelfOptions(Options):
    shelf: str = Field(
        "for-you",
        max_length=64,
        description="`for-you`, `similar`, `together`, `popular`, `trending`, `new`, `recent`, "
        "`again`, or a shelf named in handsell.toml.",
    )
    measure: Literal["count"] | None = Field(
        None, description="For `together`: rank by the plain count of baskets, with no re-ranking."
    )


class ListRequest(ShelfOptions, Context):
    model_config = _example(user_id="1", count=5, fields=["title"])


class SearchRequest(Options, Visitor):
    model_config = _example(q="a voyage at sea", fields=["title"])

    q: Words = Field(description="The words to search for.")


class ExplanationRequest(ListRequest):
    model_config = _example(user_id="1", target_item_id="17")

    target_item_id: Id = Field(description="The item to trace through the stages.")


class PageRequest(Context):
    model_config = _example(
        user_id="1",
        item_ids=["17"],
        shelves=[{"shelf": "similar", "count": 4}, {"shelf": "for-you", "count": 4}],
    )

    shelves: list[ShelfOptions] = Field(
        min_length=1, max_length=MAX_SHELVES, description="Earlier shelves choose first."
    )


class Reason(BaseModel):
    kind: ReasonKind
    item_id: str | None = Field(None, description="The item that led to this one.")
    title: str | None = Field(None, description="That item's, if `fields` asks for titles.")
    count: int | None = Field(None, description="How many baskets hold both.")


class Recommended(BaseModel):
    item_id: str
    score: float = Field(description="After re-ranking. It compares only within one list.")
    reason: Reason
    fields: dict[str, Any] = Field({}, description="Those asked for that the item has.")


class ItemList(BaseModel):
    recommendation_id: str = Field(description="Send it with events, to credit them to this list.")
    shelf: str
    arm: str | None = Field(None, description="The visitor's arm, if the shelf has an experiment.")
    model: str | None = Field(description="The model's version; null before the first training.")
    personalized: bool
    degraded: bool = Field(False, description="The visitor's stored events could not be read.")
    items: list[Recommended]
    unknown_item_ids: list[str] = Field(description="Ids in the request that the store lacks.")
    next_cursor: str | None = Field(description="Null at the end of the list.")


class Page(BaseModel):
    shelves: list[ItemList]


class Explanation(BaseModel):
    item_id: str
    shelf: str
    arm: str | None = None
    model: str | None
    served: bool = Field(description="Whether the same request's list holds the item.")
    position: int | None = Field(description="Its place from 1, if it was ranked.")
    score: float | None = Field(description="The score that the list gives it.")
    reason: Reason | None = None
    dropped_by: str | None = Field(description="The rule or stage that kept it off the list.")
    sources: list[str] = Field(description="The sources that proposed it.")
    features: dict[str, float | None] = Field(description="What it was scored on; null if missing.")
    moves: dict[str, float] = Field(description="What re-ranking did to it.")
    unknown_item_ids: list[str]


class SimilarUser(BaseModel):
    user_id: str
    similarity: float


class SimilarUsers(BaseModel):
    model: str | None
    users: list[SimilarUser]


class ShelfSummary(BaseModel):
    name: str
    base: Base
    needs_item_ids: bool
    dials: Dials = Field(description="Those in force when a request sets none.")
    rules: Rules = Field(description="As in handsell.toml; in an experiment, the first arm's.")
    arms: list[str] = Field(description="Empty unless the shelf has an experiment.")


class Shelves(BaseModel):
    shelves: list[ShelfSummary]


class Estimate(BaseModel):
    """A figure and its 95% interval, computed by visitor."""

    value: float
    low: float
    high: float


class Counts(BaseModel):
    lists: int
    clicks: int
    purchases: int


class Day(Counts):
    day: date = Field(description="The day, in UTC, on which the lists were served.")


class Results(Counts):
    visitors: int
    click_rate: Estimate = Field(description="The share of lists that led to a click.")
    purchase_rate: Estimate = Field(description="The share of lists that led to a purchase.")
    days: list[Day]


class ArmStats(Results):
    arm: str
    difference: Estimate | None = Field(
        description="Its rate for the goal, less the first arm's. The interval holds however "
        "often you look. Null for the first arm, and while it is too early."
    )


class Verdict(BaseModel):
    goal: Goal
    status: Literal["too_early", "no_clear_winner", "winner"]
    winner: str | None
    summary: str


class ShelfStats(Results):
    shelf: str
    arms: list[ArmStats]
    experiment: Verdict | None


class Stats(BaseModel):
    since: date
    shelves: list[ShelfStats]
