"""Settles what one cell leaves open, by reading on through the file. It never guesses."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import pyarrow.compute as pc

from handsell.tables import numbers, spelling, times
from handsell.tables.escaping import unescape
from handsell.tables.spelling import MISSING_VALUE, matching, nulled
from handsell.tables.table import Cells, Rows, Table, quoted


class _Finding(NamedTuple):
    fitting: set[str]  # the conventions under which the column can be read
    doubt: str | None  # a cell on which they differ
    line: int | None


def date_order(table: Table, position: int) -> str:
    if table.options.date_order:
        return table.options.date_order
    orders, doubt, line = _examine(table.batches(), position, _days, times.day_readings)
    if doubt:
        choices = (f"--date-order {order} ({times.DATE_ORDERS[order]})" for order in sorted(orders))
        raise table.error(
            f"day and month cannot be told apart in {table.label(position)} {quoted(doubt)}, "
            f"nor by any other row. Pass {' or '.join(choices)}.",
            line,
        )
    return min(orders, default="dmy")


def decimal_mark(table: Table, position: int) -> str:
    if table.options.decimal:
        return table.options.decimal
    marks, doubt, line = _examine(table.batches(), position, _with_marks, numbers.readings)
    if not doubt:
        return max(marks, default=".")
    if "," not in doubt and table.holds_numbers(position):
        return "."
    marks = _marks_of_other_columns(table)
    if len(marks) == 1:
        return marks.pop()
    if not marks and "," not in doubt and table.expects_points:
        return "."
    raise table.error(
        f"{table.label(position)} {quoted(doubt)} could have a decimal point or a decimal comma. "
        "Pass --decimal=. or --decimal=,",
        line,
    )


def _marks_of_other_columns(table: Table) -> set[str]:
    marks: set[str] = set()
    for rows in islice(table.batches(), 1):
        for position, cells in enumerate(rows.columns):
            is_numeric = pc.all(matching(nulled(cells, MISSING_VALUE), spelling.NUMBER)).as_py()
            if is_numeric and not spelling.is_code(table.names[position]):
                fitting = _examine([rows], position, _with_marks, numbers.readings).fitting
                marks |= fitting if len(fitting) == 1 else set()
    return marks


def _examine(
    batches: Iterable[Rows],
    position: int,
    relevant: Callable[[Cells], Cells],
    readings: Callable[[str], Mapping[str, float]],
) -> _Finding:
    fitting: set[str] = set()
    doubt = line = None
    for rows in batches:
        cells = relevant(unescape(rows.columns[position]))
        for text in cells.unique().drop_null().to_pylist():
            found = readings(text)
            fitting = (fitting & found.keys()) or fitting or set(found)
            if len(fitting) == 1:
                return _Finding(fitting, None, None)
            if doubt is None and len({found[name] for name in fitting & found.keys()}) > 1:
                doubt, line = text, int(rows.lines[cells.index(text).as_py()])
    return _Finding(fitting, doubt, line)


def _days(cells: Cells) -> Cells:
    return times.split(cells)[0]


def _with_marks(cells: Cells) -> Cells:
    return pc.if_else(pc.match_substring_regex(cells, r"[.,．]"), cells, None)
