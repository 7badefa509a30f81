"""`handsell backup`, `restore`, `move` and `keys`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handsell.cli.common import err, opened, say

if TYPE_CHECKING:
    from handsell.service.backups import Copied

keys = typer.Typer(help="Show or rotate the API key.", no_args_is_help=True)


def backup(file: Annotated[Path, typer.Argument(help="The zip file to write.")]) -> None:
    """Copy the store, keys, settings and active model to one file. Safe while serving."""
    from handsell.service import backups
    from handsell.settings import load_settings

    _report("Backed up", backups.back_up(load_settings(), file))
    say(f"{file} holds keys and personal data, so keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(help="A backup.", exists=True, dir_okay=False)],
) -> None:
    """Replace the store, settings and models with a backup's. Erased users stay erased."""
    from handsell.service import backups
    from handsell.settings import load_settings

    _report("Restored", backups.restore(load_settings(), file))


def move() -> None:
    """Copy the SQLite store to the empty PostgreSQL database in HANDSELL_DATABASE_URL."""
    from handsell.service import backups
    from handsell.settings import load_settings

    _report("Moved", backups.move_store(load_settings()))


@keys.command()
def show() -> None:
    """Print the API key."""
    from handsell.service.secrets import load_secrets

    with opened() as (settings, store):
        say(load_secrets(store, settings).api_key)


@keys.command()
def rotate(
    grace: Annotated[
        int,
        typer.Option(min=0, max=10**6, metavar="MINUTES", help="How long the old keys still work."),
    ] = 0,
) -> None:
    """Replace the API key, and the key that signs tokens and cursors. Running servers follow."""
    from handsell.service.secrets import rotate_secrets

    with opened() as (settings, store):
        secrets = rotate_secrets(store, settings, grace * 60)
    err.print(f"The old keys work for {grace} more minutes." if grace else "The old keys are dead.")
    if settings.api_key:
        err.print("The API key comes from your settings and is unchanged: change it there.")
    else:
        say(secrets.api_key)


def _report(verb: str, copied: "Copied") -> None:
    model = f", with model {copied.version}" if copied.version else ""
    say(f"{verb} {copied.counts.events:,} events and {copied.counts.items:,} items{model}.")
    for note in copied.notes:
        say(note)
