"""What every request gets: an id, a line in the log, a place in the metrics, and some reply."""

import itertools
import logging
import re
import secrets
import sys
from datetime import UTC, datetime
from functools import partial
from http import HTTPMethod
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handsell.api.logs import AccessLog
from handsell.api.metrics import Metrics
from handsell.api.problems import problem
from handsell.errors import HandsellError

logger = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.=-]{1,128}")
_METHODS = frozenset(HTTPMethod.__members__)
CLIENT_LEFT = 499  # as nginx logs it


class Observed:
    def __init__(self, app: ASGIApp, metrics: Metrics, log: AccessLog | None):
        self._app = app
        self._metrics = metrics
        self._log = log
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, partial(_without_traceback, send))
            return
        started = perf_counter()
        status = CLIENT_LEFT
        request_id = scope["request_id"] = self._request_id(scope)
        # Route on the path as it was sent, so that %2F in an id is not taken for a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except Exception:
            logger.exception("The request failed.", extra={"request_id": request_id})
            detail = "This is a fault in Handsell. The server's log has it under the request's id."
            await problem(scope, 500, detail)(scope, receive, send_with_id)
        self._record(scope, status, perf_counter() - started)

    def _request_id(self, scope: Scope) -> str:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
                return str(value, "ascii")
        return next(self._ids)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, not the path: that names people, and is unbounded as a label.
        route = scope["route"].path if "route" in scope else "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.requests(method, route, status).observe(seconds)
        if self._log:
            self._log.write(
                {
                    "time": datetime.now(UTC),
                    "level": "info",
                    "logger": "handsell.access",
                    "request_id": scope["request_id"],
                    "method": method,
                    "route": route,
                    "status": status,
                    "ms": int(seconds * 1e6) / 1000,
                    "credential": scope.get("credential"),
                }
            )


async def _without_traceback(send: Send, message: Message) -> None:
    """Starlette reports a failed start-up from inside its `except`, with the whole traceback."""
    if message["type"] == "lifespan.startup.failed":
        error = sys.exception()
        if isinstance(error, HandsellError | OSError):
            message["message"] = str(error)
    await send(message)
