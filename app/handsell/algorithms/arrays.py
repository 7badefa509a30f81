"""Names for the arrays that kernels pass about, and the two ways in which kernels are compiled."""

import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.int8]

# A model's fields say how they depend on item keys, so that it can move to a store with other keys.
ByItem = Annotated[NDArray[Any], "rows"]  # row i is about item i; zeros mean "nothing known"
ItemKeys = Annotated[Ints, "values"]  # holds item keys; -1 is padding

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fast-math but the promise that there is no NaN or infinity: both mean something here.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


def kernel(function: Function) -> Function:
    """Compile a serial kernel. It releases the GIL, so threads can share work by blocks of rows."""
    compiled = numba.njit(**_OPTIONS)(_stamped(function))
    typed = compiled.get_call_template
    # Numba would compile it again for each constant that another kernel passes to it.
    compiled.get_call_template = lambda args, kws: typed([*map(numba.types.unliteral, args)], kws)
    return compiled


def inlined(function: Function) -> Function:
    """A step of a kernel, compiled into its caller."""
    return numba.njit(inline="always", **_OPTIONS)(_stamped(function))


def _stamped(function: Function) -> Function:
    """Numba's cache watches only a kernel's own file, so put a hash of its imports in its name."""
    function.__qualname__ += f"_{_stamp(function.__module__):x}"
    return function


@cache
def _stamp(module: str) -> int:
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = re.findall(rb"^from (handsell\.\S+) import", source, re.MULTILINE)
    return zlib.crc32(source + bytes(str([_stamp(name.decode()) for name in imported]), "ascii"))
