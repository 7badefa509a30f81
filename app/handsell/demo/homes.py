"""Filling a demo's home folder. Every step can be cut short and run again."""

import hashlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from handsell.demo import Files
from handsell.service.home import open_store
from handsell.settings import FILE_NAME, Settings
from handsell.store import Store

Progress = Callable[[str], None]

READY = "demo ready"  # in the store's shared state


def make_home(home: Path, settings_file: str) -> Path:
    home.mkdir(parents=True, exist_ok=True)
    if not (home / FILE_NAME).exists():
        shutil.copyfile(Path(__file__).with_name(settings_file), home / FILE_NAME)
    return home


def fingerprint(files: Files) -> str:
    """Other files get another home, so that they are not mixed with these."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]


def fill_home(settings: Settings, goodbooks: Files | None, progress: Progress) -> str:
    """Import and train, unless that is done. Gives the id of a user to try."""
    with open_store(settings) as store, store.lock("demo"):
        if not store.state(READY):
            if goodbooks:
                _learn(store, settings, goodbooks, {"item_id": "book_id"}, progress)
            else:
                _simulate(store, settings, progress)
            store.set_state(READY, True)
        return next(store.users(), "nobody") if goodbooks else "reader-1"


def _simulate(store: Store, settings: Settings, progress: Progress) -> None:
    from handsell.demo.bookshop import write_bookshop
    from handsell.demo.traffic import simulate_traffic

    progress("Simulating a year of readers")
    now = store.set_state("demo time", time.time(), replace=False)  # so a rerun adds nothing
    _learn(store, settings, write_bookshop(settings.home, now), {}, progress)
    progress("Simulating a month of guests")
    simulate_traffic(settings, now)


def _learn(
    store: Store, settings: Settings, files: Files, columns: dict[str, str], progress: Progress
) -> None:
    from handsell.service.importing import import_events, import_items
    from handsell.service.trainer import train_version
    from handsell.tables.table import ReadOptions

    progress(f"Importing {files.items.name} and {files.events.name}")
    import_items(store, settings, [files.items], ReadOptions(columns))
    import_events(store, settings, [files.events], ordered=True)
    train_version(store, settings, progress=progress)
