"""What becomes of bad rows: they stop the import, or are counted and written out."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from handsell.errors import BadInput
from handsell.tables.table import Rows, Table
from handsell.tables.writing import write_table

SHOWN = 5
MAX_SKIPPED = 1_000_000


class BadRows:
    def __init__(self, skip: bool):
        self.skip = skip
        self.count = 0
        self.examples: list[str] = []
        self._batches: list[pa.RecordBatch] = []

    def take(self, table: Table, rows: Rows) -> None:
        """Call once the batch has been converted. A row counts once, for its first fault."""
        if not rows.bad:
            return
        bad = sorted({row.line: row for row in reversed(rows.bad)}.values())
        self.count += len(bad)
        room = SHOWN - len(self.examples)
        self.examples += [f"{table.place(row.line)}: {row.cause}." for row in bad[:room]]
        if not self.skip:
            raise self.error("Mend the file, or pass --skip-bad-rows.")
        if self.count > MAX_SKIPPED:
            raise self.error(f"At most {MAX_SKIPPED:,} rows can be skipped.")
        lines, causes, texts = zip(*bad, strict=True)
        files = [table.path.name] * len(bad)
        self._batches.append(
            pa.record_batch({"file": files, "line": lines, "cause": causes, "row": texts})
        )

    def error(self, advice: str) -> BadInput:
        more = [f"And at least {self.count - SHOWN:,} more."] * (self.count > SHOWN)
        return BadInput("\n".join([*self.examples, *more, f"Nothing was imported. {advice}"]))

    def write(self, folder: Path) -> Path:
        path = folder / f"bad-rows-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.csv"
        folder.mkdir(parents=True, exist_ok=True)
        write_table(path, pa.Table.from_batches(self._batches).to_reader())
        return path
