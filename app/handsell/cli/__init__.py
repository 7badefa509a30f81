"""The `handsell` command. Commands import what they need as they run, so that help is instant."""

import importlib
import importlib.util
import logging
import sys

import typer

from handsell.cli.common import err
from handsell.errors import HandsellError

app = typer.Typer(
    help="A self-hosted recommendation service. Import, train, then serve.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for _module, _name, _attribute in [
    ("demo", "demo", "demo"),
    ("importing", "import", "app"),
    ("training", "train", "train"),
    ("evaluate", "evaluate", "evaluate"),
    ("serving", "serve", "serve"),
    ("recommend", "recommend", "recommend"),
    ("exporting", "export", "app"),
    ("models", "models", "app"),
    ("upkeep", "backup", "backup"),
    ("upkeep", "restore", "restore"),
    ("upkeep", "move", "move"),
    ("upkeep", "keys", "keys"),
]:
    if importlib.util.find_spec(f"handsell.cli.{_module}"):
        _found = getattr(importlib.import_module(f"handsell.cli.{_module}"), _attribute)
        if isinstance(_found, typer.Typer):
            app.add_typer(_found, name=_name)
        else:
            app.command(_name)(_found)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("handsell").setLevel(logging.INFO)
    try:
        app()
    except (HandsellError, OSError) as error:
        err.print(f"Error: {error}", style="red", soft_wrap=True)
        sys.exit(1)
