"""Works out an item field's type from its name and from every one of its cells."""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from handsell.tables import numbers, spelling
from handsell.tables.cells import Column
from handsell.tables.spelling import MISSING_VALUE, is_code, is_tags, matching, snake_case
from handsell.tables.table import Rows, by_value, mask, quoted

_LOOKS = {
    "code": r"0\d+|\+?\d{16,}|\+\d[\d ]{7,}|\d+(?:\.\d+)*\.\d\d?\.\d+",  # 007, a phone, 1.2.3
    "boolean": spelling.BOOLEAN,
    "bit": f"(?i:{'|'.join(map(re.escape, spelling.TRUE + spelling.FALSE))})",
    "date": spelling.DATE,
    "counted": r"[1-7]\d{4}(?:\.\d+)?|(?:19|20)\d{6}|1\d{9}(?:\d{3})?",  # serial, compact, Unix
    "iso": spelling.ISO_DATE,
    "bracketed": spelling.BRACKETED_LIST,
    "piped": r"(?:[^'].*)?(?:\S\||\|\S|^\|).*|\S\|.*",
    "spaced": r"[^'].* \| .*",
    "commas": r".*,.*",
}
_NAMED = {  # the first that fits
    "boolean": r"(is|has)_.*|in_stock|active|on_sale",
    "number": r"(.*_)?(price|cost|year|rating|count|stock|weight|pages|amount|quantity)(_.*)?",
    "list": r"(.*_)?(tags?|genres?|authors?|categor(y|ies)|keywords|subjects|cast|actors)",
    "date": r"(.*_)?date(_.*)?|.*_(at|on)",
}


class Evidence:
    """Counts of what a column's cells look like."""

    def __init__(self, column: Column, field: str):
        self.column, self.field = column, field
        self.filled = 0
        self.looks: Counter[str] = Counter()
        self.not_a_number: str | None = None

    def add(self, rows: Rows) -> None:
        cells = self.column.filled(rows, MISSING_VALUE)
        if self.column.table.typed:
            cells = self.column.unescaped(cells)
        self.filled += len(cells) - cells.null_count
        for look, pattern in _LOOKS.items():
            self.looks[look] += mask(matching(cells, pattern)).sum()
        others = cells.filter(pc.invert(matching(cells, numbers.PLAIN)))
        likely = others.filter(matching(others, spelling.NUMBER))
        readable = likely.filter(
            by_value(likely, lambda text: bool(numbers.readings(text)), pa.bool_())
        )
        others = others.filter(pc.invert(pc.is_in(others, readable)))
        self.looks["number"] += len(cells) - cells.null_count - len(others)
        if self.not_a_number is None and len(others):
            self.not_a_number = others[0].as_py()

    def field_type(self) -> str:
        is_export = self.column.table.is_export
        # Our own exports spell every type plainly, so their names are not asked.
        column, name = self.column, "" if is_export else snake_case(self.field)
        named = next((kind for kind, names in _NAMED.items() if re.fullmatch(names, name)), None)
        has_codes = self.looks["code"] > 0 and named != "number" and not is_export
        seen = self._seen(named)
        if seen == "number" and has_codes:
            return "text"
        if seen in ("number", "date") and (column.is_prose or is_code(name)):
            return "text"
        # Text in JSON or Parquet is meant as text, unless its name agrees with its look.
        is_declared = column.position in column.table.text_columns
        if is_declared and seen != named and self.looks["iso"] < self.filled:
            seen = "text"
        if seen == "text" and self.looks["number"] > self.filled / 2 and name and not is_code(name):
            why = f"it holds {quoted(self.not_a_number)}" if self.not_a_number else "it is quoted"
            column.remarks[f"since {why} (see --field-type)"] = None
        return seen

    def _seen(self, named: str | None) -> str:
        def share(*looks: str) -> float:
            return sum(self.looks[look] for look in looks) / max(self.filled, 1)

        def mostly(kind: str) -> bool:
            """The few cells that disagree are then bad rows."""
            return share(kind) >= (0.5 if kind == named else 0.98)

        if mostly("date") or (named == "date" and share("counted") == 1):
            return "date"
        if mostly("boolean") or (named == "boolean" and share("bit") == 1):
            return "boolean"
        if mostly("number"):
            return "number"
        commas = is_tags(self.column.name) and share("commas")
        if named == "list" and (commas or share("bracketed", "piped", "spaced")):
            return "list"
        is_list = share("bracketed", "piped") >= (1 if self.column.is_prose else 0.1)
        return "list" if is_list else "text"
