"""Connections and transactions, the same for both databases.

Statements are in PostgreSQL's dialect with `?` for parameters; sqlite.py translates the little that
differs. Every write takes the one row of `head`, and draws its keys and serial numbers from there.
Unlike a sequence's values, those commit in order, so a follower can never skip one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from threading import Lock
from typing import Any, TypeVar

import orjson

from handsell.errors import Unavailable
from handsell.store.records import Revision

PATIENCE = 3  # seconds to wait for a connection, or for another writer
BUSY = "the database is locked by another writer; try again"

Row = Sequence[Any]
T = TypeVar("T")


@dataclass(slots=True)
class Head:
    """The store's counters, in the order of their columns."""

    imports: int = 0  # finished; rows that carry a higher number are invisible
    changes: int = 0  # to items and shared state
    items: int = 0
    last_erasure: int = 0  # among the departures
    departures: int = 0
    visitors: int = 0
    blocks: int = 0
    events: int = 0  # ever added
    positions: int = 0  # taken by rows that have an order but no time
    expiries: int = 0
    importer: int = 0  # a random mark of the unfinished import, if there is one

    @property
    def revision(self) -> Revision:
        return Revision(self.imports, self.changes, self.items, self.last_erasure)


_SAVE_HEAD = "UPDATE head SET " + ", ".join(f"{name} = ?" for name in Head.__annotations__)


class Connection(ABC):
    head: Head  # as of the open transaction; a writer's changes to it are saved
    raw: Any  # the driver's connection

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    @abstractmethod
    def pages(self, sql: str, *parameters: object) -> Iterator[list[Any]]:
        """A long result, a part at a time. A transaction reads one such at a time."""

    @abstractmethod
    def begin(self, *, write: bool) -> None: ...

    def roll_back(self) -> None:
        self.raw.rollback()

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def gather(self, columns: str, source: str, *parameters: object) -> list[Any]:
        """Rows of integers and text, in no order, fetched as one value.

        sqlite3 gives up the interpreter for each row, and beside a busy event loop it waits long to
        get it back. So writers, who hold everyone up, run few statements with few rows.
        """
        sql = f"SELECT CAST(json_agg(json_build_array({columns})) AS TEXT) FROM {source}"
        return orjson.loads(self.value(sql, *parameters) or "[]")

    def insert(self, table: str, rows: Sequence[Row], on_conflict: str = "") -> None:
        done = 0
        while left := len(rows) - done:
            count = min(1 << left.bit_length() - 1, 512)  # few sizes, so that they stay prepared
            marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
            values = chain.from_iterable(rows[done : done + count])
            self.rows(f"INSERT INTO {table} VALUES {marks} {on_conflict}", *values)
            done += count


class Database(ABC):
    driver: str  # SQLAlchemy's name for it
    driver_error: type[Exception]

    def __init__(self) -> None:
        self._readers: list[Connection] = []  # idle ones
        self._writers: list[Connection] = []  # apart, since only the writer's cache stays valid
        self._turn = Lock()

    @abstractmethod
    def connect(self) -> Connection: ...

    @abstractmethod
    def explain(self, error: Exception) -> Exception:
        """`Unavailable` for a driver's error that is the database's trouble and not our mistake."""

    @abstractmethod
    def lock(self, name: str, *, wait: bool) -> AbstractContextManager[None]:
        """Excludes other threads and processes, and ends with its process."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def scrub(self) -> None:
        """Do what can be done to leave no copy of deleted rows on disk."""

    def used_elsewhere(self) -> bool:
        """Whether another process is known to have it open. Only a server can tell."""
        return False

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """One statement that reads, with no transaction around it."""
        connection, rows = self._start(self._readers, lambda first: first.rows(sql, *parameters))
        self._readers.append(connection)
        return rows

    def reading(self) -> AbstractContextManager[Connection]:
        """A snapshot, which holds up no writer."""
        return self._transaction(self._readers, write=False)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Whole or nothing, and on disk when the block ends."""
        if not self._turn.acquire(timeout=PATIENCE):
            raise Unavailable(BUSY)
        try:
            with self._transaction(self._writers, write=True) as tx:
                yield tx
                tx.rows(_SAVE_HEAD, *(getattr(tx.head, name) for name in Head.__annotations__))
        finally:
            self._turn.release()

    def close(self) -> None:
        for idle in self._readers, self._writers:
            with suppress(IndexError):
                while True:
                    idle.pop().raw.close()

    @contextmanager
    def _transaction(self, idle: list[Connection], *, write: bool) -> Iterator[Connection]:
        connection, _ = self._start(idle, lambda connection: connection.begin(write=write))
        try:
            yield connection
            connection.rows("COMMIT")
        except BaseException as error:
            self._recover(idle, connection)
            if isinstance(error, self.driver_error):
                raise self.explain(error) from None
            raise
        idle.append(connection)

    def _start(
        self, idle: list[Connection], call: Callable[[Connection], T]
    ) -> tuple[Connection, T]:
        """Take a connection and make its first call, passing over any that died while idle."""
        try:
            while True:
                try:
                    connection, reused = idle.pop(), True
                except IndexError:
                    connection, reused = self.connect(), False
                try:
                    return connection, call(connection)
                except self.driver_error:
                    if self._recover(idle, connection) or not reused:
                        raise
                    self.close()  # the others have most likely died with it
        except self.driver_error as error:
            raise self.explain(error) from None

    def _recover(self, idle: list[Connection], connection: Connection) -> bool:
        """Keep the connection if it lives: on a full disk, a new one may not open."""
        try:
            connection.roll_back()
        except self.driver_error:
            connection.raw.close()
            return False
        idle.append(connection)
        return True
