"""A task whose design is drawn afresh for each episode, as `design=` asks.

Making a task costs as much as thousands of vector steps. So the arguments are of two sorts. Those
that the task `varies` reach it as arrays by run. The others are a design's form: the runs of one
form are drawn together, by one member of the family that is kept for next time.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from choicegym.envs.drawn_values import columns_of, fingerprint, gatherer, only_runs
from choicegym.envs.episodes import Episodes, join_episodes
from choicegym.envs.schedules import NONE, Schedules, blocks_of, join
from choicegym.envs.tables import ABOUT_PLAY, Table
from choicegym.envs.task import Task
from choicegym.envs.tasks.catalogue import as_task
from choicegym.envs.transitions import PLAYED_KEYS, upcoming_keys
from choicegym.support.arrays import Ints

Design: TypeAlias = Callable[[np.random.Generator], Mapping[str, Any]]

_INHERITED = (
    *("name", "instructions", "inputs", "option_inputs"),
    *("n_orders", "unit", "deals_stimuli", "models"),
)
_KEPT_MEMBERS = 512


class TaskFamily(Task):
    """`task`, made again for each run with the arguments that `design(rng)` returns.

    `design` is first called `task.n_examples` times, to learn what the family can present.
    """

    def __init__(self, task: Task | str, design: Design) -> None:
        task = as_task(task)
        if isinstance(task, TaskFamily):
            design = _both(task.design, design)
            task = task.base
        self.base: Task = task
        self.n_examples = task.n_examples
        # Only cloudpickle can send a lambda or a closure to another process.
        self._design, self._made_with = CloudpickleWrapper(cast(Any, design)), ((), {})
        rng = np.random.default_rng(0)
        sample = [dict(draw_design(design, rng)) for _ in range(task.n_examples)]
        self._gather = CloudpickleWrapper(cast(Any, gatherer(sample)))
        names = columns_of(self._gathered(sample))
        self._first = task.remade(**sample[0])
        vars(self).update({name: getattr(self._first, name) for name in _INHERITED})
        self._from_tables = type(task).make_run is not Task.make_run
        if not self._from_tables:
            self._learn_from(sample, rng)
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
        if self._from_tables:
            return super().deal(numbers, rng)
        return self._deal(self._designs(len(numbers), rng), numbers, rng)

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Schedules:
        if self._shared_runs is not None:
            return super().draw(numbers, rng)
        if not self._from_tables:
            return self.deal(numbers, rng).runs()
        designs = self._designs(len(numbers), rng)
        values = columns_of(self._gathered(designs))
        members = zip((self.base.remade(**one) for one in designs), numbers.tolist(), strict=True)
        tables = (task.make_run(rng, number % task.n_orders) for task, number in members)
        return self._read_runs(tables, rng).with_design(values)

    def _designs(self, n: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        # Copies, since a function may fill in the same dict each time.
        return list(map(dict, map(self.design, [rng] * n)))

    def _gathered(self, designs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return cast(dict[str, Any], cast(Any, self._gather.fn)(designs))

    def _learn_from(self, sample: Sequence[Mapping[str, Any]], rng: np.random.Generator) -> None:
        first, gathered = self._first, self._gathered(sample)
        self._varied = [
            name
            for name in first.varies(gathered)
            if all(column.dtype != object for column in columns_of(gathered[name]).values())
        ]
        self._form = [name for name in gathered if name not in self._varied]
        self._members: dict[Hashable, Task] = {}
        members = [self.base.remade(**drawn) for drawn in sample]
        kinds = (kind for task in members for kind in zip(*task.blocks.values(), strict=True))
        self._codes = {kind: code for code, kind in enumerate(dict.fromkeys(kinds))}
        self._blocks, self._part_of = blocks_of(tuple(first.blocks), list(self._codes))
        self._complete_feedback = any(task.layout.complete_feedback for task in members)
        self.n_trials = max(task.n_trials for task in members)
        self.n_orders = math.lcm(*(task.n_orders for task in members))
        if first.even_blocks and not self._form:
            self.even_blocks, self.trials_per_block = True, first.trials_per_block
        self.n_stimuli, self.deals_ahead = first.n_stimuli, first.deals_ahead

        self._list = _SharedList() if first.keeps_list(self._form) else None
        episodes = self._deal(sample, np.arange(len(sample)), rng)
        if self._list is not None and 2 * len(self._list.starts) > len(sample):
            # It would grow with most episodes.
            self._list = None
        self.kinds = None if self._list is None else episodes.trials
        self.bounded = self._list is not None and episodes.amounts is None
        runs = replace(episodes.runs(), design={})
        self.examples = episodes.trials if self.bounded else runs[runs.block != NONE]

    def _deal(
        self, designs: Sequence[Mapping[str, Any]], numbers: Ints, rng: np.random.Generator
    ) -> Episodes:
        gathered = self._gathered(designs)
        varied = {name: gathered[name] for name in self._varied}
        parts, order = [], []
        for member, runs in self._by_form(designs):
            episodes = member.deal_varied(only_runs(varied, runs), numbers[runs], rng)
            if self._list is None:
                episodes = Episodes.of(episodes.runs()) if episodes.listed else episodes
                parts.append(episodes._replace(trials=self._recoded(episodes.trials)))
            else:
                parts.append(self._list.take_in(episodes, self._recoded))
            order.append(runs)
        joined = join_episodes(parts)
        if len(parts) > 1:
            joined = joined.only(np.concatenate(order).argsort())
        return joined._replace(design=columns_of(gathered))

    def _by_form(self, designs: Sequence[Mapping[str, Any]]) -> Iterator[tuple[Task, Ints]]:
        """A member for each form among the designs, with its runs."""
        if not self._form:
            yield self._first, np.arange(len(designs))
            return
        runs_of = defaultdict(list)
        prints = ([fingerprint(drawn[name]) for drawn in designs] for name in self._form)
        for run, form in enumerate(zip(*prints, strict=True)):
            runs_of[form].append(run)
        for form, runs in runs_of.items():
            member = self._members.get(form) or self._make_member(designs[runs[0]])
            if len(self._members) < _KEPT_MEMBERS:
                self._members[form] = member
            yield member, np.array(runs)

    def _make_member(self, drawn: Mapping[str, Any]) -> Task:
        task = self.base.remade(**drawn)
        if _presents(task) != _presents(self._first):
            raise ValueError(
                "Every design needs the same options, inputs and unit, so that they share one "
                f"observation. One has {_presents(task)}, and another {_presents(self._first)}."
            )
        if task.layout.complete_feedback and not self._complete_feedback:
            raise ValueError("No example design had complete feedback. Draw it more often.")
        return task

    def _recoded(self, trials: Schedules) -> Schedules:
        """A member's trials, in the family's codes for blocks."""
        kinds = list(zip(*trials.blocks.values(), strict=True))
        if unknown := [kind for kind in kinds if kind not in self._codes]:
            raise ValueError(
                f"A design has the block {unknown[0]}, which none of the first {self.n_examples} "
                "designs had. Draw it more often."
            )
        block = np.array([*(self._codes[kind] for kind in kinds), NONE], np.int32)[trials.block]
        return replace(trials, block=block, blocks=self._blocks, part_of=self._part_of)


class _SharedList:
    """The members' distinct lists of kinds, end to end."""

    _whole: Schedules

    def __init__(self) -> None:
        self.starts: dict[bytes, int] = {}

    def take_in(self, episodes: Episodes, recode: Callable[[Schedules], Schedules]) -> Episodes:
        """A member's episodes, as codes into the whole list."""
        kinds, codes = episodes.trials, episodes.codes
        if kinds.digest not in self.starts:
            self._whole = join([self._whole, recode(kinds)]) if self.starts else recode(kinds)
            self.starts[kinds.digest] = len(self._whole) - len(kinds)
        if start := self.starts[kinds.digest]:
            codes = np.add(codes, start, dtype=np.int32)
        return episodes._replace(trials=self._whole, codes=codes)


def draw_design(design: Design, rng: np.random.Generator) -> Mapping[str, Any]:
    drawn = design(rng) if callable(design) else None
    if not isinstance(drawn, Mapping):
        raise ValueError(
            "design must be a function from a random generator to the task's arguments, such as "
            "lambda rng: {'win_probability': rng.uniform(0.6, 0.9)}."
        )
    return drawn


def _both(first: Design, second: Design) -> Design:
    return lambda rng: {**draw_design(first, rng), **draw_design(second, rng)}


def _presents(task: Task) -> tuple[Any, ...]:
    trials = task.examples
    return task.options, trials.positions, *trials.option_inputs, *trials.inputs, task.unit
