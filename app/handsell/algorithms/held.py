"""Tuples of arrays that stay on the compiled side.

Each array that crosses between Python and a kernel is checked and wrapped, which for a model's
worth of them costs more than most kernels do. A `Held` crosses as one pointer.
"""

from typing import Any, Generic, TypeVar

from numba import types
from numba.experimental import structref

from handsell.algorithms.arrays import kernel

Value = TypeVar("Value")


class Held(structref.StructRefProxy, Generic[Value]):
    """Only a kernel can read its `value`."""

    value: Value


@structref.register
class _HeldType(types.StructRef):
    pass


structref.define_proxy(Held, _HeldType, ["value"])


@kernel
def hold(value: Any) -> Held[Any]:
    return Held(value)
