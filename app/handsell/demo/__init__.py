"""Data to try Handsell on: a simulated bookshop, and real ratings from Goodreads."""

from pathlib import Path
from typing import NamedTuple


class Files(NamedTuple):
    """A catalogue and a history, ready to import."""

    items: Path
    events: Path
