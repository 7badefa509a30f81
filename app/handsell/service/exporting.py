"""Exports events and items in a form that imports again unchanged."""

from pathlib import Path

from handsell.store import Store
from handsell.tables.writing import write_table


def export_events(store: Store, path: Path) -> int:
    return write_table(path, store.export_events())


def export_items(store: Store, path: Path) -> int:
    return write_table(path, store.export_items())
