"""A sweep's settings as plain JSON, so that a later run can tell whether it is the same sweep."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.model import Model
from choicegym.envs.task import Task

HASH = "#"
MOST_SHOWN = 5
_ABSENT = "not set"


def describe(value: Any) -> Any:
    """`value` in JSON's types, with arrays, tables and a model's rule replaced by hashes."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Model):
        parameters = {parameter.name: parameter for parameter in value.parameters}
        rule = HASH + Kernels(value).fingerprint
        return describe({"name": value.name, "rule": rule, "parameters": parameters})
    if isinstance(value, Task):
        # A task's code cannot be compared, so the runs that it draws stand for it.
        runs = value.cohort(value.n_orders, np.random.default_rng(0))
        drawn = json.dumps(describe([runs.options, runs.blocks, list(runs.arrays())]))
        settings = {
            name: setting
            for name, setting in vars(value).items()
            if name != "_made_with"
            and not isinstance(getattr(type(value), name, None), cached_property)
        }
        return describe(settings | {"name": value.name, "runs": _hash(drawn.encode())})
    if isinstance(value, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(value)
        return _hash(repr(list(frame)).encode() + pd.util.hash_pandas_object(frame).to_numpy().data)
    if isinstance(value, np.ndarray):
        content = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return _hash(repr((value.shape, value.dtype)).encode() + content)
    if isinstance(value, Mapping):
        entries = {**value, **getattr(value, "__dict__", {})}
        return {str(key): describe(inner) for key, inner in entries.items()}
    if isinstance(value, list | tuple | range | pd.Index):
        return [describe(inner) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if dataclasses.is_dataclass(value):
        return {f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, type):
        return value.__name__
    return describe(vars(value))


def _hash(content: bytes) -> str:
    return HASH + hashlib.sha256(content).hexdigest()[:16]


def differences(saved: Any, wanted: Any) -> str:
    """What differs between two descriptions, in words. Empty if nothing does."""
    found = sorted(_differing(saved, wanted, ()), key=lambda text: text.endswith(" differs"))
    more = f"; and {len(found) - MOST_SHOWN} more" if len(found) > MOST_SHOWN else ""
    return "; ".join(found[:MOST_SHOWN]) + more


def _differing(saved: Any, wanted: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        for key in saved | wanted:
            yield from _differing(saved.get(key, _ABSENT), wanted.get(key, _ABSENT), (*path, key))
    elif saved != wanted:
        before, now = (v if isinstance(v, str) else json.dumps(v) for v in (saved, wanted))
        readable = len(before + now) < 100 and HASH not in before + now
        yield ".".join(path) + (f" was {before} and is now {now}" if readable else " differs")
