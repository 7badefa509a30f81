"""Which column holds which field: by the user's word, or else by the column's name."""

import difflib
import shlex
from collections.abc import Sequence

from handsell.errors import BadInput
from handsell.tables.spelling import snake_case
from handsell.tables.table import IsKnown, ReadOptions, Table, quoted
from handsell.tables.vocabulary import Vocabulary


def bare(name: str) -> str:
    """The same for userId, User-ID and user_id."""
    return snake_case(name).replace("_", "")


def knows(vocabulary: Vocabulary, options: ReadOptions) -> IsKnown:
    names = [f"{field} {names.usual} {names.vague}" for field, names in vocabulary.items()]
    mapped = [column for column in options.columns.values() if not column.isdecimal()]
    known = set(map(bare, [*" ".join(names).split(), *mapped])) - {""}
    return lambda name: bare(name) in known


def choose_columns(
    table: Table, vocabulary: Vocabulary, required: Sequence[Sequence[str]], can_map: bool = True
) -> dict[str, int]:
    """The position of each field that is found. One field of each `required` group must be."""
    chosen = {field: find(table, column) for field, column in table.options.columns.items()}
    taken = {*chosen.values(), *ignored(table)}

    def asking(problem: str, flags: str) -> BadInput:
        return _asking(table, problem, f"Add {flags}" if can_map else "Rename the columns.")

    for field, names in vocabulary.items():
        free = {n: bare(name) for n, name in enumerate(table.names) if n not in taken}
        for tier in [] if field in chosen else [field, names.usual, names.vague]:
            wanted = set(map(bare, tier.split()))
            found = [n for n, name in free.items() if name in wanted]
            if len(found) > 1:
                choices = " or ".join(_flag(table, field, n) for n in found)
                raise asking(f"more than one column could be {field}", choices)
            if found:
                chosen[field] = found[0]
                taken.add(found[0])
                break
    if lacking := [group for group in required if chosen.keys().isdisjoint(group)]:
        spare = (n for n in range(len(table.names)) if n not in taken)
        flags = " ".join(_flag(table, group[0], next(spare, None)) for group in lacking)
        what = " and none for ".join(" or ".join(group) for group in lacking)
        if table.has_header:
            raise asking(f"there is no column for {what}", f"{flags}, with the right names")
        others = ", ".join(field for field in vocabulary if field not in chosen)
        fix = f"{flags}, with the right positions. Map each column that holds one of {others}."
        raise asking("there is no header", fix)
    return chosen


def ignored(table: Table) -> set[int]:
    return {find(table, column) for column in table.options.ignore}


def find(table: Table, column: str) -> int:
    """The position, from 0, of a column that the user gave by name or by position from 1."""
    exact = [n for n, name in enumerate(table.names) if name == column]
    found = exact or [
        n for n, name in enumerate(table.names) if name and bare(name) == bare(column)
    ]
    if len(found) == 1:
        return found[0]
    if column.isdecimal() and 1 <= int(column) <= len(table.names):
        return int(column) - 1
    if found:
        raise _asking(table, f"several columns are called {quoted(column)}", "Give its position.")
    near = difflib.get_close_matches(column, table.names, 1)
    hint = f" Did you mean {quoted(near[0])}?" if near else ""
    raise table.error(f"there is no column {quoted(column)}.{hint}\n\n{table.preview()}")


def _flag(table: Table, field: str, position: int | None) -> str:
    if position is None:
        return f"--map {field}=COLUMN"
    name = table.names[position]
    is_clear = name and name.isprintable() and table.names.count(name) == 1
    return f"--map {shlex.quote(f'{field}={name if is_clear else position + 1}')}"


def _asking(table: Table, problem: str, fix: str) -> BadInput:
    return table.error(f"{problem}.\n\n{table.preview()}\n\n{fix}")
