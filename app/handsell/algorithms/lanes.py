"""Sixteen floats as one value, for the loops that a compiler will not vectorise well by itself.

These are plain LLVM vectors, so each processor gets the widest instructions that it has. `+`, `-`,
`*` and `/` work lane by lane, and take a number on the right. Nothing here checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from handsell.algorithms.arrays import Floats, inlined

LANES = 16
LINE = 16  # four-byte numbers in a cache line

Matrix = NDArray[np.float32 | np.int8]

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("reassoc", "contract", "arcp", "nsz")


def aligned_zeros(rows: int, columns: int) -> Floats:
    """A matrix widened to whole lanes, each of which is one cache line."""
    width = max(1, -(-columns // LANES)) * LANES
    memory = np.zeros(rows * width + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + rows * width].reshape(rows, width)


def widened(matrix: NDArray[np.floating]) -> Floats:
    """A copy that kernels can read in lanes. The new columns are zero."""
    copy = aligned_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class _Lanes(types.Type):
    def __init__(self, count: int):
        self.count, self.vector = count, ir.VectorType(ir.FloatType(), count)
        super().__init__(f"Lanes{count}")


_lanes = _Lanes(LANES)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any):
        super().__init__(manager, kind, kind.vector)


def _address(context: Any, builder: Any, signature: Any, values: Any, element: Any) -> Any:
    """Of the first argument's element whose flat index is the second."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), element.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, picks: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT, len(picks))(list(picks)))


def _repeat(builder: Any, number: Any, count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, 1)(None), number, _INT(0))
    return _shuffle(builder, vector, vector, [0] * count)


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _lanes(types.float32), lambda context, builder, _, values: _repeat(builder, values[0])


def _loading(kind: _Lanes, array: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), kind.count)
        lanes = builder.load(_address(context, builder, signature, values, stored), align=1)
        return lanes if stored == kind.vector else builder.sitofp(lanes, kind.vector)

    if array.dtype in (types.float32, types.int8) and array.layout == "C":
        return kind(array, types.intp), build
    return None


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array.flat[at : at + LANES], of contiguous float32 or int8."""
    return _loading(_lanes, array)


@intrinsic
def load_four(_: Any, array: Any, at: Any) -> Any:
    """array.flat[at : at + 4], for arithmetic and `store`."""
    return _loading(_Lanes(4), array)


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array.flat[at : at + len(lanes)] = lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, lanes.vector)
        builder.store(values[2], address, align=4)

    if array.dtype == types.float32 and array.layout == "C":
        return types.void(array, types.intp, lanes), build
    return None


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring array.flat[at] into the cache."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # to read, to keep, as data

    return types.void(array, types.intp), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for half in (8, 4, 2, 1):
            low = _shuffle(builder, vector, vector, range(half))
            vector = builder.fadd(low, _shuffle(builder, vector, vector, range(half, 2 * half)))
        return builder.extract_element(vector, _INT(0))

    return types.float32(_lanes), build


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """The larger number of each lane."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, values: builder.select(
        builder.fcmp_ordered(">", *values), *values
    )


