"""A large catalogue as one file, which workers map and so share, in place of reading the store.

The file holds the table as of some revision, and the store supplies the changes since. A file is
used only if the store lists its checksum, which is entered after the reading. So a store that lists
it has everything that went into it, and one that is foreign, or was restored to before then, does
not. Neither does any store list a torn file.
"""

import logging
import mmap
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import tzinfo
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
from filelock import FileLock
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from handsell.catalog.columns import Packed
from handsell.catalog.table import Table
from handsell.errors import Unavailable
from handsell.settings import Settings
from handsell.store import Store
from handsell.store.records import BEGINNING, Revision

FILE_NAME = "catalog.cache"
FORMAT = 2  # of the file, and of how a table derives its columns
WORTH_SAVING = 20_000  # items read from the store, which take about a tenth of a second
CHECKSUMS = "catalog_caches"  # in the store's state
MAX_CHECKSUMS = 64  # since each machine has a file of its own
PATIENCE = 60  # seconds to wait for another process to write the file

log = logging.getLogger(__name__)


def load_table(store: Store, settings: Settings) -> tuple[Revision, Table]:
    """Every item, as of the revision or later."""
    path, zone = settings.data_folder / FILE_NAME, settings.zone
    with ExitStack() as turn:
        may_save = store.revision().items >= WORTH_SAVING and _take_turn(path, turn)
        since, table = _saved(path, store, zone) or (BEGINNING, Table(zone))
        revision, field_types, records = store.items(since)
        if len(table.put(records, field_types)) >= WORTH_SAVING and may_save:
            try:
                table = _save(path, store, revision, table)
            except (OSError, Unavailable) as error:
                log.warning("The catalogue is not cached, so workers cannot share it: %s", error)
    return revision, table


def _take_turn(path: Path, turn: ExitStack) -> bool:
    """Of workers that start together, one reads the store, and the others wait for its file."""
    with suppress(OSError):  # a read-only folder, or a holder that hangs
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        turn.enter_context(FileLock(path.with_suffix(".lock"), timeout=PATIENCE))
        return True
    return False


def _saved(path: Path, store: Store, zone: tzinfo) -> tuple[Revision, Table] | None:
    try:
        with path.open("rb") as file:
            data = _mapped(file)
    except (OSError, ValueError):  # the latter for an empty file
        return None
    if _checksum(data, zone) not in _listed(store):
        return None
    revision, table = _unpacked(data, zone)
    # A text that becomes a date may be stored as it was, and so not be among the changes.
    return None if table.retyped_by(store.field_types()) else (revision, table)


def _save(path: Path, store: Store, revision: Revision, table: Table) -> Table:
    """The arrays end to end, then a line of JSON that says where each is. Gives them mapped."""
    draft = path.with_suffix(".draft")

    def place(array: NDArray[Any]) -> list[Any]:
        file.write(bytes(-file.tell() % 64))
        offset = file.tell()
        file.write(array.data)
        return [array.dtype.str, len(array), offset]

    try:
        draft.unlink(missing_ok=True)  # what a killed run left
        draft.touch(mode=0o600)
        with draft.open("r+b") as file:
            index = [*revision], _each_array(table.packed(), place)
            file.write(b"\n" + orjson.dumps(index))
            file.flush()
            data = _mapped(file)
        store.set_state(CHECKSUMS, [_checksum(data, table.zone), *_listed(store)][:MAX_CHECKSUMS])
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return _unpacked(data, table.zone)[1]


def _unpacked(data: mmap.mmap, zone: tzinfo) -> tuple[Revision, Table]:
    revision, places = orjson.loads(data[data.rfind(b"\n") :])
    packed = _each_array(places, lambda place: np.frombuffer(data, *place))
    return Revision(*revision), Table.unpacked(packed, zone)


def _mapped(file: IO[bytes]) -> mmap.mmap:
    """Copy-on-write: an edit makes private only the pages that it touches."""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _checksum(data: mmap.mmap, zone: tzinfo) -> str:
    """With all else that decides what the records come to."""
    return f"{xxh3_128_hexdigest(data)} {version('handsell')} {FORMAT} {zone}"


def _listed(store: Store) -> list[str]:
    return store.state(CHECKSUMS) or []


def _each_array(packed: Packed, change: Callable[[Any], Any]) -> Packed:
    def changed(part: Any) -> Any:
        if isinstance(part, dict):
            return _each_array(part, change)
        return change(part) if isinstance(part, np.ndarray | list) else part

    return {name: changed(part) for name, part in packed.items()}
