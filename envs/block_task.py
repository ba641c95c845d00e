"""Tasks that draw whole blocks for thousands of participants at once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from choicegym.envs.episodes import Episodes
from choicegym.envs.schedules import Schedules
from choicegym.envs.task import Task
from choicegym.support.arrays import Ints

Sharing: TypeAlias = int | Literal["fresh"] | None


class BlockTask(Task, ABC):
    """A task of equally long blocks, drawn independently and met in one of several orders."""

    even_blocks = deals_ahead = True
    shares_by_default: bool
    _code_type: Any = None
    """What `_draw_block` gives for a trial: by default a code into `kinds`."""
    _varied: Collection[str] = ()
    """The arguments that `deal_varied` takes."""
    _unlisting: Collection[str] | None = None
    """The arguments that change the outcomes in `kinds`, or may leave it without a list."""

    def __init__(
        self,
        examples: Schedules,
        orders: Sequence[Sequence[str]],
        trials_per_block: int,
        schedule: Sharing,
    ) -> None:
        self.examples = examples
        self.orders = tuple(tuple(order) for order in orders)
        self.trials_per_block = trials_per_block
        self.n_orders = len(orders)
        self.n_trials = len(orders[0]) * trials_per_block
        self._order_codes: Ints = np.array(
            [[self.blocks["block"].index(block) for block in order] for order in orders]
        )
        if self._code_type is None:
            self.kinds = examples
            self._code_type = np.uint16 if len(examples) <= 2**16 else np.uint32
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

    def with_trials(self, trials_per_block: int) -> Task:
        if self._sequences is not None:
            return super().with_trials(trials_per_block)
        fresh = type(self).shares_by_default > self.shares_by_default
        return self._resized(
            trials_per_block, block_order=self.orders, schedule="fresh" if fresh else None
        )

    @abstractmethod
    def _resized(self, trials_per_block: int, **arguments: Any) -> Task:
        """This design with blocks of this length, and these other arguments."""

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
        vars(task)["shares_by_default"] = shared
        if not shared:
            task._sequences = None
        elif self._sequences is None:
            task._sequences = self._draw_sequences(rng)
        return task

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Schedules:
        return self.expand(self.draw_codes(numbers, rng))

    def deal(self, numbers: Ints, rng: np.random.Generator) -> Episodes:
        return super().deal(numbers, rng)._replace(block_length=self.trials_per_block)

    def varies(self, names: Collection[str]) -> list[str]:
        # A subclass may give the arguments other meanings, so it inherits neither list.
        fresh = self._sequences is None and "schedule" not in names
        return [name for name in vars(type(self)).get("_varied", ()) if fresh and name in names]

    def keeps_list(self, names: Collection[str]) -> bool:
        unlisting = vars(type(self)).get("_unlisting")
        return self.kinds is not None and unlisting is not None and not {*unlisting} & {*names}

    def draw_codes(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        if self._sequences is not None:
            blocks = self._order_codes[numbers % self.n_orders]
            return self._sequences[blocks].reshape(len(numbers), self.n_trials)
        return self._in_batches(
            numbers, lambda block, runs: self._draw_block(block, len(runs), rng), self._code_type
        )

    def _in_batches(self, numbers: Ints, draw: Callable[[int, Ints], Ints], dtype: Any) -> Ints:
        """Whole runs, from `draw(block, runs)`, which gives that kind of block for those runs."""
        blocks = self._order_codes[numbers % self.n_orders].ravel()
        codes = np.empty((len(blocks), self.trials_per_block), dtype)
        # Batches small enough for the cache.
        step = max(1, 2**17 // self.trials_per_block)
        for block in range(len(self.blocks["block"])):
            rows = np.flatnonzero(blocks == block)
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                codes[batch] = draw(block, batch // len(self.orders[0]))
        return codes.reshape(len(numbers), self.n_trials)
