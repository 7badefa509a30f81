"""Opening what a home folder holds."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from handsell.settings import Settings
from handsell.store import Store

if TYPE_CHECKING:
    from handsell.catalog.catalog import Catalog

STORE_FILE = "handsell.db"

log = logging.getLogger(__name__)


def open_store(settings: Settings) -> Store:
    if settings.database_url:
        url, place = settings.database_url.get_secret_value(), "the database"
    else:
        settings.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        url, place = sqlite_url(settings.data_folder / STORE_FILE), str(settings.data_folder)
    store = Store(url, zone=settings.zone)
    if store.created:
        log.info("Created a new store in %s", place)
    store.register_types(settings.event_types)
    return store


def sqlite_url(path: Path) -> str:
    return f"sqlite:///{path}"


def load_catalog(store: Store, settings: Settings) -> "Catalog":
    """The catalogue as it is now, with popularity, and with no model's content."""
    from handsell.service.following import Follower  # imports the numerics

    return Follower(store, settings).served.catalog
