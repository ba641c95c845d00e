"""Copies of a rule's functions in which `math`, `float` and `int` take symbols."""

import math
import types
from collections.abc import Callable
from functools import partial
from typing import Any

from choicegym.agents.compiler.purity import is_library
from choicegym.agents.compiler.recorder import UntraceableError
from choicegym.agents.compiler.symbols import FUNCTIONS, Symbol


def _either(name: str, plain: Any) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        traced = any(isinstance(argument, Symbol) for argument in arguments)
        return (FUNCTIONS[name] if traced else plain)(*arguments)

    return function


# NumPy's `remainder` is Python's %, and math's is another function.
_MATH = types.SimpleNamespace(
    **{
        name: _either(name, value) if name in FUNCTIONS and name != "remainder" else value
        for name, value in vars(math).items()
    }
)


class _StandsForItsBase(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.__mro__[1])


class _Float(float, metaclass=_StandsForItsBase):
    def __new__(cls, x: Any = 0.0) -> Any:
        return Symbol(x.recorder, x.node) if isinstance(x, Symbol) else float(x)


class _Int(int, metaclass=_StandsForItsBase):
    def __new__(cls, x: Any = 0) -> Any:
        if isinstance(x, Symbol):
            return x if isinstance(x, int) else FUNCTIONS["trunc"](x)
        return int(x)


def _type(value: Any) -> type:
    if isinstance(value, Symbol):
        raise UntraceableError("it asks for a number's type; every number in a rule is a float")
    return {float: _Float, int: _Int}.get(type(value), type(value))


_BUILT_IN = {"float": _Float, "int": _Int, "type": _type}


def accepting_symbols(value: Any) -> Any:
    """A copy of a rule, and of the helpers that it calls, that runs on symbols."""
    if value is float or value is int or value is type:
        return _BUILT_IN[value.__name__]
    if value is math:
        return _MATH
    if isinstance(value, types.ModuleType):
        return value if is_library(value.__name__) else _Module(value)
    if isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math":
        return getattr(_MATH, value.__name__)
    if isinstance(value, types.MethodType):
        return types.MethodType(accepting_symbols(value.__func__), value.__self__)
    if isinstance(value, partial):
        keywords = {name: accepting_symbols(given) for name, given in value.keywords.items()}
        return partial(
            accepting_symbols(value.func), *map(accepting_symbols, value.args), **keywords
        )
    # A helper that its author decorated with numba.njit keeps the original here.
    function = value.py_func if type(value).__name__ == "CPUDispatcher" else value
    return _Function(function) if isinstance(function, types.FunctionType) else value


class _Function:
    """Rebound at each call, so that a helper that calls itself is not copied without end."""

    def __init__(self, function: types.FunctionType) -> None:
        self.__dict__, self.__wrapped__ = dict(vars(function)), function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        function = self.__wrapped__
        cells = [accepting_symbols(cell.cell_contents) for cell in function.__closure__ or ()]
        copy = types.FunctionType(
            function.__code__,
            _Globals(function.__globals__),
            function.__name__,
            tuple(map(accepting_symbols, function.__defaults__ or ())),
            tuple(map(types.CellType, cells)),
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy(*arguments, **keywords)


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return accepting_symbols(getattr(self._module, name))


class _Globals(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if name in _BUILT_IN and name not in self:
            return _BUILT_IN[name]
        return accepting_symbols(super().__getitem__(name))
