"""How values look as text, and what a column's name says about them. Patterns are for RE2."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from handsell.tables.numbers import CURRENCY
from handsell.tables.table import Cells

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "NaT", "\\N"]
# Where text is expected, these are words.
MISSING_VALUE = [
    *MISSING,
    *("None", "none", "Null", "NAN", "na", "-", "0000-00-00", "0000-00-00 00:00:00"),
]

TRUE = [
    *("true", "yes", "y", "t", "1", "1.0"),
    *("in stock", "in_stock", "instock", "backorder", "onbackorder", "preorder", "active"),
]
FALSE = [
    *("false", "no", "n", "f", "0", "0.0"),
    *("out of stock", "out_of_stock", "outofstock", "inactive", "draft", "archived", "unlisted"),
]

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DIGITS = r"[.,]?[0-9０-９][0-9０-９.,．' \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?"
_AROUND_NUMBER = rf"(?:[-+−()\p{{Sc}}% \x{{a0}}]|{CURRENCY})*"

BOOLEAN = r"(?i:true|false|yes|no)"
NUMBER = _AROUND_NUMBER + _DIGITS + _AROUND_NUMBER
DATE = (
    r"(?:[A-Z][a-z]{2,8},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?/\d\d?/\d\d"
    rf"|{_DAY}[- ]{_MONTH},?[- ]\d\d(?:\d\d)?|{_MONTH} {_DAY},? \d{{4}})(?:,?[T ]\d\d?:\d\d.*)?"
)
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?"
BRACKETED_LIST = r"""\[\s*(?:["'].*["']|[-\d., ]*)\s*\]"""
PIPED_LIST = r".*\|.*"
WHOLE_WITH_POINT = r"\d+[.,](?:00?|0000+)|\d{4,}[.,]000"  # what a spreadsheet makes of an id
ROUNDED_ID = r"\d(?:[.,]\d+)?[eE]\+\d\d"  # and of a long one
LOOSE_ACCENT = r"[\x{300}-\x{36f}\x{1160}-\x{11ff}\x{3099}\x{309a}]"

_PROSE_NAME = re.compile(r"(.*_)?(title|name|description)")
_TAGS_NAME = re.compile(r"(.*_)?(tags|keywords|genres)")
_CODE_NAME = re.compile(
    r"(.*_)?(ids?|code|sku|isbn|issn|asin|ean|upc|gtin|mpn|barcode|zip|postcode|phone)(_?\d+)?"
)


def matching(cells: Cells, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"(?s)^(?:{pattern})$")


def nulled(cells: Cells, missing: list[str]) -> Cells:
    is_missing = pc.is_in(cells, pa.array(missing))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced)).lower()


def is_prose(name: str) -> bool:
    return bool(_PROSE_NAME.fullmatch(snake_case(name)))


def is_tags(name: str) -> bool:
    """Whether a comma in the column parts entries. In a name or a category, it need not."""
    return bool(_TAGS_NAME.fullmatch(snake_case(name)))


def is_code(name: str) -> bool:
    return bool(_CODE_NAME.fullmatch(snake_case(name)))
