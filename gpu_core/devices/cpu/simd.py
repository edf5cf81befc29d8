"""Explicit float32 vectors for Numba kernels.

The auto-vectoriser cannot keep a block of a row in registers across a loop over other rows. LLVM
maps these vectors onto whatever registers the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # its stubs miss that callers omit the typing context

_FLAGS = ("reassoc", "contract")
_INT = ir.IntType(32)

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
_HAS_VNNI = "+avx512vnni" in _FEATURES
BYTE_PRODUCTS = _HAS_VNNI or "+avx2" in _FEATURES
"""Whether this processor has the instructions of `add_byte_products`."""

BYTE_LANES = 64 if _HAS_VNNI else 16
"""Four sums of so many lanes fill half of its registers."""


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType(), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of an element. The first arguments are its array and its indices."""
    array, places = context.make_array(kinds[0])(context, builder, values[0]), range(kinds[0].ndim)
    indices = [context.cast(builder, values[1 + i], kinds[1 + i], types.intp) for i in places]
    return cgutils.get_item_pointer(context, builder, kinds[0], array, indices)


def _splat(builder: Any, number: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), number, _INT(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(_INT, vector.count), None)
    )


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> Any:
    vector = Vector(lanes.literal_value)
    return vector(lanes), lambda *_: ir.Constant(vector.llvm, None)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, like: Vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args, values)
        return builder.load(builder.bitcast(address, like.llvm.as_pointer()), align=4)

    return like(matrix, row, column, like), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Vector) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        builder.store(values[3], builder.bitcast(address, vector.llvm.as_pointer()), align=4)

    return types.void(matrix, row, column, vector), generate


@intrinsic
def multiply_add(_: Any, factor: Any, vector: Vector, total: Vector) -> Any:
    """`factor * vector + total`, where `factor` is a vector or a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left = values[0]
        if not isinstance(factor, Vector):
            left = _splat(builder, context.cast(builder, left, factor, types.float32), vector.llvm)
        return builder.fadd(builder.fmul(left, values[1], flags=_FLAGS), values[2], flags=_FLAGS)

    return vector(factor, vector, total), generate


@intrinsic
def add_byte_products(_: Any, words: Vector, word: Any, totals: Vector) -> Any:
    """Add to each lane the dot product of its four bytes, from 0 to 127, with `word`'s signed ones.

    The lanes of both vectors hold the bits of int32, until `to_floats`.
    """
    lanes = 16 if _HAS_VNNI else 8
    register = ir.VectorType(_INT, lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(name: str, result: Any, *arguments: Any) -> Any:
            kind = ir.FunctionType(result, [argument.type for argument in arguments])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
            return builder.call(function, arguments)

        def pick(a: Any, b: Any, first: int, count: int) -> Any:
            picks = ir.Constant(ir.VectorType(_INT, count), list(range(first, first + count)))
            return builder.shuffle_vector(a, b, picks)

        def add(unsigned: Any, total: Any) -> Any:
            if _HAS_VNNI:
                return call("avx512.vpdpbusd.512", register, total, unsigned, signed)
            shorts, octets = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)
            factors = (builder.bitcast(factor, octets) for factor in (unsigned, signed))
            pairs = call("avx2.pmadd.ub.sw", shorts, *factors)
            return builder.add(total, call("avx2.pmadd.wd", register, pairs, shorts([1] * 16)))

        signed, whole = _splat(builder, values[1], register), ir.VectorType(_INT, totals.lanes)
        both = [builder.bitcast(values[place], whole) for place in (0, 2)]
        starts = range(0, totals.lanes, lanes)
        parts = [add(*(pick(it, it, first, lanes) for it in both)) for first in starts]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [pick(a, b, 0, 2 * a.type.count) for a, b in pairs]
        return builder.bitcast(parts[0], totals.llvm)

    return totals(words, types.int32, totals), generate


@intrinsic
def to_floats(_: Any, totals: Vector, addend: Any) -> Any:
    """Lanes that hold the bits of int32, plus a whole number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = ir.VectorType(_INT, totals.lanes)
        sums = builder.add(builder.bitcast(values[0], whole), _splat(builder, values[1], whole))
        return builder.sitofp(sums, totals.llvm)

    return totals(totals, types.int32), generate


@intrinsic
def places_above(_: Any, vector: Vector, bar: Any) -> Any:
    """A bit for each lane that is above `bar`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _splat(builder, values[1], vector.llvm))
        return builder.zext(builder.bitcast(above, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector, types.float32), generate


@intrinsic
def store_sums(_: Any, matrix: Any, row: Any, column: Any, vectors: Any) -> Any:
    """Store the sum of each of a tuple of vectors, which has as many members as each has lanes."""
    lanes = vectors.count

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def every_other(a: Any, b: Any, first: int) -> Any:
            picks = ir.Constant(ir.VectorType(_INT, lanes), list(range(first, 2 * lanes, 2)))
            return builder.shuffle_vector(a, b, picks)

        level = cgutils.unpack_tuple(builder, values[3])
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=True)
            level = [builder.fadd(every_other(a, b, 0), every_other(a, b, 1)) for a, b in pairs]
        address = _address(context, builder, signature.args, values)
        builder.store(level[0], builder.bitcast(address, level[0].type.as_pointer()), align=4)

    return types.void(matrix, row, column, vectors), generate


def _prefetching(for_writing: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        writes, keep_in_l2, data = _INT(int(for_writing)), _INT(2), _INT(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, writes, keep_in_l2, data])

    return generate


@intrinsic(prefer_literal=True)
def prefetch(_: Any, matrix: Any, row: Any, column: Any, for_writing: Any) -> Any:
    """Ask for the cache line of an element. For writing, other cores must give it up."""
    return types.void(matrix, row, column, for_writing), _prefetching(for_writing.literal_value)


@intrinsic
def prefetch_item(_: Any, array: Any, index: Any) -> Any:
    """`prefetch` for reading an array of one dimension. The index may lie outside it."""
    return types.void(array, index), _prefetching(False)


def _word_address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return builder.bitcast(_address(context, builder, kinds, values), ir.IntType(64).as_pointer())


@intrinsic
def load_word(_: Any, text: Any, start: Any) -> Any:
    """The uint64 in eight bytes of a uint8 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_word_address(context, builder, signature.args, values), align=1)

    return types.uint64(text, start), generate


@intrinsic
def store_word(_: Any, text: Any, start: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _word_address(context, builder, signature.args, values), align=1)

    return types.void(text, start, types.uint64), generate


@intrinsic
def widened(_: Any, number: Any) -> Any:
    """A float32 as it is, or the float32 that a uint16's bits stand for as a 16-bit float."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if number == types.float32:
            return values[0]
        return builder.fpext(builder.bitcast(values[0], ir.HalfType()), ir.FloatType())

    return types.float32(number), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return word(word), generate


@intrinsic(prefer_literal=True)
def places_of(_: Any, words: Any, first: Any, count: Any, word: Any) -> Any:
    """A bit for each of a constant `count` of int32, from `words[first]` on, that equals `word`."""
    vector = ir.VectorType(_INT, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(
            context.make_array(words)(context, builder, values[0]).data, [values[1]]
        )
        loaded = builder.load(builder.bitcast(start, vector.as_pointer()), align=4)
        equal = builder.icmp_signed("==", loaded, _splat(builder, values[3], vector))
        return builder.zext(builder.bitcast(equal, ir.IntType(vector.count)), ir.IntType(64))

    return types.int64(words, first, count, word), generate
