"""Times are kept to the microsecond, so that an exported one is read back as the same number."""

import time
from datetime import datetime, tzinfo

MICROSECONDS = 1_000_000


def now() -> float:
    return time.time_ns() // 1000 / MICROSECONDS


def microseconds(seconds: float) -> int:
    return round(seconds * MICROSECONDS)


def zoned(moment: datetime, zone: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
