"""Sixteen float32 lanes as one value, for loops that LLVM does not vectorise well by itself.

LLVM lowers a vector to whatever the processor has: one AVX-512 register, two of AVX2 or four of NEON.
`+ - * /` work between two vectors. An index counts elements from the start of a C-contiguous array
of any rank, and `NUMBA_BOUNDSCHECK=1` checks it. Uncompiled, a vector is a NumPy array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
Vector = Any

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_FLAGS = ("contract", "nsz")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="fmda_vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _operation(result: Any, uncompiled: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function from an emitter of LLVM code, which is given a `_Emitter` and the arguments."""

    def decorate(emit: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:
            return uncompiled

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            emitted = emit(_Emitter(context, builder), *zip(values, signature.args[0], strict=True))
            return context.get_dummy_value() if emitted is None else emitted

        def declare(typing_context: Any, *given: Any) -> Any:
            return result(types.StarArgTuple.from_types(given)), generate

        declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(declare)

    return decorate


Typed = tuple[Any, Any]  # an LLVM value and its Numba type


class _Emitter:
    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def cast(self, value: Typed, numba_type: Any) -> Any:
        return self.context.cast(self.builder, *value, numba_type)

    def pointer(self, array: Typed, index: Any, element: Any, count: int, pointee: Any) -> Any:
        """Return a pointer to `count` elements of `array`, starting at `index`."""
        value, array_type = array
        if array_type.layout != "C" or array_type.dtype != element:
            raise TypeError(f"vector operations need a C-contiguous array of {element}; got {array_type}")
        fields = self.context.make_array(array_type)(self.context, self.builder, value)
        if self.context.enable_boundscheck:
            for end in (index, self.builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, fields.nitems)
        return self.builder.bitcast(self.builder.gep(fields.data, [index]), pointee.as_pointer())

    def lanes(self, array: Typed, index: Typed, element: Any = types.float32, vector: Any = _FLOATS) -> Any:
        return self.pointer(array, self.cast(index, types.intp), element, LANES, vector)

    def spread(self, scalar: Any, vector: Any) -> Any:
        first = self.builder.insert_element(vector(None), scalar, _INT(0))
        return self.builder.shuffle_vector(first, first, _INTS(None))

    def call(self, name: str, *arguments: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.v{LANES}f32")
        return self.builder.call(function, arguments)


class _Lanes(np.ndarray):
    """An uncompiled vector. Like a compiled one it is a value: `+=` rebinds, and changes no alias."""

    __iadd__, __isub__, __imul__ = np.ndarray.__add__, np.ndarray.__sub__, np.ndarray.__mul__  # type: ignore[assignment]


def _flat(array: Any, index: int) -> Any:
    return array.reshape(-1)[index : index + LANES]


@_operation(_VECTOR, lambda array, index: _flat(array, index).copy().view(_Lanes))
def load(emit: _Emitter, array: Typed, index: Typed) -> Any:
    """Read the lanes that start at `index`."""
    return emit.builder.load(emit.lanes(array, index), align=4)


@_operation(types.none, lambda array, index, vector: np.copyto(_flat(array, index), vector))
def store(emit: _Emitter, array: Typed, index: Typed, vector: Typed) -> None:
    """Write the lanes that start at `index`."""
    emit.builder.store(vector[0], emit.lanes(array, index), align=4)


@_operation(_VECTOR, lambda value: np.full(LANES, value, np.float32).view(_Lanes))
def splat(emit: _Emitter, value: Typed) -> Any:
    """Put one number in every lane."""
    return emit.spread(emit.cast(value, types.float32), _FLOATS)


@_operation(types.float32, np.sum)
def total(emit: _Emitter, vector: Typed) -> Any:
    """Add up the lanes, in an order that is the same on every processor."""
    builder, lanes = emit.builder, vector[0]
    while (half := lanes.type.count // 2) > 0:
        masks = (ir.VectorType(_INT, half)(list(range(start, start + half))) for start in (0, half))
        lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, mask) for mask in masks))
    return builder.extract_element(lanes, _INT(0))


@_operation(_VECTOR, np.sqrt)
def sqrt(emit: _Emitter, vector: Typed) -> Any:
    """Take each lane's square root."""
    return emit.call("sqrt", vector[0])


@_operation(_VECTOR, np.floor)
def floor(emit: _Emitter, vector: Typed) -> Any:
    """Round each lane down."""
    return emit.call("floor", vector[0])


@_operation(_VECTOR, np.abs)
def magnitude(emit: _Emitter, vector: Typed) -> Any:
    """Drop each lane's sign."""
    return emit.call("fabs", vector[0])


@_operation(_VECTOR, lambda left, right, above, otherwise: np.where(left > right, above, otherwise))
def where_greater(emit: _Emitter, left: Typed, right: Typed, above: Typed, otherwise: Typed) -> Any:
    """Choose `above` in the lanes where `left` exceeds `right`, and `otherwise` in the rest."""
    return emit.builder.select(emit.builder.fcmp_ordered(">", left[0], right[0]), above[0], otherwise[0])


