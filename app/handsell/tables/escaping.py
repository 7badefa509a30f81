"""A leading apostrophe means "exactly this text", as it does in a spreadsheet.

It goes only before text that would otherwise run as a formula or be read as something else, and
comes off only there. So escaping is reversible, and a title such as 'Salem's Lot is left alone.
"""

import re

import pyarrow.compute as pc

from handsell.tables import spelling
from handsell.tables.spelling import is_code, is_prose, matching
from handsell.tables.table import PADDING, Cells

_SPACE = "[" + "".join(f"\\x{{{ord(space):x}}}" for space in PADDING) + "]"
_FRAGILE = "|".join(
    [
        r"[-=+@＝＋－＠].*",
        rf"{_SPACE}.*|.*{_SPACE}|.*\r.*|.*{spelling.LOOSE_ACCENT}.*",
        r"(?i:(?:grand )?totals?|sum):*",
        spelling.WHOLE_WITH_POINT,
        *map(re.escape, spelling.MISSING_VALUE),
    ]
)
_TYPED = "|".join(
    [spelling.BOOLEAN, spelling.NUMBER, spelling.DATE, spelling.BRACKETED_LIST, spelling.PIPED_LIST]
)


def protect(cells: Cells, name: str) -> Cells:
    """Escape what reading a CSV would trim, drop or mend."""
    return _marked(cells, matching(cells, f"{_FRAGILE}|{_escaped(name)}"))


def escape(cells: Cells, name: str) -> Cells:
    """Escape that, and text that would pass for a number, a boolean, a date or a list."""
    if is_prose(name) or is_code(name):
        return protect(cells, name)
    needs_it = matching(cells, f"{_FRAGILE}|{_TYPED}|{_escaped(name)}")
    return _marked(cells, pc.and_not(needs_it, matching(cells, spelling.ISO_DATE)))


def unescape(cells: Cells, name: str) -> Cells:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.if_else(matching(cells, _escaped(name)), pc.utf8_slice_codeunits(cells, 1), cells)


def _escaped(name: str) -> str:
    return f"'+(?:{_FRAGILE})" if is_prose(name) else f"'+(?:{_FRAGILE}|{_TYPED})"


def _marked(cells: Cells, chosen: Cells) -> Cells:
    if not pc.any(chosen).as_py():
        return cells
    return pc.if_else(chosen, pc.binary_join_element_wise("'", cells, ""), cells)
