"""The kinds of event, and what each says about a visitor."""

from enum import IntEnum

from pydantic import BaseModel, ConfigDict, Field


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
