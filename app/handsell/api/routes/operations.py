"""Probes, metrics and results."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field

from handsell.api.routing import OPEN, Call, Routes
from handsell.replies import Health
from handsell.schemas import Stats

routes = Routes("Operations")


class Period(BaseModel):
    model_config = ConfigDict(extra="forbid")

    days: int = Field(30, ge=1, le=3660, description="How many days to look back, today included.")


@routes.add("GET", "/v1/stats", example={"days": 30})
async def get_stats(call: Call, query: Annotated[Period, Query()]) -> Stats:
    """Lists served, clicks and purchases, by shelf and by experiment arm."""
    return await to_thread(call.worker.recommender.stats, query.days)


@routes.add("GET", "/metrics", response_class=PlainTextResponse)
async def get_metrics(call: Call) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    text = await to_thread(call.worker.metrics.render, call.engine.model)
    return Response(text, media_type="text/plain; version=0.0.4")


@routes.add("GET", "/health/live", access=OPEN)
async def is_live(call: Call) -> Health:
    """Answers as long as the worker does."""
    return Health(status="live", model=_version(call))


@routes.add("GET", "/health/ready", access=OPEN)
async def is_ready(call: Call) -> Health:
    """Answers once the model is loaded and its kernels are warm, as a worker takes no request
    before then. It stays ready with no model, and while the database is down.
    """
    return Health(status="ready", model=_version(call))


def _version(call: Call) -> str | None:
    model = call.engine.model
    return model.version if model else None
