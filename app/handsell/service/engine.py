"""The living state of one process: the store, the catalogue that follows it, and the model."""

import asyncio
import gc
import logging
import math
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple, Self

import scipy.linalg  # noqa: F401  (Numba would load its BLAS later, past the limit)
from threadpoolctl import threadpool_limits

from handsell.catalog.catalog import Catalog
from handsell.errors import BadInput, Unavailable
from handsell.events import Event
from handsell.history import History
from handsell.model.model import Model
from handsell.model.versions import Versions
from handsell.pipeline.recommend import warm_up
from handsell.service.batching import Batcher, Convoy
from handsell.service.chores import Chore
from handsell.service.following import Follower, Served
from handsell.service.home import open_store
from handsell.service.releasing import load_for_store, roll_back
from handsell.service.retraining import Retrainer
from handsell.service.secrets import load_secrets
from handsell.settings import Settings
from handsell.store.histories import Who
from handsell.store.records import Counts, Receipt, Revision

POLL_SECONDS = 0.25
READ_SECONDS = 2  # after which a silent database counts as down
RETRY_SECONDS = 30  # between tries at a model that did not load
DAY = 86_400

log = logging.getLogger(__name__)


class Snapshot(NamedTuple):
    model: Model | None
    catalog: Catalog
    history: History
    degraded: bool = False  # the visitor's history could not be read


