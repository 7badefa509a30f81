"""A model as a folder of .npy arrays and a JSON manifest. Nothing in it is ever unpickled."""

import os
from collections.abc import Callable, Iterator
from mmap import PAGESIZE
from pathlib import Path
from types import NoneType
from typing import IO, Any, get_args, get_type_hints

import numpy as np
import orjson
import xxhash
from pydantic import ValidationError

from handsell.errors import DamagedModel
from handsell.model.manifest import FORMAT, Manifest
from handsell.model.model import Arrays, Model

MANIFEST, MANIFEST_CHECKSUM, ITEM_IDS = "manifest.json", "manifest.xxh3", "item_ids.json"


def save(model: Model, folder: Path, *, store_id: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    constants, arrays, checksums = {}, {}, {}
    files: dict[int, str] = {}  # parts may share an array

    def write(name: str, fill: Callable[[IO[bytes]], object]) -> str:
        with (folder / name).open("wb") as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        return _checksum(folder / name)

    for name, value in _leaves(model.arrays, ""):
        if not isinstance(value, np.ndarray):
            constants[name] = value
            continue
        arrays[name] = file_name = files.setdefault(id(value), f"{name}.npy")
        if file_name not in checksums:
            if value.dtype.kind == "f" and not np.isfinite(value).all():
                raise DamagedModel(f"Training gave numbers that are not finite, in {name}.")
            array = np.ascontiguousarray(value)
            checksums[file_name] = write(file_name, lambda file: np.save(file, array))  # noqa: B023
    ids = orjson.dumps(list(model.item_ids))
    checksums[ITEM_IDS] = write(ITEM_IDS, lambda file: file.write(ids))
    parts = {"store_id": store_id, "constants": constants, "arrays": arrays, "checksums": checksums}
    text = model.manifest.model_copy(update=parts).model_dump_json(indent=2)
    seal = write(MANIFEST, lambda file: file.write(text.encode()))
    write(MANIFEST_CHECKSUM, lambda file: file.write(seal.encode()))


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = orjson.loads((folder / MANIFEST).read_bytes())
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise DamagedModel(
                f"The model in {folder} has format {fields['format']}, and this release reads "
                f"format {FORMAT}. Upgrade Handsell, or run `handsell train`."
            )
        _verify(folder, MANIFEST, (folder / MANIFEST_CHECKSUM).read_text(errors="replace"))
        return Manifest.model_validate(fields)
    except OSError as error:
        raise _damaged(folder, Path(error.filename).name, "cannot be read") from error
    except (orjson.JSONDecodeError, ValidationError) as error:
        raise _damaged(folder, MANIFEST, "is not a valid manifest") from error


def load(folder: Path) -> Model:
    """Verify every file, then map the arrays, so that workers share their memory."""
    manifest = read_manifest(folder)
    for name, checksum in manifest.checksums.items():
        _verify(folder, name, checksum)
    # Copy-on-write rather than read-only, for which Numba would compile every kernel again.
    files = {
        name: np.asarray(np.load(folder / name, mmap_mode="c"))
        for name in set(manifest.arrays.values())
    }
    leaves = manifest.constants | {name: files[file] for name, file in manifest.arrays.items()}
    item_ids = orjson.loads((folder / ITEM_IDS).read_bytes())
    try:
        return Model(manifest, item_ids, _assembled(Arrays, "", leaves), folder.name)
    except KeyError as part:
        raise _damaged(folder, MANIFEST, f"lists no {part}") from None


def touch(model: Model) -> None:
    """Read a number from each page of the arrays, or the first requests would wait for them."""
    for _, value in _leaves(model.arrays, ""):
        if isinstance(value, np.ndarray):
            value.reshape(-1)[:: PAGESIZE // value.itemsize].copy()


def _leaves(part: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(part, tuple):
        for field, value in zip(get_type_hints(type(part)), part, strict=True):
            yield from _leaves(value, f"{name}.{field}".lstrip("."))
    elif part is not None:
        yield name, part


def _assembled(hint: Any, name: str, leaves: dict[str, Any]) -> Any:
    if name in leaves:
        return leaves[name]
    if name and not any(leaf.startswith(f"{name}.") for leaf in leaves):
        if NoneType not in get_args(hint):
            raise KeyError(name)
        return None
    kind = next(iter(get_args(hint)), hint)  # the X of `X | None`
    fields = get_type_hints(kind).items()
    return kind(*(_assembled(its, f"{name}.{field}".lstrip("."), leaves) for field, its in fields))


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _verify(folder: Path, name: str, checksum: str) -> None:
    try:
        if _checksum(folder / name) != checksum:
            raise _damaged(folder, name, "does not match its checksum")
    except OSError as error:
        raise _damaged(folder, name, "cannot be read") from error


def _damaged(folder: Path, name: str, how: str) -> DamagedModel:
    return DamagedModel(
        f"The model in {folder} is damaged: {name} {how}. "
        "Run `handsell train`, or `handsell models activate` with another version."
    )
