"""Exports events and items in a form that imports again unchanged."""

from pathlib import Path

import pyarrow as pa

from handsell.store import Store
from handsell.tables.item_rows import BUILT_IN
from handsell.tables.writing import write_table


def export_events(store: Store, path: Path) -> int:
    return write_table(path, store.export_events())


def export_items(store: Store, path: Path) -> int:
    """The built-in fields come first, all of them: by that, an import knows the file as ours."""
    items = store.export_items()
    kinds = {field.name: field.type for field in items.schema}
    schema = pa.schema(dict.fromkeys(BUILT_IN, pa.null()) | kinds)

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [batch[name] if name in kinds else pa.nulls(len(batch)) for name in schema.names]
        return pa.record_batch(columns, schema=schema)

    return write_table(path, pa.RecordBatchReader.from_batches(schema, map(widened, items)))
