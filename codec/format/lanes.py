"""Eight 32-bit integers as one value inside kernels.

numba does not vectorise loops as short as a pixel's neighbourhood, so the model spells its vectors out.
`+ - * ^ | << >>` work lane by lane and wrap; the right operand may be a plain integer.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from codec.format.integers import intrinsic

WIDTH = 8
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, WIDTH)


class _Lanes(types.Type):
    pass


LANES = _Lanes("lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pack(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(_VECTOR, None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INT(lane))
    return vector


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return value if kind == LANES else _pack(builder, [context.cast(builder, value, kind, types.int32)] * WIDTH)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """Of `count` items of an int32 array, checked whenever numba checks its own indexing."""
    assert kind.dtype == types.int32 and kind.layout == "C"
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(count - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.gep(array.data, [index])


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: LANES if a == LANES else None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], _spread(context, builder, signature.args[1], args[1]))

    for right in (_Lanes, types.Integer):
        lower_builtin(function, _Lanes, right)(lower)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.xor, "xor")
_define(operator.or_, "or_")
_define(operator.lshift, "shl")
_define(operator.rshift, "ashr")


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + 8]`"""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], WIDTH)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return LANES(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + 8] = values`"""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], WIDTH)
        builder.store(args[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.none(array, types.intp, LANES), lower


@intrinsic
def gather(_: Any, table: Any, plane: Any, pixel: Any, offsets: Any, start: Any) -> Any:
    """`table[plane[pixel + offsets[start : start + 8]]]`"""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def item(argument: int, index: Any) -> Any:
            address = _address(context, builder, signature.args[argument], args[argument], index, 1)
            return builder.sext(builder.load(address), index.type)

        steps = [item(3, builder.add(args[4], args[4].type(lane))) for lane in range(WIDTH)]
        return _pack(builder, [builder.trunc(item(0, item(1, builder.add(args[2], step))), _INT) for step in steps])

    return LANES(table, plane, types.intp, offsets, types.intp), lower


@intrinsic
def clamp(_: Any, values: Any, limit: Any) -> Any:
    """`values.clip(-limit, limit)`"""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        high = _spread(context, builder, limit, args[1])
        low = builder.neg(high)
        capped = builder.select(builder.icmp_signed("<", args[0], high), args[0], high)
        return builder.select(builder.icmp_signed(">", capped, low), capped, low)

    return LANES(LANES, limit), lower


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, wrapped to 32 bits."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_INT, [_VECTOR])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.v{WIDTH}i32")
        return builder.sext(builder.call(add, args), ir.IntType(64))

    return types.int64(LANES), lower


@intrinsic
def leading_zero_lanes(_: Any, values: Any) -> Any:
    """How many lanes come before the first that is not 0."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("!=", args[0], ir.Constant(_VECTOR, None)), ir.IntType(WIDTH))
        return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))

    return types.int64(LANES), lower
