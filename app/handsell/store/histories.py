"""The read behind every request: visitors' events and the store's revision, in one statement."""

from collections.abc import Sequence

from handsell.history import History
from handsell.store import blocks
from handsell.store.database import Database
from handsell.store.records import Revision
from handsell.store.visitors import SESSION, USER, digest

Who = tuple[str | None, str | None]  # a user id and a session id

_SELECT = """
    SELECT imports, changes, items, last_erasure, digest, key, first_session, (
        SELECT string_agg(events, '' ORDER BY id) FROM blocks
        WHERE visitor = key AND import <= imports
    ) FROM head LEFT JOIN visitors ON departure IS NULL AND digest
"""
_ONE, _MANY = f"{_SELECT} = ?", f"{_SELECT} = ANY(?)"
_NOBODY = History()


def glance(database: Database, people: Sequence[Who]) -> tuple[Revision, list[History]]:
    pairs = [
        (user and digest(USER + user), session and digest(SESSION + session))
        for user, session in people
    ]
    wanted = [name for pair in pairs for name in pair if name]
    rows = database.rows(_ONE, wanted[0]) if len(wanted) == 1 else database.rows(_MANY, wanted)
    found = {row[4]: row[5:] for row in rows if row[4]}
    histories = [_history(found.get(user), found.get(session)) for user, session in pairs]
    return Revision._make(rows[0][:4]), histories


def _history(user: tuple | None, guest: tuple | None) -> History:
    known = user or guest
    if not known:
        return _NOBODY
    key, first_session, packed = known
    if user and guest:
        packed = (packed or b"") + (guest[2] or b"")
    return History(key, blocks.unpacked(packed or b""), first_session)
