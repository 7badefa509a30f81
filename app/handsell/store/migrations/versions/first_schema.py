"""The first schema. Times in integer columns are Unix microseconds."""

import json
import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # as a key, SQLite's own row number
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    counters = ["imports", "changes", "items", "last_erasure", "departures", "visitors", "blocks"]
    counters += ["events", "positions", "expiries", "importer"]
    head = op.create_table("head", *(_required(name) for name in counters))
    op.bulk_insert(head, [dict.fromkeys(counters, 0)])
    state = op.create_table("state", _key("name", TEXT), _required("value", TEXT))
    op.bulk_insert(state, [{"name": "store_id", "value": json.dumps(secrets.token_hex(16))}])

    op.create_table(
        "visitors",
        _key("key"),
        _required("digest", TEXT),
        sa.Column("first_session", TEXT),
        sa.Column("departure", INTEGER),
        sa.Column("left_at", INTEGER),
        sa.Column("successor", INTEGER),
    )
    op.create_index("visitors_by_digest", "visitors", ["digest"])
    _index_where_set("visitors", "departure")
    _index_where_set("visitors", "successor")
    op.create_table("names", _key("visitor"), _required("name", TEXT))

    op.create_table(
        "blocks",
        _key("id"),
        _required("visitor"),
        _required("import"),
        _required("size"),
        _required("newest", sa.Double),
        _required("credited"),
        _required("events", sa.LargeBinary),
        _required("labels", sa.LargeBinary),
    )
    op.create_index("blocks_by_visitor", "blocks", ["visitor", "id", "import", "size"])
    _index_where("blocks_credited", "blocks", ["visitor", "id", "newest"], "credited > 0")
    op.create_table("identities", _key("digest"), _required("import"))
    op.create_table("clashes", _key("digest"))

    op.create_table(
        "items",
        _key("key"),
        _required("id", TEXT),
        sa.Column("change", INTEGER),
        sa.Column("import", INTEGER),
        _required("status"),
        sa.Column("first_seen", INTEGER),
        sa.Column("document", TEXT),
        sa.Column("draft_status", INTEGER),
        sa.Column("draft_first_seen", INTEGER),
        sa.Column("draft_document", TEXT),
    )
    op.create_index("items_by_id", "items", ["id"], unique=True)
    _index_where_set("items", "change")
    _index_where_set("items", "import")
    finished = "import <= (SELECT imports FROM head)"
    visible = ", ".join(
        f"CASE WHEN {finished} THEN draft_{name} ELSE {name} END AS {name}"
        for name in ("status", "first_seen", "document")
    )
    op.execute(f"CREATE VIEW visible_items AS SELECT key, id, change, {visible} FROM items")

    op.create_table(
        "served",
        _key("day"),
        _key("visitor", TEXT),
        _key("line", TEXT),
        _required("shelf", TEXT),
        _required("lists"),
        sqlite_with_rowid=False,
    )


def _key(name: str, kind: Any = INTEGER) -> sa.Column:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = INTEGER) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def _index_where_set(table: str, column: str) -> None:
    _index_where(f"{table}_by_{column}", table, [column], f"{column} IS NOT NULL")


def _index_where(name: str, table: str, columns: list[str], condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)
