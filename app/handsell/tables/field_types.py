"""Works out an item field's type from its name and from every one of its cells."""

import re
from collections import Counter

import pyarrow.compute as pc

from handsell.tables import spelling
from handsell.tables.cells import Column
from handsell.tables.escaping import unescape
from handsell.tables.spelling import MISSING_VALUE, is_code, is_prose, matching, snake_case
from handsell.tables.table import Rows, mask, quoted

TYPES = ("text", "number", "boolean", "date", "list")

_LOOKS = {
    "number": spelling.NUMBER,
    "code": r"0\d+|\+?\d{16,}|\+\d[\d ]{7,}|\d+(?:\.\d+)*\.\d\d?\.\d+",  # 007, a phone, 1.2.3
    "boolean": spelling.BOOLEAN,
    "bit": r"[01](?:\.0)?|[YNyntf]",
    "date": spelling.DATE,
    "iso": spelling.ISO_DATE,
    "bracketed": spelling.BRACKETED_LIST,
    "piped": r"(?:[^'].*)?(?:\S\||\|\S|^\|).*|\S\|.*",
    "spaced": r"[^'].* \| .*",
}
_NAMED = {
    "number": r"(.*_)?(price|cost|year|rating|count|stock|weight|pages|amount|quantity)(_.*)?",
    "list": r"(.*_)?(tags?|genres?|authors?|categor(y|ies)|keywords|subjects|cast|actors)",
    "date": r"(.*_)?date(_.*)?|.*_(at|on)",
    "boolean": r"(is|has)_.*|in_stock|active|on_sale",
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
            cells = unescape(cells, self.column.name)
        self.filled += len(cells) - cells.null_count
        for look, pattern in _LOOKS.items():
            self.looks[look] += mask(matching(cells, pattern)).sum()
        if self.not_a_number is None:
            others = cells.filter(pc.invert(matching(cells, spelling.NUMBER)))
            self.not_a_number = others[0].as_py() if len(others) else None

    def field_type(self, is_export: bool) -> str:
        column, name = self.column, snake_case(self.field)
        named = next((kind for kind, names in _NAMED.items() if re.fullmatch(names, name)), None)
        seen = self._seen(named)
        if seen in ("number", "date") and (is_prose(name) or is_code(name)):
            return "text"
        # Text in JSON or Parquet is meant as text, unless its name agrees with its look.
        is_declared = column.position in column.table.text_columns
        if is_declared and (is_export or seen != named) and self.looks["iso"] < self.filled:
            seen = "text"
        if (
            seen == "text"
            and self.looks["number"] > self.filled / 2
            and not (self.looks["code"] or is_export)
        ):
            why = f"it holds {quoted(self.not_a_number)}" if self.not_a_number else "it is quoted"
            column.remarks[f"since {why} (see --field-type)"] = None
        return seen

    def _seen(self, named: str | None) -> str:
        def share(*looks: str) -> float:
            return sum(self.looks[look] for look in looks) / max(self.filled, 1)

        def mostly(kind: str) -> bool:
            """The few cells that disagree are then bad rows."""
            return share(kind) >= (0.5 if kind == named else 0.98)

        if mostly("date"):
            return "date"
        if mostly("boolean") or (named == "boolean" and share("boolean", "bit") == 1):
            return "boolean"
        if mostly("number") and (named == "number" or not self.looks["code"]):
            return "number"
        if named == "list" and share("bracketed", "piped", "spaced"):
            return "list"
        is_list = share("bracketed", "piped") >= (1 if is_prose(self.field) else 0.1)
        return "list" if is_list else "text"
