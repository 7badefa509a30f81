"""The `handsell` command. Commands import what they need as they run, so that help is instant."""

import gc
import logging
import sys
from typing import Annotated

import typer

from handsell.cli import (
    demo,
    evaluate,
    exporting,
    importing,
    models,
    recommend,
    serving,
    training,
    upkeep,
)
from handsell.cli.common import err, say
from handsell.errors import HandsellError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    training.train,
    evaluate.evaluate,
    serving.serve,
    recommend.recommend,
    upkeep.backup,
    upkeep.restore,
    upkeep.move,
):
    app.command()(command)
app.add_typer(importing.app, name="import")
app.add_typer(exporting.app, name="export")
app.add_typer(models.app, name="models")
app.add_typer(upkeep.keys, name="keys")


@app.callback(invoke_without_command=True)
def handsell(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A self-hosted recommendation service. Import, train, then serve."""
    if version:
        from importlib import metadata

        say(metadata.version("handsell"))
        raise typer.Exit


def main() -> None:
    gc.set_threshold(50_000)  # or an eighth of compiling the kernels goes to collecting
    logging.basicConfig(format="%(message)s")
    logging.getLogger("handsell").setLevel(logging.INFO)
    try:
        app()
    except (HandsellError, OSError) as error:
        err.print(f"Error: {error}", style="red", soft_wrap=True)
        sys.exit(1)
