"""The one door to the store. Its methods block, and any thread may call them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from handsell.errors import BadInput
from handsell.events import BUILT_IN_TYPES, Event
from handsell.history import FIRST_TIMED, EventLog, History
from handsell.items import FieldType, Item
from handsell.store import (
    blocks,
    catalogue,
    clock,
    copying,
    fields,
    histories,
    kinds,
    live,
    opening,
    retention,
    served,
    state,
    visitors,
)
from handsell.store.recent import Recent
from handsell.store.records import (
    BEGINNING,
    Counts,
    EventImport,
    ItemChanges,
    ItemImport,
    Progress,
    Receipt,
    Revision,
)
from handsell.store.staging import staged
from handsell.store.visitors import USER

if TYPE_CHECKING:  # Arrow is slow to load, and serving has no use for it
    import pyarrow as pa

_WITH_EVENTS = """
    names WHERE EXISTS (SELECT 1 FROM blocks WHERE blocks.visitor = names.visitor AND import <= ?)
"""


class Store:
    """Any method raises `Unavailable` if the database is locked, full or out of reach."""

    def __init__(self, url: str, zone: tzinfo = UTC):
        """`zone` is for times that come with none."""
        self.database = opening.database_at(url)
        self.embedded = self.database.driver == "sqlite"
        self._zone = zone
        self._kinds = {name: code for code, name in enumerate(BUILT_IN_TYPES)}
        self._recent: dict[int, Recent] = {}
        try:
            self.created = opening.migrate(self.database)
            self.id: str = self.state("store_id")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    # Events

    def register_types(self, names: Collection[str]) -> None:
        """Accept these types of event beside the built-in ones."""
        self._kinds = kinds.register(self.database, names)

    def type_names(self) -> list[str]:
        """Every type ever registered, by code."""
        return kinds.type_names(self.database)

    def add_events(
        self, batches: Sequence[Sequence[Event]], vouched: Sequence[float] = ()
    ) -> list[Receipt | BadInput]:
        """One commit for all the batches. A bad one is left out whole.

        `vouched` says when each batch's user was last known to exist. An erasure since drops it.
        """
        return live.add_events(self.database, batches, vouched, self._kinds, self._zone)

    def history(self, user_id: str | None = None, session_id: str | None = None) -> History:
        return histories.glance(self.database, [(user_id, session_id)])[1][0]

    def glance(self, people: Sequence[histories.Who]) -> tuple[Revision, list[History]]:
        """The revision and several histories, in one round trip."""
        return histories.glance(self.database, people)

    def event_log(self) -> EventLog:
        with self.database.reading() as tx:
            return blocks.event_log(tx)

    def recent_events(self, limit: int) -> tuple[blocks.Keys, blocks.Events]:
        """The newest events but impressions, oldest first, with their visitors. Cheap to repeat."""
        recent = self._recent.setdefault(limit, Recent(self.database, limit)).refreshed()
        return recent.visitors, recent.events

    def credited(self, since: float) -> Iterator[tuple[str, int, float]]:
        """The recommendation id, kind and time of events that name one, but for impressions."""
        with self.database.reading() as tx:
            yield from blocks.credited(tx, since)

    def events_added(self) -> int:
        """How many there have ever been."""
        return self.database.rows("SELECT events FROM head")[0][0]

    def expire(
        self,
        *,
        impressions_before: float | None = None,
        events_before: float | None = None,
        served_before: float | None = None,
    ) -> int:
        """Remove what is older, and count the events. Those with no time stay."""
        if served_before is not None:
            with self.database.writing() as tx:
                served.prune(tx, served_before)
        limits = impressions_before or FIRST_TIMED, events_before or FIRST_TIMED
        return retention.expire(self.database, *limits)

    # People

    def merge(self, user_id: str, session_id: str) -> int:
        """Move a guest's events to a user, count them, and retire the session."""
        with self.database.writing() as tx:
            return visitors.merge(tx, user_id, session_id)

    def erase(self, user_id: str) -> int:
        """Remove a user for good, and count their events."""
        name = USER + user_id
        with self.database.writing() as tx:
            removed = visitors.erase(tx, visitors.digest(name), clock.now(), name)
        self.database.scrub()
        return removed

    def erased(self, since: Revision = BEGINNING) -> list[int]:
        """The keys of erased users, and of the guests that they were."""
        sql = "SELECT key FROM visitors WHERE departure > ? AND successor IS NULL"
        return [key for (key,) in self.database.rows(sql, since.last_erasure)]

    def erased_at(self, user_id: str) -> float | None:
        sql = "SELECT max(left_at) FROM visitors WHERE digest = ?"
        at = self.database.rows(sql, visitors.digest(USER + user_id))[0][0]
        return at and at / clock.MICROSECONDS

    def user_events(self, user_id: str) -> list[dict[str, Any]]:
        """Oldest first, ready for JSON, without the fields that an event lacks."""
        from handsell.store.exporting import user_events

        with self.database.reading() as tx:
            return user_events(tx, user_id)

    def user_ids(self, keys: Iterable[int]) -> dict[int, str]:
        """Guests and erased users are left out."""
        with self.database.reading() as tx:
            names = visitors.names(tx, [int(key) for key in keys])
        return {key: name[1:] for key, name in names.items() if name.startswith(USER)}

    def users(self) -> Iterator[str]:
        """Everyone who has events, once."""
        with self.database.reading() as tx:
            sql = f"SELECT name FROM {_WITH_EVENTS} AND substr(name, 1, 1) = ? ORDER BY visitor"
            for page in tx.pages(sql, tx.head.imports, USER):
                yield from (name[1:] for (name,) in page)

    # Items

    def revision(self) -> Revision:
        sql = "SELECT imports, changes, items, last_erasure FROM head"
        return Revision._make(self.database.rows(sql)[0])

    def items(self, since: Revision = BEGINNING) -> ItemChanges:
        return catalogue.changes(self.database, since)

    def field_types(self) -> dict[str, FieldType]:
        return fields.stored_types(self.database)

    def item(self, item_id: str) -> dict[str, Any]:
        return {"item_id": item_id} | catalogue.existing(self.database, item_id).fields

    def item_keys(self, ids: Sequence[str], *, create: bool = False) -> NDArray[np.int32]:
        """-1 for an item that has none."""
        with self.database.writing() if create else self.database.reading() as tx:
            if create:
                keys = catalogue.mention(tx, dict.fromkeys(ids, clock.now()))
            else:
                keys = dict(tx.gather("id, key", "items WHERE id = ANY(?)", list(ids)))
        return np.array([keys.get(item_id, -1) for item_id in ids], np.int32)

    def put_items(self, items: Sequence[Item]) -> int:
        """Create or replace them all, or none. Counts those that did not exist."""
        given = {item.item_id: item.given() for item in items}
        with self.database.writing() as tx:
            typing = fields.Typing(tx, self._zone)
            given = {item_id: typing.conform(item_id, given[item_id]) for item_id in given}
            typing.save(tx, lambda item_id, _: item_id in given)
            edits = catalogue.edit(tx, given, lambda item_id, old: old.described(given[item_id]))
        return sum(not edit.old.exists for edit in edits)

    def patch_item(self, item_id: str, changes: Mapping[str, Any]) -> dict[str, Any]:
        """None removes a field. Gives the item as it now is."""
        with self.database.writing() as tx:
            typing = fields.Typing(tx, self._zone)
            new = catalogue.existing(tx, item_id).patched(typing.conform(item_id, changes))
            typing.save(tx, lambda holder, _: holder == item_id)
            catalogue.edit(tx, [item_id], lambda *_: new)
        return {"item_id": item_id} | new.fields

    def delete_item(self, item_id: str) -> None:
        with self.database.writing() as tx:
            gone = catalogue.existing(tx, item_id)._replace(status=catalogue.DELETED, document=None)
            catalogue.edit(tx, [item_id], lambda *_: gone)

    # In bulk

    def import_events(
        self,
        files: Iterable[Iterable["pa.RecordBatch"]],
        *,
        ordered: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> EventImport:
        """Batches of `arrow.EVENT_ROWS`, file by file. All are read before anything is written."""
        from handsell.store.event_import import EventImporter
        from handsell.store.upload import gather

        upload = gather(files, self._kinds, ordered=ordered)
        with staged(self.database, dry_run=dry_run) as staging:
            return EventImporter(staging, upload, progress or _ignore).run()

    def import_items(
        self,
        batches: Iterable["pa.RecordBatch"],
        *,
        sync: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> ItemImport:
        """Batches of `item_id` and any fields, in which a null removes the field."""
        from handsell.store.item_import import import_items

        report = progress or _ignore
        return import_items(
            self.database, batches, self._zone, sync=sync, dry_run=dry_run, progress=report
        )

    def export_events(self) -> "pa.RecordBatchReader":
        from handsell.store.exporting import export_events

        return export_events(self.database)

    def export_items(self) -> "pa.RecordBatchReader":
        from handsell.store.exporting import export_items

        return export_items(self.database)

    def copy_from(self, source: "Store", *, replace: bool = False) -> None:
        """Become a copy of `source`, in one commit. Users who were erased here stay erased."""
        copying.copy(source.database, self.database, overwrite=replace)
        self.id = source.id
        self.register_types(self._kinds)

    # The rest

    def counts(self) -> Counts:
        with self.database.reading() as tx:
            visible = tx.head.imports
            events = tx.value("SELECT sum(size) FROM blocks WHERE import <= ?", visible)
            both = "count(*), count(*) FILTER (WHERE substr(name, 1, 1) = ?)"
            everyone, users = tx.rows(f"SELECT {both} FROM {_WITH_EVENTS}", USER, visible)[0]
            items = tx.value(
                "SELECT count(*) FROM visible_items WHERE status >= ?", catalogue.LISTED
            )
        return Counts(int(events or 0), users, everyone - users, items)

    def state(self, name: str) -> Any:
        return state.get(self.database, name)

    def set_state(self, name: str, value: Any, *, replace: bool = True) -> Any:
        """Gives the value that stands, which without `replace` may be an earlier one."""
        with self.database.writing() as tx:
            if replace or state.get(tx, name) is None:
                state.put(tx, name, value)
            return state.get(tx, name)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Held across processes, until its holder ends. Without `wait`, raises `Conflict`."""
        return self.database.lock(name, wait=wait)


def _ignore(_: float) -> None:
    pass
