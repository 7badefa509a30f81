"""`handsell evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from handsell.cli.common import out, say, steps
from handsell.errors import BadInput


def evaluate(
    test: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Right answers for the active model: user_id,item_id or history,item_id. "
            "Unset, the latest events are held out and a model is trained without them.",
        ),
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="The length of each list.")] = 10,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="Allow, and expect, what a visitor already has.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")
    ] = None,
) -> None:
    """Score the served pipeline beside simple baselines."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    from handsell.service.engine import Engine
    from handsell.service.evaluating import evaluate
    from handsell.settings import load_settings
    from handsell.tables.replacing import replacing
    from handsell.training.report import headline, html_report, sections

    if report and (report.is_dir() or not report.parent.is_dir()):
        raise BadInput(f"Cannot write {report}: name a file in a folder that exists.")
    with Engine(load_settings()) as engine, steps() as progress:
        result = evaluate(
            engine, test, count=count, repeats=repeats, curves=bool(report), progress=progress
        )
    if report:
        with replacing(report) as file:
            file.write(html_report(result).encode())
    if json:
        say(result.model_dump_json(indent=2))
        return
    out.print(headline(result))
    for title, _, (first, *others), rows in sections(result):
        columns = Column(first), *(Column(name, justify="right") for name in others)
        table = Table(
            *columns, box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False
        )
        for row in rows:
            table.add_row(*row)
        out.print(f"\n{title}", table, sep="\n")
    if report:
        say(f"\nThe report is in {report}.")
