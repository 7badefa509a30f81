"""Small JSON values that every process shares."""

from typing import Any

import orjson

from handsell.store.database import Connection, Database


def get(source: Connection | Database, name: str) -> Any:
    rows = source.rows("SELECT value FROM state WHERE name = ?", name)
    return orjson.loads(rows[0][0]) if rows else None


def put(tx: Connection, name: str, value: object) -> None:
    tx.head.changes += 1
    row = name, orjson.dumps(value).decode()
    tx.insert("state", [row], "ON CONFLICT (name) DO UPDATE SET value = excluded.value")
