"""How many lists were served: one count for each day, visitor and line (a shelf, or its arm).

A list's id begins with those three, so an event that carries it is credited with no record of the
list itself. A visitor appears only as a hash of their id.
"""

from collections.abc import Iterable, Mapping
from hashlib import blake2s
from random import getrandbits

from handsell.store import state
from handsell.store.database import Connection, Database

DAY = 86_400
ANONYMOUS = "0" * 16
CELL_LENGTH = 29  # of an id's day, visitor and line
_ADD = "ON CONFLICT (day, visitor, line) DO UPDATE SET lists = served.lists + excluded.lists"


def day_of(time: float) -> int:
    return int(time // DAY)


def visitor_of(
    store_id: str, user_id: str | None, session_id: str | None, first_session: str | None
) -> str:
    """A user who began as a guest stays that guest here, and so keeps their arms."""
    if user_id and not first_session:
        name = f"{store_id} user {user_id}"
    elif guest := first_session or session_id:
        name = f"{store_id} guest {guest}"
    else:
        return ANONYMOUS
    return blake2s(name.encode(), digest_size=8).hexdigest()


def line_of(*parts: str) -> str:
    return blake2s("\n".join(parts).encode(), digest_size=4).hexdigest()


def new_list_id(time: float, visitor: str, line: str) -> str:
    return f"{int(time // DAY):05}{visitor}{line}{getrandbits(44):011x}"


def visitor_in(cell: str) -> str:
    return cell[5:21]


def cell_of(day: int, visitor: str, line: str) -> str:
    return f"{day:05}{visitor}{line}"


def add(database: Database, counts: Mapping[tuple[str, str], int]) -> None:
    """`counts` are by cell and shelf."""
    rows = [
        (int(cell[:5]), visitor_in(cell), cell[21:], shelf, lists)
        for (cell, shelf), lists in counts.items()
    ]
    with database.writing() as tx:
        tx.insert("served", rows, _ADD)


def daily(tx: Connection, first_day: int) -> list[tuple[str, str, int, int]]:
    """Shelf, line, day and lists."""
    sql = """
        SELECT shelf, line, day, CAST(sum(lists) AS BIGINT) FROM served
        WHERE day >= ? GROUP BY day, shelf, line ORDER BY day
    """
    return tx.rows(sql, first_day)


def spread(
    tx: Connection, first_day: int, by: str, among: Iterable[str]
) -> list[tuple[str, float, float, float]]:
    """By `shelf` or by `line`: visitors, the sum of their lists, and of their lists squared.

    Each anonymous list counts as a visitor.
    """
    sql = f"""
        SELECT {by}, sum(CASE WHEN visitor = ? THEN lists ELSE 1 END), sum(lists),
            sum(CASE WHEN visitor = ? THEN lists ELSE lists * lists END)
        FROM (
            SELECT {by}, visitor, CAST(sum(lists) AS DOUBLE PRECISION) AS lists FROM served
            WHERE day >= ? AND {by} = ANY(?) GROUP BY {by}, visitor
        ) AS visitors GROUP BY {by}
    """
    return tx.rows(sql, ANONYMOUS, ANONYMOUS, first_day, list(among))


def of_visitors(
    tx: Connection, first_day: int, visitors: Iterable[str]
) -> Iterable[tuple[int, str, str, str, int]]:
    """Day, visitor, line, shelf and lists."""
    sql = "SELECT day, visitor, line, shelf, lists FROM served WHERE day >= ? AND visitor = ANY(?)"
    for page in tx.pages(sql, first_day, list(visitors)):
        yield from page


def forget(tx: Connection, user_id: str, first_session: str | None) -> None:
    first, last = tx.rows("SELECT (SELECT min(day) FROM served), (SELECT max(day) FROM served)")[0]
    if first is not None:  # naming the days lets the primary key find the rows
        store_id = state.get(tx, "store_id")
        names = [visitor_of(store_id, user_id, None, guest) for guest in (None, first_session)]
        sql = "DELETE FROM served WHERE day = ANY(?) AND visitor = ANY(?)"
        tx.rows(sql, list(range(first, last + 1)), names)


def prune(tx: Connection, before: float) -> None:
    tx.rows("DELETE FROM served WHERE day < ?", day_of(before))
