"""Running one replicate, the same way in any process, and sending its job there."""

import json
import math
import os
import pickle
import site
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeAlias

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from choicegym.fitting.results.fit_data import VERSION
from choicegym.support.progress import silenced
from choicegym.support.threads import limited_threads

Key: TypeAlias = tuple[Any, ...]
"""Names a replicate with text and numbers."""
Job: TypeAlias = Callable[..., Mapping[str, Any]]
"""Takes a key's parts. Its result's "problems", if any, say why a fit did not converge."""


def run_replicate(job: Job, key: Key, threads: int = 1) -> str:
    """The replicate's line of the checkpoint. Every result passes through this text."""
    record: dict[str, Any] = {"key": key}
    try:
        # BLAS keeps to one thread, since its sums depend on how many it has.
        with (
            _libraries().limit(limits=1),
            limited_threads(threads),
            silenced(),
            warnings.catch_warnings(action="ignore"),
        ):
            record["result"] = job(*key)
    except (MemoryError, OSError, ImportError):
        # The machine's fault, not the replicate's. Saving it would change a resumed sweep.
        raise
    except Exception as error:
        kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
        record["error"] = f"{kind}{error}"
    return json.dumps(_plain(record), separators=(",", ":"), allow_nan=False)


@cache
def _libraries() -> Any:
    # SciPy brings a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        # JSON has no infinity, which an interval may reach. NumPy reads "inf" back.
        return None if math.isnan(value) else str(value)
    return value


def pack(job: Job) -> bytes:
    """The job, with the code of the user's own modules, which a worker may be unable to import."""
    with own_modules_by_value():
        return bytes(cloudpickle.dumps(job))


@contextmanager
def own_modules_by_value() -> Iterator[None]:
    """Have cloudpickle copy what is not from an installed package, and not only name it."""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    registered = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            # PyTorch has modules with made-up files, and a .pth file may add other installations.
            own = file.endswith(".py") and os.path.isabs(file) and not file.startswith(installed)  # noqa: PTH117
            own = own and "site-packages" not in file
            ours = name.partition(".")[0] == "choicegym"
            if own and not ours and name == module.__name__ and name not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def unpack(packed: bytes, version: str) -> Job:
    """On a worker, the job that `pack` made in the process that runs the sweep."""
    if version != VERSION:
        raise ValueError(f"A worker has choicegym {VERSION}, but this sweep needs {version}.")
    job: Job = pickle.loads(packed)
    return job
