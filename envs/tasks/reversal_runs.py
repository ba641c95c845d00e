"""How a reversal block divides into runs, in each of which one option is the better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from choicegym.envs.arguments import whole_number
from choicegym.envs.sampling import bounded_partition, try_partitions
from choicegym.support.arrays import Ints

RUN_LENGTHS = MappingProxyType({"low": (30, 40), "high": (15, 20)})
MAX_PARTITION_CELLS = 10_000_000
_FEW_BLOCKS, _MOST_TRIES = 2, 30


@dataclass(frozen=True)
class Runs:
    """The shortest and longest run, and their number in a block."""

    bounds: tuple[int, int]
    count: int | None
    """None: runs follow one another until the block ends, which cuts the last one short."""

    def draw_ends(self, n: int, n_trials: int, rng: np.random.Generator) -> Ints:
        if self.count is not None:
            return bounded_partition(rng, n, n_trials, self.count, self.bounds).cumsum(axis=1)
        enough = math.ceil(n_trials / self.bounds[0])
        lengths = rng.integers(*self.bounds, size=(n, enough), endpoint=True)
        return lengths.cumsum(axis=1).clip(max=n_trials)


def plan_runs(level: str, n_trials: int, bounds: Any, reversals: int | None) -> Runs:
    if bounds is not None and np.shape(bounds) != (2,):
        raise ValueError(f"run_lengths must be (shortest, longest), not {bounds!r}.")
    shortest, longest = RUN_LENGTHS[level] if bounds is None else bounds
    shortest = whole_number("The shortest of run_lengths", shortest)
    longest = whole_number("The longest of run_lengths", longest, low=shortest)
    middle = (shortest + longest) / 2
    if reversals is None:
        count = max(1, round(n_trials / middle))
    else:
        count = whole_number("reversals", reversals, 0, n_trials - 1) + 1
    # Runs that only just fit the block would put the reversals on the same trials every time.
    has_room = abs(n_trials - count * middle) <= count * (longest - shortest) / 4
    if reversals is not None and bounds is None and not has_room:
        # The paper's runs are within a seventh of their middle.
        shortest = max(1, math.floor(n_trials / count * 6 / 7))
        longest = math.ceil(n_trials / count * 8 / 7)
    cells = (count - 1) * (n_trials - count * shortest + 1) * (longest - shortest + 1)
    if reversals is None:
        return Runs((shortest, longest), count if has_room and cells <= 10**6 else None)
    if not count * shortest <= n_trials <= count * longest:
        raise ValueError(
            f"{count} runs of {shortest} to {longest} trials cannot fill a block of {n_trials} "
            f"under {level} volatility. Leave out reversals or run_lengths, and it follows."
        )
    if cells > MAX_PARTITION_CELLS:
        raise ValueError(
            f"A block of {n_trials:,} trials is too long to fix its number of reversals. Leave "
            "out reversals, and give run_lengths."
        )
    return Runs((shortest, longest), count)


def plans_by_run(level: str, n_trials: int, bounds: Any, reversals: Any) -> tuple[list[Runs], Ints]:
    """`plan_runs` where any number may be an array by run: the distinct plans, and each run's."""
    given = [*((None, None) if bounds is None else bounds), reversals]
    drawn = {at: values for at, values in enumerate(given) if isinstance(values, np.ndarray)}
    key = np.zeros(1, np.intp)
    for values in drawn.values():
        key = key * len(values) + np.unique(values, return_inverse=True)[1]
    _, firsts, plan = np.unique(key, return_index=True, return_inverse=True)
    columns = [
        drawn[at][firsts].tolist() if at in drawn else [value] * len(firsts)
        for at, value in enumerate(given)
    ]
    return [_drawn_plan(level, n_trials, *one) for one in zip(*columns, strict=True)], plan


@lru_cache(maxsize=2**14)
def _drawn_plan(level: str, n_trials: int, *numbers: Any) -> Runs:
    *bounds, reversals = (int(x) if isinstance(x, float) and x.is_integer() else x for x in numbers)
    return plan_runs(level, n_trials, None if bounds[0] is None else bounds, reversals)


def draw_planned_ends(
    plans: Sequence[Runs], plan: Ints, n_trials: int, rng: np.random.Generator
) -> Ints:
    """Where the runs end in blocks that each follow one of `plans`. Spare runs are empty."""
    if len(plans) == 1:
        return plans[0].draw_ends(len(plan), n_trials, rng)
    settings = np.array([(runs.count or 0, *runs.bounds) for runs in plans]).T
    count, shortest, longest = settings.take(plan, axis=1)
    most = np.where(count > 0, count, -(-n_trials // shortest)).max()
    ends = np.full((len(plan), most), n_trials)
    if len(free := np.flatnonzero(count == 0)):
        bounds = shortest[free, None], longest[free, None] + 1
        ends[free] = rng.integers(*bounds, (len(free), most)).cumsum(axis=1).clip(max=n_trials)
    # Trying blindly serves every plan at once. The odd block that is left is drawn from its table.
    rows = np.flatnonzero(count)
    for _ in range(_MOST_TRIES):
        if len(rows) <= _FEW_BLOCKS:
            break
        tried, fits = try_partitions(rng, n_trials, count[rows], shortest[rows], longest[rows])
        ends[rows[fits], : len(tried)] = tried.T[fits]
        rows = rows[~fits]
    for one in set(plan[rows].tolist()):
        mine = rows[plan[rows] == one]
        ends[mine, : plans[one].count] = plans[one].draw_ends(len(mine), n_trials, rng)
    return ends
