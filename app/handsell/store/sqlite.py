"""The embedded database."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from handsell.errors import Conflict, DamagedStore, Unavailable
from handsell.store.database import BUSY, PATIENCE, Connection, Database, Head

_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32000;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 64000000;
"""


@lru_cache(maxsize=256)
def _translated(sql: str) -> str:
    sql = sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")
    sql = sql.replace("json_agg(json_build_array(", "json_group_array(json_array(")
    # Any error undoes the whole transaction, so no statement needs a journal of its own.
    sql = sql.replace("INSERT INTO", "INSERT OR FAIL INTO")
    # It joins in the order of the scan, and the index on blocks gives that of their ids.
    return re.sub(
        r"string_agg\((\w+), '' ORDER BY id\)", r"CAST(group_concat(\1, '') AS BLOB)", sql
    )


class SQLiteConnection(Connection):
    def __init__(self, path: Path):
        self.raw = sqlite3.connect(
            path, timeout=PATIENCE, isolation_level=None, check_same_thread=False
        )
        try:
            self.raw.executescript(_SETTINGS)
        except sqlite3.Error:
            self.raw.close()
            raise
        self._pages = self.raw.cursor()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self.raw.execute(_translated(sql), _bound(sql, parameters)).fetchall()

    def pages(self, sql: str, *parameters: object) -> Iterator[list[Any]]:
        cursor = self._pages.execute(_translated(sql), _bound(sql, parameters))
        while page := cursor.fetchmany(1000):
            yield page

    def begin(self, *, write: bool) -> None:
        if write:
            self._wait_for_turn()
        else:
            self.rows("BEGIN")
        self.head = Head(*self.rows("SELECT * FROM head")[0])

    def roll_back(self) -> None:
        self._pages.close()  # half read, it would hold on to its snapshot
        self._pages = self.raw.cursor()
        super().roll_back()

    def _wait_for_turn(self) -> None:
        # SQLite's own waiting backs off, and would sleep through the gaps that an import leaves.
        deadline = time.monotonic() + PATIENCE
        self.rows("PRAGMA busy_timeout = 1")
        while not self.raw.in_transaction:
            try:
                self.rows("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if not _is_busy(error) or time.monotonic() > deadline:
                    raise


def _bound(sql: str, parameters: Sequence[object]) -> Sequence[object]:
    if "ANY" not in sql:
        return parameters
    return [orjson.dumps(value).decode() if type(value) is list else value for value in parameters]


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


class SQLite(Database):
    driver = "sqlite"
    driver_error = sqlite3.Error

    def __init__(self, path: Path):
        super().__init__()
        self.path = path
        if sqlite3.sqlite_version_info < (3, 38):
            raise Unavailable(f"SQLite 3.38 is needed, and Python has {sqlite3.sqlite_version}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():  # closing a file would drop this process's locks on it
                path.touch(mode=0o600)
        except OSError as error:
            raise Unavailable(f"cannot create the database {path}: {error.strerror}") from None

    def connect(self) -> Connection:
        return SQLiteConnection(self.path)

    def explain(self, error: Exception) -> Exception:
        if type(error) is sqlite3.DatabaseError:
            return DamagedStore(f"{self.path.name}: {error}; `handsell restore` loads a backup")
        if not isinstance(error, sqlite3.OperationalError):
            return error
        return Unavailable(BUSY if _is_busy(error) else f"the database cannot be used: {error}")

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            held = FileLock(f"{self.path}.{name}.lock").acquire(blocking=wait)
        except Timeout:
            raise Conflict(f"another process holds the {name} lock") from None
        except OSError as error:
            raise Unavailable(f"cannot take the {name} lock: {error.strerror}") from None
        with held:
            yield

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def scrub(self) -> None:
        # Emptying the log holds up writers while it waits for readers, so it waits only briefly.
        with suppress(sqlite3.OperationalError), closing(self.connect().raw) as raw:
            raw.executescript("""
                PRAGMA wal_checkpoint(PASSIVE);
                PRAGMA busy_timeout = 200;
                PRAGMA wal_checkpoint(TRUNCATE);
            """)
