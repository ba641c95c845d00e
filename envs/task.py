"""A task's design, apart from the environments that play it.

A task lists every distinct trial that it can present once, in `kinds`. A run is then a row of
codes into that list, which is cheap to draw and to step through, and `expand` spells it out.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE, TRIAL_FIELDS, Blocks, Schedules
from choicegym.support.arrays import Ints

Sharing: TypeAlias = int | Literal["fresh"] | None


class Task(ABC):
    """Draws the runs that participants meet."""

    name: str
    kinds: Schedules
    """Every distinct trial, in arrays of one dimension."""
    n_stimuli: int
    n_trials: int
    """The length of the longest run."""
    n_orders: int
    """Participant k meets order k mod `n_orders`."""
    unit: float = 1.0
    """The amount, such as yen, that an outcome of 1 stands for."""
    participants: tuple[str, ...] | None = None
    """The IDs of the people whose runs these are, if any."""

    @property
    def options(self) -> tuple[str, ...]:
        return self.kinds.options

    @property
    def blocks(self) -> Blocks:
        return self.kinds.blocks

    @abstractmethod
    def draw(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        """Codes into `kinds`, of shape [participants, trials], for these participant numbers."""

    @abstractmethod
    def lengths(self, numbers: Ints) -> Ints:
        """The number of trials that each of these participants plays."""

    @abstractmethod
    def next_numbers(self, n: int, n_started: int, rng: np.random.Generator) -> Ints:
        """The participants whom an environment plays next, after `n_started` episodes."""

    def for_cohort(self, rng: np.random.Generator, *, shared: bool | None = None) -> Self:
        """This task with its shared sequences, if any, drawn now.

        Every `cohort` of the result meets the same ones, so a large cohort can come in chunks.
        """
        return self

    def cohort(
        self, n: int, rng: np.random.Generator, *, shared: bool | None = None, first: int = 0
    ) -> Schedules:
        """Schedules for participants `first` to `first + n - 1`, counterbalanced in block order.

        With `shared`, all meet one sequence in each kind of block. None is the task's default.
        """
        numbers = np.arange(first, first + whole_number("n", n, high=10**8))
        return self.expand(self.for_cohort(rng, shared=shared).draw(numbers, rng))

    def expand(self, codes: Ints) -> Schedules:
        """The schedules that these codes stand for."""
        arrays: dict[str, Any] = {
            name: np.empty(codes.shape, getattr(self.kinds, name).dtype) for name in TRIAL_FIELDS
        }
        # A few rows at a time, so that the widened codes stay in the cache for all the fields.
        step = max(1, 2**15 // max(1, codes.shape[1]))
        for start in range(0, len(codes), step):
            rows = slice(start, start + step)
            index = codes[rows].astype(np.intp)
            for name, array in arrays.items():
                getattr(self.kinds, name).take(index, out=array[rows], mode="wrap")
        return replace(self.kinds, **arrays)

    def read_conditions(self, info: Mapping[str, Any]) -> dict[str, str]:
        """The labels of the upcoming trial, from the `info` that came with its observation.

        After the last trial there are none. Labels given by hand, as {"domain": "gain"}, pass.
        """
        if "block_code" not in info:
            if labels := {name: str(info[name]) for name in self.blocks if name in info}:
                return labels
            raise ValueError(
                "info has no 'block_code'. Pass the info that reset or step returned with the "
                "observation."
            )
        code = int(info["block_code"])
        return {name: values[code] for name, values in self.blocks.items() if code != NONE}


class BlockTask(Task):
    """A task of equally long blocks, drawn independently and met in one of several orders."""

    shares_by_default: bool

    def __init__(
        self,
        kinds: Schedules,
        orders: Sequence[Sequence[str]],
        trials_per_block: int,
        schedule: Sharing,
    ) -> None:
        self.kinds = kinds
        self.orders = tuple(tuple(order) for order in orders)
        self.trials_per_block = trials_per_block
        self.n_stimuli = len(kinds.options)
        self.n_orders = len(orders)
        self.n_trials = len(orders[0]) * trials_per_block
        self._order_codes: Ints = np.array(
            [[self.blocks["block"].index(block) for block in order] for order in orders]
        )
        self._code_type: type[np.integer[Any]] = np.uint16 if len(kinds) <= 2**16 else np.uint32
        self._sequences: Ints | None = None
        if isinstance(schedule, str) and schedule == "fresh":
            self.shares_by_default = False
        elif isinstance(schedule, Integral) and not isinstance(schedule, bool) and schedule >= 0:
            self._sequences = self._draw_sequences(np.random.default_rng(int(schedule)))
        elif schedule is not None:
            raise ValueError(
                f"schedule must be a seed from 0 or 'fresh', not {schedule!r:.60}. gym.make and "
                "FixedTask also take the trials themselves."
            )

    @abstractmethod
    def _draw_block(self, block: int, n: int, rng: np.random.Generator) -> Ints:
        """Codes of shape [n, trials_per_block] for n independent blocks of one kind."""

    def _draw_sequences(self, rng: np.random.Generator) -> Ints:
        blocks = range(len(self.blocks["block"]))
        sequences = [self._draw_block(block, 1, rng) for block in blocks]
        return np.concatenate(sequences).astype(self._code_type)

    def for_cohort(self, rng: np.random.Generator, *, shared: bool | None = None) -> Self:
        if shared is None:
            shared = self.shares_by_default or self._sequences is not None
        task = copy.copy(self)
        task.shares_by_default = shared
        if not shared:
            task._sequences = None
        elif self._sequences is None:
            task._sequences = self._draw_sequences(rng)
        return task

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        blocks = self._order_codes[numbers % self.n_orders].ravel()
        if self._sequences is not None:
            return self._sequences[blocks].reshape(len(numbers), self.n_trials)
        codes = np.empty((len(blocks), self.trials_per_block), self._code_type)
        # Batches small enough for the cache.
        step = max(1, 2**17 // self.trials_per_block)
        for block in range(len(self.blocks["block"])):
            rows = np.flatnonzero(blocks == block)
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                codes[batch] = self._draw_block(block, len(batch), rng)
        return codes.reshape(len(numbers), self.n_trials)

    def lengths(self, numbers: Ints) -> Ints:
        return np.full(len(numbers), self.n_trials)

    def next_numbers(self, n: int, n_started: int, rng: np.random.Generator) -> Ints:
        # Taking the orders in turn would let the count of episodes give the condition away.
        return rng.integers(self.n_orders, size=n)
