"""What Numba lacks: vectors of four numbers, bit counts, and calls by address.

This is the only file that writes LLVM code. All of it is portable: LLVM splits a vector to fit
the processor's registers.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, pointer_add
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tutelage._numerics.arrays import Floats

LANES = 4
ONE_LANE = np.eye(LANES)  # vector i has 1 in lane i alone
_lane = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        super().__init__(name=f"{element}x{LANES}")
        self.element = element


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Any) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def aligned_zeros(*shape: int) -> Floats:
    """Zeros on cache lines of their own, so that no vector straddles two and no thread shares one.

    NumPy recycles small arrays among threads, so use this for all that a hot loop writes to.
    """
    count = math.prod(shape)
    padded = np.zeros(count + 16)
    skip = -padded.ctypes.data % 64 // 8
    return padded[skip : skip + count].reshape(shape)


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = signature.args[:2]
    pointer = context.get_value_type(_Vector(array.dtype)).as_pointer()
    data = builder.bitcast(_data(context, builder, array, arguments[0]), pointer)
    return builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of a contiguous array, whatever its shape."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _Vector(array.dtype)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Overwrite vector number `index` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, index, vector), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The vector with one float64 or uint64 in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], _lane(lane))
        return vector

    return _Vector(number)(number), emit


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    """The sum of a vector's lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, add = arguments[0], builder.fadd if vector.element == types.float64 else builder.add
        for distance in (2, 1):
            partners = ir.Constant(
                ir.VectorType(_lane, LANES), [i ^ distance for i in range(LANES)]
            )
            total = add(total, builder.shuffle_vector(total, total, partners))
        return builder.extract_element(total, _lane(0))

    return vector.element(vector), emit


def _define_operator(operation: Any, instruction: str, element: Any) -> None:
    vector = _Vector(element)
    flags = ["contract"] if element == types.float64 else []

    @type_callable(operation)
    def infer(context: Any) -> Any:
        return lambda left, right: vector if left == right == vector else None

    @lower_builtin(operation, vector, vector)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=flags)


for _element, _instructions in {
    types.float64: {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"},
    types.uint64: {"add": "add", "xor": "xor", "and_": "and_", "lshift": "shl", "rshift": "lshr"},
}.items():
    for _name, _instruction in _instructions.items():
        _define_operator(getattr(operator, _name), _instruction, _element)
    _define_operator(operator.iadd, _instructions["add"], _element)


def _builtin(builder: Any, name: str, arguments: Any) -> Any:
    prototype = ir.FunctionType(arguments[0].type, [own.type for own in arguments])
    return builder.call(get_or_insert_function(builder.module, prototype, name), arguments)


@intrinsic
def signed_root(_: Any, square: Any, sign: Any) -> Any:
    """In each lane, the square root with the other vector's sign."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        root = _builtin(builder, f"llvm.sqrt.v{LANES}f64", arguments[:1])
        return _builtin(builder, f"llvm.copysign.v{LANES}f64", [root, arguments[1]])

    return square(square, sign), emit


@intrinsic
def if_zero(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, the second vector where the first is 0, and else the third."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero = builder.fcmp_ordered("==", arguments[0], ir.Constant(arguments[0].type, None))
        return builder.select(is_zero, *arguments[1:])

    return then(test, then, otherwise), emit


def _across_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Where each row of an array has the number that comes so many after its first."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    first, stride = builder.gep(array.data, [index]), builder.extract_value(array.strides, 0)
    return [pointer_add(builder, first, builder.mul(stride, stride.type(i))) for i in range(LANES)]


@intrinsic
def gather(_: Any, array: Any, index: Any) -> Any:
    """The vector of `array[lane].flat[index]`, for an array whose rows are contiguous."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane, pointer in enumerate(_across_lanes(context, builder, signature, arguments)):
            vector = builder.insert_element(vector, builder.load(pointer), _lane(lane))
        return vector

    return _Vector(array.dtype)(array, index), emit


@intrinsic
def scatter(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """The inverse of `gather`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for lane, pointer in enumerate(_across_lanes(context, builder, signature, arguments)):
            builder.store(builder.extract_element(arguments[2], _lane(lane)), pointer)

    return types.void(array, index, vector), emit


@intrinsic
def count_ones(_: Any, vector: Any) -> Any:
    """The number of set bits in each lane of a vector of words."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _builtin(builder, f"llvm.ctpop.v{LANES}i64", arguments)

    return vector(vector), emit


@intrinsic
def never_inline(_: Any) -> Any:
    """Keep the calling function out of its callers, whose registers it would crowd."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.void(), emit


@intrinsic
def pointers_are_distinct(_: Any) -> Any:
    """Promise that the calling function's pointers do not overlap, so values stay in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for argument in builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")

    return types.void(), emit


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


@intrinsic(prefer_literal=True)
def take_matrix(_: Any, numbers: Any, start: Any, rows: Any, columns: Any) -> Any:
    """A read-only matrix of a constant shape, laid over the numbers from a constant start."""
    result = types.Array(types.float64, 2, "C", readonly=True)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, height, width = (x.literal_value for x in (start, rows, columns))
        whole, matrix = ir.IntType(64), context.make_array(result)(context, builder)
        data = builder.gep(_data(context, builder, numbers, arguments[0]), [whole(first)])
        shape, strides = [whole(height), whole(width)], [whole(8 * width), whole(8)]
        context.populate_array(
            matrix, data=data, shape=shape, strides=strides, itemsize=whole(8), meminfo=None
        )
        return matrix._getvalue()

    return result(numbers, start, rows, columns), emit


def address_of(function: Any) -> int:
    """Where `call` finds a Numba function that has been compiled for one signature."""
    (result,) = function.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def call(_: Any, address: Any, arguments: Any, if_raised: Any) -> Any:
    """Call a Numba function that returns an int64. Arrays go as pointers to their data.

    Unlike a C callback, which prints an exception and carries on, this reports it as `if_raised`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, passed = list(arguments), []
        for index, kind in enumerate(arguments):
            passed.append(builder.extract_value(values[1], index))
            if isinstance(kind, types.Array):
                passed[index] = _data(context, builder, kind, passed[index])
                kinds[index] = types.CPointer(kind.dtype)
        convention = context.call_conv
        prototype = convention.get_function_type(types.int64, kinds)
        function = builder.inttoptr(values[0], prototype.as_pointer())
        status, result = convention.call_function(builder, function, types.int64, kinds, passed)
        return builder.select(status.is_error, values[2], result)

    return types.int64(address, arguments, types.int64), emit
