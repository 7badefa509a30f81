"""What every file format is read into: batches of text cells that know their line numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from handsell.errors import BadInput
from handsell.tables.vocabulary import EXPORT_HEADERS

Cells: TypeAlias = pa.Array  # of text
IsKnown: TypeAlias = Callable[[str], bool]  # whether a column of this name would be understood

BATCH_ROWS = 50_000
MAX_COLUMNS = 1_000
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class ReadOptions:
    """What a user can say about their files. Whatever is left out is worked out, or asked for."""

    columns: Mapping[str, str] = field(default_factory=dict)  # field: column name or position
    ignore: Sequence[str] = ()
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    zone: tzinfo = UTC


NO_OPTIONS = ReadOptions()


class BadRow(NamedTuple):
    line: int
    cause: str
    text: str


@dataclass
class Rows:
    """A batch of rows. A cell is null only where a JSON record lacks the key."""

    columns: list[Cells]
    lines: NDArray[np.int64]
    done: float  # the share of the file read so far
    bad: list[BadRow] = field(default_factory=list)

    @classmethod
    def of(
        cls, rows: Mapping[int, list[str]], width: int, done: float, bad: list[BadRow]
    ) -> "Rows":
        """From each line's cells."""
        cells = zip(*rows.values(), strict=True) if rows else [()] * width
        columns = [pa.array(column, pa.string()) for column in cells]
        return cls(columns, np.fromiter(rows, np.int64), done, bad)

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, index: int) -> list[str]:
        return [column[index].as_py() or "" for column in self.columns]

    def without(self, unwanted: NDArray[np.bool_]) -> "Rows":
        if not unwanted.any():
            return self
        columns = [column.filter(~unwanted) for column in self.columns]
        return Rows(columns, self.lines[~unwanted], self.done, self.bad)

    def refuse(self, wrong: pa.Array, cause: str, cells: Cells | None = None) -> None:
        """Record the rows as bad. In `cause`, `{}` stands for the row's entry in `cells`."""
        for index in np.flatnonzero(mask(wrong)).tolist():
            said = cause if cells is None else cause.replace("{}", quoted(cells[index].as_py()))
            self.bad.append(BadRow(int(self.lines[index]), said, " | ".join(self.row(index))))

    def sound(self) -> NDArray[np.bool_]:
        return ~np.isin(self.lines, [row.line for row in self.bad])


class Table(ABC):
    """One file, which can be read any number of times."""

    names: list[str]
    has_header = True
    line_word = "line"
    expects_points = True  # whether 1.234 is a fraction when nothing in the file settles it
    typed = False  # whether the format tells numbers from text

    def __init__(self, path: Path, options: ReadOptions):
        self.path, self.options = path, options
        self.text_columns: set[int] = set()  # those that a typed format declares as text
        self.notes: dict[str, str] = {}  # by topic, so that reading twice says nothing twice

    @abstractmethod
    def describe(self) -> str:
        """The file's format in words, once it has been read."""

    @abstractmethod
    def read(self) -> Iterator[Rows]:
        """The rows under the header, as they are in the file."""

    def batches(self) -> Iterator[Rows]:
        """The rows that hold data, with their cells trimmed."""
        held = None
        for rows in map(self._tidied, self.read()):
            if len(rows) or rows.bad:
                if held is not None:
                    yield held
                held = rows
        if held is not None:
            yield self._without_totals(held)

    @property
    def is_export(self) -> bool:
        """Whether Handsell wrote it, so that its text needs no mending."""
        return any(self.names[: len(start)] == start for start in EXPORT_HEADERS)

    def holds_numbers(self, position: int) -> bool:
        """Whether the format itself stored the column's numbers, which then have a point."""
        return self.is_export or (self.typed and position not in self.text_columns)

    def label(self, position: int) -> str:
        return _shortened(self.names[position], 60) or f"column {position + 1}"

    def error(self, message: str, line: int | None = None) -> BadInput:
        return BadInput(f"{self.place(line)}: {message}")

    def place(self, line: int | None) -> str:
        return f"{self.path}" if line is None else f"{self.path}, {self.line_word} {line}"

    def preview(self) -> str:
        """The first rows, under their columns' positions."""
        rows = next(self.batches(), None)
        grid = [[str(position + 1) for position in range(len(self.names))]]
        grid += [self.names] * self.has_header
        grid += [rows.row(index) for index in range(min(3, len(rows)))] if rows else []
        shown = [[_shortened(cell, 20) for cell in row[:12]] for row in grid]
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown)

    def _tidied(self, rows: Rows) -> Rows:
        rows.columns = [_trimmed(column) for column in rows.columns]
        rows = rows.without(_equal_to(rows, [""] * len(self.names)))
        # Files that were joined end to end repeat their header.
        repeats = self.has_header and not self.typed
        return rows.without(_equal_to(rows, self.names)) if repeats else rows

    def _without_totals(self, rows: Rows) -> Rows:
        if not len(rows) or self.typed:
            return rows
        last = rows.row(len(rows) - 1)
        label, *sums = [cell for cell in last if cell]
        is_label = label.lower().rstrip(":") in ("total", "totals", "grand total", "sum")
        if not is_label or any(letter.isalpha() for letter in "".join(sums)):
            return rows
        self.notes["totals"] = f"The totals in {self.line_word} {rows.lines[-1]} were left out."
        return rows.without(rows.lines == rows.lines[-1])


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    """Arrow booleans for NumPy, with null as false."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def by_value(cells: Cells, convert: Callable[[str], object], kind: pa.DataType) -> pa.Array:
    """Run a Python function over a column, once for each distinct cell."""
    encoded = cells.dictionary_encode()
    return pa.array(map(convert, encoded.dictionary.to_pylist()), kind).take(encoded.indices)


def quoted(text: str | None) -> str:
    return f'"{_shortened(text or "", 60)}"'


def _shortened(text: str, limit: int) -> str:
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def _trimmed(cells: Cells) -> Cells:
    trimmed = pc.utf8_trim(cells, PADDING)
    if trimmed.equals(cells):
        return cells
    return pc.if_else(pc.starts_with(cells, "'"), cells, trimmed)  # escaped text keeps its spaces


def _equal_to(rows: Rows, cells: list[str]) -> NDArray[np.bool_]:
    same = np.ones(len(rows), np.bool_)
    for column, cell in zip(rows.columns, cells, strict=True):
        if not same.any():
            break
        same &= mask(pc.equal(column.fill_null(""), cell))
    return same
