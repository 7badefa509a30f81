"""Names for the arrays that kernels pass about, and the two ways in which kernels are compiled."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]

# A model's fields say how they depend on item keys, so that it can move to a store with other keys.
ByItem = Annotated[NDArray[Any], "rows"]  # row i is about item i; zeros mean "nothing known"
ItemKeys = Annotated[Ints, "values"]  # holds item keys; -1 is padding
ItemKeysByItem = Annotated[Ints, "rows", "values"]

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fast-math but the promise that there is no NaN or infinity: both mean something here.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}


def kernel(function: Function) -> Function:
    """Compile a serial kernel. It releases the GIL, so threads can share work by blocks of rows.

    Numba's cache does not notice a change in another file, so call only kernels of the same file.
    """
    return numba.njit(**_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A step of a hot loop, compiled into its caller."""
    return numba.njit(inline="always", **_OPTIONS)(function)
