"""What Numba lacks: vectors of four doubles, bit counts, and calls through a C function pointer.

This is the only file that writes LLVM code. All of it is portable: LLVM splits a vector to fit
the processor's registers.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from tutelage._numerics.arrays import Floats

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_vector = _VectorType(name=f"float64x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    count = int(np.prod(shape))
    padded = np.zeros(count + 8)
    skip = -padded.ctypes.data % 64 // 8
    return padded[skip : skip + count].reshape(shape)


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = _data(context, builder, signature.args[0], arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """Row `index` of a contiguous array of shape (n, LANES), as a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return _vector(rows, index), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, vector: Any) -> Any:
    """Write a vector to row `index` of a contiguous array of shape (n, LANES)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=8)

    return types.void(rows, index, vector), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The vector with one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _vector(types.float64), emit


def _define_operator(operation: Any, instruction: str) -> None:
    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _vector(_vector, _vector), emit

    @overload(operation, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
        return (lambda left, right: lanewise(left, right)) if left == right == _vector else None


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@intrinsic(prefer_literal=True)
def take(_: Any, numbers: Any, start: Any, count: Any) -> Any:
    """`numbers[start : start + count]` as a tuple, for a constant start and count."""
    result = types.Tuple([types.float64] * count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = _data(context, builder, numbers, arguments[0])
        offsets = [ir.IntType(64)(start.literal_value + i) for i in range(count.literal_value)]
        values = [builder.load(builder.gep(data, [offset])) for offset in offsets]
        return context.make_tuple(builder, result, values)

    return result(numbers, start, count), emit


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`, which returns an int64. Arrays go as data pointers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = []
        for index, kind in enumerate(arguments):
            value = builder.extract_value(values[1], index)
            is_array = isinstance(kind, types.Array)
            passed.append(_data(context, builder, kind, value) if is_array else value)
        prototype = ir.FunctionType(ir.IntType(64), [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), passed)

    return types.int64(address, arguments), emit
