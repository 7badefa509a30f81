"""One store into another, of either database: a backup, a restore or a move."""

from dataclasses import replace

from handsell.errors import Conflict
from handsell.store import clock, visitors
from handsell.store.database import Connection, Database

_TABLES = ["state", "visitors", "names", "blocks", "identities", "clashes", "items", "served"]
_ERASURES = "visitors WHERE departure IS NOT NULL AND successor IS NULL"


def copy(source: Database, target: Database, *, overwrite: bool) -> None:
    with source.reading() as old, target.writing() as tx:
        if tx.head.items and not overwrite:
            raise Conflict("the target database already holds a store with data in it")
        erasures = set(map(tuple, tx.gather("left_at, digest", _ERASURES)))
        for table in _TABLES:
            tx.rows(f"DELETE FROM {table}")
            for page in old.pages(f"SELECT * FROM {table}"):
                tx.insert(table, page)
        tx.head = replace(
            old.head,
            # Models made since the copy know visitors by key, so no key is given out twice.
            visitors=max(old.head.visitors, tx.head.visitors),
            expiries=max(old.head.expiries, tx.head.expiries) + 1,
            importer=old.head.importer and -1,  # its rows are left-overs here
        )
        _erase_again(tx, erasures - set(map(tuple, tx.gather("left_at, digest", _ERASURES))))
    target.scrub()


def _erase_again(tx: Connection, erasures: set[tuple[int, str]]) -> None:
    # Newest first: a user goes before the sessions they merged, which may then be done already.
    for left_at, digest in sorted(erasures, reverse=True):
        if not tx.rows(
            f"SELECT 1 FROM {_ERASURES} AND digest = ? AND left_at = ?", digest, left_at
        ):
            visitors.erase(tx, digest, left_at / clock.MICROSECONDS)
