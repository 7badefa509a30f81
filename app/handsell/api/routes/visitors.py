"""Tokens, login, and one person's data."""

import secrets
from asyncio import to_thread
from typing import Annotated, Any

from fastapi import Body
from pydantic import BaseModel, ConfigDict, Field

from handsell.api.credentials import issue_token, read_token
from handsell.api.problems import Unauthorized
from handsell.api.routes.events import refuse_if_erased
from handsell.api.routing import Call, Routes
from handsell.errors import BadInput, Forbidden
from handsell.events import Id
from handsell.replies import Erased, Merged, Token, UserEvents

USER_SECONDS = 3600
GUEST_SECONDS = 180 * 86400

routes = Routes("Visitors")


class TokenRequest(BaseModel):
    """With no fields, the token is for a new guest. Each field needs the secret key."""

    model_config = ConfigDict(extra="forbid")

    user_id: Id | None = None
    session_id: Id | None = Field(None, description="A guest of your own naming.")
    expires_in: int | None = Field(
        None,
        ge=1,
        le=GUEST_SECONDS,
        description="Seconds: by default an hour for a user, and 180 days for a guest.",
    )


class MergeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    session_id: Id
    guest_token: str | None = Field(
        None, max_length=4096, description="From a browser: the proof that the session is its own."
    )


@routes.add("POST", "/v1/tokens", access=("secret", "publishable"), example={"user_id": "reader-1"})
async def create_token(
    call: Call, body: Annotated[TokenRequest, Body(default_factory=TokenRequest)]
) -> Token:
    """A token with which one browser reads its visitor's shelves and sends their events."""
    if call.from_browser:
        if body != TokenRequest(**dict.fromkeys(body.model_fields_set)):
            raise Forbidden("The publishable key gets a token only for a new guest. Send no body.")
        call.worker.limits.new_guest(call.address)
    if body.user_id and body.session_id:
        raise BadInput("A token is for a user or for a guest, not both.", field="session_id")
    keys = call.engine.secrets
    if body.user_id:
        return issue_token(keys, body.expires_in or USER_SECONDS, user_id=body.user_id)
    session_id = body.session_id or f"guest-{secrets.token_hex(16)}"
    return issue_token(keys, body.expires_in or GUEST_SECONDS, session_id=session_id)


@routes.add(
    "POST",
    "/v1/users/{user_id}/merge",
    access=("secret", "token"),
    example={"user_id": "reader-1", "session_id": "guest-1"},
)
async def merge_guest(call: Call, user_id: Id, body: MergeRequest) -> Merged:
    """At login: what a guest did becomes the user's, and the session is retired.

    A browser sends the user's token as its credential, and the guest's as `guest_token`.
    """
    if call.from_browser:
        call.caller.check_names(user_id, None)
        await refuse_if_erased(call)
    if call.from_browser or body.guest_token is not None:
        _check_proof(call, body)
    return Merged(moved=await to_thread(call.engine.store.merge, user_id, body.session_id))


@routes.add(
    "GET", "/v1/users/{user_id}/events", example={"user_id": "reader-1"}, response_model=UserEvents
)
async def export_user(call: Call, user_id: Id) -> dict[str, Any]:
    """Every event that is kept about one user. An unknown user has none."""
    return {"user_id": user_id, "events": await to_thread(call.engine.store.user_events, user_id)}


@routes.add("DELETE", "/v1/users/{user_id}", example={"user_id": "reader-99"})
async def erase_user(call: Call, user_id: Id) -> Erased:
    """Delete a user's events and cut them off from every model version. It cannot be undone, and
    importing an old export does not bring them back.
    """
    return Erased(removed=await to_thread(call.engine.store.erase, user_id))


def _check_proof(call: Call, merge: MergeRequest) -> None:
    try:
        proven = read_token(merge.guest_token or "", call.engine.secrets).session_id
    except Unauthorized:
        proven = None
    if proven != merge.session_id:
        raise Forbidden("`guest_token` must be a current token for this session_id.")
