"""One column's cells as ids, text, numbers, times, booleans or lists.

A cell that cannot be read makes its row bad. What a single cell leaves open, such as the order
of day and month, is settled by reading on through the column, and never by a guess.
"""

import ast
import shlex
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from handsell.events import MAX_ID_LENGTH
from handsell.tables import numbers, spelling, times
from handsell.tables.escaping import unescape
from handsell.tables.spelling import MISSING, MISSING_VALUE, matching
from handsell.tables.table import Cells, Rows, Table, by_value, mask, quoted

_ORDINARY_ID = r"[\w@:/-][\w@:/ -]*|[A-Za-z][ -~]*"  # nothing to mend or to refuse
_FAULTY_ID = r"\.\.?|.*[\x00-\x1f\x7f-\x9f].*"
_BOOLEANS = dict.fromkeys(spelling.TRUE, True) | dict.fromkeys(spelling.FALSE, False)


class Column:
    def __init__(self, table: Table, position: int):
        self.table, self.position = table, position
        self.name = table.names[position]
        self.label = self.name or f"column {position + 1}"
        self.flag = shlex.quote(self.name or str(position + 1))  # as the user would type it
        self.remarks: dict[str, None] = {}  # how it was read, for the report
        self.rounded_ids = 0

    def codes(self, rows: Rows) -> Cells:
        """Text that may look like a number. A spreadsheet's 17850.0 becomes 17850."""
        cells = self.filled(rows, MISSING_VALUE)
        if pc.all(matching(cells, _ORDINARY_ID), min_count=0).as_py():
            return cells
        pointed = matching(cells, spelling.WHOLE_WITH_POINT)
        if pc.any(pointed).as_py() and not self._has_fractions:
            self.remarks['without the ".0" that a spreadsheet added'] = None
            cells = pc.if_else(pointed, pc.ascii_rtrim(pc.ascii_rtrim(cells, "0"), ".,"), cells)
        self.rounded_ids += mask(matching(cells, spelling.ROUNDED_ID)).sum()
        return unescape(cells, self.name)

    def ids(self, rows: Rows) -> Cells:
        ids = _nulled(self.codes(rows), [""])
        faulty = pc.or_(matching(ids, _FAULTY_ID), pc.greater(pc.utf8_length(ids), MAX_ID_LENGTH))
        rule = f"up to {MAX_ID_LENGTH} printable characters, and not . or .."
        rows.refuse(faulty, f"{self.label} {{}} is not an id ({rule})", ids)
        return ids

    def text(self, rows: Rows, missing: list[str] = MISSING) -> Cells:
        cells = self.filled(rows, missing)
        untidy = matching(cells, rf".*(?:\r|{spelling.LOOSE_ACCENT}).*")
        if pc.any(untidy).as_py():
            is_escaped = pc.not_equal(unescape(cells, self.name), cells)
            cells = pc.if_else(is_escaped, cells, by_value(cells, _tidy, pa.string()))
        return unescape(cells, self.name)

    def numbers(self, rows: Rows) -> pa.Array:
        cells = self._values(rows)
        if pc.all(matching(cells, r"-?\d+"), min_count=0).as_py() or (
            pc.all(matching(cells, numbers.PLAIN)).as_py() and self._decimal == "."
        ):
            return cells.cast(pa.float64())
        values = by_value(
            cells, lambda text: numbers.readings(text).get(self._decimal), pa.float64()
        )
        if self._decimal == ",":
            self.remarks["with a decimal comma"] = None
        return self._checked(rows, cells, values, "a number")

    def times(self, rows: Rows, clock: "Column | None" = None) -> pa.Array:
        cells = self._values(rows)
        if clock:
            # A spreadsheet gives a date a time of 00:00:00, and a time the date of 1899-12-31.
            hours = pc.replace_substring_regex(clock._values(rows), r"^1899-12-3\d ", "")
            days = pc.replace_substring_regex(cells, r" 00:00:00$", "")
            cells = pc.coalesce(pc.binary_join_element_wise(days, hours, " "), cells)
        moments = times.parse(cells, lambda: self._date_order)
        if (np.isnan(moments.offset) & ~np.isnan(moments.wall)).any():
            self.remarks[f"in time zone {self.table.options.zone}"] = None
        values = times.as_timestamps(times.in_utc(moments, self.table.options.zone))
        return self._checked(rows, cells, values, "a date or a Unix time")

    def booleans(self, rows: Rows) -> pa.Array:
        cells = self._values(rows)
        values = by_value(cells, lambda text: _BOOLEANS.get(text.lower()), pa.bool_())
        return self._checked(rows, cells, values, "true or false")

    def lists(self, rows: Rows) -> pa.Array:
        cells = self.text(rows)
        return pa.array(
            [text and _entries(text) for text in _nulled(cells, [""]).to_pylist()],
            pa.list_(pa.string()),
        )

    def filled(self, rows: Rows, missing: list[str]) -> Cells:
        return _nulled(rows.columns[self.position], missing)

    def _values(self, rows: Rows) -> Cells:
        return _nulled(unescape(rows.columns[self.position], self.name), MISSING_VALUE)

    def _checked(self, rows: Rows, cells: Cells, values: pa.Array, kind: str) -> pa.Array:
        unread = pc.and_(cells.is_valid(), values.is_null())
        manner = "".join(f", {remark}" for remark in self.remarks if "time zone" not in remark)
        rows.refuse(unread, f"{self.label} {{}} is not {kind}{manner}", cells)
        return values

    @cached_property
    def _has_fractions(self) -> bool:
        """Beside 1.1 and 1.2, the id 1.0 is no spreadsheet's doing."""
        fractions = (
            matching(r.columns[self.position], r"\d+[.,]\d*[1-9]\d*") for r in self.table.batches()
        )
        return any(pc.any(found).as_py() for found in fractions)

    @cached_property
    def _decimal(self) -> str:
        table = self.table
        if table.options.decimal:
            return table.options.decimal
        marks, doubt = self._settle(_with_marks, numbers.readings)
        if doubt and table.decimal and "," not in doubt[1]:
            return table.decimal
        if doubt:
            others = (Column(table, n) for n in range(len(table.names)) if n != self.position)
            evidence = [other._settle(_with_marks, numbers.readings, 1)[0] for other in others]
            marks = marks.intersection(*filter(None, evidence))
        if doubt and len(marks) != 1:
            raise table.error(
                f"{self.label} {quoted(doubt[1])} could have a decimal point or a decimal comma. "
                'Pass --decimal . or --decimal ","',
                doubt[0],
            )
        return max(marks, default=".")

    @cached_property
    def _date_order(self) -> str:
        if not (order := self.table.options.date_order):
            orders, doubt = self._settle(lambda cells: times.split(cells)[0], times.day_readings)
            if doubt:
                choices = " or ".join(
                    f"--date-order {o} ({times.DATE_ORDERS[o]})" for o in sorted(orders)
                )
                raise self.table.error(
                    f"day and month cannot be told apart in {self.label} {quoted(doubt[1])}, "
                    f"nor by any other row. Pass {choices}.",
                    doubt[0],
                )
            order = min(orders, default="dmy")
        self.remarks[times.DATE_ORDERS[order]] = None
        return order

    def _settle(
        self,
        relevant: Callable[[Cells], Cells],
        readings: Callable[[str], Mapping[str, float]],
        batches: int | None = None,
    ) -> tuple[set[str], tuple[int, str] | None]:
        """The conventions that fit the column, and a line and cell on which they still differ."""
        fitting: set[str] = set()
        doubt = None
        for rows in islice(self.table.batches(), batches):
            cells = relevant(self._values(rows))
            for text in cells.unique().drop_null().to_pylist():
                found = readings(text)
                fitting = (fitting & found.keys()) or fitting or set(found)
                if len(fitting) == 1:
                    return fitting, None
                if doubt is None and len({found[name] for name in fitting & found.keys()}) > 1:
                    doubt = int(rows.lines[cells.index(text).as_py()]), text
        return fitting, doubt


def _nulled(cells: Cells, missing: list[str]) -> Cells:
    is_missing = pc.is_in(cells, pa.array(missing))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def _with_marks(cells: Cells) -> Cells:
    return pc.if_else(pc.match_substring_regex(cells, r"[.,．]"), cells, None)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


def _entries(text: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        # Python's own spelling is what pandas saves.
        for parse in (orjson.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
                warnings.catch_warnings(action="ignore"),
            ):
                return [str(entry) for entry in parse(text) if entry is not None]
    return [entry for part in text.split("|") if (entry := part.strip())]
