"""Finds what would make a rule more than a function of its arguments: memory, chance and `try`.

Tracing sees one call of a rule. Anything that makes a later call differ has to be found here.
"""

import dis
import itertools
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from choicegym.agents.compiler.recorder import UntraceableError

# pytest rewrites each `assert` in a test file into calls of its own.
LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba", "pandas", "torch", "_pytest"}
UNREPEATABLE = ("random", "_random", "secrets", "uuid", "time", "datetime", "numpy.random")
# SciPy and PyTorch draw by these names, from generators that a rule never mentions.
DRAWS = ("rvs", "rand", "randn", "randint")
MOST_ITEMS = 10_000
KEEP_IT = "Keep it in `state`, or in `shared` if it is not about one option"
NO_CHANCE = "A rule gives probabilities, and draws nothing itself; for lapses, add '+lapse'"


class ImpureError(UntraceableError):
    def __init__(self, problem: str, code: types.CodeType, line: int | None) -> None:
        super().__init__(problem)
        self.file, self.line = code.co_filename, line or code.co_firstlineno


def is_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES or module.startswith(__package__)


class Surroundings:
    """All that a function can reach besides its arguments, as it was when this was made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._seen: dict[tuple[int, int], Any] = {}
        self._held: list[tuple[Any, Any, str, types.CodeType, int | None]] = []
        self._visit(function, "the rule", Surroundings.__init__.__code__, None)

    def check(self) -> None:
        """Refuse the function if it has changed any of it, and put that back as it was."""
        changed = [held for held in self._held if not _same(held[0], held[1])]
        for container, before, *_ in changed:
            _restore(container, before)
        for _, _, name, code, line in changed:
            raise ImpureError(f"it remembers something in `{name}`. {KEEP_IT}", code, line)

    def _visit(self, value: Any, name: str, code: types.CodeType, line: int | None) -> None:
        """`value` is reached as `name` from a line of `code`, which uses some of its attributes."""
        if isinstance(value, float | int | str | bytes | None | np.generic | np.ufunc):
            return
        if (id(value), id(code)) in self._seen:
            return
        self._seen[id(value), id(code)] = value
        visit = partial(self._visit, name=name, code=code, line=line)
        module = _module_of(value)
        if any(f"{module}.".startswith(f"{source}.") for source in UNREPEATABLE):
            raise ImpureError(f"`{name}` differs from run to run. {NO_CHANCE}", code, line)
        if isinstance(value, Iterator):
            raise ImpureError(f"`{name}` remembers how far it has run. {KEEP_IT}", code, line)
        if isinstance(value, dict | list | set | deque | bytearray | np.ndarray):
            self._held.append((value, value.copy(), name, code, line))
        if isinstance(value, dict | list | tuple | deque):
            items = value.values() if isinstance(value, dict) else value
            reached = list(itertools.islice(items, MOST_ITEMS))
        elif isinstance(value, partial):
            reached = [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            reached = [getattr(value, "__func__", None), value.__self__]
        elif isinstance(value, property):
            reached = [value.fget]
        else:
            reached = self._attributes(value, name, code, line)
        for item in reached:
            visit(item)
        if isinstance(value, types.FunctionType) and not is_library(module):
            self._read(value)

    def _attributes(
        self, value: Any, name: str, code: types.CodeType, line: int | None
    ) -> list[Any]:
        names, own = _names(code), getattr(value, "__dict__", {})
        if isinstance(value, types.ModuleType) and is_library(value.__name__):
            return [getattr(value, "random", None)] if "random" in names else []
        if is_library(_module_of(value)) and not isinstance(value, types.SimpleNamespace):
            return [getattr(value, inner, None) for inner in ("py_func", "__func__")]
        self._held.append((_Attributes(value), _Attributes(value).copy(), name, code, line))
        if isinstance(value, types.ModuleType):
            return [own[attribute] for attribute in names if attribute in own]
        kinds = value.__mro__[1:] if isinstance(value, type) else [type(value)]
        return [*_Attributes(value).copy().values(), *kinds]

    def _read(self, function: types.FunctionType) -> None:
        code = function.__code__
        if (id(function), 0) in self._seen:
            return
        self._seen[id(function), 0] = function
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name, line in _outside_names(code):
            if name in cells:
                self._visit(cells[name].cell_contents, name, code, line)
            else:
                self._visit(function.__globals__.get(name), name, code, line)
        for default in (function.__defaults__, function.__kwdefaults__):
            self._visit(default, "a default argument", code, None)


class _Attributes:
    """An object's attributes, as a container."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def copy(self) -> dict[str, Any]:
        owner = self.owner
        slots = [name for name in getattr(type(owner), "__slots__", ()) if hasattr(owner, name)]
        found = {**getattr(owner, "__dict__", {}), **{name: getattr(owner, name) for name in slots}}
        return {k: v for k, v in found.items() if k == "__call__" or not k.startswith("__")}


def _same(container: Any, before: Any) -> bool:
    if isinstance(container, np.ndarray):
        return bool(container.tobytes() == before.tobytes())
    if isinstance(container, set | bytearray):
        return bool(container == before)
    now = container.copy() if isinstance(container, _Attributes) else container
    if isinstance(now, dict):
        now, before = ([*items, *items.values()] for items in (now, before))
    return len(now) == len(before) and all(
        a is b or (type(a) is type(b) is float and a == b) for a, b in zip(now, before, strict=True)
    )


def _restore(container: Any, before: Any) -> None:
    if isinstance(container, np.ndarray):
        container[...] = before
    elif isinstance(container, _Attributes):
        now = container.copy()
        for name in now.keys() - before.keys():
            delattr(container.owner, name)
        for name, value in before.items():
            if name not in now or now[name] is not value:
                setattr(container.owner, name, value)
    else:
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(before)


def _module_of(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    defined = isinstance(value, type | types.FunctionType)
    return str((value if defined else type(value)).__module__)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


@cache
def _names(code: types.CodeType) -> frozenset[str]:
    return frozenset(name for inner in _nested(code) for name in inner.co_names)


@cache
def _outside_names(code: types.CodeType) -> list[tuple[str, int | None]]:
    """The globals and closure variables that `code` reads, with their lines.

    Code that sets one, or that catches an error, is refused.
    """
    found = []
    for inner in _nested(code):
        line = None
        for step, following in itertools.pairwise(dis.get_instructions(inner)):
            line = (step.positions and step.positions.lineno) or line
            action, _, kind = step.opname.partition("_")
            free = step.argval in code.co_freevars and step.argval in inner.co_freevars
            if kind == "GLOBAL" or (kind == "DEREF" and free):
                if action != "LOAD":
                    problem = f"it remembers something in `{step.argval}`. {KEEP_IT}"
                    raise ImpureError(problem, inner, line)
                found.append((step.argval, line))
            if step.opname == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
                problem = "compiled code raises no errors for `try` to catch. Use `if`"
                raise ImpureError(
                    problem, inner, following.positions and following.positions.lineno
                )
            imported = step.opname == "IMPORT_NAME" and step.argval in UNREPEATABLE
            if imported or (kind in ("ATTR", "METHOD") and step.argval in DRAWS):
                problem = f"`{step.argval}` differs from run to run. {NO_CHANCE}"
                raise ImpureError(problem, inner, line)
    return found
