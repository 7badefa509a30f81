"""What every command shares. Results go to standard output, and all else to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console

if TYPE_CHECKING:
    from handsell.settings import Settings
    from handsell.store import Store

# Markup is off because titles and ids are users' text, and may hold square brackets.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str) -> None:
    """Print a line unwrapped, so that a command or a path in it can be pasted."""
    out.print(text, soft_wrap=True)


@contextmanager
def opened(**flags: Any) -> Iterator[tuple["Settings", "Store"]]:
    """The settings, with these flags on top, and their store."""
    from handsell.service.home import open_store
    from handsell.settings import load_settings

    settings = load_settings(**flags)
    with open_store(settings) as store:
        yield settings, store


@contextmanager
def steps() -> Iterator[Callable[[str], None]]:
    """Report long work step by step: a spinner on a terminal, and plain lines elsewhere."""
    if not err.is_terminal:
        yield err.print
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True) as progress:
        task = progress.add_task("Starting", total=None)
        yield lambda step: progress.update(task, description=step)
