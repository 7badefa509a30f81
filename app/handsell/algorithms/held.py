"""Tuples of arrays that stay on the compiled side.

Each array that crosses between Python and a kernel is checked and wrapped, which for a model's
worth of them costs more than most kernels do. A `Held` crosses as one pointer.
"""

from typing import Any, Generic, Self, TypeVar

from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from handsell.algorithms.arrays import kernel

Value = TypeVar("Value")


class Held(structref.StructRefProxy, Generic[Value]):
    """Only a kernel can read its `value`."""

    __slots__ = ("_numba_type_",)  # Numba's is a property, and is read at every call

    value: Value

    @classmethod
    def _numba_box_(cls, kind: Any, memory: Any) -> Self:
        held = object.__new__(cls)
        held._numba_type_, held._meminfo = kind, memory
        return held


@structref.register
class _HeldType(types.StructRef):
    pass


structref.define_proxy(Held, _HeldType, ["value"])


@kernel
def lend(value: Any) -> Held[Any]:
    """The caller must keep `value` for as long as the result, and no kernel may return its arrays.

    In exchange, kernels do not count their references to those, which took a tenth of their time.
    """
    return Held(_uncounted(value))


@intrinsic
def _uncounted(_: Any, nested: Any) -> Any:
    def without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for place, its in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            part = without_owners(context, builder, its, builder.extract_value(value, place))
            value = builder.insert_value(value, part, place)
        return value

    return nested(nested), lambda context, builder, _, values: without_owners(
        context, builder, nested, values[0]
    )
