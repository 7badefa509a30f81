"""An item of the catalogue, and what its fields may hold."""

import re
import unicodedata
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator

from handsell.events import Id, Time, as_id

MAX_FIELDS = 500  # in the whole catalogue
MAX_TEXT_LENGTH = 100_000
MAX_LIST_LENGTH = 1_000
MAX_NUMBER = 2**53  # past it, a float no longer holds every integer

FieldValue = str | bool | int | float | list[str]  # a date is ISO 8601 text
FieldType = Literal["text", "boolean", "number", "list", "date"]

BUILT_IN_FIELDS: dict[str, FieldType] = {
    "title": "text",
    "description": "text",
    "published_at": "date",
    "expires_at": "date",
    "available": "boolean",
    "group_id": "text",
}
TYPE_WORDS: dict[str, str] = {
    "text": "text",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date",
    "list": "a list",
}

_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")

# The one spelling of a text whose accents may be apart from their letters.
composed = partial(unicodedata.normalize, "NFC")


def as_field_value(value: object) -> FieldValue | None:
    """The value as it is stored. Raises ValueError for what no field can hold."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        if not abs(value) <= MAX_NUMBER:
            raise ValueError(f"a number is finite, and at most {MAX_NUMBER} in size")
        return int(value) if value == int(value) else value
    if isinstance(value, list):
        if len(value) > MAX_LIST_LENGTH:
            raise ValueError(f"a list has at most {MAX_LIST_LENGTH:,} entries")
        return [_as_text(entry) for entry in value]
    return _as_text(value)


def _as_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("a field holds text, a number, a boolean, a date or a list of text")
    if len(value) > MAX_TEXT_LENGTH or _NOT_TEXT.search(value):
        raise ValueError(
            f"text has at most {MAX_TEXT_LENGTH:,} characters, with no NUL or lone surrogate"
        )
    return value


Text = Annotated[str, BeforeValidator(_as_text)]


class ItemFields(BaseModel):
    """One flat object. Add any fields: text, numbers, booleans, dates or lists of text."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[FieldValue | None, BeforeValidator(as_field_value)]]

    item_id: Id | None = None
    title: Text | None = None
    description: Text | None = None
    published_at: Time | None = Field(None, description="It is not served before this.")
    expires_at: Time | None = Field(None, description="It is not served after this.")
    available: StrictBool | None = Field(None, description="True by default.")
    group_id: Id | None = Field(None, description="Shared by the editions or sizes of one work.")

    @model_validator(mode="after")
    def _has_usable_names(self) -> Self:
        for name in self.__pydantic_extra__:
            try:
                as_id(name)
            except ValueError as error:
                raise ValueError(f"a field is named like an id: {error}") from None
        return self

    def given(self) -> dict[str, Any]:
        """The fields that the caller named, but for the id. None stands for no value."""
        return self.model_dump(exclude_unset=True, exclude={"item_id"})


class Item(ItemFields):
    """One flat object. Add any fields: text, numbers, booleans, dates or lists of text."""

    item_id: Id
