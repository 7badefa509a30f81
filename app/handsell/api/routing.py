"""FastAPI routes that are documented by their signatures, and called with little ceremony.

FastAPI's own way to fill in parameters and check replies would take longer than making a list.
An endpoint here takes a `Call`, its path's ids, and one `query` or `body`. It returns a Response,
a Pydantic model, or plain values in the shape of its `response_model`.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.types import ASGIApp, Receive, Scope, Send

from handsell.api.credentials import NAMES, OPERATOR, PAGE, Caller, Credential, identify
from handsell.api.limits import Limits
from handsell.api.metrics import Metrics
from handsell.api.parsing import Shape, read_body
from handsell.api.problems import refusal
from handsell.errors import Forbidden, HandsellError
from handsell.service.engine import Engine
from handsell.service.recommending import Recommender

Access = tuple[Credential, ...]
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

OPEN: Access = ()
SECRET: Access = ("secret",)
BROWSERS: Access = ("secret", "publishable", "token")

BYTES_PER_CALL = 16_384  # a browser's larger body counts as several calls


@dataclass(slots=True)
class Worker:
    """What one server process keeps between requests."""

    engine: Engine
    recommender: Recommender
    metrics: Metrics
    limits: Limits


class Call(Request):
    worker: Worker
    caller: Caller = PAGE

    @property
    def engine(self) -> Engine:
        return self.worker.engine

    @property
    def address(self) -> str:
        return self.client.host if self.client else ""

    @property
    def from_browser(self) -> bool:
        return self.caller is not OPERATOR

    def charge(self, calls: float) -> None:
        if self.from_browser and calls:
            self.worker.limits.call(self.caller, self.address, calls)


class Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Route(APIRoute):
    def __init__(
        self,
        method: str,
        path: str,
        endpoint: Callable[..., Awaitable[Any]],
        *,
        access: Access = SECRET,
        example: Mapping[str, Any] | None = None,  # the path's ids, with the query or the body
        fixed: Collection[str] = (),  # fields of the query that the path decides
        refusals: Collection[int] = (),  # beyond those that follow from the rest
        **documentation: Any,
    ):
        super().__init__(path, endpoint, methods=[method], **documentation)
        self.method = method
        self.takes_body = method in ("POST", "PUT", "PATCH")
        self.access = access
        self.example = example or {}
        self.fixed = fixed
        self.refusals = refusals

        hints = self._hints = get_type_hints(endpoint, include_extras=True)
        self._ids = {name: Shape(hints[name]) for name in self.param_convertors}
        self._query = Shape(hints.get("query", Nothing), fixed=fixed)
        self._body = Shape(hints.get("body", Nothing))

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(scope, receive)
        call.worker = scope["state"]["worker"]
        arguments = {}
        try:
            if self.access:
                self._admit(call)
                arguments = await self._arguments(call)
            reply = await self.endpoint(call, **arguments)
        except HandsellError as error:
            reply = refusal(scope, error)
        if reply is None:
            reply = Response(status_code=self.status_code or 200)
        if isinstance(reply, Response):
            await reply(scope, receive, send)
        else:
            await _send_json(reply, self.status_code or 200, send)

    def _admit(self, call: Call) -> None:
        engine = call.engine
        publishable_key = engine.settings.browser.publishable_key
        call.caller = identify(call.scope["headers"], engine.secrets, publishable_key)
        credential = call.scope["credential"] = call.caller.credential
        call.charge(1)
        if credential not in self.access:
            needed = " or ".join(NAMES[allowed] for allowed in self.access)
            raise Forbidden(f"This route needs {needed}, not {NAMES[credential]}.")

    async def _arguments(self, call: Call) -> dict[str, Any]:
        encoded = call.scope["path_params"]
        arguments = {name: shape.of_path(name, encoded[name]) for name, shape in self._ids.items()}
        query = self._query.of_query(call.scope["query_string"])
        if "query" in self._hints:
            arguments["query"] = query
        if self.takes_body:
            body = await read_body(call)
            call.charge(len(body) // BYTES_PER_CALL)
            fields = self._body.of_body(body, call.caller)
            if "body" in self._hints:
                arguments["body"] = fields
        return arguments


class Routes(list[Route]):
    """The routes under one heading of the documentation."""

    def __init__(self, tag: str):
        self._tag = tag

    def add(self, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        def register(endpoint: Endpoint) -> Endpoint:
            name = endpoint.__name__
            self.append(
                Route(method, path, endpoint, tags=[self._tag], operation_id=name, **options)
            )
            return endpoint

        return register


class Dispatch:
    """Answers for the routes. FastAPI's router gets the rest: pages, docs and wrong addresses."""

    def __init__(self, app: ASGIApp, routes: Sequence[Route]):
        self._app = app
        self._routes: defaultdict[str, list[Route]] = defaultdict(list)
        for route in routes:
            self._routes[route.method].append(route)
        self._routes["HEAD"] = self._routes["GET"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes.get(scope.get("method", ""), ()):
            if found := route.path_regex.match(scope["path"].removeprefix(scope["root_path"])):
                scope["route"], scope["path_params"] = route, found.groupdict()
                return await route.answer(scope, receive, send)
        return await self._app(scope, receive, send)


async def _send_json(reply: Any, status: int, send: Send) -> None:
    if isinstance(reply, dict):
        body = orjson.dumps(reply, option=orjson.OPT_UTC_Z)
    else:
        body = reply.model_dump_json().encode()
    headers = [
        (b"content-length", b"%d" % len(body)),
        (b"content-type", b"application/json"),
        # Replies are personal, and a shared cache does not know that X-API-Key is a credential.
        (b"cache-control", b"no-store"),
    ]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