class Engine:
    def __init__(self, settings: Settings):
        # A list's matrices are small: BLAS would spend many times their cost on waking its threads.
        threadpool_limits(1, "blas")
        self.settings = settings
        self.versions = Versions(settings.models_folder)
        self.model_fault: str | None = None  # why the active version is not the one served
        self._swapping = threading.Lock()
        self._refused: tuple[str | None, float] = None, 0.0  # a version, and until when
        self._started = self._down = False
        self._popularity_due = 0.0
        self._counted: tuple[Counts, float] | None = None  # and until when they will do
        self._chores: list[Chore] = []
        self._last_jobs: list[Chore] = []

        with ExitStack() as resources:
            resources.enter_context(self.versions.in_use())
            self._model_in_use = resources.enter_context(ExitStack())
            self.store = resources.enter_context(open_store(settings))
            self.secrets = load_secrets(self.store, settings)
            self._secrets_revision = Revision()
            self._follower = Follower(self.store, settings)
            resources.callback(self._follower.close)
            self._follow_model()

            self._writes = Batcher[tuple[list[Event], float], Receipt](self._write)
            self._reads = Batcher(self._glance)
            self._local_reads = Convoy(self._glance)
            self._catching_up = Batcher(self._catch_up)
            for batcher in (self._writes, self._reads, self._catching_up):
                resources.callback(batcher.close)
            self._retrainer = Retrainer(self.store, settings, self.current)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Warm the kernels and begin the background work. For servers only."""
        self._started = True
        warm_up(*self._follower.served)
        # A request gives up the GIL many times. By default, it would wait 5 ms each time to have it
        # back from a busy background thread.
        sys.setswitchinterval(0.0002)
        gc.collect()
        gc.freeze()  # later collections need not walk the catalogue
        self._chores += [
            Chore(POLL_SECONDS, self._follow_store),
            Chore(POLL_SECONDS, self._follow_model),
            Chore(1, self._follow_popularity),
            Chore(3600, self._expire),
        ]
        self._chores[-1].wake()
        for chore in self._chores:
            chore.start()
        self._retrainer.start()

    def every(self, seconds: float, job: Callable[[], object]) -> None:
        """From `start` on, repeat a job in the background, and once more at `close`."""
        self._last_jobs.append(chore := Chore(seconds, job))
        self._chores.append(chore)

    def close(self) -> None:
        self._retrainer.stop()
        for chore in self._chores:
            chore.stop()
        while self._last_jobs:
            self._last_jobs.pop().run()
        self._resources.close()

    @property
    def model(self) -> Model | None:
        return self._follower.served.model

    def current(self) -> Served:
        """Reflects every acknowledged write. It blocks, so the event loop calls `read`."""
        if self.store.revision() != self._follower.revision:
            self._follower.catch_up()
        return self._follower.served

    def snapshot(self, user_id: str | None = None, session_id: str | None = None) -> Snapshot:
        history = self.store.history(user_id, session_id)
        return Snapshot(*self.current(), history)

    async def read(self, user_id: str | None = None, session_id: str | None = None) -> Snapshot:
        """While the database is down, gives what is in memory without waiting for it."""
        if not self._down:
            try:
                if self.store.embedded:
                    revision, history = await self._local_reads.submit((user_id, session_id))
                else:
                    async with asyncio.timeout(READ_SECONDS):
                        revision, history = await self._reads.submit((user_id, session_id))
                if revision != self._follower.revision:
                    await self._catching_up.submit(None)
                return Snapshot(*self._follower.served, history)
            except (Unavailable, TimeoutError):
                self._down = True
        return Snapshot(*self._follower.served, History(), bool(user_id or session_id))

    async def add_events(self, events: list[Event], vouched: float | None = None) -> Receipt:
        """On disk when this returns. Callers who wait together share one commit."""
        return await self._writes.submit((events, vouched or math.inf))

    def counts(self) -> Counts:
        """Counting a large store is slow, so the answer is kept for twenty times as long."""
        began = time.monotonic()
        if self._counted and began < self._counted[1]:
            return self._counted[0]
        counts = self.store.counts()
        if (took := time.monotonic() - began) > 0.2:
            self._counted = counts, began + 20 * took
        return counts

    def request_training(self) -> None:
        self._retrainer.request()

    def activate(self, version: str) -> None:
        roll_back(self.versions, version)
        self._follow_model()

    def unpin(self) -> None:
        self.versions.unpin()
        self._follow_model()

    def _write(self, calls: list[tuple[list[Event], float]]) -> list[Receipt | BadInput]:
        return self.store.add_events(*zip(*calls, strict=True))

    def _glance(self, visitors: list[Who]) -> list[tuple[Revision, History]]:
        revision, histories = self.store.glance(visitors)
        return [(revision, history) for history in histories]

    def _catch_up(self, waiting: list[None]) -> list[None]:
        self._follower.catch_up()
        return waiting

    def _follow_store(self) -> None:
        self._follower.catch_up()
        self._down = False
        if (revision := self._follower.revision) != self._secrets_revision:
            self.secrets = load_secrets(self.store, self.settings)
            self._secrets_revision = revision

    def _follow_model(self) -> None:
        with self._swapping:
            version = self.versions.choice().active
            if version is None or (self.model and self.model.version == version):
                self.model_fault = None
                return
            refused, until = self._refused
            if version == refused and time.monotonic() < until:
                return
            try:
                self._swap(version)
            except Unavailable:
                raise  # no fault of the model's, so it is tried again at once
            except Exception as fault:
                self.model_fault = str(fault)
                self._refused = version, time.monotonic() + RETRY_SECONDS
                raise

    def _swap(self, version: str) -> None:
        with ExitStack() as in_use:
            in_use.enter_context(self.versions.in_use(version))
            model = load_for_store(self.versions, version, self.store, self.current().catalog)
            self._follower.serve(model, warm_up if self._started else lambda *_: None)
            self._model_in_use.close()
            self._model_in_use.push(in_use.pop_all())
        self.model_fault = None
        if self._started:
            log.info("Serving model %s", version)

    def _follow_popularity(self) -> None:
        """As often as half a percent of a core allows, and at least every 45 seconds."""
        if time.monotonic() >= self._popularity_due:
            began = time.thread_time()
            self._follower.count_popularity()
            self._popularity_due = time.monotonic() + min(45, 200 * (time.thread_time() - began))

    def _expire(self) -> None:
        days, now = self.settings.retention, time.time()
        self.store.expire(
            impressions_before=now - days.impressions * DAY,
            events_before=now - days.events * DAY if days.events else None,
            served_before=now - days.served_lists * DAY,
        )