@_operation(types.none, lambda array, index: None)
def prefetch(emit: _Emitter, array: Typed, index: Typed) -> None:
    """Start to bring the element at `index` into the cache. Any index is harmless."""
    builder, byte = emit.builder, ir.IntType(8).as_pointer()
    first = emit.context.make_array(array[1])(emit.context, builder, array[0]).data
    address = builder.bitcast(builder.gep(first, [emit.cast(index, types.intp)]), byte)
    signature = ir.FunctionType(ir.VoidType(), [byte, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    to_read, keep_near, data = _INT(0), _INT(3), _INT(1)
    builder.call(function, [address, to_read, keep_near, data])


def _count_up_uncompiled(array: Any, index: int) -> int:
    array[index] += 1
    return array[index] - 1


@_operation(types.int64, _count_up_uncompiled)
def count_up(emit: _Emitter, array: Typed, index: Typed) -> Any:
    """Add 1 to an int64 in a step that no other thread can split, and return what it was."""
    whole = ir.IntType(64)
    pointer = emit.pointer(array, emit.cast(index, types.intp), types.int64, 1, whole)
    return emit.builder.atomic_rmw("add", pointer, whole(1), "monotonic")


def _store_shorts_uncompiled(array: Any, index: int, vector: Any) -> None:
    _flat(array, index)[:] = np.rint(vector)


@_operation(types.none, _store_shorts_uncompiled)
def store_shorts(emit: _Emitter, array: Typed, index: Typed, vector: Typed) -> None:
    """Round the lanes, which must fit int16, and write them from `index`."""
    builder, shorts = emit.builder, ir.VectorType(_SHORTS.element, LANES)
    whole = builder.fptosi(emit.call("rint", vector[0]), _INTS)
    builder.store(builder.trunc(whole, shorts), emit.lanes(array, index, types.int16, shorts), align=2)


def _add_products_uncompiled(sums: Any, left: Any, left_index: int, right: Any, right_index: int) -> Any:
    a, b = (
        array.reshape(-1)[at : at + 2 * LANES] for array, at in ((left, left_index), (right, right_index))
    )
    return sums + (a.astype(np.float64) * b).reshape(LANES, 2).sum(axis=1)


@_operation(_VECTOR, _add_products_uncompiled)
def add_products(
    emit: _Emitter, sums: Typed, left: Typed, left_index: Typed, right: Typed, right_index: Typed
) -> Any:
    """Multiply 2 LANES entries of two int16 arrays, and add each neighbouring two products to a lane.

    That is twice the work of a float's multiply-add in the same time. The lanes of `sums` hold int32:
    start from `splat(0)`, and end with `as_floats`.
    """
    builder, wide = emit.builder, ir.VectorType(_INT, 2 * LANES)
    factors = [
        builder.load(emit.pointer(array, emit.cast(at, types.intp), types.int16, 2 * LANES, _SHORTS), align=2)
        for array, at in ((left, left_index), (right, right_index))
    ]
    products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
    halves = (builder.shuffle_vector(products, products, _INTS(list(range(k, 2 * LANES, 2)))) for k in (0, 1))
    return builder.bitcast(builder.add(builder.bitcast(sums[0], _INTS), builder.add(*halves)), _FLOATS)


@_operation(_VECTOR, lambda sums: sums.astype(np.float32))
def as_floats(emit: _Emitter, sums: Typed) -> Any:
    """Convert the result of `add_products`."""
    return emit.builder.sitofp(emit.builder.bitcast(sums[0], _INTS), _FLOATS)


def _gather_uncompiled(pixels: Any, row: int, offsets: Any, skips: Any, index: int, order: Any) -> Any:
    first = row + _flat(offsets, index) + _flat(skips, index)
    return tuple(pixels.reshape(-1)[first + channel].astype(np.float32) for channel in order)


@_operation(types.UniTuple(_VECTOR, 3), _gather_uncompiled)
def gather_colours(
    emit: _Emitter, pixels: Typed, row: Typed, offsets: Typed, skips: Typed, index: Typed, order: Typed
) -> Any:
    """Read one pixel a lane, each with a single four-byte load, and return red, green and blue.

    Lane k loads the word at byte `row + offsets[index + k]` of `pixels`. Its pixel starts
    `skips[index + k]` bytes into that word, and `order` locates the colours in the pixel.
    """
    builder = emit.builder
    row_start = emit.cast(row, types.intp)
    lane_offsets = builder.bitcast(emit.lanes(offsets, index, types.int32, _INTS), _INT.as_pointer())
    words = _INTS(None)
    for lane in range(LANES):
        offset = builder.sext(builder.load(builder.gep(lane_offsets, [_INT(lane)])), row_start.type)
        word = emit.pointer(pixels, builder.add(row_start, offset), types.uint8, 4, _INT)
        words = builder.insert_element(words, builder.load(word, align=1), _INT(lane))
    skipped = builder.load(emit.lanes(skips, index, types.int32, _INTS), align=4)
    words = builder.lshr(words, builder.shl(skipped, _INTS([3] * LANES)))
    colours = []
    for channel in cgutils.unpack_tuple(builder, order[0]):
        shift = emit.spread(builder.shl(builder.trunc(channel, _INT), _INT(3)), _INTS)
        colours.append(
            builder.sitofp(builder.and_(builder.lshr(words, shift), _INTS([255] * LANES)), _FLOATS)
        )
    return emit.context.make_tuple(builder, types.UniTuple(_VECTOR, 3), colours)


def _define_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    @_operation(_VECTOR, python_operator)
    def apply(emit: _Emitter, left: Typed, right: Typed) -> Any:
        return getattr(emit.builder, instruction)(left[0], right[0], flags=_FLAGS)

    @overload(python_operator)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares this with the lambda's signature.
        return (lambda left, right: apply(left, right)) if left == right == _VECTOR else None


for _operators, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _operator in _operators:
        _define_operator(_operator, _instruction)
