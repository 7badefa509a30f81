"""`handsell import`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from handsell.cli.common import err, opened, say
from handsell.errors import BadInput

app = typer.Typer(help="Load events or items from files.", no_args_is_help=True)

_READING = "Reading the file"

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; text may be gzipped.",
        show_default=False,
    ),
]
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FIELD=COLUMN",
        help="The column for a field, by name or by position from 1.",
    ),
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")]
Skip = Annotated[
    bool,
    typer.Option(
        "--skip-bad-rows", help="Count bad rows and write them to a file, instead of stopping."
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        help="Needed for all but UTF-8, UTF-16 and Windows-1252.", rich_help_panel=_READING
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(help="How to read 01/02/2024, if no row settles it.", rich_help_panel=_READING),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    typer.Option(help="The decimal mark, if no row settles it.", rich_help_panel=_READING),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the table's first row names its columns.",
        rich_help_panel=_READING,
    ),
]
Sheet = Annotated[
    str | None, typer.Option(help="The workbook's sheet to read.", rich_help_panel=_READING)
]


@app.command()
def events(
    files: Files,
    columns: Map = None,
    ignore: Ignore = None,
    default_type: Annotated[
        str | None, typer.Option("--type", help="The type of rows that have none.")
    ] = None,
    ordered: Annotated[
        bool, typer.Option("--ordered", help="Rows with no time are in time order, oldest first.")
    ] = False,
    dry_run: DryRun = False,
    skip_bad_rows: Skip = False,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Load a history of purchases, ratings or views. Loading it again adds nothing."""
    from handsell.service.importing import import_events
    from handsell.tables.table import ReadOptions

    options = ReadOptions(
        _pairs("--map", columns), ignore or (), header, sheet, encoding, date_order, decimal
    )
    with opened() as (settings, store), _bar() as progress:
        report = import_events(
            store,
            settings,
            files,
            options,
            default_type=default_type,
            ordered=ordered,
            skip_bad_rows=skip_bad_rows,
            dry_run=dry_run,
            progress=progress,
        )
    say(str(report))


@app.command()
def items(
    files: Files,
    columns: Map = None,
    ignore: Ignore = None,
    field_type: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=TYPE", help="Take a field as text, number, boolean, date or list."
        ),
    ] = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Make items that are not in the files unavailable.")
    ] = False,
    dry_run: DryRun = False,
    skip_bad_rows: Skip = False,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Load the catalogue. Only the columns that are present change."""
    from handsell.service.importing import import_items
    from handsell.tables.table import ReadOptions

    options = ReadOptions(
        _pairs("--map", columns), ignore or (), header, sheet, encoding, date_order, decimal
    )
    types = _pairs("--field-type", field_type)
    with opened() as (settings, store), _bar() as progress:
        report = import_items(
            store,
            settings,
            files,
            options,
            field_types=types,
            sync=sync,
            skip_bad_rows=skip_bad_rows,
            dry_run=dry_run,
            progress=progress,
        )
    say(str(report))


def _pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        field, _, value = (part.strip() for part in text.partition("="))
        if not field or not value:
            raise BadInput(f"{flag} {text}: write a field, an equals sign and a value. See --help.")
        if pairs.setdefault(field, value) != value:
            raise BadInput(f"{flag} names {field} twice.")
    return pairs


@contextmanager
def _bar() -> Iterator[Callable[[str, float], None]]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    step = TextColumn("{task.description}", markup=False)
    columns = step, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("Opening", total=100)
        yield lambda step, done: bar.update(task, description=step, completed=min(100 * done, 99))
