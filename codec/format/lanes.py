"""Several 32-bit integers as one value inside kernels, and a hint to the cache.

numba does not vectorise loops as short as a pixel's neighbourhood, so the models spell their vectors out;
`scripts/benchmarks/lanes.py` measures what that buys. `+ - * & ^ | << >>` work lane by lane and wrap, and the right
operand may be a plain integer. A `width` is a constant.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from codec.format.integers import intrinsic

WIDEST = 32  # a plane has room for this many lanes after its last pixel
_INT = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"lanes{width}")
        self.width = width


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_INT, kind.width))


def _spread(context: Any, builder: Any, kind: Any, value: Any, vector: Any) -> Any:
    """An integer in every lane."""
    if isinstance(kind, _Lanes):
        return value
    first = builder.insert_element(vector(None), context.cast(builder, value, kind, types.int32), _INT(0))
    return builder.shuffle_vector(first, first, vector(None))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """Of `count` items of an int32 array, checked whenever numba checks its own indexing."""
    assert kind.dtype == types.int32 and kind.layout == "C"
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index])


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, _Lanes) else None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        right = _spread(context, builder, signature.args[1], args[1], args[0].type)
        return getattr(builder, instruction)(args[0], right)

    for right in (_Lanes, types.Integer):
        lower_builtin(function, _Lanes, right)(lower)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.and_, "and_")
_define(operator.xor, "xor")
_define(operator.or_, "or_")
_define(operator.lshift, "shl")
_define(operator.rshift, "ashr")


@intrinsic(lambda array, start, width: array[start : start + width].copy())
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], width.literal_value)
        return builder.load(builder.bitcast(address, ir.VectorType(_INT, width.literal_value).as_pointer()), align=4)

    return _Lanes(width.literal_value)(array, types.intp, width), lower


@intrinsic(lambda array, start, values: np.put(array, start + np.arange(len(values)), values))
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], values.width)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=4)

    return types.none(array, types.intp, values), lower


def _gather(table: Any, plane: Any, pixel: int, offsets: Any, start: int, width: int) -> Any:
    items = plane[pixel + offsets[start : start + width]]
    return items if table is None else table[items]


@intrinsic(_gather)
def gather(_: Any, table: Any, plane: Any, pixel: Any, offsets: Any, start: Any, width: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def item(argument: int, index: Any) -> Any:
            address = _address(context, builder, signature.args[argument], args[argument], index, 1)
            return builder.sext(builder.load(address), index.type)

        vector = ir.VectorType(_INT, width.literal_value)(None)
        for lane in range(width.literal_value):
            value = item(1, builder.add(args[2], item(3, builder.add(args[4], args[4].type(lane)))))
            value = value if table == types.none else item(0, value)
            vector = builder.insert_element(vector, builder.trunc(value, _INT), _INT(lane))
        return vector

    return _Lanes(width.literal_value)(table, plane, types.intp, offsets, types.intp, width), lower


@intrinsic(np.clip)
def clip(_: Any, values: Any, low: Any, high: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        least, most = (_spread(context, builder, signature.args[i], args[i], args[0].type) for i in (1, 2))
        capped = builder.select(builder.icmp_signed("<", args[0], most), args[0], most)
        return builder.select(builder.icmp_signed(">", capped, least), capped, least)

    return values(values, low, high), lower


@intrinsic(lambda values: int(values.sum(dtype=np.int32)))
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, wrapped to 32 bits."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_INT, [args[0].type])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{values.width}i32")
        return builder.sext(builder.call(add, args), ir.IntType(64))

    return types.int64(values), lower


@intrinsic(lambda values: int(np.append(values, 1).nonzero()[0][0]))
def leading_zero_lanes(_: Any, values: Any) -> Any:
    """How many lanes come before the first that is not 0."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("!=", args[0], args[0].type(None)), ir.IntType(values.width))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))

    return types.int64(values), lower


@intrinsic(lambda array, index: None)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to bring an item into its cache. The index may lie beyond the array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.intp), lower
