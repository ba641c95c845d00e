"""A Numba number type that holds WIDTH floats and works on them all at once.

LLVM maps it to whatever vector instructions the processor has. Code that uses it is vectorised by
construction, and reads like scalar code.
"""

# mypy: disable-error-code="untyped-decorator, misc, no-any-return"

import hashlib
import math
import operator
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array
from numpy.polynomial import Chebyshev, Polynomial

WIDTH = 16
Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


class LanesType(types.Type):
    pass


class MaskType(types.Type):
    pass


LANES, MASK = LanesType(f"Lanes{WIDTH}"), MaskType(f"Mask{WIDTH}")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(MaskType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind in (LANES, MASK):
        return value
    number = context.cast(builder, value, kind, types.float64)
    single = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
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


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # Fused multiply-add is the only liberty taken: NaN and infinity keep their meaning.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), LANES, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), LANES, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), MASK, _comparison(_sign))


def _call(builder: Any, name: str, x: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [x])


@intrinsic
def lanes(typing: Any, x: Any) -> Any:
    """One number in every lane."""
    return LANES(x), _lowering(lambda builder, x: x)


@intrinsic
def select(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    result = MASK if a == MASK else LANES
    return result(mask, a, b), _lowering(lambda builder, *operands: builder.select(*operands))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return LANES(x), _lowering(lambda builder, x: _call(builder, "sqrt", x))


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum over lanes, pairwise."""

    def emit(builder: Any, x: Any) -> Any:
        terms = [builder.extract_element(x, ir.IntType(32)(lane)) for lane in range(WIDTH)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(x), _lowering(emit)


_multiply, _add = _arithmetic("fmul"), _arithmetic("fadd")


def _all(value: float) -> Any:
    return (_INTEGERS if isinstance(value, int) else _FLOATS)([value] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Even and odd terms apart, which halves the chain of dependent steps."""
    square = _multiply(builder, x, x)
    halves = []
    for terms in (coefficients[0::2], coefficients[1::2]):
        value = _all(terms[-1])
        for term in reversed(terms[:-1]):
            value = _add(builder, _multiply(builder, value, square), _all(term))
        halves.append(value)
    return _add(builder, halves[0], _multiply(builder, halves[1], x))


# 2**x from -0.5 to 0.5. Interpolating at Chebyshev points comes near the least possible error.
_POWER_OF_TWO = (
    Chebyshev.interpolate(lambda x: np.exp2(x), 10, (-0.5, 0.5))
    .convert(kind=Polynomial)
    .coef.tolist()
)


def _at_least(builder: Any, x: Any, least: float) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, _all(least)), _all(least), x)


def _two_to_the(builder: Any, x: Any, remainder: Callable[[Any], Any]) -> Any:
    """`remainder(whole)` is x minus its nearest whole number."""
    # Adding 1.5 * 2**52 rounds to a whole number and leaves it in the low bits.
    shift = _all(1.5 * 2.0**52 + 1023)
    shifted = builder.fadd(x, shift)
    scale = builder.bitcast(builder.shl(builder.bitcast(shifted, _INTEGERS), _all(52)), _FLOATS)
    fraction = remainder(builder.fsub(shifted, shift))
    return _multiply(builder, _polynomial(builder, fraction, [1.0, *_POWER_OF_TWO[1:]]), scale)


def _exp(builder: Any, x: Any) -> Any:
    x = _at_least(builder, x, -700.0)
    x = builder.select(builder.fcmp_ordered(">", x, _all(700.0)), _all(700.0), x)

    def remainder(whole: Any) -> Any:
        # ln 2 in two parts, so that no digits are lost for large x.
        left = x
        for part in (0.693147180369123816490, 1.90821492927058770002e-10):
            left = _add(builder, left, _multiply(builder, whole, _all(-part)))
        return builder.fmul(left, _all(1 / math.log(2)))

    return _two_to_the(builder, builder.fmul(x, _all(1 / math.log(2))), remainder)


def _decay(builder: Any, x: Any) -> Any:
    x = builder.fmul(_call(builder, "fabs", x), _all(-1 / math.log(2)))
    x = _at_least(builder, x, -1010.0)
    return _two_to_the(builder, x, lambda whole: builder.fsub(x, whole))


def _log(builder: Any, x: Any) -> Any:
    # x = mantissa * 2**power, with the mantissa within a factor of sqrt(2) of 1.
    bits = builder.bitcast(x, _INTEGERS)
    power = builder.ashr(builder.sub(bits, _all(0x3FE6A09E667F3BCD)), _all(52))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, _all(52))), _FLOATS)
    ratio = builder.fdiv(builder.fsub(mantissa, _all(1.0)), builder.fadd(mantissa, _all(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / n for n in range(1, 21, 2)])
    whole = builder.fmul(builder.sitofp(power, _FLOATS), _all(math.log(2)))
    result = _add(builder, _multiply(builder, ratio, series), whole)
    result = builder.select(builder.fcmp_ordered("<", x, _all(math.inf)), result, x)
    result = builder.select(builder.fcmp_ordered("==", x, _all(0.0)), _all(-math.inf), result)
    return builder.select(builder.fcmp_ordered("<", x, _all(0.0)), _all(math.nan), result)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """Good to 1e-14. It saturates past +-700, so that ratios of exponentials stay finite."""
    return LANES(x), _lowering(_exp)


@intrinsic
def decay(typing: Any, x: Any) -> Any:
    """exp(-abs(x)), quicker than `exp`, and as good beside 1."""
    return LANES(x), _lowering(_decay)


@intrinsic
def log(typing: Any, x: Any) -> Any:
    return LANES(x), _lowering(_log)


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
            data=builder.bitcast(floats.data, _FLOATS.as_pointer()),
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
        room = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, count.literal_value))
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


def stamped(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put a hash of the modules that `function` draws on into its name in Numba's cache.

    Numba watches only the function's own file, and would keep stale code from the others.
    """
    modules = {str(getattr(value, "__module__", "")) for value in function.__globals__.values()}
    digest = hashlib.sha256()
    for name in sorted(name for name in modules if name.startswith("choicegym.")):
        digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
    function.__qualname__ += f"_{digest.hexdigest()[:8]}"
    return function


def compiled(function: Callable[..., Any]) -> Any:
    return njit(cache=True, nogil=True, error_model="numpy")(stamped(function))


def inner(function: Callable[..., Any]) -> Any:
    """For functions that only compiled code calls. Their wrappers would take longest to compile."""
    return njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@compiled
def workspace(count: int) -> Any:
    """Room for `count` lanes, as [count, WIDTH] floats that start on a cache line."""
    room = np.empty(count * WIDTH + 8)
    skip = (8 - np.int64(room.ctypes.data) // 8 % 8) % 8
    return room[skip : skip + count * WIDTH].reshape((count, WIDTH))
