"""Compiled kernels, kept on disk under a hash of their source."""

import hashlib
import sys
import types
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from choicegym.agents.compiler.jit import PRIMITIVES
from choicegym.support.caches import ADVICE, cache_folder
from choicegym.support.files import atomic_path


@cache
def load(source: str) -> Any:
    """The function `kernel` that `source` defines. Numba caches only code that is in a file."""
    text = source.encode()
    name = "choicegym_kernel_" + hashlib.sha256(text + PRIMITIVES).hexdigest()[:24]
    path = cache_folder() / "kernels" / f"{name}.py"
    try:
        if not _holds(path, text):
            with atomic_path(path, overwrite=True) as scratch:
                scratch.write_bytes(text)
    except OSError as error:
        # Windows replaces no file that is open, as when another worker has just written it.
        if not _holds(path, text):
            raise OSError(
                f"Cannot keep compiled models in {path.parent}: {error}. {ADVICE}"
            ) from error
    sys.modules[name] = module = types.ModuleType(name)
    exec(compile(source, path, "exec"), vars(module))
    return module.kernel


def _holds(path: Path, text: bytes) -> bool:
    with suppress(OSError):
        return path.read_bytes() == text
    return False
