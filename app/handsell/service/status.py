"""The state of the data, the versions and training, for an operator to read."""

from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from handsell.errors import DamagedModel
from handsell.model.folder import read_manifest
from handsell.model.manifest import Recipe
from handsell.model.versions import Versions
from handsell.service.retraining import REQUESTED, why_not_automatic
from handsell.service.trainer import Run, is_training
from handsell.store import Store

if TYPE_CHECKING:
    from handsell.service.engine import Engine


class Version(BaseModel):
    version: str
    active: bool
    fault: str | None = Field(description="Why it cannot go live.")
    trained_at: datetime | None = None
    settings: Recipe | None = None
    counts: dict[str, int] = {}
    scores: dict[str, dict[str, float]] = Field(
        {}, description="On its validation split, by system (`served`, `popular`...) and measure."
    )
    notes: list[str] = []


class TrainingStatus(BaseModel):
    """The training under way, or else the last one."""

    running: bool = False
    reason: str | None = None
    step: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    version: str | None = None
    error: str | None = Field(None, description="Why it gave no model that could go live.")


class DataCounts(BaseModel):
    events: int
    users: int
    guests: int
    items: int


class Status(BaseModel):
    active: str | None
    pinned: bool = Field(description="New versions do not go live until it is unpinned.")
    training: TrainingStatus
    versions: list[Version] = Field(description="Newest first.")
    data: DataCounts
    warnings: list[str]


def status(engine: "Engine") -> Status:
    # Training first: once it reads as finished, its version is sure to be listed.
    training = _training(engine.store)
    choice = engine.versions.choice()
    data = DataCounts(**engine.counts()._asdict())
    return Status(
        active=choice.active,
        pinned=choice.pinned,
        training=training,
        versions=list_versions(engine.versions),
        data=data,
        warnings=_warnings(engine, data, training),
    )


def list_versions(versions: Versions) -> list[Version]:
    active, listed = versions.choice().active, []
    for name in reversed(versions.names()):
        try:
            manifest = read_manifest(versions.folder / name)
            fault, facts = manifest.fault(), manifest.model_dump(include=set(Version.model_fields))
        except DamagedModel as damage:
            fault, facts = str(damage), {}
        listed.append(Version(version=name, active=name == active, fault=fault, **facts))
    return listed


def _training(store: Store) -> TrainingStatus:
    if store.state(REQUESTED):
        return TrainingStatus(running=True, reason="it was requested", step="Waiting to start")
    running, run = is_training(store), Run.last(store)
    if run is None:
        return TrainingStatus()
    if not running and not run.finished_at:
        run.step, run.error = None, "The training was cut short."
    return TrainingStatus(running=running and not run.finished_at, **run.model_dump())


def _warnings(engine: "Engine", data: DataCounts, training: TrainingStatus) -> list[str]:
    model, catalog = engine.current()
    manual = why_not_automatic(model, engine.store, engine.settings)
    warnings = {
        "There are no events yet, so nothing can be learnt from behaviour.": not data.events,
        "No item has fields. Import a catalogue for titles, filters and search.": (
            data.items and not catalog.field_types
        ),
        "There is no model yet, so lists are not personal.": model is None,
        f"The active version is not being served. {engine.model_fault}": engine.model_fault,
        f"The last training gave no new model: {training.error}": training.error,
        f"There is no automatic training, because {manual}.": manual,
    }
    return [text for text, holds in warnings.items() if holds]
