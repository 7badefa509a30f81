"""Loading a catalogue: whole or nothing, changing only the fields that the files have."""

from collections import Counter
from collections.abc import Iterable
from datetime import tzinfo

import orjson
import pyarrow as pa

from handsell.errors import BadInput
from handsell.store import catalogue
from handsell.store.catalogue import LISTED, PAGE, WITHDRAWN, State
from handsell.store.database import Database
from handsell.store.fields import Typing
from handsell.store.records import ItemImport, Progress
from handsell.store.staging import slices, staged


def import_items(
    database: Database,
    batches: Iterable[pa.RecordBatch],
    zone: tzinfo,
    *,
    sync: bool,
    dry_run: bool,
    progress: Progress,
) -> ItemImport:
    typing = Typing(database, zone)
    patches = _gather(batches, typing)
    if sync and not patches:
        raise BadInput("the files list no items, so a sync would make every item unavailable")
    if sync:
        typing.conform(next(iter(patches)), {"available": False})  # the catalogue gains that field

    def overwritten(item_id: str, name: str) -> bool:
        return name in orjson.loads(patches.get(item_id, "{}"))

    def change(item_id: str, old: State) -> State:
        if item_id in patches:
            back = {"available": None} if sync and old.status == WITHDRAWN else {}
            return old.patched(back | orjson.loads(patches[item_id]))
        if old.status == LISTED and old.fields.get("available", True):
            return old.described(old.fields | {"available": False}, WITHDRAWN)
        return old

    outcomes: Counter[str | None] = Counter()
    with staged(database, dry_run=dry_run) as staging:
        with database.reading() as tx:
            typing.checked(tx, overwritten)
            listed = tx.gather("id", f"visible_items WHERE status = {LISTED}") if sync else []
        absent = {item_id for (item_id,) in listed if item_id not in patches}
        ids = [*patches, *absent]
        for part in slices(len(ids), PAGE):
            progress(part.start / len(ids))
            with staging.step() as tx:
                edits = catalogue.edit(tx, ids[part], change, staging.number, dry_run=dry_run)
            outcomes.update(map(_outcome, edits, (name in absent for name in ids[part])))
        if not dry_run:
            with staging.step() as tx:
                edited = [
                    name for name in staging.edited_items(tx) if name in patches or name in absent
                ]
                catalogue.edit(tx, edited, change, staging.number)
                typing.save(tx, overwritten)
                staging.finish(tx)
    progress(1)
    return ItemImport(*(outcomes[name] for name in ItemImport._fields))


def _gather(batches: Iterable[pa.RecordBatch], typing: Typing) -> dict[str, str]:
    """Each item's fields, as JSON to save memory. A later row for an item overlays an earlier."""
    patches: dict[str, str] = {}
    for batch in batches:
        for row in batch.to_pylist():
            item_id = row.pop("item_id")
            fields = typing.conform(item_id, row, spot_dates=False)
            if item_id in patches:
                fields = orjson.loads(patches[item_id]) | fields
            patches[item_id] = orjson.dumps(fields).decode()
    return patches


def _outcome(edit: catalogue.Edit, absent: bool) -> str | None:
    if edit.new == edit.old:
        return None if absent else "unchanged"
    if absent:
        return "withdrawn"
    return "created" if edit.old.document is None else "updated"
