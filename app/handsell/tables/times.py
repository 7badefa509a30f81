"""Dates and times as people write them. Arrays hold microseconds since 1970, and NaN for none.

A column has few distinct days and few distinct clock times, so each is parsed once, in Python.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from handsell.tables.table import Cells, by_value

SECOND = 1e6
DAY = 86_400 * SECOND
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS_1_TO_9999 = -719_162 * DAY, 2_932_897 * DAY - SECOND  # a zone can push a date outside
_SERIAL_1970 = 25_569  # spreadsheets count days from 1900
_MONTHS = "january february march april may june july august september october november december"
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|年|月|日")
_ZONES = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "est": -5,
    "edt": -4,
    "pst": -8,
    "pdt": -7,
}
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(:(?P<second>[0-5]\d([.,]\d+)?))?"
    r" ?((?P<half>[ap])\.?m\.?)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})? ?((?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?"
    r"( \(.*\))?"
)
# The year comes last in "Wed Oct 10 20:19:24 +0000 2018".
_PARTS = r"^(?P<day>[^:]*?)(?:[T ,_]+(?P<clock>\d\d?:.*?)(?P<year> \d{4})?)?$"

Micros = NDArray[np.float64]


class Moments(NamedTuple):
    wall: Micros
    offset: Micros  # from UTC; NaN where the cell names no zone


def parse(cells: Cells, date_order: Callable[[], str]) -> Moments:
    """`date_order` is called only if some date depends on it."""
    unzoned = np.full(len(cells), np.nan)
    sample = cells.drop_null()[:1]  # a cast that fails is slow, so one cell tries it first
    for kind in (pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.float64()):
        with suppress(pa.ArrowInvalid):
            sample.cast(kind)
            values = cells.cast(kind)
            if kind == pa.float64():
                return _counted(_floats(values))
            return Moments(
                _floats(values.cast(pa.int64())), np.zeros(len(cells)) if kind.tz else unzoned
            )

    def day(text: str) -> float | None:
        found = day_readings(text)
        is_plain = len({found.get(order) for order in DATE_ORDERS}) == 1
        return found.get("ymd" if is_plain else date_order())

    days, clocks = split(cells)
    encoded = clocks.fill_null("").dictionary_encode()
    clock, offset = np.array(list(map(_clock, encoded.dictionary.to_pylist())))[encoded.indices].T
    written = Moments(_floats(by_value(days, day, pa.float64())) + clock, offset)
    unread = cells.filter(np.isnan(written.wall))
    if unread.null_count < len(unread):
        is_number = pc.match_substring_regex(unread, r"^\d+([.,]\d+)?([eE]\+?\d+)?$")
        numbers = pc.replace_substring(pc.if_else(is_number, unread, None), ",", ".")
        gaps = np.isnan(written.wall)
        written.wall[gaps], written.offset[gaps] = _counted(_floats(numbers.cast(pa.float64())))
    return written


def split(cells: Cells) -> tuple[Cells, Cells]:
    """The day and the clock time of each cell."""
    day, clock, year = pc.extract_regex(cells, _PARTS).flatten()
    return pc.binary_join_element_wise(day, year, ""), clock


@lru_cache(maxsize=50_000)
def day_readings(text: str) -> dict[str, float]:
    """The day under each date order that makes it one. A named month needs no order."""
    words = [w for w in re.findall(r"\d+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(w)]
    if len(words) != 3:
        return {}
    layouts = {order: order for order in DATE_ORDERS}
    named = [word for word in words if not word.isdecimal()]
    months = [n for n, m in enumerate(_MONTHS.split(), 1) if named and m.startswith(named[0])]
    if len(named) == len(months) == 1:
        layout = "mdy" if words[0] in named else "ymd" if len(words[0]) == 4 else "dmy"
        layouts = dict.fromkeys(DATE_ORDERS, layout if words[2] not in named else "")
        words[words.index(named[0])] = str(months[0])
    elif len(words[0]) == 4:
        layouts = dict.fromkeys(DATE_ORDERS, "ymd")
    elif "-" not in text:
        del layouts["ymd"]  # 24-01-31 is usual, but 1/2/24 is never the 24th
    found = {}
    for order, layout in layouts.items():
        with suppress(ValueError, OverflowError):
            parts = dict(zip(layout, words, strict=True))
            day = date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
            found[order] = (day - _EPOCH.date()).days * DAY
    return found


def in_utc(moments: Moments, zone: tzinfo) -> Micros:
    def offset_at(wall: float) -> float:
        with suppress(OverflowError):
            local = (_EPOCH + timedelta(microseconds=wall)).replace(tzinfo=zone)
            return (local.utcoffset() or timedelta()).total_seconds() * SECOND
        return np.nan

    offsets = moments.offset.copy()
    local = np.isnan(offsets) & ~np.isnan(moments.wall)
    walls = moments.wall[local]
    days = pa.array(walls // DAY * DAY).dictionary_encode()
    edges = [(offset_at(day), offset_at(day + DAY - SECOND)) for day in days.dictionary.to_pylist()]
    first, last = np.reshape(edges, (-1, 2))[days.indices].T
    changing = first != last  # the clocks change on these days
    first[changing] = [offset_at(wall) for wall in walls[changing]]
    offsets[local] = first
    return moments.wall - offsets


def as_timestamps(micros: Micros) -> pa.Array:
    unknown = np.isnan(micros)
    whole = np.where(unknown, 0, micros).clip(*_YEARS_1_TO_9999).astype(np.int64)
    return pa.array(whole, pa.timestamp("us", "UTC"), mask=unknown)


def _counted(numbers: NDArray[np.float64]) -> Moments:
    """A number's size tells its unit, since each unit is believable only in its own range."""
    wall, offset = np.full((2, len(numbers)), np.nan)
    for micros_per_unit in (SECOND, 1e3, 1, 1e-3):  # Unix time, from 1973 to 2286
        fits = (numbers >= 1e14 / micros_per_unit) & (numbers < 1e16 / micros_per_unit)
        wall[fits], offset[fits] = np.round(numbers[fits] * micros_per_unit), 0
    serial = (numbers >= 10_000) & (numbers < 80_000)
    wall[serial] = np.round((numbers[serial] - _SERIAL_1970) * 86_400) * SECOND
    for scale in (1, 1e6):  # 20240131 and 20240131100500
        compact = (numbers >= 18e6 * scale) & (numbers < 22e6 * scale)
        digits = pa.array(numbers[compact].astype(np.int64)).cast(pa.string())
        wall[compact] = _floats(by_value(digits, _compact, pa.float64()))
    return Moments(wall, offset)


def _compact(digits: str) -> float | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}Z")
        return (moment - _EPOCH).total_seconds() * SECOND
    return None


@lru_cache(maxsize=200_000)
def _clock(text: str) -> tuple[float, float]:
    """The time of day and the offset from UTC."""
    found = _CLOCK.fullmatch(" ".join(text.lower().split()) or "0:00")
    if not found or (hour := int(found["hour"])) > (12 if found["half"] else 23):
        return np.nan, np.nan
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    second = float((found["second"] or "0").replace(",", "."))
    offset = _ZONES.get(found["zone"], np.nan) * 60.0
    if found["sign"]:
        offset = (int(found["hours"]) * 60 + int(found["minutes"] or 0)) * int(found["sign"] + "1")
    return round(((hour * 60 + int(found["minute"])) * 60 + second) * SECOND), offset * 60 * SECOND


def _year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (2000 if int(digits) < 69 else 1900)
    return int(digits) if len(digits) == 4 else 0


def _floats(values: pa.Array) -> NDArray[np.float64]:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
