"""`handsell export`."""

from pathlib import Path
from typing import Annotated

import typer

from handsell.cli.common import opened, say
from handsell.cli.recommend import export_recommendations

app = typer.Typer(help="Write recommendations, events or items to a file.", no_args_is_help=True)
app.command("recommendations")(export_recommendations)

File = Annotated[
    Path,
    typer.Argument(
        help="Ends in .csv, .jsonl (either with .gz too) or .parquet.", show_default=False
    ),
]


@app.command()
def events(file: File) -> None:
    """Write every event. The file imports again unchanged."""
    from handsell.service.exporting import export_events

    with opened() as (_, store):
        say(f"Wrote {export_events(store, file):,} events to {file}")


@app.command()
def items(file: File) -> None:
    """Write the catalogue. The file imports again unchanged."""
    from handsell.service.exporting import export_items

    with opened() as (_, store):
        say(f"Wrote {export_items(store, file):,} items to {file}")
