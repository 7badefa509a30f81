"""Keeping a catalogue in memory in step with the store."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from handsell.catalog.catalog import Catalog
from handsell.catalog.content import Content
from handsell.catalog.popularity import Popularity
from handsell.history import Meanings
from handsell.model.model import Model
from handsell.service.catalog_cache import load_table
from handsell.settings import Settings
from handsell.store import Store
from handsell.store.records import ItemRecord, Revision

SLICE = 5_000  # items that a request may have to wait for
PATIENCE = 0.25  # seconds that requests wait for an import, before they go on without it
_NONE = 2**63 - 1  # as a part of a revision: nothing is newer


class Served(NamedTuple):
    """Swapped as one, since the catalogue's content vectors belong to the model."""

    model: Model | None
    catalog: Catalog


class Follower:
    """Takes live edits before the next request, and imports beside requests, in slices."""

    def __init__(self, store: Store, settings: Settings):
        self._store, self._settings = store, settings
        self._editing = threading.Lock()
        self._slow_work = threading.Lock()
        self._edited: set[int] | None = None  # since slow work began
        self._importer = ThreadPoolExecutor(1)
        self._import: Future[None] | None = None
        self._import_deadline = 0.0

        self._taken, table = load_table(store, settings)
        self.revision = self._taken
        catalog = Catalog.over(table, self._meanings())
        self.served = Served(None, catalog.replaced(erased=frozenset(store.erased())))
        self._counted: tuple[int, int] | None = None
        self.count_popularity()

    def catch_up(self) -> None:
        with self._editing:
            now = self._store.revision()
            if now != self._taken:
                self._take_edits(now)
            if now != self._taken and (self._import is None or self._import.done()):
                self._import = self._importer.submit(self._take_imports)
                self._import_deadline = time.monotonic() + PATIENCE
        if self._import:
            wait([self._import], max(0, self._import_deadline - time.monotonic()))
        self.revision = now

    def count_popularity(self) -> None:
        catalog = self.served.catalog
        mark = self._store.events_added(), catalog.version + len(catalog.erased)
        if mark != self._counted:
            visitors, events = self._store.recent_events(Popularity.MAX_EVENTS)
            popularity = Popularity.of(visitors, events, catalog.meanings, catalog.size)
            with self._editing:
                self._replace(popularity=popularity)
            self._counted = mark

    def serve(self, model: Model, prepare: Callable[[Model, Catalog], None]) -> None:
        """Change to another model, once `prepare` has tried it."""
        self.catch_up()
        if self._import:
            self._import.result()  # the catalogue must hold every item of the model
        with self._noting_edits() as edited:
            before = self.served.catalog
            content = Content(model.content, before) if model.content else None
            prepare(model, before.replaced(content=content))
            with self._editing:
                catalog = self.served.catalog
                if content and catalog.version != before.version:
                    changed = sorted(edited.union(range(before.size, catalog.size)))
                    content = content.updated(catalog, np.array(changed, np.int32))
                self.served = Served(model, catalog.replaced(content=content))

    def close(self) -> None:
        self._importer.shutdown()

    def _take_edits(self, now: Revision) -> None:
        taken, catalog = self._taken, self.served.catalog
        few_keys = now.items - taken.items <= SLICE
        since = Revision(_NONE, taken.changes, taken.items if few_keys else _NONE)
        records = list(self._store.items(since).records)
        self._update(records)
        if self._edited is not None:
            self._edited.update(record[0] for record in records)
        if now.last_erasure != taken.last_erasure:
            self._replace(erased=frozenset(self._store.erased(taken)).union(catalog.erased))
        if len((meanings := self._meanings()).weights) != len(catalog.meanings.weights):
            self._replace(meanings=meanings)
        self._taken = now._replace(
            imports=taken.imports, items=now.items if few_keys else taken.items
        )

    def _take_imports(self) -> None:
        now = self._store.revision()
        with self._noting_edits() as edited:
            records = self._store.items(self._taken._replace(changes=_NONE)).records
            while part := list(islice(records, SLICE)):
                with self._editing:
                    self._update([record for record in part if record[0] not in edited])
                time.sleep(0.001)  # a lock is not fair: let a waiting edit have it
            with self._editing:
                items = max(now.items, self._taken.items)
                self._taken = self._taken._replace(imports=now.imports, items=items)

    @contextmanager
    def _noting_edits(self) -> Iterator[set[int]]:
        """Slow work starts from an older state, and must not undo the edits made meanwhile."""
        with self._slow_work:
            with self._editing:
                self._edited = edited = set[int]()
            try:
                yield edited
            finally:
                with self._editing:
                    self._edited = None

    def _update(self, records: Sequence[ItemRecord]) -> None:
        if records:
            catalog = self.served.catalog.updated(records, self._store.field_types())
            self.served = self.served._replace(catalog=catalog)

    def _replace(self, **parts: Any) -> None:
        self.served = self.served._replace(catalog=self.served.catalog.replaced(**parts))

    def _meanings(self) -> Meanings:
        settings = self._settings
        return Meanings.of(settings.event_types, self._store.type_names(), settings.rating_scale)
