"""Spreadsheets: the one sheet that holds the table."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa

from handsell.tables.header import HEAD_ROWS, find_top, take_header
from handsell.tables.table import BATCH_ROWS, IsKnown, ReadOptions, Rows, Table, quoted

MAX_UNPACKED = 2**30


class Workbook(Table):
    line_word = "row"
    expects_points = False

    def __init__(self, path: Path, options: ReadOptions, is_known: IsKnown):
        super().__init__(path, options)
        try:
            sheets = self._sheets()
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            reason = str(error).splitlines()[0]
            raise self.error(
                f"this is not a readable workbook ({reason}). If it is an archive, unpack it."
            ) from None
        tops = {name: find_top(_head(cells), is_known) for name, (cells, _) in sheets.items()}
        merit = {name: top.known for name, top in tops.items() if top}
        best = [name for name in merit if merit[name] == max(merit.values())]
        if not best:
            raise self.error("the workbook is empty.")
        if len(best) > 1:
            raise self.error(
                f"the table could be in sheet {' or '.join(map(quoted, best))}. "
                f"Choose one, as in --sheet {quoted(best[0])}."
            )
        self.sheet = best[0]
        self._cells, faults = sheets[self.sheet]
        if faults:
            self.notes["faults"] = f"Cells such as #DIV/0!, taken as empty: {len(faults.errors):,}."
        self._first = take_header(self, tops[self.sheet])
        if others := [quoted(name) for name in merit if name != self.sheet]:
            self.notes["sheets"] = f"Sheets left out: {', '.join(others)} (see --sheet)."

    def describe(self) -> str:
        return f"a workbook, sheet {quoted(self.sheet)}"

    def holds_numbers(self, position: int) -> bool:
        book = fastexcel.read_excel(self.path)
        sheet = book.load_sheet(
            self.sheet, header_row=None, skip_rows=self._first, schema_sample_rows=None
        )
        return sheet.available_columns()[position].dtype != "string"

    def read(self) -> Iterator[Rows]:
        for start in range(self._first, len(self._cells), BATCH_ROWS):
            batch = self._cells.slice(start, BATCH_ROWS)
            end = start + len(batch)
            columns = [column.fill_null("") for column in batch.columns]
            yield Rows(columns, np.arange(start, end) + 1, end / len(self._cells))

    def _sheets(self) -> dict[str, tuple[pa.RecordBatch, fastexcel.CellErrors | None]]:
        if self.path.suffix.lower() != ".xls":
            with zipfile.ZipFile(self.path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise self.error("it unpacks to over 1 GiB. Save it as CSV.")
        book, wanted = fastexcel.read_excel(self.path), self.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            names = ", ".join(map(quoted, book.sheet_names))
            raise self.error(f"it has no sheet {quoted(wanted)}, only {names}.")
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in ([wanted] if wanted else book.sheet_names)
        )
        shown = (s for s in sheets if s.width and (wanted or s.visible == "visible"))
        return {sheet.name: sheet.to_arrow_with_errors() for sheet in shown}


def _head(cells: pa.RecordBatch) -> list[list[str]]:
    return [[cell or "" for cell in row.values()] for row in cells[:HEAD_ROWS].to_pylist()]
