"""Numba's decorators, with a cache that no edit can leave stale."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# The source of the lane type, which all compiled code depends on.
PRIMITIVES = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("lanes.py", "instructions.py")
)


def stamped(function: Callable[..., Any]) -> Callable[..., Any]:
    """Put a hash of the modules that `function` draws on into its name in Numba's cache.

    Numba watches only the function's own file, and would keep stale code from the others.
    """
    modules = {str(getattr(value, "__module__", "")) for value in function.__globals__.values()}
    digest = hashlib.sha256(PRIMITIVES)
    for name in sorted(name for name in modules if name.startswith("choicegym.")):
        digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
    function.__qualname__ += f"_{digest.hexdigest()[:8]}"
    return function


def compiled(function: Callable[..., Any]) -> Any:
    return njit(cache=True, nogil=True, error_model="numpy")(stamped(function))


def inner(function: Callable[..., Any]) -> Any:
    """For functions that only compiled code calls. Their wrappers would take longest to compile."""
    return njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
