"""Someone else's agent, made ready for each episode: no memory of the last, and its own chance."""

import inspect
import io
import pickle
import random
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from choicegym.studies.sweeps.job import own_modules_by_value
from choicegym.support.seeding import seed_globals

# A longer container holds data, such as a replay buffer, and is not searched to its end.
MOST_ITEMS = 200


class Fresh:
    """Calling it with a seed gives the agent as it should start an episode.

    `carries_over` says why an agent could not be copied, and so may remember.
    """

    def __init__(self, agent: Any) -> None:
        self._agent, self._shared, self.carries_over = agent, list[Any](), ""
        self._saved: bytes | None = None
        if not isinstance(agent, type) and not hasattr(agent, "reset"):
            try:
                self._saved = self._save(agent)
            except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
                self.carries_over = str(error)

    def __call__(self, seed: int) -> Any:
        seed_globals(seed)
        agent = self._agent
        if isinstance(agent, type):
            agent = agent()
        elif self._saved is not None:
            unpickler = _Unpickler(io.BytesIO(self._saved))
            unpickler.shared = self._shared
            agent = unpickler.load()
        elif hasattr(agent, "reset"):
            reseed(agent, seed + 1)
            agent.reset()
        # Last, since a constructor or a reset may seed anything with a constant.
        reseed(agent, seed + 2)
        return agent

    def _save(self, agent: Any) -> bytes:
        """With its closures, defaults and globals, which `deepcopy` would share."""
        shared, saved = self._shared, io.BytesIO()

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: Any) -> int | None:
                if not isinstance(value, type | ModuleType | io.TextIOBase):
                    return None
                shared.append(value)
                return len(shared) - 1

        with own_modules_by_value():
            Pickler(saved).dump(agent)
        return saved.getvalue()


class _Unpickler(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, number: int) -> Any:
        return self.shared[number]


def reseed(agent: Any, seed: int) -> None:
    """Seed the global generators, and each that the agent holds."""
    rng, torch = np.random.default_rng(seed), sys.modules.get("torch")
    seed_globals(int(rng.integers(2**63)))
    for held in _reachable(agent):
        if isinstance(held, np.random.Generator):
            held.bit_generator.state = type(held.bit_generator)(int(rng.integers(2**63))).state
        elif isinstance(held, np.random.RandomState | random.Random):
            held.seed(int(rng.integers(2**32)))
        elif torch and isinstance(held, torch.Generator):
            held.manual_seed(int(rng.integers(2**63)))


def _reachable(root: Any) -> Iterator[Any]:
    waiting, seen = [root], {}
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not isinstance(value, type | ModuleType | str | float | int):
            seen[id(value)] = value
            yield value
            waiting.extend(islice(_parts(value), MOST_ITEMS))


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        yield from (value.__defaults__, value.__kwdefaults__)
        yield from (_contents(cell) for cell in value.__closure__ or ())
        named = (value.__globals__.get(name) for name in value.__code__.co_names)
        # The functions of other modules are libraries, and no part of the agent.
        yield from (
            x for x in named if not inspect.isfunction(x) or x.__module__ == value.__module__
        )
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif inspect.ismethod(value) or inspect.isbuiltin(value):
        yield value.__self__
    elif isinstance(value, Mapping):
        yield from value.values()
    elif isinstance(value, list | tuple):
        yield from value
    yield from getattr(value, "__dict__", {}).values()


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
