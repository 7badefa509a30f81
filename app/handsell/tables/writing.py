"""Writes CSV, JSON Lines or Parquet. The file appears whole or not at all."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any
from unicodedata import is_normalized

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from handsell.errors import BadInput
from handsell.tables.escaping import escape, protect
from handsell.tables.replacing import replacing
from handsell.tables.table import Cells

Batches = Iterable[pa.RecordBatch]
_Writer = Callable[[Any, pa.Schema, Batches], None]


def write_table(path: Path, batches: pa.RecordBatchReader) -> int:
    """The format goes by the file's ending. Returns the number of rows."""
    write, rows = _writer(path), 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for batch in batches:
            rows += len(batch)
            yield batch

    is_packed = path.suffix.lower() == ".gz"
    try:
        with (
            replacing(path) as file,
            gzip.GzipFile("", "wb", 4, file) if is_packed else nullcontext(file) as stream,
        ):
            write(stream, batches.schema, counted())
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror or error}.") from None
    return rows


def _writer(path: Path) -> _Writer:
    name = path.name.lower()
    if name.endswith((".csv", ".csv.gz")):
        return _write_csv
    if name.endswith((".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")):
        return _write_json_lines
    if name.endswith(".parquet"):
        return _write_parquet
    raise BadInput(f"{path} must end in .csv, .jsonl (either with .gz too) or .parquet.")


def _write_parquet(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_json_lines(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    for batch in batches:
        for row in pa.record_batch(list(map(_readable, batch.columns)), schema.names).to_pylist():
            file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))


def _write_csv(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    header = _csv_quoted(protect(pa.array(schema.names))).to_pylist()
    file.write(",".join(header).encode() + b"\n")
    for batch in batches:
        cells = map(_csv_cells, batch.columns, schema.names)
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        file.write("".join(f"{line}\n" for line in lines.to_pylist()).encode())


def _csv_cells(values: pa.Array, name: str) -> Cells:
    if pa.types.is_list(values.type):
        return _csv_quoted(pa.array(map(_list_cell, values.to_pylist()), pa.string()))
    if values.type in (pa.string(), pa.large_string()):
        return _csv_quoted(escape(values.cast(pa.string()), name))
    return _readable(values).cast(pa.string())


def _csv_quoted(cells: Cells) -> Cells:
    # Any usual separator is quoted, since the spreadsheet that opens the file may split on it.
    needs_it = pc.match_substring_regex(cells, r'[",;\t\r\n]')
    if not pc.any(needs_it).as_py():
        return cells
    doubled = pc.replace_substring(cells, '"', '""')
    return pc.if_else(needs_it, pc.binary_join_element_wise('"', doubled, '"', ""), cells)


def _list_cell(entries: list[str] | None) -> str | None:
    """`a|b`, or `a|` so that one entry is still a list, or JSON where that would not read back."""
    if entries is None:
        return None
    text = "|".join(entries)
    is_plain = text[:1].isalnum() and text.isprintable() and is_normalized("NFC", text)
    if is_plain and all(entry and entry == entry.strip() and "|" not in entry for entry in entries):
        return text + "|" * (len(entries) == 1)
    return json.dumps(entries)


def _readable(values: pa.Array) -> pa.Array:
    """Times as ISO 8601, and a float32's 0.1 as 0.1 rather than 0.10000000149."""
    if values.type == pa.float32():
        return values.cast(pa.string()).cast(pa.float64())
    if not pa.types.is_timestamp(values.type):
        return values
    text = values.cast(pa.timestamp("us")).cast(pa.string())
    text = pc.replace_substring(pc.replace_substring(text, " ", "T"), ".000000", "")
    return pc.binary_join_element_wise(text, "Z", "")