@intrinsic
def above(_: Any, lanes: Any, limit: Any) -> Any:
    """Bit i says whether lane i is above the limit."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.fcmp_ordered(">", values[0], _repeat(builder, values[1]))
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes, types.float32), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the first bit that is set."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@intrinsic
def byte_dots(_: Any, codes: Any, at: Any, query: Any) -> Any:
    """The dot products of an int16 query with 4 × LANES int8 vectors, as four lanes.

    From codes.flat[at], the vectors are laid out as [pair of columns, vector, 2]. x86 multiplies
    and adds 16 such pairs in one instruction.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ints, wide = ir.VectorType(_INT, LANES), ir.VectorType(_INT, 2 * LANES)
        tiles = _address(context, builder, signature, values, ir.VectorType(ir.IntType(8), 32))
        array = context.make_array(query)(context, builder, values[2])
        pairs, index = builder.bitcast(array.data, _INT.as_pointer()), array.nitems.type
        sums = [cgutils.alloca_once_value(builder, ints(None)) for _ in range(4)]
        with cgutils.for_range(builder, builder.lshr(array.nitems, index(1))) as loop:
            pair = _repeat(builder, builder.load(builder.gep(pairs, [loop.index]), align=2))
            pair = builder.sext(builder.bitcast(pair, ir.VectorType(ir.IntType(16), 32)), wide)
            for lane, so_far in enumerate(sums):
                tile = builder.add(builder.mul(loop.index, index(4)), index(lane))
                tile = builder.sext(builder.load(builder.gep(tiles, [tile]), align=1), wide)
                both = builder.mul(tile, pair)
                even, odd = (_shuffle(builder, both, both, range(i, 32, 2)) for i in (0, 1))
                builder.store(builder.add(builder.load(so_far), builder.add(even, odd)), so_far)
        dots = [builder.sitofp(builder.load(so_far), _FLOATS) for so_far in sums]
        return context.make_tuple(builder, signature.return_type, dots)

    return types.UniTuple(_lanes, 4)(codes, types.intp, query), build


def _teach(operators: tuple[Any, ...], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            other = values[1] if right == left else _repeat(builder, values[1], left.count)
            return getattr(builder, instruction)(values[0], other, flags=_FAST)

        return left(left, left if right == left else types.float32), build

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, _Lanes) else None

    for each in operators:
        overload(each)(choose)


_teach((operator.add, operator.iadd), "fadd")
_teach((operator.sub, operator.isub), "fsub")
_teach((operator.mul,), "fmul")
_teach((operator.truediv,), "fdiv")


@inlined
def prefetch_row(matrix: NDArray[Any], row: int) -> None:
    width = matrix.shape[1]
    for column in range(0, width, 4 * LINE // matrix.itemsize):
        prefetch(matrix, row * width + column)
    prefetch(matrix, row * width + width - 1)


@inlined
def dot(left: Matrix, left_row: int, right: Matrix, right_row: int) -> np.float32:
    """Of a row of each matrix. They are equally wide, but need not be whole lanes."""
    width, sums = left.shape[1], repeated(0)
    whole = width - width % LANES
    for f in range(0, whole, LANES):
        sums += load(left, left_row * width + f) * load(right, right_row * width + f)
    result = total(sums)
    while whole < width:
        result += np.float32(left[left_row, whole]) * np.float32(right[right_row, whole])
        whole += 1
    return result


@inlined
def four_dots(matrix: Matrix, row: int, four: Floats) -> tuple[float, float, float, float]:
    """`dot` with each of four rows, reading the first only once."""
    width = matrix.shape[1]
    whole = width - width % LANES
    a = b = c = d = repeated(0)
    for f in range(0, whole, LANES):
        part = load(matrix, row * width + f)
        a, b = a + part * load(four, f), b + part * load(four, width + f)
        c, d = c + part * load(four, 2 * width + f), d + part * load(four, 3 * width + f)
    w, x, y, z = total(a), total(b), total(c), total(d)
    while whole < width:
        number = np.float32(matrix[row, whole])
        w, x = w + number * four[0, whole], x + number * four[1, whole]
        y, z = y + number * four[2, whole], z + number * four[3, whole]
        whole += 1
    return w, x, y, z


@inlined
def add_row(sums: Floats, sums_row: int, matrix: Matrix, row: int, share: np.float32) -> None:
    """sums[sums_row] += share × matrix[row]."""
    width = sums.shape[1]
    whole = width - width % LANES
    for f in range(0, whole, LANES):
        at = sums_row * width + f
        store(sums, at, load(sums, at) + load(matrix, row * width + f) * share)
    while whole < width:
        sums[sums_row, whole] += np.float32(matrix[row, whole]) * share
        whole += 1
