"""Stand-ins for numbers, which record the arithmetic that a rule does with them."""

import math
import numbers
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from choicegym.agents.compiler.graph import Graph, Node

MOST_PATHS = 512
MOST_BRANCHES_IN_A_ROW = 64


class Recorder:
    """Runs a function down each of its branches, and joins the results into one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._planned: list[bool] = []
        self._taken: dict[Node, bool] = {}
        self._paths = 0

    def record(self, function: Callable[[], list[Any]]) -> list[Node]:
        self._paths = 0
        return self._explore(function, [])

    def _explore(self, function: Callable[[], list[Any]], planned: list[bool]) -> list[Node]:
        self._paths += 1
        if self._paths > MOST_PATHS:
            raise ValueError(f"it has more than {MOST_PATHS} paths through its branches")
        self._planned, self._taken = planned, {}
        results = [self.node(result) for result in function()]
        taken = list(self._taken.items())
        for depth in reversed(range(len(planned), len(taken))):
            otherwise = self._explore(function, [answer for _, answer in taken[:depth]] + [False])
            results = [
                self.graph.merge(taken[depth][0], a, b)
                for a, b in zip(results, otherwise, strict=True)
            ]
        return results

    def decide(self, comparison: str, a: Any, b: Any) -> bool:
        condition = self.graph.apply(comparison, self.node(a), self.node(b))
        if condition not in self._taken:
            depth = len(self._taken)
            if depth >= MOST_BRANCHES_IN_A_ROW:
                raise ValueError("it has a loop whose length depends on a parameter or the state")
            self._taken[condition] = self._planned[depth] if depth < len(self._planned) else True
        return self._taken[condition]

    def node(self, value: Any) -> Node:
        if isinstance(value, np.ndarray | np.generic):
            value = value.item()
        if isinstance(value, Symbol):
            return value.node
        if not isinstance(value, numbers.Real):
            raise TypeError(f"it gives {value!r} where a number is needed")
        return self.graph.constant(float(value))

    def symbol(self, operation: str, *operands: Any) -> "Symbol":
        return Symbol(self, self.graph.apply(operation, *map(self.node, operands)))


def _arithmetic(operation: str, *, reflected: bool = False) -> Callable[..., "Symbol"]:
    def method(self: "Symbol", other: Any) -> "Symbol":
        return self.recorder.symbol(operation, *((other, self) if reflected else (self, other)))

    return method


def _comparison(operation: str, *, reflected: bool = False) -> Callable[..., bool]:
    def method(self: "Symbol", other: Any) -> bool:
        return self.recorder.decide(operation, *((other, self) if reflected else (self, other)))

    return method


class Symbol:
    def __init__(self, recorder: Recorder, node: Node) -> None:
        self.recorder, self.node = recorder, node

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", reflected=True)
    __lt__, __gt__ = _comparison("<"), _comparison("<", reflected=True)
    __le__, __ge__ = _comparison("<="), _comparison("<=", reflected=True)
    __eq__ = _comparison("==")

    def __bool__(self) -> bool:
        return not self.recorder.decide("==", self, 0.0)

    def __neg__(self) -> "Symbol":
        return self.recorder.symbol("-", 0.0, self)

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> "Symbol":
        return -self if self < 0 else self

    def __pow__(self, exponent: Any) -> Any:
        return _power(self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return _power(base, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in FUNCTIONS:
            raise TypeError(f"{ufunc.__name__} is not among the functions a rule may use")
        plain = [x.item() if isinstance(x, np.ndarray | np.generic) else x for x in operands]
        return FUNCTIONS[ufunc.__name__](*plain)


def _primitive(name: str) -> Callable[[Any], Any]:
    return lambda x: x.recorder.symbol(name, x) if isinstance(x, Symbol) else getattr(math, name)(x)


_exp, _log, _sqrt = _primitive("exp"), _primitive("log"), _primitive("sqrt")


def _power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Symbol) and float(exponent).is_integer():
        half, odd = divmod(abs(int(exponent)), 2)
        root = _power(base, half) if half else 1.0
        product = root * root * (base if odd else 1.0)
        return product if exponent >= 0 else 1 / product
    if base == 0 and exponent >= 0:
        return 0.0 if exponent > 0 else 1.0
    return _exp(exponent * _log(base))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": _exp,
    "log": lambda x, base=None: _log(x) if base is None else _log(x) / _log(base),
    "sqrt": _sqrt,
    "expm1": lambda x: _exp(x) - 1,
    "log1p": lambda x: _log(1 + x),
    "log2": lambda x: _log(x) / math.log(2),
    "log10": lambda x: _log(x) / math.log(10),
    "tanh": lambda x: 1 - 2 / (1 + _exp(2 * x)),
    "expit": lambda x: 1 / (1 + _exp(-x)),
    "logit": lambda x: _log(x / (1 - x)),
    "sign": lambda x: float(x > 0) - float(x < 0),
    "copysign": lambda x, sign: -abs(x) if sign < 0 else abs(x),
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
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
_MATH = types.SimpleNamespace(
    **{name: FUNCTIONS.get(name, value) for name, value in vars(math).items()}
)


def accepting_symbols(value: Any) -> Any:
    """A copy of a rule, and of the helpers it calls, in which `math` takes symbols."""
    if value is math:
        return _MATH
    if isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math":
        return getattr(_MATH, value.__name__)
    if isinstance(value, types.MethodType):
        return types.MethodType(accepting_symbols(value.__func__), value.__self__)
    # A helper that its author decorated with numba.njit keeps the original here.
    function = value.py_func if type(value).__name__ == "CPUDispatcher" else value
    if not isinstance(function, types.FunctionType):
        return value

    def call(*arguments: Any, **keywords: Any) -> Any:
        cells = [accepting_symbols(cell.cell_contents) for cell in function.__closure__ or ()]
        copy = types.FunctionType(
            function.__code__,
            _Globals(function.__globals__),
            function.__name__,
            function.__defaults__,
            tuple(map(types.CellType, cells)),
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy(*arguments, **keywords)

    return call


class _Globals(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if name == "float" and name not in self:
            return lambda x: x if isinstance(x, Symbol) else float(x)
        return accepting_symbols(super().__getitem__(name))
