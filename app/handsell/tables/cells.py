"""A column's cells as ids, text, numbers, times and so on. One that is not makes its row bad."""

import ast
import shlex
import warnings
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from handsell.events import MAX_ID_LENGTH
from handsell.items import composed
from handsell.tables import conventions, numbers, spelling, times
from handsell.tables.escaping import unescape
from handsell.tables.spelling import MISSING, MISSING_VALUE, matching, nulled
from handsell.tables.table import Cells, Rows, Table, by_value, mask, quoted

_ORDINARY_ID = r"[\w@:/-][\w@:/ -]*|[A-Za-z][ -~]*"  # nothing to mend or to refuse
_FAULTY_ID = r"\.\.?|.*[\x00-\x1f\x7f-\x9f].*"
_BOOLEANS = dict.fromkeys(spelling.TRUE, True) | dict.fromkeys(spelling.FALSE, False)


class Column:
    def __init__(self, table: Table, position: int):
        self.table, self.position = table, position
        self.name = table.names[position]
        self.label = table.label(position)
        self.flag = shlex.quote(self.name or str(position + 1))  # as the user would type it
        self.remarks: dict[str, None] = {}  # how it was read, for the report
        self.rounded_ids = 0
        self.is_prose = False
        self.advice = ""  # for a cell that cannot be read

    def codes(self, rows: Rows) -> Cells:
        """Text that may look like a number. A spreadsheet's 17850.0 is 17850, and ="07" is 07."""
        cells = self.filled(rows, MISSING_VALUE)
        if pc.all(matching(cells, _ORDINARY_ID), min_count=0).as_py():
            return cells
        if pc.any(pc.starts_with(cells, '="')).as_py():
            cells = nulled(pc.replace_substring_regex(cells, r'^="(.*)"$', r"\1"), [""])
        pointed = matching(cells, spelling.WHOLE_WITH_POINT)
        if pc.any(pointed).as_py() and self._has_spreadsheet_points:
            cells = pc.if_else(pointed, pc.ascii_rtrim(pc.ascii_rtrim(cells, "0"), ".,"), cells)
        self.rounded_ids += mask(matching(cells, spelling.ROUNDED_ID)).sum()
        return self.unescaped(cells)

    def ids(self, rows: Rows) -> Cells:
        ids = nulled(self.codes(rows), [""])
        faulty = pc.or_(matching(ids, _FAULTY_ID), pc.greater(pc.utf8_length(ids), MAX_ID_LENGTH))
        rule = f"up to {MAX_ID_LENGTH} printable characters, and not . or .."
        rows.refuse(faulty, f"{self.label} {{}} is not an id ({rule})", ids)
        return ids

    def text(self, rows: Rows, missing: list[str] = MISSING) -> Cells:
        cells = self.filled(rows, missing)
        untidy = matching(cells, rf".*(?:\r|{spelling.LOOSE_ACCENT}).*")
        if pc.any(untidy).as_py():
            is_escaped = pc.not_equal(self.unescaped(cells), cells)
            cells = pc.if_else(is_escaped, cells, by_value(cells, _tidy, pa.string()))
        return self.unescaped(cells)

    def numbers(self, rows: Rows) -> pa.Array:
        cells = self._values(rows)
        if pc.all(matching(cells, r"-?\d+"), min_count=0).as_py() or (
            pc.all(matching(cells, numbers.PLAIN)).as_py() and self._decimal == "."
        ):
            return cells.cast(pa.float64())
        values = by_value(
            cells, lambda text: numbers.readings(text).get(self._decimal), pa.float64()
        )
        return self._checked(rows, cells, values, "a number")

    def times(self, rows: Rows, clock: "Column | None" = None) -> pa.Array:
        cells = self._values(rows)
        if clock:
            # A spreadsheet gives a date a time of 00:00:00, and a time the date of 1899-12-31.
            hours = pc.replace_substring_regex(clock._values(rows), r"^1899-12-3\d ", "")
            days = pc.replace_substring_regex(cells, r" 00:00:00$", "")
            joined = pc.binary_join_element_wise(days, hours, " ")
            cells = pc.coalesce(pc.if_else(pc.match_substring(days, ":"), None, joined), cells)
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
        cells = self.unescaped(self.filled(rows, MISSING)).to_pylist()
        lists = [self._entries(text) if text else None for text in cells]
        return pa.array(lists, pa.list_(pa.string()))

    def filled(self, rows: Rows, missing: list[str]) -> Cells:
        return nulled(rows.columns[self.position], missing)

    def unescaped(self, cells: Cells) -> Cells:
        return unescape(cells, prose=self.is_prose)

    def _values(self, rows: Rows) -> Cells:
        return nulled(self.unescaped(rows.columns[self.position]), MISSING_VALUE)

    def _entries(self, text: str) -> list[str]:
        entries = _bracketed(text)
        if entries is None:
            entries = text.split("," if "," in text and self._has_comma_lists else "|")
        elif self.table.is_export:
            return entries
        return [entry for part in entries if (entry := _tidy(part).strip())]

    def _checked(self, rows: Rows, cells: Cells, values: pa.Array, kind: str) -> pa.Array:
        unread = pc.and_(cells.is_valid(), values.is_null())
        manner = "".join(f", {remark}" for remark in self.remarks if "time zone" not in remark)
        rows.refuse(unread, f"{self.label} {{}} is not {kind}{manner}{self.advice}", cells)
        return values

    def _first(self, pattern: str) -> str | None:
        """The first such cell in the whole file."""
        for rows in self.table.batches():
            cells = rows.columns[self.position]
            if len(found := cells.filter(matching(cells, pattern))):
                return found[0].as_py()
        return None

    @cached_property
    def _has_spreadsheet_points(self) -> bool:
        """Beside an id such as 1.1, 1.0 is no spreadsheet's doing."""
        if fraction := self._first(r"\d+[.,]\d*[1-9]\d*"):
            self.remarks[f'keeping any ".0", since it holds {quoted(fraction)}'] = None
        else:
            self.remarks['without the ".0" that a spreadsheet added'] = None
        return not fraction

    @cached_property
    def _has_comma_lists(self) -> bool:
        if not spelling.is_tags(self.name) or self._first(spelling.PIPED_LIST):
            return False
        self.remarks["split at commas"] = None
        return True

    @cached_property
    def _decimal(self) -> str:
        mark = conventions.decimal_mark(self.table, self.position)
        if mark == ",":
            self.remarks["with a decimal comma"] = None
        return mark

    @cached_property
    def _date_order(self) -> str:
        order = conventions.date_order(self.table, self.position)
        self.remarks[times.DATE_ORDERS[order]] = None
        return order


def _tidy(text: str) -> str:
    return composed(text).replace("\r\n", "\n").replace("\r", "\n")


def _bracketed(text: str) -> list[str] | None:
    if text.startswith("[") and text.endswith("]"):
        # Python's own spelling is what pandas saves.
        for parse in (from_json, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
                warnings.catch_warnings(action="ignore"),
            ):
                return [str(entry) for entry in parse(text) if entry is not None]
    return None
