"""Arithmetic, exponentials and logarithms on vectors of floats, as LLVM instructions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial

WIDTH = 16
FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


def arithmetic(instruction: str) -> Callable[..., Any]:
    # Fused multiply-add is the only liberty taken: NaN and infinity keep their meaning.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, operands)


_multiply, _add = arithmetic("fmul"), arithmetic("fadd")


def _all(value: float) -> Any:
    return (_INTEGERS if isinstance(value, int) else FLOATS)([value] * WIDTH)


def remainder(builder: Any, a: Any, b: Any) -> Any:
    """Python's a % b. The fused step is exact, and shows where the quotient was rounded up."""
    quotient = call(builder, "floor", builder.fdiv(a, b))
    left = call(builder, "fma", builder.fsub(_all(0.0), quotient), b, a)
    overshot = builder.fcmp_ordered("<", builder.fmul(left, b), _all(0.0))
    return builder.select(overshot, builder.fadd(left, b), left)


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
_POWER_OF_TWO: Any = (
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
    scale = builder.bitcast(builder.shl(builder.bitcast(shifted, _INTEGERS), _all(52)), FLOATS)
    fraction = remainder(builder.fsub(shifted, shift))
    return _multiply(builder, _polynomial(builder, fraction, [1.0, *_POWER_OF_TWO[1:]]), scale)


def exp(builder: Any, x: Any) -> Any:
    x = _at_least(builder, x, -700.0)
    x = builder.select(builder.fcmp_ordered(">", x, _all(700.0)), _all(700.0), x)

    def remainder(whole: Any) -> Any:
        # ln 2 in two parts, so that no digits are lost for large x.
        left = x
        for part in (0.693147180369123816490, 1.90821492927058770002e-10):
            left = _add(builder, left, _multiply(builder, whole, _all(-part)))
        return builder.fmul(left, _all(1 / math.log(2)))

    return _two_to_the(builder, builder.fmul(x, _all(1 / math.log(2))), remainder)


def decay(builder: Any, x: Any) -> Any:
    x = builder.fmul(call(builder, "fabs", x), _all(-1 / math.log(2)))
    x = _at_least(builder, x, -1010.0)
    return _two_to_the(builder, x, lambda whole: builder.fsub(x, whole))


def log(builder: Any, x: Any) -> Any:
    # x = mantissa * 2**power, with the mantissa within a factor of sqrt(2) of 1.
    bits = builder.bitcast(x, _INTEGERS)
    power = builder.ashr(builder.sub(bits, _all(0x3FE6A09E667F3BCD)), _all(52))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, _all(52))), FLOATS)
    ratio = builder.fdiv(builder.fsub(mantissa, _all(1.0)), builder.fadd(mantissa, _all(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / n for n in range(1, 21, 2)])
    whole = builder.fmul(builder.sitofp(power, FLOATS), _all(math.log(2)))
    result = _add(builder, _multiply(builder, ratio, series), whole)
    result = builder.select(builder.fcmp_ordered("<", x, _all(math.inf)), result, x)
    result = builder.select(builder.fcmp_ordered("==", x, _all(0.0)), _all(-math.inf), result)
    return builder.select(builder.fcmp_ordered("<", x, _all(0.0)), _all(math.nan), result)
