"""JSON, JSON Lines and Parquet. Their values are spelled as text, so one parser serves all."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pydantic_core import from_json  # unlike orjson, it reads NaN, and long integers exactly

from handsell.tables.columns import knows
from handsell.tables.escaping import protect
from handsell.tables.table import (
    BATCH_ROWS,
    MAX_COLUMNS,
    NO_OPTIONS,
    BadRow,
    Cells,
    ReadOptions,
    Rows,
    Table,
)
from handsell.tables.text import TextFile
from handsell.tables.vocabulary import ITEM_FIELDS

MAX_DOCUMENT = 256 * 2**20
MAX_DEPTH = 5

_DAMAGE = (pa.ArrowException, OSError, UnicodeError)
_names_an_item = knows({"item_id": ITEM_FIELDS["item_id"]}, NO_OPTIONS)

Record = dict[str, Any]


class TypedTable(Table):
    typed = True

    def _strings(self, column: int, strings: Cells) -> Cells:
        if strings.null_count < len(strings):
            self.text_columns.add(column)
        return protect(strings) if self.is_export else strings

    def _values(self, column: int, values: list[Any]) -> Cells:
        strings = pa.array([v if isinstance(v, str) else None for v in values], pa.string())
        others = [None if isinstance(v, str) else _spelled(v) for v in values]
        return pc.coalesce(self._strings(column, strings), pa.array(others, pa.string()))


class JsonTable(TypedTable):
    def __init__(self, path: Path, options: ReadOptions, text: TextFile):
        super().__init__(path, options)
        self.text = text
        self._document = (
            None if _is_json_lines(next(text.pieces(), "")) else self._parsed_document()
        )
        self.line_word = "line" if self._document is None else "record"
        names: dict[str, Any] = {}
        for _, record in self._records():
            if isinstance(record, dict):
                names.update(record)
            if len(names) > MAX_COLUMNS:
                raise self.error(f"it has over {MAX_COLUMNS:,} different keys.")
        if not names:
            raise self.error('it holds no objects such as {"item_id": "a"}.')
        self.names = list(names)

    def describe(self) -> str:
        return f"{'JSON Lines' if self._document is None else 'JSON'}, {self.text.describe()}"

    def read(self) -> Iterator[Rows]:
        records = self._records()
        while batch := dict(islice(records, BATCH_ROWS)):
            good = {line: record for line, record in batch.items() if isinstance(record, dict)}
            columns = [
                self._values(column, [record.get(name, ...) for record in good.values()])
                for column, name in enumerate(self.names)
            ]
            done = max(batch) / len(self._document) if self._document else self.text.done
            bad = [record for record in batch.values() if isinstance(record, BadRow)]
            yield Rows(columns, np.fromiter(good, np.int64), done, bad)

    def _records(self) -> Iterator[tuple[int, Record | BadRow]]:
        if self._document is not None:
            yield from ((n, _record(n, value)) for n, value in enumerate(self._document, 1))
            return
        lines = (line for block in self.text.blocks() for line in block.encode().splitlines())
        for number, line in enumerate(lines, 1):
            try:
                yield number, _record(number, from_json(line))
            except ValueError as error:
                if line.strip():
                    yield number, BadRow(number, _fault(error)[1], line.decode())

    def _parsed_document(self) -> list[Any]:
        data = bytearray()
        for piece in self.text.pieces():
            data += piece.encode()
            if len(data) > MAX_DOCUMENT:
                raise self.error("one JSON document may have up to 256 MiB. Use JSON Lines.")
        try:
            document = from_json(data)
        except ValueError as error:
            line, cause = _fault(error)
            raise self.error(f"{cause}.", line) from None
        return document if isinstance(document, list) else _enclosed(document) or [document]


class ParquetTable(TypedTable):
    line_word = "row"

    def __init__(self, path: Path, options: ReadOptions):
        super().__init__(path, options)
        try:
            self.names = _flat(pyarrow.parquet.read_schema(path).empty_table()).column_names
        except _DAMAGE as error:
            raise self.error(f"this Parquet file cannot be read: {error}") from None

    def describe(self) -> str:
        return "Parquet"

    def read(self) -> Iterator[Rows]:
        start = 0
        try:
            with pyarrow.parquet.ParquetFile(self.path, pre_buffer=False) as file:
                for batch in file.iter_batches(BATCH_ROWS):
                    batch.validate(full=True)
                    flat = _flat(pa.Table.from_batches([batch])).columns
                    columns = [self._cells(n, c.combine_chunks()) for n, c in enumerate(flat)]
                    end = start + len(batch)
                    yield Rows(columns, np.arange(start, end) + 1, end / file.metadata.num_rows)
                    start = end
        except _DAMAGE as error:
            raise self.error(f"this Parquet file cannot be read: {error}") from None

    def _cells(self, column: int, values: pa.Array) -> Cells:
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        kind = values.type
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            return self._strings(column, values.cast(pa.string())).fill_null("")
        if pa.types.is_timestamp(kind):
            moments = values.cast(pa.timestamp("us"), safe=False).cast(pa.string())
            return pc.binary_join_element_wise(moments, "Z" if kind.tz else "", "").fill_null("")
        if pa.types.is_floating(kind):
            # Ids become floats beside a missing one, and Arrow would write long ones as 9.78e+12.
            is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
            whole = pc.if_else(is_whole, values, None).cast(pa.int64()).cast(pa.string())
            return pc.coalesce(whole, values.cast(pa.string()), "")
        if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
            return values.cast(pa.string()).fill_null("")
        return self._values(column, values.to_pylist())


def _fault(error: ValueError) -> tuple[int | None, str]:
    """The line and the cause."""
    found = re.fullmatch(r"(.*) at line (\d+) (column \d+)", str(error))
    if not found:
        return None, f"it is not JSON ({error})"
    return int(found[2]), f"it is not JSON at {found[3]} ({found[1]})"


def _spelled(value: Any) -> str | None:
    if value is ...:
        return None
    if value is None:
        return ""
    if isinstance(value, bytes):  # some writers store Parquet's text as bytes
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _record(line: int, value: Any) -> Record | BadRow:
    if not isinstance(value, dict):
        return BadRow(line, "it is not a JSON object", repr(value))
    return dict(_leaves(value, "", MAX_DEPTH)) if dict in map(type, value.values()) else value


def _leaves(record: Record, prefix: str, depth: int) -> Iterable[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _leaves(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value


def _is_json_lines(start: str) -> bool:
    """Whether its first or last line is an object, and not the one envelope of all records."""
    lines = start.strip().encode().splitlines()
    for line in lines[:1] + lines[1:][-1:]:
        with suppress(ValueError):
            if isinstance(value := from_json(line), dict):
                return len(lines) > 1 or not _enclosed(value)
    return False


def _enclosed(document: Any) -> list[Any] | None:
    """The records of `{"events": [{...}], "page": 1}`. With an item's id, it is one itself."""
    if not isinstance(document, dict) or any(map(_names_an_item, document)):
        return None
    values = (value for _, value in _leaves(document, "", MAX_DEPTH))
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else None
