"""An event, its kinds, and what each says about a visitor."""

import re
from datetime import datetime
from enum import IntEnum
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

MAX_ID_LENGTH = 256
MAX_AMOUNT = 1e9  # of a value or a quantity

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def as_id(value: object) -> str:
    """The text of an id. Raises ValueError for what cannot be one."""
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not 0 < len(text) <= MAX_ID_LENGTH:
        raise ValueError(f"an id is an integer, or text of 1 to {MAX_ID_LENGTH} characters")
    if text in (".", "..") or (not text.isprintable() and _UNPRINTABLE.search(text)):
        raise ValueError("an id holds only printable characters, and is not '.' or '..'")
    return text


_IdText = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Id = Annotated[str, BeforeValidator(as_id, json_schema_input_type=_IdText | int)]


def _as_time(value: object, parse: ValidatorFunctionWrapHandler) -> datetime:
    try:
        return parse(value)
    except ValidationError:
        raise ValueError(
            "a time is ISO 8601, such as 2024-01-31T15:05:00Z, or Unix seconds or milliseconds"
        ) from None


# One with no zone is in the operator's.
Time = Annotated[datetime, WrapValidator(_as_time, json_schema_input_type=datetime | float)]


class Kind(IntEnum):
    """The stored code of each built-in type. The store numbers an operator's own types after."""

    INTERACTION = 0
    PURCHASE = 1
    RATING = 2
    ADD_TO_CART = 3
    BOOKMARK = 4
    VIEW = 5
    CLICK = 6
    IMPRESSION = 7
    DISLIKE = 8
    RETURN = 9


class EventType(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    weight: float = Field(ge=-100, le=100, description="Taste shown; a purchase is 1.")
    owns: bool = Field(False, description="Keeps the item off the visitor's lists.")


# In the order of `Kind`.
BUILT_IN_TYPES = {
    "interaction": EventType(weight=1, owns=True),
    "purchase": EventType(weight=1, owns=True),
    "rating": EventType(weight=1, owns=True),
    "add_to_cart": EventType(weight=0.6),
    "bookmark": EventType(weight=0.6),
    "view": EventType(weight=0.3),
    "click": EventType(weight=0.3),
    "impression": EventType(weight=0),
    "dislike": EventType(weight=-1),
    "return": EventType(weight=0),
}


class Event(BaseModel):
    """Something that a user or a guest did with an item."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    item_id: Id
    user_id: Id | None = None
    session_id: Id | None = Field(None, description="A guest. With a `user_id`, it is not kept.")
    type: Id = Field("interaction", description="A built-in type, or one from `handsell.toml`.")
    timestamp: Time | None = Field(None, description="The time of receipt by default.")
    value: float | None = Field(
        None,
        ge=-MAX_AMOUNT,
        le=MAX_AMOUNT,
        strict=True,
        description="A rating, a play count or a share watched.",
    )
    quantity: float = Field(1, ge=1 / MAX_AMOUNT, le=MAX_AMOUNT, strict=True)
    order_id: Id | None = Field(None, description="Events of one order form a basket.")
    event_id: Id | None = Field(None, description="Makes a retry count once.")
    recommendation_id: Id | None = Field(None, description="The list that led to this event.")

    @model_validator(mode="after")
    def _has_a_visitor(self) -> Self:
        if self.user_id is None and self.session_id is None:
            raise ValueError("an event needs a user_id or a session_id")
        return self
