"""Model versions and training."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Path

from handsell.api.routing import Call, Routes
from handsell.errors import NotFound
from handsell.events import Id
from handsell.service.status import Status, status

routes = Routes("Models")


@routes.add("GET", "/v1/models")
async def list_models(call: Call) -> Status:
    """The versions with their scores, which one is active, any training under way, and the data."""
    return await to_thread(status, call.engine)


@routes.add("POST", "/v1/models", refusals=[409], status_code=202)
async def start_training(call: Call) -> Status:
    """Train in the background. The new version goes live if it passes its checks, unless another
    is pinned. Follow it with `GET /v1/models`.
    """
    await to_thread(call.engine.request_training)
    return await list_models(call)


@routes.add(
    "POST", "/v1/models/{version}/activate", example={"version": "latest"}, refusals=[404, 409]
)
async def activate_model(
    call: Call, version: Annotated[Id, Path(description="A version's name, or `latest`.")]
) -> Status:
    """Serve this version on every worker, and pin it: no later one goes live until you unpin."""
    if version == "latest":
        versions = (await list_models(call)).versions
        if not versions:
            raise NotFound("There is no model yet. Train one with POST /v1/models.")
        version = versions[0].version
    await to_thread(call.engine.activate, version)
    return await list_models(call)


@routes.add("POST", "/v1/models/unpin")
async def unpin_model(call: Call) -> Status:
    """Let new versions go live again."""
    await to_thread(call.engine.unpin)
    return await list_models(call)
