"""A task: the runs that participants meet, and all that the rest of choicegym asks about them."""

import copy
import inspect
from abc import ABCMeta
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from choicegym.envs.arguments import whole_number
from choicegym.envs.episodes import Episodes
from choicegym.envs.observation import Layout
from choicegym.envs.schedules import NONE, Blocks, Schedules, pad_runs
from choicegym.envs.stimuli import MAX_STIMULI, assign_stimuli
from choicegym.envs.tables import Table, TableReader
from choicegym.support.arrays import Floats, Ints
from choicegym.support.columns import TASK_COLUMNS

Distribution: TypeAlias = tuple[Floats, Floats]
"""Outcomes and their probabilities."""

# Entry points by name, since the environments import this module.
_SPEC = EnvSpec(
    "choicegym/Task-v0",
    entry_point="choicegym.envs.designed:DesignedEnv",
    vector_entry_point="choicegym.envs.designed:DesignedVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)


class _NotesLaterSettings(ABCMeta):
    def __call__(cls, *positional: Any, **named: Any) -> Any:
        task = super().__call__(*positional, **named)
        vars(task)["_set_later"] = {}
        return task


class Task(metaclass=_NotesLaterSettings):
    """Subclass it and write `make_run`. docs/tasks.md has an example, and lists the attributes."""

    name: str = "custom"
    instructions: str = ""
    """What a participant is told about this task, beyond that they choose and win points."""
    inputs: Sequence[str] = ()
    """The columns of a run that are shown with each trial."""
    option_inputs: Sequence[str] = ()
    """Those that are shown with each option."""
    n_orders: int = 1
    """Participant k meets order k mod `n_orders`."""
    trials_per_block: int
    even_blocks: bool = False
    """Whether every run has `n_trials` trials, in blocks of `trials_per_block`."""
    unit: float = 1.0
    """The amount, such as yen, that an outcome of 1 stands for."""
    outcome_size: float | None = None
    """The outcome that default populations take as 1. By default, the mean size of those not 0."""
    deals_stimuli: bool = False
    """Whether each block deals stimuli to its options at random, so that labels do not show."""
    n_examples: int = 30
    """How many runs are drawn to learn the task's options, conditions and length."""
    participants: tuple[str, ...] | None = None
    """The IDs of the people whose runs these are, if any."""

    models: tuple[str, ...] = ("rw",)
    """The models to compare by default. The last is the one to use where one is needed."""
    population: str | None = None
    """The named population that is calibrated to this task's paper."""
    study: str | None = None
    """The paper whose participants met this very design, and whose figures therefore apply."""
    observer: str | None = None
    """The ideal observer that fits: a key of `agents.reference.observers.OBSERVERS`."""
    outcome_coding: str | None = None
    """How `read_trials` puts logged outcomes in model units: "wins" or "signed amounts"."""
    win_and_loss: tuple[float, float] | None = None
    """The two outcomes, where each is a win or a loss, times any magnitude."""
    one_winner: bool = False
    """Whether exactly one option wins each trial, so that unchosen outcomes follow."""
    domain_payoffs: Mapping[str, Mapping[str, Distribution]] | None = None
    """Where options keep their payoffs: "gain" and "loss" -> option -> its outcomes."""

    kinds: Schedules | None = None
    """Every distinct trial, if the task can list them. `draw_codes` then draws runs cheaply."""
    deals_ahead: bool = False
    """Whether runs are so much cheaper in bulk that a vector environment should draw some early."""
    _shared_runs: Schedules | None = None
    _made_with: tuple[tuple[Any, ...], dict[str, Any]]
    _set_later: dict[str, Any] | None = None
    """The attributes that were set once the task was made, which `remade` must keep."""

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        task = super().__new__(cls)
        task._made_with = positional, named
        return task

    def __init__(self, **settings: Any) -> None:
        """Each setting replaces the class's attribute of that name."""
        if unknown := [name for name in settings if not hasattr(type(self), name)]:
            raise TypeError(f"{type(self).__name__} has no setting {', '.join(unknown)}.")
        vars(self).update(settings)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_example_runs" in vars(self) and hasattr(type(self), name) and name[0] != "_":
            raise ValueError(
                f"{name} cannot change once the task has been used. Make another, as in "
                f"task.remade({name}=...)."
            )
        if self._set_later is not None and name[0] != "_":
            self._set_later = self._set_later | {name: value}
        super().__setattr__(name, value)

    def remade(self, **changes: Any) -> "Task":
        """The task made again, with these arguments changed."""
        positional, named = self._made_with
        if positional:
            names = inspect.signature(self.__init__).parameters  # type: ignore[misc]
            named = dict(zip(names, positional, strict=False)) | named
        task = type(self)(**named | changes)
        for name, value in (self._set_later or {}).items():
            if name not in changes:
                setattr(task, name, value)
        return task

    def make_run(self, rng: np.random.Generator, order: int) -> Table:
        """One run as a table, a row a trial. `order` counts from 0 to `n_orders` - 1."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method make_run(self, rng, order) that returns one "
            "run's trials. For trials that are already written out, use FixedTask(table)."
        )

    @cached_property
    def examples(self) -> Schedules:
        """Trials on one axis that show what the task can present: all of them, or a sample."""
        return self._example_runs[0] if self.kinds is None else self.kinds

    @cached_property
    def bounded(self) -> bool:
        """Whether `examples` holds every outcome and input that the task can present."""
        return self.kinds is not None

    @cached_property
    def n_trials(self) -> int:
        """The length of the longest run, in `examples`."""
        return int(self._example_runs[1].max())

    @cached_property
    def n_stimuli(self) -> int:
        if len(self.options) > MAX_STIMULI:
            raise ValueError(f"A task may have at most {MAX_STIMULI:,} options.")
        return len(self.options)

    @property
    def options(self) -> tuple[str, ...]:
        return self.examples.options

    @property
    def blocks(self) -> Blocks:
        return self.examples.blocks

    @property
    def n_positions(self) -> int:
        """The most options on offer at once, which is the number of actions."""
        return len(self.examples.positions)

    @property
    def conditions(self) -> tuple[str, ...]:
        """The columns of `blocks` to group results by, unless the user says."""
        varied = [name for name, at in self.blocks.items() if name != "block" and len(set(at)) > 1]
        return tuple(name for name in reversed(TASK_COLUMNS) if name in varied)

    @cached_property
    def layout(self) -> Layout:
        trials = self.examples
        inputs = tuple(trials.option_inputs), tuple(trials.inputs)
        return Layout(self.n_stimuli, self.n_positions, *inputs, bool(trials.shown.any()))

    @cached_property
    def outcome_range(self) -> tuple[float, float]:
        """The least and the most that an option pays, in `examples`."""
        paid = self.examples.outcomes[self.examples.offered != NONE]
        return float(paid.min()), float(paid.max())

    def make_env(self, **arguments: Any) -> gym.Env[Any, Any]:
        """The task's environment. It takes `design`, `render_mode` and the rest of `gym.make`'s."""
        return gym.make(_SPEC, task=self, **arguments)

    def make_vec(self, num_envs: int = 1, **arguments: Any) -> gym.vector.VectorEnv[Any, Any, Any]:
        """Its native vector environment. It also takes `autoreset_mode`."""
        return gym.make_vec(_SPEC, num_envs, task=self, **arguments)

    def with_trials(self, trials_per_block: int) -> "Task":
        """The same design with blocks of this length, for a power analysis."""
        raise ValueError(
            "This task's trials are fixed, so their number cannot change. Leave out trials, or "
            "the task's schedule. A task of your own can define with_trials."
        )

    def relabelled(self, roles: Mapping[str, str]) -> "Task":
        """The task in a table's own labels, given the option of ours that each one plays."""
        return self

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Schedules:
        """The runs of the participants with these numbers."""
        orders = numbers % self.n_orders
        if self._shared_runs is not None:
            return self._shared_runs[orders]
        return self._read_runs((self.make_run(rng, order) for order in orders.tolist()), rng)

    def deal(self, numbers: Ints, rng: np.random.Generator) -> Episodes:
        """`draw` as the environments take it: codes into `kinds`, where the task lists those."""
        if self.kinds is None:
            return Episodes.of(self.draw(numbers, rng))
        return Episodes(self.kinds, self.draw_codes(numbers, rng), {}, listed=True)

    def draw_codes(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        """`draw`, as [participant, trial] codes into `kinds`. Padding is -1."""
        raise NotImplementedError

    def varies(self, names: Collection[str]) -> list[str]:
        """Those of a design's arguments that `deal_varied` takes as arrays by run."""
        return []

    def keeps_list(self, names: Collection[str]) -> bool:
        """Whether it lists `kinds`, among few amounts, whatever these arguments are."""
        return False

    def deal_varied(
        self, varied: Mapping[str, Any], numbers: Ints, rng: np.random.Generator
    ) -> Episodes:
        """`deal` with other arguments for each run, without making a task for each.

        `varied` has the shape of the arguments, with an array by run in place of each number.
        """
        return self.deal(numbers, rng)

    def expand(self, codes: Ints) -> Schedules:
        """The schedules that these codes stand for."""
        kinds = self.examples
        runs = kinds.map(lambda array: np.empty(codes.shape + array.shape[1:], array.dtype))
        pairs = list(zip(kinds.arrays(), runs.arrays(), strict=True))
        # A few rows at a time, so that the widened codes stay in the cache for all the arrays.
        step = max(1, 2**15 // max(1, codes.shape[1]))
        for start in range(0, len(codes), step):
            rows = slice(start, start + step)
            index = codes[rows].astype(np.intp)
            for listed, array in pairs:
                listed.take(index, axis=0, out=array[rows], mode="wrap")
        return runs

    def people(self, numbers: Iterable[int]) -> list[str] | None:
        """The IDs of these participants, if the runs are those of people."""
        return [self.participants[number] for number in numbers] if self.participants else None

    def next_numbers(self, n: int, n_started: int, rng: np.random.Generator) -> Ints:
        """The participants whom an environment plays next, after `n_started` episodes."""
        # Taking the orders in turn would let the count of episodes give the condition away.
        return rng.integers(self.n_orders, size=n)

    def for_cohort(self, rng: np.random.Generator, *, shared: bool | None = None) -> Self:
        """This task with its shared sequences, if any, drawn now.

        Every `cohort` of the result meets the same ones, so a large cohort can come in chunks.
        """
        if not shared or self._shared_runs is not None:
            return self
        task = copy.copy(self)
        vars(task)["_shared_runs"] = self.draw(np.arange(self.n_orders), rng)
        return task

    def cohort(
        self, n: int, rng: np.random.Generator, *, shared: bool | None = None, first: int = 0
    ) -> Schedules:
        """Schedules for participants `first` to `first + n - 1`, counterbalanced in block order.

        With `shared`, all meet one sequence in each kind of block. None is the task's default.
        """
        numbers = np.arange(first, first + whole_number("n", n, high=10**8))
        return self.for_cohort(rng, shared=shared).draw(numbers, rng)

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

    def _read_runs(self, tables: Iterable[Table], rng: np.random.Generator) -> Schedules:
        reader = TableReader(self.inputs, self.option_inputs, known=self.examples)
        trials, lengths = reader.read(tables)
        if trials.shown.any() and not self.layout.complete_feedback:
            raise ValueError("No example run had forgone_shown. Raise the task's n_examples.")
        runs = pad_runs(trials, lengths)
        if not self.deals_stimuli:
            return runs
        block = np.cumsum(runs.block_starts[runs.block != NONE]) - 1
        stimuli = assign_stimuli(block, trials.offered, self.n_stimuli, rng)
        return pad_runs(replace(trials, stimuli=stimuli), lengths)

    @cached_property
    def _example_runs(self) -> tuple[Schedules, Ints]:
        rng, n_orders = np.random.default_rng(0), whole_number("n_orders", self.n_orders)
        count = max(whole_number("n_examples", self.n_examples), n_orders)
        tables = [self.make_run(rng, number % n_orders) for number in range(count)]
        reader = TableReader(self.inputs, self.option_inputs)
        runs = reader.read(tables)
        if unread := reader.unread(tables[0]):
            raise ValueError(
                f"make_run gives {unread}, which would go unused. Name what participants see in "
                "the task's inputs or option_inputs, and write conditions as text."
            )
        return runs
