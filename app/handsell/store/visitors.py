"""Users, guests and guests' baskets: their keys, and their leaving by merge or erasure.

A visitor is found by a digest of their name, which is the id behind a letter for its namespace. The
name itself is in a table that is only added to and blanked, so the database never moves one about
and leaves a copy behind. One who left keeps their row: events dated before then go to their
successor, or nowhere, and later ones make a new visitor with a new key.
"""

from bisect import insort
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from handsell.history import NO_ORDER, NO_VISITOR
from handsell.store import clock, served
from handsell.store.blocks import Keys
from handsell.store.database import Connection

USER, SESSION, BASKET = "u", "s", "o"

Departures = dict[int, list[tuple[float, int]]]  # a name's number → (when, successor), in order


def digest(name: str) -> str:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=12).hexdigest()


class Directory:
    """Says whose each event of an upload is. Names are numbered by the caller."""

    def __init__(self, codes: NDArray[np.integer], times: NDArray[np.float64], count: int):
        self._codes = codes
        self._times = np.where(times > clock.now(), NO_ORDER, times)  # a wrong date revives no one
        self._keys = np.full(count, NO_VISITOR, np.int64)
        self._departures: Departures = {}
        self._newest = np.full(count, NO_ORDER)
        np.maximum.at(self._newest, codes, self._times)

    def look_up(
        self, tx: Connection, codes: Sequence[int], names: Sequence[str], *, dry_run: bool = False
    ) -> None:
        """Find these names, and give a key to those that need one."""
        wanted = dict(zip(map(digest, names), codes, strict=True))
        present, left = set(), self._departures
        for found, key, left_at, successor in tx.gather(
            "digest, key, left_at, successor", "visitors WHERE digest = ANY(?)", list(wanted)
        ):
            if left_at is None:
                self._keys[wanted[found]] = key
                present.add(found)
            else:
                heir = NO_VISITOR if successor is None else successor
                insort(left.setdefault(wanted[found], []), (left_at / clock.MICROSECONDS, heir))
        new = [
            (code, name, found)
            for name, (found, code) in zip(names, wanted.items(), strict=True)
            if found not in present and (code not in left or self._newest[code] > left[code][-1][0])
        ]
        if new:
            new_codes, new_names, digests = map(list, zip(*new, strict=True))
            unreal = 2**30 + np.array(new_codes)
            self._keys[new_codes] = unreal if dry_run else _add(tx, new_names, digests)

    def owners(self) -> Keys:
        """The visitor of each event, or NO_VISITOR where they were erased."""
        owners = self._keys[self._codes]
        if self._departures:
            for row in np.flatnonzero(np.isin(self._codes, list(self._departures))):
                heirs = (
                    heir
                    for at, heir in self._departures[self._codes[row]]
                    if self._times[row] <= at
                )
                owners[row] = next(heirs, owners[row])
        return owners


def _add(tx: Connection, names: list[str], digests: list[str]) -> range:
    keys = range(tx.head.visitors, tx.head.visitors + len(names))
    tx.head.visitors = keys.stop
    rows = [(*pair, None, None, None, None) for pair in zip(keys, digests, strict=True)]
    tx.insert("visitors", rows)
    tx.insert("names", list(zip(keys, names, strict=True)))
    return keys


def find(tx: Connection, hashed: str) -> int | None:
    return tx.value("SELECT key FROM visitors WHERE digest = ? AND departure IS NULL", hashed)


def _find_or_add(tx: Connection, hashed: str, name: str = "") -> int:
    key = find(tx, hashed)
    return _add(tx, [name], [hashed])[0] if key is None else key


def event_count(tx: Connection, key: int) -> int:
    sql = "SELECT sum(size) FROM blocks WHERE visitor = ? AND import <= ?"
    return int(tx.value(sql, key, tx.head.imports) or 0)


def merge(tx: Connection, user_id: str, session_id: str) -> int:
    user = _find_or_add(tx, digest(USER + user_id), USER + user_id)
    guest = _find_or_add(tx, digest(SESSION + session_id))
    if not event_count(tx, user):
        first = "UPDATE visitors SET first_session = ? WHERE key = ? AND first_session IS NULL"
        tx.rows(first, session_id, user)
    moved = event_count(tx, guest)
    move = "UPDATE blocks SET visitor = ? WHERE visitor = ? AND import <= ?"
    tx.rows(move, user, guest, tx.head.imports)
    _depart(tx, guest, clock.now(), user)
    return moved


def erase(tx: Connection, hashed: str, at: float, name: str = "") -> int:
    """Also for a name that is not known yet, since an old export may still bring it."""
    key = _find_or_add(tx, hashed)
    name = name or names(tx, [key])[key]
    if name.startswith(USER):
        first_session = tx.value("SELECT first_session FROM visitors WHERE key = ?", key)
        served.forget(tx, name.removeprefix(USER), first_session)
    removed = event_count(tx, key)
    tx.rows("DELETE FROM blocks WHERE visitor = ?", key)
    _depart(tx, key, at, None)
    # A model may know the sessions that they merged.
    sessions = "UPDATE visitors SET successor = NULL, departure = ? WHERE successor = ?"
    tx.rows(sessions, tx.head.departures, key)
    tx.head.last_erasure = tx.head.departures
    return removed


def _depart(tx: Connection, key: int, at: float, successor: int | None) -> None:
    tx.head.departures += 1
    sql = """
        UPDATE visitors SET departure = ?, left_at = ?, successor = ?, first_session = NULL
        WHERE key = ?
    """
    tx.rows(sql, tx.head.departures, clock.microseconds(at), successor, key)
    tx.rows("UPDATE names SET name = '' WHERE visitor = ?", key)


def departed(tx: Connection, since: int) -> dict[int, int]:
    """The successor, or NO_VISITOR, of each who left after that departure."""
    columns = f"key, coalesce(successor, {NO_VISITOR})"
    return dict(tx.gather(columns, "visitors WHERE departure > ?", since))


def names(tx: Connection, keys: list[int]) -> dict[int, str]:
    return dict(tx.gather("visitor, name", "names WHERE visitor = ANY(?)", keys))
