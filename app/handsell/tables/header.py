"""Finds the header among a file's first rows, under any title rows."""

import re
from collections import Counter
from typing import NamedTuple

from handsell.tables.table import MAX_COLUMNS, PADDING, IsKnown, Table

HEAD_ROWS = 100

_VALUE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")  # a number or a date, which no column is called


class Top(NamedTuple):
    """The table's first row. Of two readings of a file, the greater is the likelier."""

    known: int  # how many of its cells are column names that we know
    regular: float  # the share of rows that are as wide as it
    position: int
    cells: list[str]
    is_header: bool | None  # None when it cannot be told


def find_top(head: list[list[str]], is_known: IsKnown) -> Top | None:
    rows = {n: [cell.strip(PADDING) for cell in row] for n, row in enumerate(head)}
    filled = {n: sum(map(bool, row)) for n, row in rows.items() if any(row)}
    if not filled:
        return None
    usual = max(Counter(filled.values()).items(), key=lambda c: (c[0] > 1, c[1], c[0]))[0]
    # A data row may have empty cells, but a title row has only one or two filled.
    full = [n for n in filled if filled[n] >= min(usual, max(2, usual // 2 + 1))]

    known = {n: sum(map(is_known, filter(None, rows[n]))) for n in filled}
    verdicts = {
        n: _is_header(rows[n], [rows[m] for m in full]) for n in filled if known[n] or n == full[0]
    }
    # One known name could be data, such as the title "Book", so it counts only near the top.
    named = [
        n
        for n in verdicts
        if known[n] > 1 or (known[n] and n in full[:3] and verdicts[n] is not False)
    ]
    first = max(
        named, key=lambda n: (verdicts[n] is not False, known[n], filled[n]), default=full[0]
    )
    width = len(rows[first])
    regular = sum(len(rows[n]) == width for n in filled if n >= first) / len(filled) * (width > 1)
    if named:
        return Top(known[first], regular, first, rows[first], True)
    return Top(0, regular, first, rows[first], verdicts[first])


def take_header(table: Table, top: Top | None) -> int:
    """Name the table's columns. Returns the position of its first data row."""
    if top is None:
        raise table.error("the file is empty.")
    if len(top.cells) > MAX_COLUMNS:
        raise table.error(f"it has {len(top.cells):,} columns; the limit is {MAX_COLUMNS:,}.")
    is_header = top.is_header if table.options.header is None else table.options.header
    if is_header is None and table.options.columns:
        raise table.error(
            f"cannot tell whether the first row ({', '.join(top.cells[:6])}) is a header. "
            "Pass --header or --no-header."
        )
    table.has_header = bool(is_header)
    table.names = top.cells if is_header else [""] * len(top.cells)
    if top.position:
        table.notes["title"] = f"Rows above the table, left out: {top.position}."
    return top.position + table.has_header


def _is_header(row: list[str], table: list[list[str]]) -> bool | None:
    others = [other for other in table if len(other) == len(row) and other != row]
    columns = [(cell, [o[n] for o in others if o[n]]) for n, cell in enumerate(row) if cell]
    if any(_VALUE.fullmatch(cell) or cell in under for cell, under in columns):
        return False
    if any(under and all(map(_VALUE.fullmatch, under)) for _, under in columns):
        return True
    return None
