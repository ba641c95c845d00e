"""A task that plays given schedules: those that a user wrote, or those that people met."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from choicegym.envs.schedules import NONE, Schedules, join, pad_runs
from choicegym.envs.stimuli import assign_stimuli
from choicegym.envs.tables import MAX_OPTIONS, Table, TableReader, split_runs
from choicegym.envs.task import Task
from choicegym.support.arrays import Ints

# What an observer can still infer once the design behind the trials is unknown.
_OBSERVERS = {"reversal runs": "hazard", "dealt payoffs": "counted payoffs"}


class FixedTask(Task):
    """Participant k meets run k of `schedules`, and the runs repeat once all are used.

    Args:
        schedules: A table with a row a trial, and a run for each `participant` if it has them.
        like: The task that they come from, which gives the name, the unit, the default models and
            an observation of the same size where the schedules fit in it.
        participants: A name for each run.
        inputs, option_inputs: The table's columns that are shown with each trial, and with each
            option. Other columns of text are conditions.
    """

    kinds: Schedules

    def __init__(
        self,
        schedules: Schedules | Table,
        *,
        like: Task | None = None,
        participants: Sequence[str] | None = None,
        name: str | None = None,
        inputs: Sequence[str] = (),
        option_inputs: Sequence[str] = (),
    ) -> None:
        if not isinstance(schedules, Schedules):
            schedules, people = _read_table(schedules, like, inputs, option_inputs)
            participants = people if participants is None else participants
        played = schedules.block != NONE
        if played.ndim != 2 or not played.size or not played[:, 0].all():
            raise ValueError("A schedule needs arrays of [participants, trials], and some trials.")
        if (played[:, 1:] > played[:, :-1]).any():
            raise ValueError("A schedule may be padded only at the end of a run.")
        if len(schedules.options) > MAX_OPTIONS:
            raise ValueError(f"A schedule may name at most {MAX_OPTIONS:,} options.")
        if participants is not None and len(participants) != len(schedules):
            raise ValueError(f"{len(participants)} names were given for {len(schedules)} runs.")
        self.schedules: Schedules = schedules
        self.participants = None if participants is None else tuple(participants)
        self.n_orders, self.n_trials = played.shape
        self._codes = np.where(played, played.cumsum().reshape(played.shape) - 1, NONE)
        # The last kind is padding, so that code -1 stands for it.
        self.kinds = join([schedules[played], schedules.blank(1)])
        self.inputs, self.option_inputs = tuple(schedules.inputs), tuple(schedules.option_inputs)
        self.n_stimuli = max(int(self.kinds.stimuli.max()) + 1, like.n_stimuli if like else 2)
        self.deals_stimuli = bool((schedules.stimuli != schedules.offered).any())
        self.name = name or (like.name if like else self.name)
        if like is not None:
            self.unit, self.models, self.population = like.unit, like.models, like.population
            self.win_and_loss, self.one_winner = like.win_and_loss, like.one_winner
            self.domain_payoffs, self.instructions = like.domain_payoffs, like.instructions
            if like.outcome_size:
                ours, theirs = (max(map(abs, task.outcome_range)) for task in (self, like))
                self.outcome_size = like.outcome_size * ours / theirs
            self.observer = _OBSERVERS.get(like.observer or "", like.observer)

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Schedules:
        return self.schedules[numbers % self.n_orders]

    def draw_codes(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        return self._codes[numbers % self.n_orders]

    def next_numbers(self, n: int, n_started: int, rng: np.random.Generator) -> Ints:
        return np.arange(n_started, n_started + n) % self.n_orders

    def for_cohort(self, rng: np.random.Generator, *, shared: bool | None = None) -> Self:
        return self


def _read_table(
    table: Table, like: Task | None, inputs: Sequence[str], option_inputs: Sequence[str]
) -> tuple[Schedules, tuple[str, ...] | None]:
    if not hasattr(table, "keys"):
        raise ValueError(f"A schedule is a DataFrame or a mapping of columns, not {table!r:.60}.")
    tables, people = split_runs(table)
    trials, lengths = TableReader(inputs, option_inputs).read(tables)
    names = trials.blocks["block"]
    if like is not None and set(names) <= set(like.blocks["block"]) and not like.examples.part_of:
        places = [like.blocks["block"].index(name) for name in names]
        theirs = {name: tuple(values[i] for i in places) for name, values in like.blocks.items()}
        trials = replace(trials, blocks=theirs | dict(trials.blocks))
    runs = pad_runs(trials, lengths)
    if like is None and len(trials.options) <= 2 * len(trials.positions):
        return runs, people
    # Labels that are new in each block share the stimuli, which keeps the observation small.
    block = np.cumsum(runs.block_starts[runs.block != NONE]) - 1
    rng = np.random.default_rng(0) if like is not None and like.deals_stimuli else None
    stimuli = assign_stimuli(block, trials.offered, like.n_stimuli if like else 2, rng)
    return pad_runs(replace(trials, stimuli=stimuli), lengths), people
