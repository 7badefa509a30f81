"""CSV and its relatives. Arrow reads regular blocks; the `csv` module reads the rest."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from handsell.tables.header import HEAD_ROWS, find_top, take_header
from handsell.tables.table import PADDING, BadRow, IsKnown, ReadOptions, Rows, Table
from handsell.tables.text import TextFile

MAX_CELL = 2**20
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "::": "::", "|": "|", " ": "spaces"}
_STAND_IN = "\x1f"  # for "::", since both parsers want one character
_RULE = re.compile(r"[-+=:|,;\s]*---[-+=:|,;\s]*")  # under a header, from Markdown or an SQL shell
_REMARK = re.compile(r"# |```|\(\d+ rows?( affected)?\)$|\x1a$")


class _Record(NamedTuple):
    start: int
    cells: list[str] | None  # None when a quote is left open
    runs_on: bool = False  # and the next block may yet close it


class DelimitedTable(Table):
    def __init__(self, path: Path, options: ReadOptions, text: TextFile, is_known: IsKnown):
        super().__init__(path, options)
        csv.field_size_limit(MAX_CELL)
        self.text = text
        lines = _lines(next(text.blocks(), ""))
        if lines and lines[0].count("\0") > len(lines[0]) / 4:
            raise self.error("this is not text. If it is UTF-16, pass --encoding utf-16-le.")

        heads = {s: list(islice(_records(lines, s), HEAD_ROWS)) for s in SEPARATORS}
        tops = {s: find_top([r.cells or [] for r in head], is_known) for s, head in heads.items()}
        merit = {s: (top.known, top.regular) if top else (0, 0) for s, top in tops.items()}
        # Spaces are in names and titles too, so they separate only where nothing else does.
        if max(merit[s] for s in SEPARATORS if s != " ") > (0, 0.5):
            del merit[" "]
        self.separator = max(merit, key=lambda s: merit[s])
        self.expects_points = self.separator != ";"

        head = heads[self.separator]
        first = take_header(self, tops[self.separator])
        if first < len(head) and _RULE.fullmatch(lines[head[first].start]):
            first += 1
        self._skipped_lines = head[first].start if first < len(head) else len(lines)

    def describe(self) -> str:
        return f"{self.text.describe()}, separated by {SEPARATORS[self.separator]}"

    def read(self) -> Iterator[Rows]:
        blocks, line, carried = self.text.blocks(), self._skipped_lines + 1, ""
        first = "".join(_lines(next(blocks))[self._skipped_lines :])
        for block in chain(filter(None, [first]), blocks, [""]):
            text, carried = carried + block, ""
            if (rows := self._regular(text, line)) is not None:
                line += len(rows)
            else:
                lines = _lines(text)
                rows, used = self._irregular(lines, line, more_follows=bool(block))
                line, carried = line + used, "".join(lines[used:])
            yield rows

    def _regular(self, text: str, line: int) -> Rows | None:
        """The block, if each line is one well-formed row."""
        if len(self.separator) > 1:
            if '"' in text:
                return None
            text = text.replace(self.separator, _STAND_IN)
        separator = _one_character(self.separator)
        cell = rf'(?:[^"\r\n{separator}]*|"(?:[^"\r\n]|"")*")'
        well_quoted = rf"^(?:{cell}[\r\n{separator}])*{cell}$"
        if '"' in text and not pc.match_substring_regex(text, well_quoted).as_py():
            return None
        names, data = [str(n) for n in range(len(self.names))], text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        return Rows(columns, np.arange(line, line + len(table)), self.text.done)

    def _irregular(self, lines: list[str], line: int, more_follows: bool) -> tuple[Rows, int]:
        """The block's rows, and how many of its lines they took."""
        width, used = len(self.names), len(lines)
        narrowest = max((n + 1 for n, name in enumerate(self.names) if name), default=width)
        good, bad = {}, []
        for start, cells, runs_on in _records(lines, self.separator):
            if runs_on and more_follows:
                used = start
                break
            if cells is not None and len(cells) == width:
                good[line + start] = cells
            elif cells and len(cells) >= narrowest and not "".join(cells[width:]).strip(PADDING):
                good[line + start] = (cells + [""] * width)[:width]
            elif cells is None or not _is_filler(cells):
                cause = (
                    f"a quote is not closed, or a cell has over {MAX_CELL:,} characters"
                    if cells is None
                    else f"it has {len(cells)} cells where the table has {width} columns"
                )
                bad.append(BadRow(line + start, cause, lines[start].rstrip("\r\n")))
        return Rows.of(good, width, self.text.done, bad), used


def _records(lines: list[str], separator: str) -> Iterator[_Record]:
    """Parse strictly, so that a stray quote costs its own line and swallows no others."""
    delimiter, start = _one_character(separator), 0
    while start < len(lines):
        rest = (lines[n].replace(separator, delimiter) for n in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        first, runs_on = start, False
        try:
            for cells in reader:
                end = first + reader.line_num
                if end > start + 1 and _are_rows(lines[start:end], separator, len(cells)):
                    break
                if delimiter != separator:
                    cells = [cell.replace(delimiter, separator) for cell in cells]
                yield _Record(start, cells)
                start = end
            else:
                return
        except csv.Error:
            runs_on = first + reader.line_num == len(lines)
        yield _Record(
            start, _loosely(lines[start].replace(separator, delimiter), delimiter), runs_on
        )
        start += 1


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines of one quoted cell are really rows that two stray quotes have joined."""
    return separator != "," and width > 1 and all(s.count(separator) == width - 1 for s in lines)


def _loosely(line: str, delimiter: str) -> list[str] | None:
    """A line that breaks CSV's rules in a usual way: padding, `\\"`, or quotes as plain text."""
    line = line.rstrip("\r\n")
    unpadded = re.sub(rf'" +(?=[{delimiter}]|$)', '"', line).replace('\\"', '""')
    with suppress(csv.Error):
        return next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    cells = line.split(delimiter)
    is_open = delimiter in ",;" and any(cell.count('"') % 2 for cell in cells)
    return None if is_open or len(line) > MAX_CELL else cells


def _is_filler(cells: list[str]) -> bool:
    return not "".join(cells).strip(PADDING) or bool(_REMARK.match(cells[0]))


def _one_character(separator: str) -> str:
    return separator if len(separator) == 1 else _STAND_IN


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
