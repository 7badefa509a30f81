"""A leading apostrophe means "exactly this text", as it does in a spreadsheet.

It goes only before text that would otherwise run as a formula or be read as something else, and
comes off only there. So escaping is reversible, and a title such as 'Salem's Lot is left alone.
"""

import re

import pyarrow.compute as pc

from handsell.tables import spelling
from handsell.tables.spelling import matching
from handsell.tables.table import PADDING, Cells

_ALWAYS_TEXT = re.compile(
    r"title|description|(user|session|item|order|event|recommendation|group|reason_item)_id"
)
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
_ESCAPED = f"'+(?:{_FRAGILE}|{_TYPED})"


def protect(cells: Cells) -> Cells:
    """Escape what reading a CSV would trim, drop or mend."""
    return _marked(cells, matching(cells, f"{_FRAGILE}|{_ESCAPED}"))


def escape(cells: Cells, name: str) -> Cells:
    """Escape that, and text that would pass for a number, a boolean, a date or a list."""
    if _ALWAYS_TEXT.fullmatch(name):
        return protect(cells)
    return _marked(cells, matching(cells, f"'*(?:{_FRAGILE}|{_TYPED})"))


def unescape(cells: Cells, *, prose: bool = False) -> Cells:
    """In prose, such as the title '71, one apostrophe before a number is part of the text."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    escaped = matching(cells, f"'(?:{_FRAGILE}|{_ESCAPED})" if prose else _ESCAPED)
    return pc.if_else(escaped, pc.utf8_slice_codeunits(cells, 1), cells)


def _marked(cells: Cells, chosen: Cells) -> Cells:
    if not pc.any(chosen).as_py():
        return cells
    return pc.if_else(chosen, pc.binary_join_element_wise("'", cells, ""), cells)
