"""A task whose design is drawn afresh for each episode, as `design=` asks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from choicegym.envs.drawn_values import columns_of
from choicegym.envs.episodes import Episodes
from choicegym.envs.schedules import NONE, Schedules, blocks_of, join, stack_runs
from choicegym.envs.tables import ABOUT_PLAY, Table
from choicegym.envs.task import Task
from choicegym.envs.transitions import PLAYED_KEYS, upcoming_keys
from choicegym.support.arrays import Ints

Design: TypeAlias = Callable[[np.random.Generator], Mapping[str, Any]]

_INHERITED = ("name", "inputs", "option_inputs", "n_orders", "unit", "deals_stimuli", "models")


class TaskFamily(Task):
    """`task`, made again for each run with the arguments that `design(rng)` returns.

    `design` is first called `task.n_examples` times, to learn what the family can present.
    """

    def __init__(self, task: Task, design: Design) -> None:
        self.base, self.n_examples = task, task.n_examples
        # Only cloudpickle can send a lambda to another process.
        self._design, self._made_with = CloudpickleWrapper(cast(Any, design)), ((), {})
        rng = np.random.default_rng(0)
        self._sample = [draw_design(design, rng) for _ in range(task.n_examples)]
        names = columns_of(self._sample, self._sample)
        self._member = first = task.remade(**self._sample[0])
        vars(self).update({name: getattr(first, name) for name in _INHERITED})
        self._at_once = first.draws_designs(self._sample[0])
        self._from_tables = type(task).make_run is not Task.make_run
        if self._at_once:
            first.draw_designs(self._sample, np.arange(len(self._sample)), rng)
            for name in ("kinds", "examples", "n_trials", "even_blocks", "trials_per_block"):
                setattr(self, name, getattr(first, name))
        elif not self._from_tables:
            self._learn_from([task.remade(**drawn) for drawn in self._sample], rng)
        taken = {*upcoming_keys(self.n_positions), *PLAYED_KEYS, *ABOUT_PLAY, *self.blocks}
        if clash := sorted({*taken, *self.inputs, "move", "best"} & set(names)):
            raise ValueError(
                f"design draws {clash}, which info or the trial table already has. Rename it."
            )

    @property
    def design(self) -> Design:
        return cast(Design, self._design.fn)

    def make_run(self, rng: np.random.Generator, order: int) -> Table:
        return self.base.remade(**draw_design(self.design, rng)).make_run(rng, order)

    def remade(self, **changes: Any) -> "TaskFamily":
        return TaskFamily(self.base.remade(**changes), self.design)

    def deal(self, numbers: Ints, rng: np.random.Generator) -> Episodes:
        if self.kinds is None:
            return super().deal(numbers, rng)
        designs = list(map(self.design, [rng] * len(numbers)))
        values = columns_of(designs, self._sample)
        return Episodes(self.kinds, self._member.draw_designs(designs, numbers, rng), values)

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Schedules:
        if self._shared_runs is not None:
            return super().draw(numbers, rng)
        designs = list(map(self.design, [rng] * len(numbers)))
        values = columns_of(designs, self._sample)
        if self._at_once:
            codes = self._member.draw_designs(designs, numbers, rng)
            return self._member.expand(codes).with_design(values)
        members = zip((self.base.remade(**one) for one in designs), numbers.tolist(), strict=True)
        if self._from_tables:
            tables = (task.make_run(rng, number % task.n_orders) for task, number in members)
            return self._read_runs(tables, rng).with_design(values)
        runs = [self._run(task, number, rng) for task, number in members]
        if any(run.shown.any() for run in runs) and not self.layout.complete_feedback:
            raise ValueError("No example design had complete feedback. Draw it more often.")
        return stack_runs(runs).with_design(values)

    def _learn_from(self, members: Sequence[Task], rng: np.random.Generator) -> None:
        kinds = (kind for task in members for kind in zip(*task.blocks.values(), strict=True))
        self._kinds = {kind: code for code, kind in enumerate(dict.fromkeys(kinds))}
        self._blocks, self._part_of = blocks_of(tuple(self._member.blocks), list(self._kinds))
        runs = [self._run(task, number, rng) for number, task in enumerate(members)]
        self.examples = join([run[run.block != NONE] for run in runs])
        self.n_trials = max(task.n_trials for task in members)
        self.n_stimuli = self._member.n_stimuli

    def _run(self, task: Task, number: int, rng: np.random.Generator) -> Schedules:
        """One run of a member, in the family's codes for blocks."""
        if _presents(task) != _presents(self._member):
            raise ValueError(
                "Every design needs the same options, inputs and unit, so that they share one "
                f"observation. One has {_presents(task)}, and another {_presents(self._member)}."
            )
        kinds = list(zip(*task.blocks.values(), strict=True))
        if unknown := [kind for kind in kinds if kind not in self._kinds]:
            raise ValueError(
                f"A design has the block {unknown[0]}, which none of the first {self.n_examples} "
                "designs had. Draw it more often."
            )
        run = task.draw(np.array([number]), rng)
        block = np.array([*(self._kinds[kind] for kind in kinds), NONE], np.int32)[run.block]
        return replace(run, block=block, blocks=self._blocks, part_of=self._part_of)


def draw_design(design: Design, rng: np.random.Generator) -> Mapping[str, Any]:
    drawn = design(rng) if callable(design) else None
    if not isinstance(drawn, Mapping):
        raise ValueError(
            "design must be a function from a random generator to the task's arguments, such as "
            "lambda rng: {'win_probability': rng.uniform(0.6, 0.9)}."
        )
    return drawn


def _presents(task: Task) -> tuple[Any, ...]:
    trials = task.examples
    return task.options, trials.positions, *trials.option_inputs, *trials.inputs, task.unit
