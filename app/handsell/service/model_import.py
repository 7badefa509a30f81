"""Serving matrices that were computed elsewhere. No file is ever unpickled."""

import math
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from ftfy import guess_bytes
from numpy.typing import NDArray
from scipy.sparse import csr_array, load_npz

from handsell.algorithms.arrays import Floats
from handsell.errors import BadInput
from handsell.events import as_id
from handsell.service.home import load_catalog
from handsell.service.releasing import Outcome, release
from handsell.service.trainer import TRAINING
from handsell.settings import Settings
from handsell.store import Store
from handsell.training.train import assemble

MOST_FACTORS = 1024
LARGEST = 1e9  # beyond this, sums of squares can overflow float32


def import_model(
    store: Store,
    settings: Settings,
    factors_file: Path,
    ids_file: Path,
    neighbours_file: Path | None = None,
    **given: float | None,
) -> Outcome:
    """`given` holds the constants of fold-in. Those that are None come from an implicit model."""
    vectors, saved = _read_factors(factors_file)
    constants = _constants(saved, given, factors_file)
    ids = _read_ids(ids_file)
    if len(ids) != len(vectors):
        raise BadInput(
            f"{factors_file} has {len(vectors):,} rows, but {ids_file} lists {len(ids):,} ids. "
            "Each item needs one row and one id, in the same order."
        )
    neighbours = _read_neighbours(neighbours_file, len(ids)) if neighbours_file else None

    with store.lock(TRAINING):
        strangers = np.count_nonzero(store.item_keys(ids) < 0)
        if strangers == len(ids) and any(store.counts()):
            raise BadInput(f"The store has none of the ids in {ids_file}, such as {ids[0]!r}.")
        keys = store.item_keys(ids, create=True)
        log, catalog = store.event_log(), load_catalog(store, settings)
        by_key = np.zeros((catalog.size, vectors.shape[1]), np.float32)
        by_key[keys] = vectors
        if neighbours is not None:
            pairs = neighbours.tocoo()
            places = keys[pairs.row], keys[pairs.col]
            neighbours = csr_array((pairs.data, places), (catalog.size, catalog.size))
        model = assemble(log, catalog, settings, by_key, neighbours=neighbours, **constants)
        if strangers:
            model.manifest.notes.append(f"{strangers:,} of the ids were new to the store.")
        return release(model, store, settings)


def _read_factors(path: Path) -> tuple[Floats, dict[str, float]]:
    """The item vectors, and whichever constants the file holds."""
    saved = {}
    with _reading(path, "a NumPy array, or a model saved by implicit"), path.open("rb") as file:
        vectors = np.load(file)
        if not isinstance(vectors, np.ndarray):
            if "item_factors" not in vectors:
                raise BadInput(f"{path} has no array called item_factors.")
            if "alpha" in vectors:  # its loss is ours times alpha
                alpha, penalty = float(vectors["alpha"]), float(vectors["regularization"])
                saved = {"unobserved_weight": 1 / alpha, "regularization": penalty / alpha}
            vectors = vectors["item_factors"]
    if vectors.ndim != 2 or vectors.shape[1] > MOST_FACTORS:
        raise BadInput(
            f"{path} has the shape {vectors.shape}. It needs a row for each item, "
            f"and a column for each of up to {MOST_FACTORS} factors."
        )
    return _numbers(vectors, path), saved


def _constants(
    saved: dict[str, float], given: dict[str, float | None], path: Path
) -> dict[str, float]:
    constants = {"frequency_exponent": 0.0} | saved
    constants |= {name: value for name, value in given.items() if value is not None}
    limits = {"unobserved_weight": LARGEST, "regularization": LARGEST, "frequency_exponent": 1}
    for name, most in limits.items():
        flag = "--" + name.replace("_", "-")
        if name not in constants:
            raise BadInput(f"{path} does not say how it was trained: give {flag}.")
        if not 0 <= constants[name] <= most:
            raise BadInput(f"{flag} must be from 0 to {most:g}, not {constants[name]:g}.")
    return constants


def _read_ids(path: Path) -> list[str]:
    with _reading(path, "a list of ids"):
        if path.suffix == ".npy":
            values = np.load(path).tolist()
        else:
            text, _ = guess_bytes(path.read_bytes())
            values = [line.strip() for line in text.rstrip().splitlines()]
        ids = [_id_in(path, number, value) for number, value in enumerate(values, 1)]
    for item_id, count in Counter(ids).most_common(1):
        if count > 1:
            raise BadInput(f"{path} lists {item_id!r} {count} times.")
    return ids


def _id_in(path: Path, number: int, value: Any) -> str:
    try:
        return as_id(value)
    except ValueError as error:
        raise BadInput(f"Entry {number:,} of {path} is {value!r:.40}, but {error}.") from None


def _read_neighbours(path: Path, size: int) -> csr_array:
    with _reading(path, "a sparse matrix saved by SciPy or implicit"), path.open("rb") as file:
        parts = np.load(file)
        if isinstance(parts, np.ndarray):
            raise BadInput(f"{path} is a dense array. Save it with scipy.sparse.save_npz.")
        if "format" in parts.files:
            matrix = load_npz(path)
        else:
            matrix = csr_array((parts["data"], parts["indices"], parts["indptr"]), parts["shape"])
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # SciPy's own loops trust the indices
    if matrix.shape != (size, size):
        raise BadInput(f"{path} has the shape {matrix.shape}, but there are {size:,} ids.")
    matrix = csr_array(matrix)
    matrix.data = _numbers(matrix.data, path)
    return matrix


def _numbers(array: NDArray[np.generic], path: Path) -> Floats:
    if array.dtype.kind not in "fiub":
        raise BadInput(f"{path} holds {array.dtype.name} values, not real numbers.")
    largest = max(abs(float(array.max(initial=0))), abs(float(array.min(initial=0))))
    if not math.isfinite(largest):
        raise BadInput(f"{path} holds values that are not finite.")
    if not 0 < largest <= LARGEST:
        raise BadInput(
            f"{path} holds " + (f"values over {LARGEST:g}." if largest else "only zeros.")
        )
    return array.astype(np.float32)


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        ArithmeticError, AttributeError, BadZipFile, EOFError, LookupError, TypeError, ValueError,
        zlib.error,
    ) as error:  # fmt: skip
        # NumPy's own message advises allowing pickles.
        cause = "it is not plain arrays" if "pickle" in str(error) else str(error).rstrip(".")
        raise BadInput(f"Cannot read {path} as {what}: {cause}.") from error
