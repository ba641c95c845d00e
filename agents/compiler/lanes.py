"""A Numba number type that holds WIDTH floats and works on them all at once.

LLVM maps it to whatever vector instructions the processor has. Code that uses it is vectorised by
construction, and reads like scalar code.
"""

# mypy: disable-error-code="untyped-decorator, misc, no-any-return"

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from choicegym.agents.compiler import instructions
from choicegym.agents.compiler.jit import compiled

WIDTH = instructions.WIDTH
Lanes: TypeAlias = Any


class LanesType(types.Type):
    pass


class MaskType(types.Type):
    pass


LANES, MASK = LanesType(f"Lanes{WIDTH}"), MaskType(f"Mask{WIDTH}")
register_model(LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, instructions.FLOATS)
)
register_model(MaskType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (LANES, MASK):
        return value
    number = context.cast(builder, value, kind, types.float64)
    single = builder.insert_element(instructions.FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, *pair) for pair in pairs))

    return lower


def _define(function: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda a, b: result if LANES in (a, b) else None)
    for kinds in [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]:
        lower_builtin(function, *kinds)(_lowering(emit))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), LANES, instructions.arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), LANES, instructions.arithmetic(_instruction))
_define(operator.mod, LANES, instructions.remainder)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), MASK, _comparison(_sign))


@intrinsic
def lanes(typing: Any, x: Any) -> Any:
    """One number in every lane."""
    return LANES(x), _lowering(lambda builder, x: x)


@intrinsic
def select(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    result = MASK if a == MASK else LANES
    return result(mask, a, b), _lowering(lambda builder, *operands: builder.select(*operands))


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Any:
    """a * b, rounded as Python rounds it. `*` may be fused with a sum."""
    return LANES(a, b), _lowering(lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return LANES(x), _lowering(lambda builder, x: instructions.call(builder, "sqrt", x))


@intrinsic
def floor(typing: Any, x: Any) -> Any:
    return LANES(x), _lowering(lambda builder, x: instructions.call(builder, "floor", x))


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum over lanes, pairwise."""

    def emit(builder: Any, x: Any) -> Any:
        terms = [builder.extract_element(x, ir.IntType(32)(lane)) for lane in range(WIDTH)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(x), _lowering(emit)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """Good to 1e-14. It saturates past +-700, so that ratios of exponentials stay finite."""
    return LANES(x), _lowering(instructions.exp)


@intrinsic
def decay(typing: Any, x: Any) -> Any:
    """exp(-abs(x)), quicker than `exp`, and as good beside 1."""
    return LANES(x), _lowering(instructions.decay)


@intrinsic
def log(typing: Any, x: Any) -> Any:
    return LANES(x), _lowering(instructions.log)


@intrinsic
def as_lanes(typing: Any, array: Any) -> Any:
    """A view of a C-ordered float array whose last axis, of length WIDTH, becomes the lanes."""
    if array.layout != "C" or array.dtype != types.float64:
        return None
    result = types.Array(LANES, array.ndim - 1, "C", aligned=False)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(floats.data, instructions.FLOATS.as_pointer()),
            shape=cgutils.unpack_tuple(builder, floats.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, floats.strides)[:-1],
            itemsize=context.get_constant(types.intp, 8 * WIDTH),
            meminfo=floats.meminfo,
        )
        context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    return result(array), lower


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, count: Any) -> Any:
    """A pointer to room for a literal `count` of lanes, which LLVM may keep in registers."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(instructions.FLOATS, count.literal_value))
        return builder.bitcast(room, cgutils.voidptr_t)

    return types.voidptr(count), lower


@intrinsic
def at(typing: Any, address: Any) -> Any:
    """An integer address as a pointer, for `numba.carray`."""
    return types.voidptr(
        types.int64
    ), lambda context, builder, signature, arguments: builder.inttoptr(
        arguments[0], cgutils.voidptr_t
    )


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a model's kernel by address, so that its callers compile once for all models.

    `arguments` is a tuple of integers, and of arrays, which are passed as their addresses.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(64)
        passed = [
            builder.ptrtoint(context.make_array(kind)(context, builder, value).data, integer)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        kind = ir.FunctionType(ir.VoidType(), [integer] * len(passed))
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), lower


@compiled
def workspace(count: int) -> Any:
    """Room for `count` lanes, as [count, WIDTH] floats that start on a cache line."""
    room = np.empty(count * WIDTH + 8)
    skip = (8 - np.int64(room.ctypes.data) // 8 % 8) % 8
    return room[skip : skip + count * WIDTH].reshape((count, WIDTH))
