"""A task's design at other lengths, and the factors that it varies within a participant."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from choicegym.envs.task import BlockTask, Task
from choicegym.envs.tasks.catalogue import ReversalTask, RiskTask
from choicegym.fitting.design.formula import levels_of


def trials_per_block(task: Task) -> int:
    """For given schedules, whose blocks may differ, the mean."""
    if isinstance(task, BlockTask):
        return task.trials_per_block
    schedules = task.cohort(task.n_orders, np.random.default_rng(0))
    return round(int(schedules.lengths.sum()) / int(schedules.block_starts.sum()))


def with_trials(task: Task, trials: int) -> Task:
    """The task with blocks of this length. Pairs keep their shares, and runs their lengths."""
    if trials == trials_per_block(task):
        return task
    if type(task) not in (RiskTask, ReversalTask) or vars(task)["_sequences"] is not None:
        raise ValueError(
            "This task's trials are fixed, so their number cannot change. Leave out trials, or "
            "the task's schedule."
        )
    assert isinstance(task, RiskTask | ReversalTask)
    common: dict[str, Any] = {"trials_per_block": trials, "block_order": task.orders}
    common["schedule"] = "fresh" if type(task).shares_by_default > task.shares_by_default else None
    if isinstance(task, RiskTask):
        options: dict[str, Any] = {label: Counter() for label in task.payoffs}
        for label, (amounts, odds) in task.payoffs.items():
            for amount, chance in zip(amounts * task.unit, odds, strict=True):
                options[label][amount] += chance
        return RiskTask(options=options, pair_counts=task.pair_counts, unit=task.unit, **common)
    # A block that never reverses has no runs to keep.
    stable = {level: 0 for level, runs in task.runs.items() if runs.count == 1}
    return ReversalTask(
        options=task.options,
        payoffs=task.payoffs,
        win_probability=task.win_probability,
        run_lengths={
            level: (trials, trials) if level in stable else runs.bounds
            for level, runs in task.runs.items()
        },
        exact_wins=task.exact_wins,
        **common,
    )


def two_level_factor(task: Task, name: str | None) -> tuple[str, tuple[str, ...]]:
    """The column to test, and its levels in the order that a formula has them."""
    factors = {c: levels_of(pd.Series(at)) for c, at in task.blocks.items() if len(set(at)) == 2}
    if name is None:
        # Several columns may name the one contrast that two blocks make.
        splits = {tuple(pd.factorize(pd.Series(task.blocks[column]))[0]) for column in factors}
        name = next(reversed(factors)) if len(splits) == 1 else None
    if name not in factors:
        named = [column for column in factors if column != "block"] or list(factors)
        raise ValueError(
            "A condition effect needs condition= to name a factor with two levels. This task has "
            f"{' and '.join(named) or 'none'}."
        )
    return name, factors[name]
