"""Compiled kernels, kept on disk under a hash of their source."""

import hashlib
import os
import sys
import types
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from choicegym.agents.compiler.jit import PRIMITIVES
from choicegym.support.files import atomic_path


def cache_folder() -> Path:
    return Path(os.environ.get("CHOICEGYM_CACHE") or user_cache_path("choicegym"))


@cache
def load(source: str) -> Any:
    """The function `kernel` that `source` defines. Numba caches only code that is in a file."""
    text = source.encode()
    name = "choicegym_kernel_" + hashlib.sha256(text + PRIMITIVES).hexdigest()[:24]
    path = cache_folder() / "kernels" / f"{name}.py"
    try:
        if not path.exists() or path.read_bytes() != text:
            with atomic_path(path, overwrite=True) as scratch:
                scratch.write_bytes(text)
    except OSError as error:
        raise OSError(
            f"Cannot keep compiled models in {path.parent}: {error}. "
            "Set CHOICEGYM_CACHE to a folder that you can write to."
        ) from error
    sys.modules[name] = module = types.ModuleType(name)
    exec(compile(source, path, "exec"), vars(module))
    return module.kernel
