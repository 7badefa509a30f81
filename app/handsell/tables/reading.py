"""Opens a file as the right kind of table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from handsell.errors import BadInput
from handsell.tables.cells import Column
from handsell.tables.columns import choose_columns, knows
from handsell.tables.delimited import DelimitedTable
from handsell.tables.records import JsonTable, ParquetTable
from handsell.tables.table import NO_OPTIONS, IsKnown, ReadOptions, Table
from handsell.tables.text import TextFile
from handsell.tables.vocabulary import EVENT_FIELDS, Names
from handsell.tables.workbook import Workbook

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1"
_JSON_START = re.compile(r'\s*(\[\s*[]{]|\{\s*["}])')
_JSON_ENDINGS = {".json", ".jsonl", ".ndjson"}


def open_table(path: Path, options: ReadOptions, is_known: IsKnown) -> Table:
    """The format is told from the content, since exports often have the wrong ending."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is a folder or a pipe. Name the files to read.")
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    if not magic:
        raise BadInput(f"{path} is empty.")
    if magic == _PARQUET:
        return ParquetTable(path, options)
    if magic in (_ZIP, _OLD_EXCEL):
        return Workbook(path, options, is_known)
    text = TextFile(path, options.encoding)
    endings = {suffix.lower() for suffix in path.suffixes[-2:]}
    if endings & _JSON_ENDINGS or _JSON_START.match(next(text.pieces(), "")):
        return JsonTable(path, options, text)
    return DelimitedTable(path, options, text, is_known)


def read_columns(
    path: Path, fields: Sequence[str], required: Sequence[Sequence[str]]
) -> Iterator[dict[str, list[Any]]]:
    """Batches of ids by field, with None for a missing one. Fields with no column are left out,
    but the file must have a column for one field of each `required` group."""
    vocabulary = {field: EVENT_FIELDS.get(field, Names()) for field in fields}
    is_known = knows(vocabulary, NO_OPTIONS)
    table = open_table(path, NO_OPTIONS, is_known)
    if len(fields) == len(table.names) == 1 and not is_known(table.names[0]):
        bare_list = ReadOptions({fields[0]: "1"}, header=False)
        table = open_table(path, bare_list, lambda name: False)
    chosen = choose_columns(table, vocabulary, required, can_map=False)
    columns = {field: Column(table, position) for field, position in chosen.items()}
    for rows in table.batches():
        if rows.bad:
            raise table.error(f"{rows.bad[0].cause}.", rows.bad[0].line)
        yield {field: column.codes(rows).to_pylist() for field, column in columns.items()}
