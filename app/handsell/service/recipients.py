"""Who gets an exported list, and what they were sent before. On disk, so that any number fit."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from handsell.tables.reading import read_columns


class Recipient(NamedTuple):
    user_id: str
    sent: list[str]


class Recipients:
    def __init__(self) -> None:
        self._scratch = sqlite3.connect("")  # a file that goes when it is closed
        self._scratch.executescript(
            """
            CREATE TABLE users (user_id TEXT UNIQUE);
            CREATE TABLE sent (user_id TEXT, item_id TEXT, PRIMARY KEY (user_id, item_id))
                WITHOUT ROWID;
            """
        )

    def close(self) -> None:
        self._scratch.close()

    def add(self, user_ids: Iterable[str]) -> None:
        self._scratch.executemany("INSERT OR IGNORE INTO users VALUES (?)", zip(user_ids))

    def add_sent(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._scratch.executemany("INSERT OR IGNORE INTO sent VALUES (?, ?)", pairs)

    def __len__(self) -> int:
        return self._scratch.execute("SELECT count(*) FROM users").fetchone()[0]

    def blocks(self, size: int) -> Iterator[list[Recipient]]:
        """Each user once, in the order of first mention."""
        rows = self._scratch.execute(
            """
            SELECT user_id,
                (SELECT group_concat(item_id, char(10)) FROM sent WHERE user_id = users.user_id)
            FROM users ORDER BY rowid
            """
        )
        while block := rows.fetchmany(size):
            yield [Recipient(user, sent.split("\n") if sent else []) for user, sent in block]


def read_users(path: Path) -> Iterator[str]:
    for batch in read_columns(path, ["user_id"], [["user_id"]]):
        yield from filter(None, batch["user_id"])


def read_sent(path: Path) -> Iterator[tuple[str, str]]:
    for batch in read_columns(path, ["user_id", "item_id"], [["user_id"], ["item_id"]]):
        yield from filter(all, zip(batch["user_id"], batch["item_id"], strict=True))
