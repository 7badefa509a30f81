"""A typed client for the HTTP API, for a back end that holds the secret key."""

import random
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import uuid4

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from handsell.errors import BadInput, Conflict, Forbidden, HandsellError, NotFound, Unavailable
from handsell.events import Event, as_id
from handsell.items import Item
from handsell.replies import Accepted, Erased, ItemsStored, Merged, Problem, Token, UserEvents
from handsell.schemas import Explanation, ItemList, Page

FIRST_PAUSE = 0.1  # seconds; it doubles with each retry
LONGEST_PAUSE = 5

_PASSING = {429, 502, 503, 504}
_ERRORS = {401: Forbidden, 403: Forbidden, 404: NotFound, 409: Conflict}

Id = str | int
Fields = Mapping[str, Any]


class Visitor(TypedDict, total=False):
    user_id: Id | None
    session_id: Id | None
    history: Sequence[Id] | None
    at: datetime | None


class Context(Visitor, total=False):
    item_ids: Sequence[Id] | None
    interests: str | Sequence[str] | None


class Options(TypedDict, total=False):
    count: int
    filter: str | None
    exclude: Sequence[Id] | None
    candidates: Sequence[Id] | None
    repeats: bool | None
    diversity: float | None
    freshness: float | None
    novelty: float | None
    fields: Sequence[str] | None
    cursor: str | None


class ShelfOptions(Options, total=False):
    shelf: str
    measure: Literal["count"] | None


class ListRequest(Context, ShelfOptions):
    pass


class SearchRequest(Visitor, Options):
    pass


class Client:
    """Safe to share between threads. A refusal is raised as one of `handsell.errors`.

    `timeout` is in seconds, for each try. A call is tried again, up to `retries` times, when the
    connection fails or the server is busy.
    """

    def __init__(
        self,
        url: str,
        api_key: str,
        *,
        timeout: float = 5,
        retries: int = 2,
        transport: httpx.BaseTransport | None = None,
    ):
        self._retries = retries
        self._http = httpx.Client(
            base_url=url, headers={"X-API-Key": api_key}, timeout=timeout, transport=transport
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def recommend(self, **request: Unpack[ListRequest]) -> ItemList:
        return ItemList(**self._call("POST", "/v1/recommendations", request))

    def page(self, shelves: Sequence[ShelfOptions], **context: Unpack[Context]) -> list[ItemList]:
        """Several shelves, with no item twice."""
        return Page(**self._call("POST", "/v1/pages", {"shelves": shelves, **context})).shelves

    def search(self, q: str, **request: Unpack[SearchRequest]) -> ItemList:
        query = {name: value for name, value in request.items() if value is not None}
        if not query.get("candidates", True):  # a query string would drop it, and lift the limit
            raise BadInput("A search cannot have an empty `candidates`.", field="candidates")
        return ItemList(**self._call("GET", "/v1/search", query={"q": q, **query}))

    def explain(self, target_item_id: Id, **request: Unpack[ListRequest]) -> Explanation:
        body = {"target_item_id": target_item_id, **request}
        return Explanation(**self._call("POST", "/v1/explanations", body))

    def send(self, events: Event | Fields | Iterable[Event | Fields]) -> Accepted:
        """Store up to 1,000 events. Each gets an `event_id` first, so a retry counts it once."""
        batch = _batch(events)
        for event in batch:
            if event.get("event_id") is None:
                event["event_id"] = uuid4().hex
        return Accepted(**self._call("POST", "/v1/events", {"events": batch}))

    def put_items(self, items: Item | Fields | Iterable[Item | Fields]) -> ItemsStored:
        """Create or replace up to 1,000 items."""
        return ItemsStored(**self._call("POST", "/v1/items", {"items": _batch(items)}))

    def item(self, item_id: Id) -> Item:
        return Item(**self._call("GET", f"/v1/items/{_segment(item_id)}"))

    def patch_item(self, item_id: Id, /, **fields: Any) -> Item:
        """Change only these fields; None removes one."""
        return Item(**self._call("PATCH", f"/v1/items/{_segment(item_id)}", fields))

    def delete_item(self, item_id: Id) -> None:
        self._call("DELETE", f"/v1/items/{_segment(item_id)}")

    def token(self, user_id: Id) -> Token:
        """What this user's browser needs for `login()`."""
        return Token(**self._call("POST", "/v1/tokens", {"user_id": user_id}))

    def merge(self, user_id: Id, session_id: Id) -> Merged:
        """At login: what the guest did becomes the user's."""
        path = f"/v1/users/{_segment(user_id)}/merge"
        return Merged(**self._call("POST", path, {"session_id": session_id}))

    def user_events(self, user_id: Id) -> UserEvents:
        return UserEvents(**self._call("GET", f"/v1/users/{_segment(user_id)}/events"))

    def erase_user(self, user_id: Id) -> Erased:
        return Erased(**self._call("DELETE", f"/v1/users/{_segment(user_id)}"))

    def _call(self, method: str, path: str, body: Any = None, query: Any = None) -> Any:
        request = self._http.build_request(
            method, path, json=to_jsonable_python(body), params=to_jsonable_python(query)
        )
        for attempt in range(self._retries + 1):
            pause = FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
            try:
                reply = self._http.send(request)
            except httpx.TransportError as error:
                failure: HandsellError = Unavailable(f"No answer from {request.url.host}: {error}")
            else:
                if reply.is_success:
                    return reply.json() if reply.content else None
                failure = _refusal(reply)
                if reply.status_code not in _PASSING:
                    break
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    pause += int(asked)
            if attempt < self._retries:
                time.sleep(min(pause, LONGEST_PAUSE))
        raise failure


def _batch(records: BaseModel | Fields | Iterable[BaseModel | Fields]) -> list[dict[str, Any]]:
    """One record or several, as copies."""
    return [
        record.model_dump(exclude_unset=True) if isinstance(record, BaseModel) else dict(record)
        for record in ([records] if isinstance(records, BaseModel | Mapping) else records)
    ]


def _segment(name: Id) -> str:
    try:
        return quote(as_id(name), safe="")
    except ValueError as error:
        raise BadInput(f"{name!r} is not an id: {error}.") from None


def _refusal(reply: httpx.Response) -> HandsellError:
    try:
        problem = Problem.model_validate_json(reply.content)
    except ValidationError:  # a proxy's page, or some other server's
        return Unavailable(f"{reply.url.host} answered {reply.status_code}, and not as Handsell.")
    if problem.status >= 500 or problem.status in _PASSING:
        return Unavailable(problem.detail)
    if kind := _ERRORS.get(problem.status):
        return kind(problem.detail)
    where = problem.errors[0].model_dump(exclude={"message"}) if problem.errors else {}
    return BadInput(problem.detail, **where)
