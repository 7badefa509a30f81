"""Items on disk.

A row holds the item's state and, beside it, a draft from an import. The view `visible_items` shows
the draft once that import has finished. Rows are never removed, so keys are dense and permanent.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from handsell.errors import NotFound
from handsell.store import clock
from handsell.store.database import Connection, Database, Row
from handsell.store.fields import stored_types
from handsell.store.records import ItemChanges, ItemRecord, Revision

RESERVED = 0  # only a key, held for an import that has not finished
DELETED = 1
LISTED = 2
WITHDRAWN = 3  # unavailable because a sync did not list it, until one does

PAGE = 5_000

_MUTABLE = "change import status first_seen document draft_status draft_first_seen draft_document"
_REPLACE = "ON CONFLICT (key) DO UPDATE SET " + ", ".join(
    f"{column} = excluded.{column}" for column in _MUTABLE.split()
)


class State(NamedTuple):
    status: int = RESERVED
    first_seen: int | None = None
    document: str | None = None

    @property
    def exists(self) -> bool:
        return self.status >= LISTED

    @property
    def fields(self) -> dict[str, Any]:
        return orjson.loads(self.document or "{}")

    def described(self, fields: Mapping[str, Any], status: int = LISTED) -> "State":
        document = orjson.dumps(
            {name: value for name, value in fields.items() if value is not None}
        )
        first_seen = clock.microseconds(clock.now()) if self.first_seen is None else self.first_seen
        return State(status, first_seen, document.decode())

    def patched(self, fields: Mapping[str, Any]) -> "State":
        stays_out = self.status == WITHDRAWN and "available" not in fields
        return self.described(self.fields | dict(fields), WITHDRAWN if stays_out else LISTED)


class Edit(NamedTuple):
    key: int
    old: State
    new: State


def edit(
    tx: Connection,
    ids: Collection[str],
    change: Callable[[str, State], State],
    import_number: int = 0,
    *,
    dry_run: bool = False,
) -> list[Edit]:
    """Change distinct items, giving keys to new ones: at once, or as an import's drafts."""
    columns = "id, key, change, status, first_seen, document"
    found = {
        row[0]: row for row in tx.gather(columns, "visible_items WHERE id = ANY(?)", list(ids))
    }
    edits = []
    added: list[Row] = []
    replaced: list[Row] = []
    for item_id in ids:
        if row := found.get(item_id):
            key, serial, old = row[1], row[2], State(*row[3:])
        else:
            key, serial, old = tx.head.items, None, State()
            tx.head.items += 1
        new = change(item_id, old)
        edits.append(Edit(key, old, new))
        if new == old:
            continue
        rows = replaced if row else added
        if import_number:
            rows.append((key, item_id, serial, import_number, *old, *new))
        else:
            rows.append((key, item_id, tx.head.changes + 1, None, *new, None, None, None))
    if (added or replaced) and not dry_run:
        tx.insert("items", added)
        tx.insert("items", replaced, _REPLACE)
        tx.head.changes += not import_number
    return edits


def mentioned(old: State, at: float) -> State:
    """An event makes an item exist, and can show that it is older, but does not revive it."""
    seen = clock.microseconds(at)
    if old.first_seen is None:
        return State(LISTED, seen)
    return old._replace(first_seen=seen) if seen < old.first_seen else old


def mention(tx: Connection, times: Mapping[str, float]) -> dict[str, int]:
    """The keys of the items that live events name, given the earliest time for each."""
    found = tx.gather("id, key, first_seen", "visible_items WHERE id = ANY(?)", list(times))
    keys = {
        item_id: key
        for item_id, key, first_seen in found
        if first_seen is not None and first_seen / clock.MICROSECONDS <= times[item_id]
    }
    if len(keys) < len(times):
        rest = [item_id for item_id in times if item_id not in keys]
        edits = edit(tx, rest, lambda item_id, old: mentioned(old, times[item_id]))
        keys.update(zip(rest, (edit.key for edit in edits), strict=True))
    return keys


def existing(source: Connection | Database, item_id: str) -> State:
    rows = source.rows(
        "SELECT status, first_seen, document FROM visible_items WHERE id = ?", item_id
    )
    if not rows or not State(*rows[0]).exists:
        raise NotFound(f"there is no item {item_id!r}")
    return State(*rows[0])


def ids(tx: Connection, keys: list[int]) -> dict[int, str]:
    return dict(tx.gather("key, id", "items WHERE key = ANY(?)", keys))


def changes(database: Database, since: Revision) -> ItemChanges:
    with database.reading() as tx:
        revision, types = tx.head.revision, stored_types(tx)
        changed: set[int] = set()
        # The unary plus keeps the database off the index of keys.
        for column, after in ("change", since.changes), ("import", since.imports):
            if since.items and (column == "change" or revision.imports > since.imports):
                found = tx.gather(
                    "key", f"items WHERE {column} > ? AND +key < ?", after, since.items
                )
                changed.update(key for (key,) in found)
    return ItemChanges(revision, types, _records(database, sorted(changed), since, revision))


def _records(
    database: Database, changed: list[int], since: Revision, until: Revision
) -> Iterator[ItemRecord]:
    """A record may be newer than `until`. If so, it comes again with the next changes."""
    columns = f"key, id, document, first_seen, status < {LISTED}"
    pages: list[tuple[Any, ...]] = [
        ("key = ANY(?)", changed[start : start + PAGE]) for start in range(0, len(changed), PAGE)
    ]
    pages += [
        ("key >= ? AND key < ?", start, min(start + PAGE, until.items))
        for start in range(since.items, until.items, PAGE)
    ]
    for where, *parameters in pages:
        sql = f"SELECT {columns} FROM visible_items WHERE {where} ORDER BY key"
        for key, item_id, document, seen, deleted in database.rows(sql, *parameters):
            yield key, item_id, document, seen and seen / clock.MICROSECONDS, bool(deleted)
