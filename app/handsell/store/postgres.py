"""The database that replicas share."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from handsell.errors import BadInput, Conflict, Unavailable
from handsell.store.database import BUSY, PATIENCE, Connection, Database, Head, Row, T

SILENCE = 2  # seconds without a reply, after which the server is asked whether it lives

# A server that vanishes is noticed within seconds. The URL can say otherwise.
_DEFAULTS = {
    "application_name": "handsell",
    "client_encoding": "utf8",
    "connect_timeout": PATIENCE,
    "keepalives_idle": PATIENCE,
    "keepalives_interval": 1,
    "tcp_user_timeout": 2000 * PATIENCE,
}
_IN_USE = "hashtextextended(current_schema(), 0)"  # a lock that every connection shares
# Every look-up has an index. Without these, plans made while a table was small would outlive that.
_SETTINGS = f"""
    SET enable_seqscan = off;
    SET jit = off;
    SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5;
    SELECT pg_advisory_lock_shared({_IN_USE});
"""
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT * FROM head"
_BEGIN_WRITING = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '{PATIENCE}s';
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT * FROM head FOR UPDATE
"""
_TROUBLES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.InternalError,
    errors.InsufficientPrivilege,
)


@lru_cache(maxsize=256)
def _translated(sql: str) -> str:
    first, *rest = sql.split("?")
    return first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))


class _Watchful(psycopg.Connection[Any]):
    """Waits any time for a slow statement, but not for a frozen server, which TCP cannot detect.

    Giving up is as if the connection broke: what is not yet committed is rolled back.
    """

    parameters: dict[str, Any]

    def wait(self, gen: Generator[Any, Any, T], *options: Any, **named: Any) -> T:
        return super().wait(self._watching(gen), *options, **named)

    def _watching(self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes an exchange when its socket is ready, and else ten times a second."""
        ready, frozen, due = None, False, time.monotonic() + SILENCE
        while True:
            try:
                wanted = exchange.send(ready)
            except StopIteration as done:
                return done.value
            if frozen:  # and the reply did not come while we asked
                self.close()
                raise psycopg.OperationalError("the server has stopped answering")
            if time.monotonic() > due:
                frozen, due = self._is_frozen(), time.monotonic() + SILENCE
            ready = yield wanted

    def _is_frozen(self) -> bool:
        """Even a refusal of a new connection is a sign of life."""
        same_server = {name: getattr(self.info, name) for name in ("host", "hostaddr", "port")}
        try:
            psycopg.connect(**self.parameters | same_server).close()
        except psycopg.Error as error:
            return isinstance(error, errors.ConnectionTimeout)
        return False


class PostgresConnection(Connection):
    def __init__(self, parameters: dict[str, Any]):
        self.raw = _Watchful.connect(**parameters, autocommit=True)
        self.raw.parameters = parameters
        self._cursor = psycopg.RawCursor(self.raw)
        try:
            self._cursor.execute(_SETTINGS)
        except psycopg.Error:
            self.raw.close()
            raise

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        self._cursor.execute(_translated(sql), parameters, binary=True)
        return [] if self._cursor.rownumber is None else self._cursor.fetchall()

    def pages(self, sql: str, *parameters: object) -> Iterator[list[Any]]:
        self.rows("CLOSE ALL")
        self.rows(f"DECLARE pages NO SCROLL CURSOR FOR {sql}", *parameters)
        while page := self._cursor.execute(
            "FETCH 1000 pages", prepare=False, binary=True
        ).fetchall():
            yield page

    def begin(self, *, write: bool) -> None:
        self._cursor.execute(_BEGIN_WRITING if write else _BEGIN_READING, prepare=False)
        while self._cursor.nextset():
            pass
        self.head = Head(*self._cursor.fetchall()[0])

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "") -> None:
        if on_conflict or len(rows) < 4:
            super().insert(table, rows, on_conflict)
            return
        with self._cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


class Postgres(Database):
    driver = "postgresql+psycopg"
    driver_error = psycopg.Error

    def __init__(self, url: str):
        super().__init__()
        self._parameters = _DEFAULTS | _parsed(url)

    def connect(self) -> Connection:
        return PostgresConnection(self._parameters)

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, errors.LockNotAvailable):
            return Unavailable(BUSY)
        if isinstance(error, _TROUBLES):
            cause = str(error).partition("\n")[0]
            return Unavailable(f"the database cannot be used: {cause}")
        return error

    @contextmanager
    def lock(self, name: str, *, wait: bool) -> Iterator[None]:
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        key = "hashtextextended(current_schema() || ?, 0)"
        try:
            connection = self.connect()
            with closing(connection.raw):
                if connection.value(f"SELECT {function}({key})", name) is False:
                    raise Conflict(f"another process holds the {name} lock")
                try:
                    yield
                finally:
                    # Closing frees it too, but a moment later. If this fails, it is gone already.
                    with suppress(psycopg.Error):
                        connection.rows("SELECT pg_advisory_unlock_all()")
        except psycopg.Error as error:
            raise self.explain(error) from None

    def used_elsewhere(self) -> bool:
        self.close()
        try:
            with closing(self.connect().raw) as raw:
                raw.execute(f"SET lock_timeout = '1s'; SELECT pg_advisory_lock({_IN_USE})")
        except errors.LockNotAvailable:
            return True
        except psycopg.Error as error:
            raise self.explain(error) from None
        return False

    def has_table(self, name: str) -> bool:
        return self.rows("SELECT to_regclass(?) IS NOT NULL", name)[0][0]

    def scrub(self) -> None:
        """Dead rows are for the server's own vacuuming."""


def _parsed(url: str) -> dict[str, Any]:
    """A stray character moves part of a password to where the driver's errors would quote it."""
    try:
        parts: dict[str, Any] = conninfo_to_dict(url)
        place = parts.get("host", "") + parts.get("dbname", "")
        if "@" not in place and re.fullmatch(r"[\d,]*", parts.get("port", "")):
            return parts
    except (psycopg.Error, UnicodeError):
        pass
    raise BadInput(
        "the database URL should read postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any of @ / % in the password percent-encoded"
    )
