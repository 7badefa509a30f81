"""An import: many short commits that nobody sees, then one that shows them all."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from handsell.errors import Conflict
from handsell.store.database import Connection, Database

PAUSE = 0.003  # seconds after each commit, in which a waiting writer takes its turn


class Staging:
    def __init__(self, database: Database, *, dry_run: bool):
        self.database, self.dry_run = database, dry_run
        self._mark = 1 + secrets.randbits(62)
        with database.reading() if dry_run else database.writing() as tx:
            left_over, tx.head.importer = tx.head.importer, self._mark
            self.start = replace(tx.head)
        self.number = self.start.imports + 1
        if left_over and not dry_run:
            self._clear_left_overs()

    @contextmanager
    def step(self) -> Iterator[Connection]:
        if self.dry_run:
            with self.database.reading() as tx:
                yield tx
            return
        with self.database.writing() as tx:
            if tx.head.importer != self._mark:
                raise Conflict("another import or a restore took over; nothing was imported")
            yield tx
        time.sleep(PAUSE)

    def edited_items(self, tx: Connection) -> list[str]:
        """Items written since the import began. Such a write discards the item's draft."""
        return [name for (name,) in tx.gather("id", "items WHERE change > ?", self.start.changes)]

    def finish(self, tx: Connection) -> None:
        tx.rows("DELETE FROM clashes")
        tx.head.imports, tx.head.importer = self.number, 0

    def _clear_left_overs(self) -> None:
        """Remove the rows of an import that died, since they carry the number of this one."""
        undo_draft = """
            UPDATE items SET import = import - 1,
                draft_status = status, draft_first_seen = first_seen, draft_document = document
        """
        for table, key, undo in [
            ("blocks", "id", "DELETE FROM blocks"),
            ("identities", "digest", "DELETE FROM identities"),
            ("items", "key", undo_draft),
        ]:
            after = -(2**63)
            find = f"SELECT {key} FROM {table} WHERE {key} > ? AND +import = ? ORDER BY {key}"
            while rows := self.database.rows(f"{find} LIMIT 10000", after, self.number):
                with self.step() as tx:
                    where = f"{key} > ? AND {key} <= ? AND +import = ?"
                    tx.rows(f"{undo} WHERE {where}", after, rows[-1][0], self.number)
                after = rows[-1][0]
        with self.step() as tx:
            tx.rows("DELETE FROM clashes")


@contextmanager
def staged(database: Database, *, dry_run: bool) -> Iterator[Staging]:
    with nullcontext() if dry_run else database.lock("import", wait=True):
        yield Staging(database, dry_run=dry_run)


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
