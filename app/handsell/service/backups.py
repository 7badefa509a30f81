"""A backup is one zip file: the store (which holds the keys), settings and the active model."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, Field

from handsell.errors import BadInput, Conflict, DamagedModel, DamagedStore, NotFound
from handsell.model import folder
from handsell.model.versions import NAME_PATTERN, Choice, Versions
from handsell.service.home import STORE_FILE, open_store, sqlite_url
from handsell.service.secrets import KEYS, load_secrets
from handsell.service.trainer import TRAINING
from handsell.settings import FILE_NAME, Settings, read_file
from handsell.store import Store
from handsell.store.records import Counts
from handsell.tables.replacing import replacing

INDEX = "backup.json"
MODEL = "model"


class Index(BaseModel):
    format: Literal[1] = 1
    version: str | None = Field(pattern=f"^{NAME_PATTERN}$")
    pinned: bool


class Copied(NamedTuple):
    counts: Counts
    version: str | None
    notes: list[str]


def back_up(settings: Settings, path: Path) -> Copied:
    """Safe while serving. The model is chosen first, so that it is never newer than the store."""
    _require_store(settings)
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"Cannot write {path}: give a file's name, in a folder that exists.")
    if path.exists() and not _is_backup(path):
        raise BadInput(f"{path} exists and is not a backup, so it was left alone.")
    versions = Versions(settings.models_folder)
    choice = versions.choice()
    with ExitStack() as stack:
        scratch = stack.enter_context(_scratch_in(path.parent))
        files = {STORE_FILE: scratch / STORE_FILE}
        if choice.active:
            stack.enter_context(versions.in_use(choice.active))
            model = versions.folder / choice.active
            folder.load(model)  # a damaged model would make a backup that cannot be restored
            files |= {f"{MODEL}/{file.name}": file for file in model.iterdir()}
        if (settings.home / FILE_NAME).exists():
            files[FILE_NAME] = settings.home / FILE_NAME
        with open_store(settings) as store, Store(sqlite_url(scratch / STORE_FILE)) as copy:
            load_secrets(store, settings)
            copy.copy_from(store)
            counts = copy.counts()
        with (
            replacing(path) as file,
            ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        ):
            index = Index(version=choice.active, pinned=choice.pinned)
            archive.writestr(INDEX, index.model_dump_json())
            for name, source in files.items():
                archive.write(source, name)
    return Copied(counts, choice.active, [])


def restore(settings: Settings, path: Path) -> Copied:
    """Nothing changes until every part of the backup has been unpacked and checked."""
    versions = Versions(settings.models_folder)
    with _scratch_in(settings.home) as unpacked:
        index = _unpack(path, unpacked)
        with versions.unused(), Store(sqlite_url(unpacked / STORE_FILE)) as source:
            notes = _restore_store(settings, source)
            versions.reset(Choice(active=index.version, pinned=index.pinned), unpacked / MODEL)
            notes += _restore_settings(settings, unpacked / FILE_NAME)
            return Copied(source.counts(), index.version, notes)


def move_store(settings: Settings) -> Copied:
    """Copy the home folder's SQLite store to the empty database that the settings name."""
    if settings.database_url is None:
        raise BadInput("Set HANDSELL_DATABASE_URL to the PostgreSQL database to move to.")
    embedded = settings.model_copy(update={"database_url": None})
    _require_store(embedded)
    with (
        Versions(settings.models_folder).unused(),
        open_store(embedded) as source,
        _unshared_store(settings) as target,
    ):
        target.copy_from(source)
        note = f"Once all is well, delete {settings.data_folder / STORE_FILE}: erasure misses it."
        return Copied(target.counts(), None, [note])


def _is_backup(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        return INDEX in archive.namelist()
    return False


def _require_store(settings: Settings) -> None:
    if not settings.database_url and not (settings.data_folder / STORE_FILE).exists():
        raise NotFound(f"There is no store in {settings.data_folder}. Is HANDSELL_HOME right?")


@contextmanager
def _unshared_store(settings: Settings) -> Iterator[Store]:
    """A replica with another home folder shows only in the database."""
    with open_store(settings) as store:
        if store.database.used_elsewhere():
            raise Conflict("Handsell is running on this database. Stop it first, on every machine.")
        yield store


@contextmanager
def _scratch_in(parent: Path) -> Iterator[Path]:
    """Beside its destination, since the system's temporary folder is often small."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".handsell-", dir=parent) as scratch:
        yield Path(scratch)


def _unpack(path: Path, unpacked: Path) -> Index:
    try:
        with ZipFile(path) as archive:
            index = Index.model_validate_json(archive.read(INDEX))
            archive.getinfo(STORE_FILE)
            archive.extractall(unpacked)
        if index.version:
            folder.load(unpacked / MODEL)
    except (BadZipFile, DamagedModel, EOFError, KeyError, RuntimeError, ValueError, zlib.error):
        raise BadInput(f"{path} is not a whole Handsell backup. Nothing was changed.") from None
    return index


def _restore_store(settings: Settings, source: Store) -> list[str]:
    try:
        _replace_contents(settings, source)
    except DamagedStore:
        if settings.database_url:
            raise
        aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=settings.data_folder))
        for file in settings.data_folder.glob(f"{STORE_FILE}*"):
            file.rename(aside / file.name)
        _replace_contents(settings, source)
        return [f"The damaged store is now in {aside}. Repeat any erasure made since the backup."]
    return []


def _replace_contents(settings: Settings, source: Store) -> None:
    with _unshared_store(settings) as store, store.lock(TRAINING, wait=False):
        if store.id == source.id and (keys := store.state(KEYS)):
            source.set_state(KEYS, keys)  # a key that was rotated away stays dead
        source.set_state(TRAINING, None)
        store.copy_from(source, replace=True)
        load_secrets(store, settings)


def _restore_settings(settings: Settings, backed_up: Path) -> list[str]:
    path = settings.home / FILE_NAME
    if not backed_up.exists() or (path.exists() and path.read_bytes() == backed_up.read_bytes()):
        return []
    backed_up.chmod(0o600)
    # A trial restore must not end up pointing at the live database.
    if read_file(backed_up).get("database_url") != read_file(path).get("database_url"):
        aside = backed_up.replace(path.with_suffix(".from-backup.toml"))
        return [
            f"The backup's settings name another database, so they are not in use: see {aside}."
        ]
    notes = []
    if path.exists():
        aside = path.replace(path.with_suffix(".before-restore.toml"))
        notes.append(f"The earlier settings are in {aside}.")
    backed_up.replace(path)
    return notes
