"""Taking events, and the rules for those that a browser sends."""

import asyncio
import hashlib
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    model_validator,
)

from handsell.api.credentials import Caller
from handsell.api.problems import Unauthorized
from handsell.api.routing import Call, Routes
from handsell.errors import Forbidden
from handsell.events import Event
from handsell.replies import Accepted

MAX_EVENTS = 1000
MAX_BROWSER_AMOUNT = 100  # of a value or a quantity
MAX_BROWSER_MINUTES = 5  # between an event and its receipt
IMPRESSIONS_PER_CALL = 10

routes = Routes("Events")


class SentEvent(Event):
    """Something that a user or a guest did with an item. A token stands for its own visitor."""

    @model_validator(mode="before")
    @classmethod
    def _by_the_caller(cls, event: Any, info: ValidationInfo) -> Any:
        caller: Any = info.context
        if isinstance(event, dict) and event.get("user_id") is event.get("session_id") is None:
            return event | {"user_id": caller.user_id, "session_id": caller.session_id}
        return event


class EventBatch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    events: list[SentEvent] = Field(max_length=MAX_EVENTS)


OneOrMany = Annotated[
    Annotated[SentEvent, Tag("one")] | Annotated[EventBatch, Tag("many")],
    Discriminator(lambda body: "many" if "events" in body else "one"),
]


@routes.add(
    "POST",
    "/v1/events",
    access=("secret", "token"),
    example={"events": [{"user_id": "reader-1", "item_id": "2", "type": "view"}]},
)
async def add_events(call: Call, body: OneOrMany) -> Accepted:
    """Store one event or a batch, whole or not at all. It is on disk before the reply, and counts
    on the very next request. Give each an `event_id`, and a retry is safe.

    A token may not send purchases, returns or an `order_id`, nor name an unknown item.
    """
    events: list[Event] = [*body.events] if isinstance(body, EventBatch) else [body]
    if call.from_browser:
        await _vet(call, events)
    # The user may be erased after that check and before the commit, as their page unloads.
    vouched = call.caller.issued_at if call.caller.user_id else None
    receipt = await call.engine.add_events(events, vouched)
    call.worker.metrics.events("accepted").inc(receipt.accepted)
    call.worker.metrics.events("duplicate").inc(receipt.duplicates)
    return Accepted(accepted=receipt.accepted, duplicates=receipt.duplicates)


async def refuse_if_erased(call: Call) -> None:
    """A page left open must not write an erased person back."""
    if user_id := call.caller.user_id:
        erased_at = await asyncio.to_thread(call.engine.store.erased_at, user_id)
        if erased_at is not None and erased_at >= call.caller.issued_at:
            raise Unauthorized("The token's user has been erased.")


async def _vet(call: Call, events: list[Event]) -> None:
    caller = call.caller
    acts = [event for event in events if event.type != "impression"]
    call.charge(max(len(acts) - 1, 0) + (len(events) - len(acts)) / IMPRESSIONS_PER_CALL)
    catalog = (await call.engine.read()).catalog
    for event in events:
        caller.check_names(event.user_id, event.session_id)
        if reach := _needs_secret_key(event, call.engine.settings.zone):
            raise Forbidden(f"An event with {reach} needs the secret key.")
        if (key := catalog.key_of(event.item_id)) is None or catalog.deleted[key]:
            raise Forbidden(f"There is no item {event.item_id!r}, and a token cannot make one.")
        if event.event_id:
            event.event_id = _private_id(caller, event.event_id)
    await refuse_if_erased(call)
    call.worker.limits.events(caller, len(events))
    if caller.session_id:
        item_ids = {event.item_id for event in acts}
        call.worker.limits.guest_events(caller.session_id, call.address, item_ids)


def _needs_secret_key(event: Event, zone: tzinfo) -> str | None:
    if event.type in ("purchase", "return"):
        return f"the type `{event.type}`"
    if event.order_id:
        return "an `order_id`"
    if max(abs(event.value or 0), event.quantity) > MAX_BROWSER_AMOUNT:
        return f"a value or quantity over {MAX_BROWSER_AMOUNT}"
    # A guest's event dated before their login goes to the user, so an old token must not date one.
    earliest = datetime.now(UTC) - timedelta(minutes=MAX_BROWSER_MINUTES)
    if (at := event.timestamp) and at.replace(tzinfo=at.tzinfo or zone) < earliest:
        return f"a timestamp over {MAX_BROWSER_MINUTES} minutes old"
    return None


def _private_id(caller: Caller, event_id: str) -> str:
    """Else a browser could take the id of another's event, to block it or to learn of it."""
    named = repr((caller.user_id, caller.session_id, event_id))
    return f"browser-{hashlib.blake2b(named.encode(), digest_size=16).hexdigest()}"
