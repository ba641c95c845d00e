"""A task's design at other lengths, and the factors that it varies within a participant."""

import numpy as np
import pandas as pd

from choicegym.envs.task import Task
from choicegym.fitting.design.formula import levels_of


def trials_per_block(task: Task) -> int:
    """For given schedules, whose blocks may differ, the mean."""
    if task.even_blocks:
        return task.trials_per_block
    schedules = task.cohort(task.n_orders, np.random.default_rng(0))
    return round(int(schedules.lengths.sum()) / int(schedules.block_starts.sum()))


def with_trials(task: Task, trials: int) -> Task:
    """The task with blocks of this length. Pairs keep their shares, and runs their lengths."""
    return task if trials == trials_per_block(task) else task.with_trials(trials)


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
