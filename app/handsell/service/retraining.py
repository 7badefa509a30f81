"""When a server trains by itself, and the process that it trains in."""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from handsell.errors import Conflict
from handsell.model.model import Model
from handsell.model.versions import Versions
from handsell.service import trainer
from handsell.service.chores import Chore
from handsell.service.following import Served
from handsell.service.trainer import BY_COMMAND, TRAINING, Marks, Run, is_training
from handsell.settings import Settings, Training
from handsell.store import Store

REQUESTED = "training_requested"  # in the store's shared state
RESUMED = "the last training was cut short"
FEWEST_EVENTS = 100
FEWEST_ITEMS = 10
MAX_DRIFT = 0.1
FIRST_REVIEW = 5  # seconds between looks at the data, while there is no model

log = logging.getLogger(__name__)


def reason_to_train(
    served: Served, marks: Marks, last: Run | None, rules: Training, now: datetime
) -> str | None:
    model, catalog = served
    before = last.marks if last else Marks()
    since = now - (last.finished_at or last.started_at) if last else timedelta.max
    new_events, new_items = marks.events - before.events, marks.items - before.items

    outgrown = last is not None and not last.error and new_events > max(1000, before.events)
    if since < timedelta(minutes=rules.pause_minutes) and not outgrown:
        return None
    if model and not (last and last.error):
        if catalog.content and catalog.content.drift > MAX_DRIFT:
            return "new text has drifted from the model's"
        if (
            not model.content
            and not catalog.table.texts["title"].missing(slice(catalog.size)).all()
        ):
            return "the items have titles now"
    if marks == before:
        return None
    if model is None:
        return "there is no model yet"
    if marks.erasures > before.erasures:
        return "a user was erased"
    if new_events >= max(FEWEST_EVENTS, rules.change_share * before.events):
        return "many events are new"
    if new_items >= max(FEWEST_ITEMS, rules.change_share * before.items):
        return "many items are new"
    if marks.imports > before.imports and model.content is None and catalog.field_types:
        return "the catalogue was imported"
    return "a day has passed" if since >= timedelta(days=1) else None


def why_not_automatic(model: Model | None, store: Store, settings: Settings) -> str | None:
    """A server must not replace a model with one that it has no means to match."""
    if not settings.training.automatic:
        return "it is turned off"
    if Versions(settings.models_folder).choice().pinned:
        return "a version is pinned"
    if model and model.manifest.settings.factorizer == "imported":
        return "the active model was imported"
    foreign = model and model.manifest.store_id != store.id
    if model and foreign and store.events_added() < model.manifest.counts["events"] / 2:
        return "the active model comes from another store, which had far more events"
    return None


class Retrainer:
    """Every worker of every replica has one. The store's lock lets one at a time train."""

    def __init__(self, store: Store, settings: Settings, current: Callable[[], Served]):
        self._store, self._settings, self._current = store, settings, current
        self._chore = Chore(1, self._train_if_due)
        self._starting = threading.Lock()
        self._stopping = False
        self._process: subprocess.Popen[bytes] | None = None
        self._review_seconds = min(60, settings.training.pause_minutes * 60)
        self._next_review = time.monotonic() + min(self._review_seconds, FIRST_REVIEW)

    def start(self) -> None:
        self._chore.start()

    def stop(self) -> None:
        with self._starting:
            self._stopping = True
            if self._process:
                self._process.kill()
        self._chore.stop()

    def request(self) -> None:
        if self._store.state(REQUESTED) or is_training(self._store):
            raise Conflict("A training is under way. GET /v1/models shows how far it has come.")
        self._store.set_state(REQUESTED, True)
        self._chore.wake()

    def _train_if_due(self) -> None:
        last = Run.last(self._store)
        if reason := self._reason(last):
            with suppress(Conflict), self._store.lock(TRAINING, wait=False):
                if Run.last(self._store) == last:  # or another worker has just done it
                    run = Run.begin(self._store, reason)
                    self._store.set_state(REQUESTED, False)
                    self._train(run)

    def _reason(self, last: Run | None) -> str | None:
        if self._store.state(REQUESTED):
            return "it was requested"
        # Taken over only once, in case it is the training that brings servers down.
        if last and not last.finished_at and last.reason not in (BY_COMMAND, RESUMED):
            return RESUMED
        if time.monotonic() < self._next_review:
            return None
        served = self._current()
        wait = self._review_seconds if served.model else min(self._review_seconds, FIRST_REVIEW)
        self._next_review = time.monotonic() + wait
        if why_not_automatic(served.model, self._store, self._settings):
            return None
        marks, now = Marks.of(self._store), datetime.now(UTC)
        return reason_to_train(served, marks, last, self._settings.training, now)

    def _train(self, run: Run) -> None:
        with self._starting:
            if self._stopping:
                return
            log.info("Training, because %s", run.reason)
            command = [sys.executable, "-P", "-m", trainer.__name__]
            process = self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True
            )
        with process, suppress(BrokenPipeError):
            _demote(process.pid)
            assert process.stdin
            pickle.dump((self._settings, run), process.stdin)
            process.wait()
        if self._stopping:
            return  # the run stays unfinished, for another server to take over
        run = Run.last(self._store) or run
        if not run.finished_at:
            run.finish(self._store, _cause_of_death(process.returncode))
        if run.error:
            log.warning("Training gave no new model: %s", run.error)


def _demote(pid: int) -> None:
    """Serving comes first for the processor, and for memory when the system runs out."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, min(19, os.nice(0) + 10))
            Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def _cause_of_death(status: int) -> str:
    if status == -9:
        return "The training process was killed, perhaps for lack of memory."
    return f"The training process ended early, with status {status}."
