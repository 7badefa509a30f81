"""One run of training, and its record in the store. A server starts this module as a process."""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, Self

from pydantic import BaseModel

from handsell.catalog.catalog import Catalog
from handsell.errors import BadInput, Conflict, DamagedModel, HandsellError, Unavailable
from handsell.model.model import Model
from handsell.model.versions import Versions
from handsell.service.home import load_catalog, open_store
from handsell.service.releasing import Outcome, load_for_store, release
from handsell.settings import Settings
from handsell.store import Store

TRAINING = "training"  # the name of the lock, and of the last run in the store's shared state
BY_COMMAND = "handsell train"


class Marks(NamedTuple):
    """How far the data had come. Each of these only grows."""

    events: int = 0
    items: int = 0
    imports: int = 0
    erasures: int = 0

    @classmethod
    def of(cls, store: Store) -> Self:
        revision = store.revision()
        return cls(store.events_added(), revision.items, revision.imports, revision.last_erasure)


class Run(BaseModel):
    reason: str
    started_at: datetime
    finished_at: datetime | None = None
    step: str | None = None
    version: str | None = None
    error: str | None = None
    marks: Marks = Marks()  # of the last data that training came to a verdict on

    @classmethod
    def last(cls, store: Store) -> Self | None:
        stored = store.state(TRAINING)
        return cls.model_validate(stored) if stored else None

    @classmethod
    def begin(cls, store: Store, reason: str) -> Self:
        last = cls.last(store)
        run = cls(
            reason=reason, started_at=datetime.now(UTC), marks=last.marks if last else Marks()
        )
        run.record(store)
        return run

    def record(self, store: Store) -> None:
        with suppress(Unavailable):  # a busy database is no reason to lose a model
            store.set_state(TRAINING, self.model_dump(mode="json"))

    def finish(self, store: Store, error: str | None) -> None:
        self.finished_at, self.step, self.error = datetime.now(UTC), None, error
        self.record(store)


def train_version(
    store: Store,
    settings: Settings,
    *,
    cluster: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Outcome:
    """Train in this process, after any training that is under way elsewhere."""
    if is_training(store):
        progress("Waiting for the training that is under way")
    with store.lock(TRAINING):
        return _train(store, settings, Run.begin(store, BY_COMMAND), cluster, progress)


def is_training(store: Store) -> bool:
    run = Run.last(store)
    if run is None or run.finished_at:
        return False
    try:
        with store.lock(TRAINING, wait=False):
            return False
    except Conflict:
        return True


def _train(
    store: Store, settings: Settings, run: Run, cluster: str | None, progress: Callable[[str], None]
) -> Outcome:
    from handsell.training.train import train  # a server imports this module, but never trains

    def step(name: str) -> None:
        progress(name)
        run.step = name
        run.record(store)

    versions, marks = Versions(settings.models_folder), Marks.of(store)
    try:
        with versions.training():
            step("Reading events and items")
            log = store.event_log()
            catalog = load_catalog(store, settings)  # second, so that it has every item of the log
            previous = _active_model(versions, store, catalog)
            model = train(log, catalog, settings, previous, cluster=cluster, progress=step)
            step("Saving and checking the model")
            outcome = release(model, store, settings)
    except BaseException as error:
        if isinstance(error, BadInput):
            run.marks = marks  # the same data would fail again
        run.finish(store, str(error) or "The training was interrupted.")
        raise
    run.version, run.marks = outcome.version, marks
    run.finish(store, outcome.manifest.fault())
    return outcome


def _active_model(versions: Versions, store: Store, catalog: Catalog) -> Model | None:
    with suppress(DamagedModel):  # training is the cure for that
        if version := versions.choice().active:
            return load_for_store(versions, version, store, catalog)
    return None


def _main() -> None:
    """The server holds the lock, so this process must not outlive it."""
    settings, run = pickle.load(sys.stdin.buffer)

    def end_with_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=end_with_server, daemon=True).start()
    with suppress(HandsellError, OSError), open_store(settings) as store:  # the run has the cause
        _train(store, settings, run, None, lambda step: None)


if __name__ == "__main__":
    _main()
