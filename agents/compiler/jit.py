"""Numba's decorators, with a cache that neither an edit nor damage can leave in the way."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

from choicegym.support.caches import ADVICE

# The source of the lane type, which all compiled code depends on.
PRIMITIVES = b"".join(
    Path(__file__).with_name(name).read_bytes() for name in ("lanes.py", "instructions.py")
)


class _MendingCache(FunctionCache):  # type: ignore[misc]
    """Compiles afresh where a file was cut short or garbled, as by a full disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            super().__init__(function)
        except RuntimeError as error:
            raise OSError(f"Numba has no folder to keep compiled code in. {ADVICE}") from error

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            self.flush()
            return None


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


def kernel_of_arrays(function: Callable[..., Any]) -> Any:
    dispatcher: Any = njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _MendingCache(function)
    return dispatcher


def compiled(function: Callable[..., Any]) -> Any:
    return kernel_of_arrays(stamped(function))


def callback(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile now, as a C function that has an address."""

    def compile_now(function: Callable[..., Any]) -> Any:
        types_in_and_out = signature.args, signature.return_type
        result = CFunc(function, types_in_and_out, locals={}, options={"error_model": "numpy"})
        result._cache = _MendingCache(function)
        result.compile()
        return result

    return compile_now


def kernel_of_integers(function: Callable[..., Any]) -> Any:
    """A kernel for `lanes.call`, whose arguments are counts and addresses."""
    return callback(types.void(*[types.int64] * function.__code__.co_argcount))(function)


def inner(function: Callable[..., Any]) -> Any:
    """For functions that only compiled code calls. Their wrappers would take longest to compile."""
    return njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
