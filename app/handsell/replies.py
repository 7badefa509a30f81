"""The API's replies, apart from lists, which are in schemas.py."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field


class Fault(BaseModel):
    field: str | None = Field(None, description="Where it is, such as `events[2].item_id`.")
    message: str
    position: int | None = Field(None, description="In a filter, the character's place from 0.")


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and, where there is one, the fix.")
    errors: list[Fault] = Field([], description="The fields at fault; at most 20.")
    request_id: str = Field(description="Finds the request in the server's log.")


class Accepted(BaseModel):
    accepted: int
    duplicates: int = Field(description="Events that the store already had.")


class StoredEvent(BaseModel):
    item_id: str
    type: str
    timestamp: datetime | None = Field(None, description="Null if it was imported without one.")
    value: float | None = None
    quantity: float | None = None
    order_id: str | None = None
    event_id: str | None = None
    recommendation_id: str | None = None


class UserEvents(BaseModel):
    user_id: str
    events: list[StoredEvent] = Field(description="Oldest first.")


class Merged(BaseModel):
    moved: int = Field(description="Events that went from the guest to the user.")


class Erased(BaseModel):
    removed: int = Field(description="Events that were deleted.")


class Token(BaseModel):
    token: str = Field(description="Send it as `Authorization: Bearer TOKEN`.")
    expires_at: datetime
    user_id: str | None = None
    session_id: str | None = None


class ItemsStored(BaseModel):
    created: int
    replaced: int


class Health(BaseModel):
    status: Literal["live", "ready"]
    model: str | None = Field(description="The version that this worker serves.")
