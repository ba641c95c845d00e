"""Stand-ins for numbers, which record the arithmetic that a rule does with them."""

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from choicegym.agents.compiler.graph import Node
from choicegym.agents.compiler.recorder import Recorder, UntraceableError

MOST_POSITIONS = 20
ALL_NUMBERS = "A rule sees only numbers, and no labels. Positions count from 0"


def as_node(recorder: Recorder, value: Any) -> Node:
    if isinstance(value, np.ndarray | np.generic):
        if value.size != 1:
            raise UntraceableError("it uses an array where a number is needed")
        value = value.item()
    if isinstance(value, Symbol):
        return value.node
    if not isinstance(value, numbers.Real):
        raise TypeError(f"it gives {value!r} where a number is needed")
    return recorder.graph.constant(float(value))


def _arithmetic(operation: str, *, reflected: bool = False) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", other: Any) -> "Symbol":
        return self.apply(operation, *((other, self) if reflected else (self, other)))

    return method


def _comparison(operation: str, *, reflected: bool = False) -> Callable[..., bool]:
    def method(self: "Symbol", other: Any) -> bool:
        if isinstance(other, str):
            raise UntraceableError(f"it compares a number with the text {other!r}. {ALL_NUMBERS}")
        if operation == "==" and other is None:
            return False
        nodes = self.node, as_node(self.recorder, other)
        return self.recorder.decide(operation, *(nodes[::-1] if reflected else nodes))

    return method


def _refused(what: str) -> Callable[..., NoReturn]:
    def method(*_: Any) -> NoReturn:
        raise UntraceableError(what)

    return method


class Symbol:
    def __init__(self, recorder: Recorder, node: Node) -> None:
        self.recorder, self.node = recorder, node

    def apply(self, operation: str, *operands: Any) -> "Symbol":
        nodes = [as_node(self.recorder, operand) for operand in operands]
        return Symbol(self.recorder, self.recorder.graph.apply(operation, *nodes))

    # So that `isinstance` answers as it does for the number.
    __class__ = float  # type: ignore[assignment]

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", reflected=True)
    __mod__, __rmod__ = _arithmetic("%"), _arithmetic("%", reflected=True)
    __lt__, __gt__ = _comparison("<"), _comparison("<", reflected=True)
    __le__, __ge__ = _comparison("<="), _comparison("<=", reflected=True)
    __eq__ = _comparison("==")
    __hash__ = _refused("it looks a changing number up in a dict, set or cache; use `if`")
    __float__ = _refused("it passes a changing number to a function that cannot be compiled")
    __index__ = _refused("it uses a changing number as an index or a count; use `if`")

    def __str__(self) -> NoReturn:
        raise UntraceableError("it turns a changing number into text, as `print` does")

    def __format__(self, specification: str) -> str:
        # For the message of an `assert`, which is shown from a run of the rule on real numbers.
        return "a number"

    def __repr__(self) -> str:
        return "a number"

    def __bool__(self) -> bool:
        return not self == 0.0  # noqa: SIM201

    def __neg__(self) -> "Symbol":
        return self.apply("-", 0.0, self)

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> "Symbol":
        return -self if self < 0 else self

    def __pow__(self, exponent: Any) -> Any:
        return _power(self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return _power(base, self)

    def __floordiv__(self, other: Any) -> Any:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _floor_divide(other, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __round__(self, digits: int | None = None) -> Any:
        if digits:
            raise UntraceableError("it rounds to decimals; round to a whole number instead")
        nearest = _floor(self + 0.5)
        # Python takes a half to the even neighbour.
        return nearest - nearest % 2 if nearest - self == 0.5 else nearest

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in FUNCTIONS:
            raise UntraceableError(f"{ufunc.__name__} is not among the functions a rule may use")
        plain = [x if isinstance(x, Symbol) else self.apply("+", 0.0, x).plain() for x in operands]
        return FUNCTIONS[ufunc.__name__](*plain)

    def plain(self) -> Any:
        """The number itself, if it is a constant."""
        kind, value, *_ = self.recorder.graph.nodes[self.node]
        return value if kind == "constant" else self


class Position(Symbol):
    """An option's place on the screen, which may index a list."""

    __class__ = int  # type: ignore[assignment]

    def __index__(self) -> int:  # type: ignore[override]
        return next((place for place in range(MOST_POSITIONS) if self == place), -1)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.__index__())


def is_same_symbol(a: Any, b: Any) -> bool:
    return isinstance(a, Symbol) and isinstance(b, Symbol) and a.node == b.node


def _primitive(name: str) -> Callable[[Any], Any]:
    return lambda x: x.apply(name, x) if isinstance(x, Symbol) else getattr(math, name)(x)


_exp, _log, _sqrt, _floor = map(_primitive, ("exp", "log", "sqrt", "floor"))


def _floor_divide(a: Any, b: Any) -> Any:
    return _floor((a - a % b) / b + 0.5)


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(base, Symbol) and not isinstance(exponent, Symbol):
        return base**exponent
    if not isinstance(exponent, Symbol) and float(exponent).is_integer():
        half, odd = divmod(abs(int(exponent)), 2)
        root = _power(base, half) if half else 1.0
        product = root * root * (base if odd else 1.0)
        return product if exponent >= 0 else 1 / product
    if base == 0 and exponent >= 0:
        return 0.0 if exponent > 0 else 1.0
    if base < 0 and exponent == _floor(exponent):
        return _exp(exponent * _log(-base)) * (1 - 2 * (exponent % 2))
    return _exp(exponent * _log(base))


def _log_add_exp(a: Any, b: Any) -> Any:
    high, low = (a, b) if a > b else (b, a)
    return high + _log(1 + _exp(low - high))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": _exp,
    "log": lambda x, base=None: _log(x) if base is None else _log(x) / _log(base),
    "sqrt": _sqrt,
    "expm1": lambda x: _exp(x) - 1,
    "log1p": lambda x: _log(1 + x),
    "log2": lambda x: _log(x) / math.log(2),
    "log10": lambda x: _log(x) / math.log(10),
    "logaddexp": _log_add_exp,
    "tanh": lambda x: 1 - 2 / (1 + _exp(2 * x)),
    "expit": lambda x: 1 / (1 + _exp(-x)),
    "logit": lambda x: _log(x / (1 - x)),
    "sign": lambda x: float(x > 0) - float(x < 0),
    "copysign": lambda x, sign: -abs(x) if sign < 0 else abs(x),
    "floor": _floor,
    "ceil": lambda x: -_floor(-x),
    "trunc": lambda x: -_floor(-x) if x < 0 else _floor(x),
    "isnan": lambda x: not x == x,  # noqa: SIM201
    "isfinite": lambda x: -math.inf < x < math.inf,
    "square": lambda x: x * x,
    "pow": _power,
    "power": _power,
    "fabs": abs,
    "absolute": abs,
    "maximum": max,
    "minimum": min,
    "clip": lambda x, low, high: min(max(x, low), high),
    "negative": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
