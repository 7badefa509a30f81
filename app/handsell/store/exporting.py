"""Everything, as Arrow batches from one snapshot, in the form that an import takes."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from handsell.history import FIRST_IN_ORDER, FIRST_TIMED, NO_ORDER
from handsell.store import blocks, catalogue, clock, visitors
from handsell.store.arrow import EVENT_ROWS
from handsell.store.database import Connection, Database
from handsell.store.fields import stored_types
from handsell.store.kinds import type_names

_COLUMNS: dict[str, pa.DataType] = {
    "text": pa.string(),
    "boolean": pa.bool_(),
    "number": pa.float64(),
    "list": pa.list_(pa.string()),
    "date": pa.timestamp("us", "UTC"),
}


def export_events(database: Database) -> pa.RecordBatchReader:
    def batches() -> Iterator[pa.RecordBatch]:
        with database.reading() as tx:
            pages = tx.pages("SELECT id FROM items ORDER BY key")
            ids = pa.array((item_id for page in pages for (item_id,) in page), pa.string())
            for loose in blocks.scan(tx):
                yield _event_rows(tx, loose, ids.take(loose.events["item"]))

    return pa.RecordBatchReader.from_batches(EVENT_ROWS, batches())


def _event_rows(tx: Connection, loose: blocks.Loose, item_ids: pa.Array) -> pa.RecordBatch:
    events, time = loose.events, loose.events["time"]
    names = _named(loose.visitors, partial(visitors.names, tx))
    ids, nothing = pc.utf8_slice_codeunits(names, 1), pa.scalar(None, pa.string())
    timed = time >= FIRST_TIMED
    ordered = ~timed & (time != NO_ORDER)
    labels = pc.split_pattern(pa.array([loose.lines.decode().replace("\n", "\t")]), "\t").values
    labels = pc.if_else(pc.equal(labels, ""), nothing, labels)
    columns = {
        "user_id": pc.if_else(pc.starts_with(names, visitors.USER), ids, nothing),
        "session_id": pc.if_else(pc.starts_with(names, visitors.SESSION), ids, nothing),
        "item_id": item_ids,
        "type": pa.array(type_names(tx)).take(events["kind"]),
        "timestamp": _integers(time * clock.MICROSECONDS, timed).cast(_COLUMNS["date"]),
        "value": pa.array(events["value"], from_pandas=True),
        "quantity": pa.array(events["quantity"]),
        "position": _integers(time - FIRST_IN_ORDER, ordered),
    }
    for place, name in enumerate(["event_id", "order_id", "recommendation_id"]):
        columns[name] = labels.take(np.arange(len(events)) * 3 + place)
    return pa.RecordBatch.from_pydict(columns, EVENT_ROWS)


def _named(keys: NDArray[np.integer], look_up: Callable[[list[int]], dict[int, str]]) -> pa.Array:
    distinct, places = np.unique(keys, return_inverse=True)
    names = look_up(distinct.tolist())
    return pa.array([names[key] for key in distinct.tolist()], pa.string()).take(places)


def _integers(numbers: NDArray[np.float64], present: NDArray[np.bool_]) -> pa.Array:
    return pa.array(np.where(present, numbers, 0).round().astype(np.int64), mask=~present)


def export_items(database: Database) -> pa.RecordBatchReader:
    def schema_then_batches() -> Iterator[Any]:
        with database.reading() as tx:
            types = {"item_id": "text"} | stored_types(tx)
            schema = pa.schema({name: _COLUMNS[kind] for name, kind in types.items()})
            yield schema
            dates = [name for name, kind in types.items() if kind == "date"]
            sql = "SELECT id, document FROM visible_items WHERE document IS NOT NULL ORDER BY key"
            for page in tx.pages(sql):
                items = [{"item_id": name} | orjson.loads(fields) for name, fields in page]
                for name in dates:
                    for item in items:
                        item[name] = item.get(name) and datetime.fromisoformat(item[name])
                yield pa.RecordBatch.from_pylist(items, schema)

    stream = schema_then_batches()
    return pa.RecordBatchReader.from_batches(next(stream), stream)


def user_events(tx: Connection, user_id: str) -> list[dict[str, Any]]:
    key = visitors.find(tx, visitors.digest(visitors.USER + user_id))
    if key is None:
        return []
    loose = blocks.of_visitors(tx, [key])
    item_ids = _named(loose.events["item"], partial(catalogue.ids, tx))
    rows = _event_rows(tx, loose, item_ids).drop_columns("position").take(loose.order())
    events: list[dict[str, Any]] = [{} for _ in range(len(rows))]
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if column.null_count < len(rows):
            for event, value in zip(events, _plain(column), strict=True):
                if value is not None:
                    event[name] = value
    return events


def _plain(values: pa.Array) -> list[Any]:
    """Times as ISO 8601, and a float32's 4.1 as 4.1 rather than 4.099999904632568."""
    if pa.types.is_timestamp(values.type):
        moments = values.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False).tolist()
        return [moment and f"{moment.isoformat()}+00:00" for moment in moments]
    if values.type == pa.float32():
        values = values.cast(pa.string()).cast(pa.float64())
    return values.to_pylist()
