"""Imports files into the store, whole or not at all, and says in plain words what happened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa

from handsell.settings import Settings
from handsell.store import Store
from handsell.tables.bad_rows import BadRows
from handsell.tables.event_rows import EventFile
from handsell.tables.item_rows import ItemFile
from handsell.tables.survey import Survey
from handsell.tables.table import NO_OPTIONS, ReadOptions

Progress = Callable[[str, float], None]  # the step, and the share of it that is done


@dataclass
class Report:
    read: list[str] = field(default_factory=list)  # how each file and column was taken
    results: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        warnings = [f"Warning: {warning}" for warning in self.warnings]
        return "\n\n".join("\n".join(part) for part in (self.read, self.results, warnings) if part)


def import_events(
    store: Store,
    settings: Settings,
    paths: Sequence[Path],
    options: ReadOptions = NO_OPTIONS,
    *,
    default_type: str | None = None,
    ordered: bool = False,
    skip_bad_rows: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda step, done: None,
) -> Report:
    run, survey = _Run(settings, paths, skip_bad_rows, dry_run, progress), Survey()
    options = replace(options, zone=settings.zone)

    def events(path: Path) -> Iterator[pa.RecordBatch]:
        file = EventFile(path, options, settings, default_type)
        for batch in run.batches(file):
            survey.add(batch)
            yield batch

    stored = store.import_events(
        map(events, paths), ordered=ordered, dry_run=dry_run, progress=run.storing
    )
    results = survey.summary(settings.zone, ordered)
    if stored.unmatched_returns:
        results.append(
            f"Returns that match no purchase, and do nothing: {stored.unmatched_returns:,}."
        )
    others = {
        "already in the store": stored.duplicates,
        "joined to another line of their order": stored.combined,
        "of erased users": stored.erased,
    }
    results.append(
        f"{'Would add' if dry_run else 'Added'} {stored.added:,} events{_besides(others)}."
    )
    if stored.uncatalogued_events:
        run.report.warnings.append(
            f"Events for items that the catalogue lacks: {stored.uncatalogued_events:,}, on "
            f"{stored.uncatalogued_items:,} items. Those can be recommended, but have no title "
            "or fields until `handsell import items` brings them."
        )
    run.report.warnings += survey.warnings()
    return run.finish(results)


def import_items(
    store: Store,
    settings: Settings,
    paths: Sequence[Path],
    options: ReadOptions = NO_OPTIONS,
    *,
    field_types: Mapping[str, str] = {},
    sync: bool = False,
    skip_bad_rows: bool = False,
    dry_run: bool = False,
    progress: Progress = lambda step, done: None,
) -> Report:
    run = _Run(settings, paths, skip_bad_rows, dry_run, progress)
    types: dict[str, str] = {**store.field_types()}
    options = replace(options, zone=settings.zone)

    def items() -> Iterator[pa.RecordBatch]:
        for path in paths:
            file = ItemFile(path, options, types, field_types)
            before = run.rows
            yield from run.batches(file)
            if sync and run.rows == before:
                raise file.table.error("it has no items, so --sync would withdraw them all.")
            types.update(file.stored_types())
        if sync and run.bad.count:
            raise run.bad.error("--sync would withdraw the skipped items, so mend those rows.")

    stored = store.import_items(items(), sync=sync, dry_run=dry_run, progress=run.storing)
    others = {
        "changed": stored.updated,
        "unchanged": stored.unchanged,
        "made unavailable, as they are not in the file": stored.withdrawn,
    }
    results = [f"{'Would add' if dry_run else 'Added'} {stored.created:,} items{_besides(others)}."]
    if repeats := run.rows - stored.created - stored.updated - stored.unchanged:
        run.report.warnings.append(
            f"Rows that repeat an item's id: {repeats:,}. The last one wins."
        )
    return run.finish(results)


class _Run:
    """What the two imports share: progress, bad rows, and the account of each file."""

    def __init__(
        self,
        settings: Settings,
        paths: Sequence[Path],
        skip: bool,
        dry_run: bool,
        progress: Progress,
    ):
        self.folder, self.dry_run, self.progress = settings.data_folder, dry_run, progress
        self.bad, self.report, self.rows = BadRows(skip), Report(), 0
        self._files_left = len(paths)

    def batches(self, file: EventFile | ItemFile) -> Iterator[pa.RecordBatch]:
        table, before = file.table, self.rows
        for rows in table.batches():
            batches = file.convert(rows)
            self.bad.take(table, rows)
            self.rows += sum(map(len, batches))
            self.progress(f"Reading {table.path.name}", rows.done)
            yield from filter(len, batches)
        self._files_left -= 1
        if not self.rows and not self._files_left:
            if self.bad.count:
                raise self.bad.error("Every row is bad.")
            raise table.error("it has no rows to import.")
        self._account_for(file, self.rows - before)

    def storing(self, done: float) -> None:
        self.progress("Storing", done)

    def finish(self, results: list[str]) -> Report:
        self.report.results = results
        if self.bad.count:
            place = "" if self.dry_run else f" They are in {self.bad.write(self.folder)}"
            lines = [f"Bad rows skipped: {self.bad.count:,}.{place}", *self.bad.examples]
            self.report.warnings.insert(0, "\n  ".join(lines))
        if self.dry_run:
            results.append("This was a dry run, so nothing was changed.")
        return self.report

    def _account_for(self, file: EventFile | ItemFile, rows: int) -> None:
        table = file.table
        meanings = {
            column.position: ", ".join([file.meaning(field), *column.remarks])
            for field, column in file.columns.items()
        }
        labels = [table.label(position) for position in range(len(table.names))]
        width = max(map(len, labels))
        self.report.read += [
            f"{table.path}: {rows:,} rows of {table.describe()}",
            *(
                f"  {label:{width}}  {meanings.get(n, 'not used')}"
                for n, label in enumerate(labels)
            ),
            *(f"  {note}" for note in [*table.notes.values(), *file.notes()]),
        ]
        self.report.warnings += [
            f"{table.path}: {column.rounded_ids:,} cells of {column.label} look like 9.78E+12. "
            "A spreadsheet has rounded them, so different codes may now be the same."
            for column in file.columns.values()
            if column.rounded_ids
        ]


def _besides(counts: Mapping[str, int]) -> str:
    return "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
