"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Match

from handsell.api import logs, openapi, pages
from handsell.api.limits import Limits
from handsell.api.metrics import Metrics
from handsell.api.middleware import Observed
from handsell.api.problems import problem
from handsell.api.routes import events, items, lists, meaning, models, operations, visitors
from handsell.api.routing import Dispatch, Worker
from handsell.service.engine import Engine
from handsell.service.recommending import Recommender
from handsell.settings import Settings

# They are tried in order, so the busiest come first.
ROUTES = [
    route
    for heading in (lists, events, items, visitors, meaning, models, operations)
    for route in heading.routes
]


def create_app(settings: Settings) -> FastAPI:
    metrics = Metrics()
    access_log = logs.AccessLog()
    logs.configure(settings.log_level)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Worker]]:
        with Engine(settings) as engine:
            recommender = Recommender(engine)
            engine.start()
            yield {"worker": Worker(engine, recommender, metrics, Limits(settings.browser))}
        access_log.flush()

    app = FastAPIOffline(
        title="Handsell",
        version=version("handsell"),
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        exception_handlers={HTTPException: _misrouted},
        # Its spans would quote addresses, which hold user ids and search words.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.router.routes[:0] = [*ROUTES, *pages.routes]
    _complete_schema(app)

    logging_requests = settings.access_log and settings.log_level in ("debug", "info")
    # Ours go outside FastAPI's own layers, which only its router needs.
    routed = Dispatch(app.build_middleware_stack(), ROUTES)
    app.middleware_stack = Observed(routed, metrics, access_log if logging_requests else None)
    if settings.browser.origins:
        app.middleware_stack = CORSMiddleware(
            app.middleware_stack,
            allow_origins=settings.browser.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key", "X-Request-ID"],
            expose_headers=["Retry-After", "X-Request-ID"],
            max_age=7200,
        )
    return app


def _complete_schema(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def schema() -> dict[str, Any]:
        generated = generate()
        openapi.complete(generated, ROUTES)
        return generated

    app.openapi = schema  # type: ignore[method-assign]


async def _misrouted(request: Request, error: HTTPException) -> Response:
    scope = request.scope
    if error.status_code != 405:
        detail = "Nothing is at this address. /docs lists the routes; percent-encode ids in a path."
        return problem(scope, error.status_code, detail)
    matching = [route for route in ROUTES if route.matches(scope)[0] != Match.NONE]
    allowed = ", ".join(route.method for route in matching) or "GET"
    return problem(scope, 405, f"This address takes {allowed}.", headers={"Allow": allowed})
