"""How a model's functions are called, whether on numbers or on symbols."""

import inspect
import linecache
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from choicegym.agents.compiler.purity import is_library
from choicegym.agents.compiler.recorder import UntraceableError

CONTEXT = ("trial", "shared")
ARGUMENTS = {
    "score": ("p", "option"),
    "preference": ("p", "first", "second"),
    "learn": ("p", "chosen", "other", "outcome"),
    "idle": ("p", "option", "chosen"),
}


class Named:
    """Parameters, an option, a trial or the shared state: one attribute for each declared name."""

    __slots__ = ("__dict__", "__role")

    def __init__(self, role: str, /, **values: Any) -> None:
        self.__role, self.__dict__ = role, values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        known = ", ".join(vars(self)) or "nothing"
        raise AttributeError(f"{self.__role}.{name} is not declared; `{self.__role}` has {known}")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str | int | float):
            raise UntraceableError(
                f"it compares `{self.__role}` with {other!r}. A rule sees no labels; tell options "
                "apart by their `position`, or by one of `option_inputs`"
            )
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"{self.__role}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"


def with_context(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that serves as `name`, taking `trial` and `shared` whether it asks or not."""
    given = inspect.signature(function)
    try:
        taken = given.bind_partial(*ARGUMENTS[name]).arguments
    except TypeError:
        raise ValueError(f"`{name}` must take ({', '.join(ARGUMENTS[name])}).") from None
    anything = any(p.kind is p.VAR_KEYWORD for p in given.parameters.values())
    asked = tuple(n for n in CONTEXT if anything or (n in given.parameters and n not in taken))
    return function if asked == CONTEXT else partial(_passing, function, asked)


def _passing(
    function: Callable[..., Any], asked: tuple[str, ...], *arguments: Any, **context: Any
) -> Any:
    if not asked:
        return function(*arguments)
    return function(*arguments, **{name: context[name] for name in asked})


def reports_of(returned: Any) -> Mapping[str, Any]:
    """What `learn` returned, by name."""
    if isinstance(returned, dict):
        return returned
    return {} if returned is None else {"prediction_error": returned}


def given_line(file: str, line: int) -> str:
    text = linecache.getline(file, line).strip()
    return f"\n  {Path(file).name}, line {line}" + (f": {text}" if text else "")


def users_line(error: BaseException, function: Any = None) -> str:
    """The last line of a rule that `error` passed through, or else where `function` starts."""
    found = ""
    while isinstance(function, partial):
        function = function.args[0] if function.args else function.func
    if code := getattr(function, "__code__", None):
        found = given_line(code.co_filename, code.co_firstlineno)
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = str(frame.f_globals.get("__name__"))
        if not is_library(module) and not module.startswith("choicegym."):
            found = given_line(frame.f_code.co_filename, line)
    return found
