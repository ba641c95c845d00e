"""Compiled kernels for a model, kept on disk under a hash of what they compute."""

import hashlib
import importlib.util
import os
import sys
import threading
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from choicegym.agents.compiler import sources
from choicegym.agents.compiler.jit import PRIMITIVES
from choicegym.agents.compiler.tracing import trace, with_gradient
from choicegym.agents.model import Model
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.files import atomic_path

_loading = threading.Lock()


class Kernels:
    """Each kernel is compiled, or loaded from the cache, when first used.

    The rule is read afresh for each instance, so that no edit to it, to a helper that it calls or
    to a constant that it reads can leave stale code running.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.rule = trace(model)
        self.fields = len(self.rule.start)
        self._play_source = sources.play_source(self.rule)

    @property
    def fingerprint(self) -> str:
        """Identifies the arithmetic of the rule, however it is spelled or named."""
        rule = self.rule
        results = [rule.start, rule.preference, rule.chosen, rule.other, rule.idle]
        needed = rule.graph.needed_for(node for nodes in results for node in nodes)
        nodes = [(node, rule.graph.nodes[node]) for node in needed]
        return hashlib.sha256(repr((results, nodes)).encode()).hexdigest()[:16]

    @cached_property
    def score_address(self) -> int:
        return int(_load(sources.score_source(self.rule)).address)

    def gradient(self, slots: int) -> tuple[int, int]:
        """The gradient kernel's address, and the fields of state that it keeps for each option."""
        rule = with_gradient(trace(self.model))
        return int(_load(sources.gradient_source(rule, slots)).address), len(rule.start)

    def play(
        self,
        block_starts: Ints,
        values: Floats,
        offers: tuple[Ints, Ints],
        payoffs: tuple[Floats, Floats],
        draws: Floats,
        *,
        record: bool = False,
    ) -> tuple[Bools, Floats]:
        """Whether each trial went right, and the record; see `sources.play_source`.

        `values` holds natural-scale parameters by block. `offers` and `payoffs` are left and right.
        """
        chose_right = np.empty(len(draws), dtype=bool)
        records = np.empty((len(draws) if record else 0, 2 + 2 * self.fields))
        failed = _load(self._play_source)(
            _fixed(block_starts, np.int64),
            _fixed(values, np.float64),
            int(max(side.max(initial=0) for side in offers)) + 1,
            *(_fixed(side, np.int16) for side in offers),
            *(_fixed(side, np.float64) for side in (*payoffs, draws)),
            chose_right,
            records,
        )
        if failed >= 0:
            block = np.searchsorted(block_starts, failed, side="right") - 1
            given = dict(zip(self.model.parameter_names, values[block].tolist(), strict=True))
            raise ValueError(f"{self.model.name}'s preference is not a number with {given}.")
        return chose_right, records


def _fixed(array: Any, dtype: Any) -> Any:
    """One array type for Numba whatever was passed, so that a kernel compiles once."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def cache_folder() -> Path:
    return Path(os.environ.get("CHOICEGYM_CACHE") or user_cache_path("choicegym"))


@cache
def _load(source: str) -> Any:
    name = "choicegym_kernel_" + hashlib.sha256(source.encode() + PRIMITIVES).hexdigest()[:24]
    path = cache_folder() / "kernels" / f"{name}.py"
    with _loading:
        if name not in sys.modules:
            if not path.exists() or path.read_text() != source:
                _write(path, source)
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec is not None and spec.loader is not None
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name].kernel


def _write(path: Path, source: str) -> None:
    try:
        with atomic_path(path, overwrite=True) as scratch:
            scratch.write_text(source)
    except OSError as error:
        raise OSError(
            f"Cannot keep compiled models in {path.parent}: {error}. "
            "Set CHOICEGYM_CACHE to a folder that you can write to."
        ) from error
