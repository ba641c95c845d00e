"""The reversal task of McCoy & Lawson (2025), doi 10.1371/journal.pcbi.1013646."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np

from choicegym.envs.arguments import read_block_orders, whole_number
from choicegym.envs.sampling import balanced_flips, bounded_partition, shuffle_rows, sort_key_type
from choicegym.envs.schedules import Schedules
from choicegym.envs.task import BlockTask, Sharing
from choicegym.support.arrays import Ints
from choicegym.support.natural_order import natural_order

CONDITIONS = MappingProxyType(
    {
        "LVLN": ("low", "low"),
        "LVHN": ("low", "high"),
        "HVLN": ("high", "low"),
        "HVHN": ("high", "high"),
    }
)
"""Condition -> its volatility and noise."""
ORDERS = (
    # Experiment 1 holds volatility for two blocks while noise alternates.
    ("LVLN", "LVHN", "HVLN", "HVHN"),
    ("LVHN", "LVLN", "HVHN", "HVLN"),
    ("HVLN", "HVHN", "LVLN", "LVHN"),
    ("HVHN", "HVLN", "LVHN", "LVLN"),
    # Experiment 2 adds those that hold noise.
    ("LVLN", "HVLN", "LVHN", "HVHN"),
    ("HVLN", "LVLN", "HVHN", "LVHN"),
    ("LVHN", "HVHN", "LVLN", "HVLN"),
    ("HVHN", "LVHN", "HVLN", "LVLN"),
)
WIN_PROBABILITY = MappingProxyType({"low": 0.75, "high": 0.65})
RUN_LENGTHS = MappingProxyType({"low": (30, 40), "high": (15, 20)})
MAX_PARTITION_CELLS = 10_000_000


@dataclass(frozen=True)
class Runs:
    """How a block divides into runs, in each of which one option is the better."""

    bounds: tuple[int, int]
    count: int | None
    """None: runs follow one another until the block ends, which cuts the last one short."""

    def draw_ends(self, n: int, n_trials: int, rng: np.random.Generator) -> Ints:
        if self.count is not None:
            return bounded_partition(rng, n, n_trials, self.count, self.bounds).cumsum(axis=1)
        enough = math.ceil(n_trials / self.bounds[0])
        lengths = rng.integers(*self.bounds, size=(n, enough), endpoint=True)
        return lengths.cumsum(axis=1).clip(max=n_trials)


class ReversalTask(BlockTask):
    """Track which of two options wins more often, under low or high volatility and noise.

    Args:
        options: The two labels. The observation shows them in sorted order.
        payoffs: The reward for a win and for a loss.
        trials_per_block: The number of reversals follows from it and from `run_lengths`.
        win_probability: How often the better option wins: one number, or noise level -> number.
        run_lengths: The shortest and longest run: one pair, or volatility level -> pair.
        reversals: Fixes their number in a block: one number, or volatility level -> number.
        exact_wins: Fix the better option's wins in each block. False draws each trial alone.
        experiment: 1 counterbalances four block orders, and 2 eight.
        conditions: Keeps only these blocks in the experiment's orders.
        block_order: One order, such as ["HVLN", "LVLN"], or several to counterbalance.
        schedule: A seed fixes each condition's sequence for every episode and participant.
            "fresh" gives each simulated participant their own, as each episode has.
    """

    name = "reversal"
    shares_by_default = True

    def __init__(
        self,
        *,
        options: Sequence[str] = ("blue", "orange"),
        payoffs: tuple[float, float] = (1.0, -1.0),
        trials_per_block: int = 135,
        win_probability: float | Mapping[str, float] | None = None,
        run_lengths: tuple[int, int] | Mapping[str, tuple[int, int]] | None = None,
        reversals: int | Mapping[str, int] | None = None,
        exact_wins: bool = True,
        experiment: int = 1,
        conditions: Sequence[str] | None = None,
        block_order: Sequence[str] | Sequence[Sequence[str]] | None = None,
        schedule: Sharing = None,
    ) -> None:
        n_trials = whole_number("trials_per_block", trials_per_block)
        orders = _read_orders(experiment, conditions, block_order)
        names = tuple(name for name in CONDITIONS if any(name in order for order in orders))
        self.payoffs = _read_payoffs(payoffs)
        self.exact_wins = exact_wins
        self.win_probability = {**WIN_PROBABILITY, **_by_level("win_probability", win_probability)}
        for chance in self.win_probability.values():
            if not isinstance(chance, Real) or not 0.5 <= float(chance) <= 1:
                raise ValueError(f"win_probability must be from 0.5 to 1, not {chance!r}.")
        bounds, counts = _by_level("run_lengths", run_lengths), _by_level("reversals", reversals)
        self.runs = {
            level: _plan_runs(level, n_trials, bounds.get(level), counts.get(level))
            for level in dict.fromkeys(CONDITIONS[name][0] for name in names)
        }
        kinds = _list_kinds(_read_labels(options), names, self.payoffs)
        super().__init__(kinds, orders, n_trials, schedule)

    def _draw_block(self, block: int, n: int, rng: np.random.Generator) -> Ints:
        n_trials = self.trials_per_block
        runs = self.runs[self.blocks["volatility"][block]]
        chance = self.win_probability[self.blocks["noise"][block]]
        ends = runs.draw_ends(n, n_trials, rng)
        n_runs = ends.shape[1]
        lengths = _differences(ends)
        if self.exact_wins:
            # Rounding the running total keeps each run within one win of its share.
            total = math.floor(chance * n_trials + 0.5)
            wins = _differences((ends * total + rng.integers(n_trials, size=(n, 1))) // n_trials)
        else:
            wins = rng.binomial(lengths, chance)

        group_bits = max(1, (n_runs - 1).bit_length())
        word = sort_key_type(group_bits + 3, runs.bounds[1])
        run = np.arange(n_runs, dtype=word)
        best = (run + rng.integers(2, size=(n, 1), dtype=word)) & word(1)
        keys = np.empty((n, n_runs, 2), word)
        keys[..., 0] = (run << word(8 * keys.itemsize - group_bits)) | (best << word(2))
        keys[..., 1] = keys[..., 0] | word(2)
        counts = np.stack([wins, lengths - wins], axis=-1)
        ordered = np.repeat(keys.ravel(), counts.ravel()).reshape(n, n_trials)
        codes = shuffle_rows(rng, ordered, 3, group_bits).astype(np.uint8)
        codes += balanced_flips(rng, n, n_trials)
        codes += 8 * block
        return codes


def _differences(totals: Ints) -> Ints:
    steps = totals.copy()
    steps[:, 1:] -= totals[:, :-1]
    return steps


def _list_kinds(
    labels: tuple[str, ...], names: tuple[str, ...], payoffs: tuple[float, float]
) -> Schedules:
    block, best, best_loses, left = np.indices((len(names), 2, 2, 2), np.int8).reshape(4, -1)
    left_loses = best ^ best_loses ^ left
    return Schedules(
        options=labels,
        blocks={
            "block": names,
            "condition": names,
            "volatility": tuple(CONDITIONS[name][0] for name in names),
            "noise": tuple(CONDITIONS[name][1] for name in names),
        },
        block=block,
        left=left,
        right=1 - left,
        left_outcome=np.take(payoffs, left_loses),
        right_outcome=np.take(payoffs, 1 - left_loses),
        best=best,
        left_stimulus=left,
        right_stimulus=1 - left,
    )


def _by_level(name: str, value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        return {"low": value, "high": value}
    if not set(value) <= {"low", "high"}:
        raise ValueError(f"The keys of {name} must be 'low' or 'high', not {list(value)}.")
    return dict(value)


def _read_labels(options: Sequence[str]) -> tuple[str, ...]:
    if np.shape(options) != (2,) or len({x for x in options if isinstance(x, str) and x}) != 2:
        raise ValueError(f"options must be two different text labels, not {options!r}.")
    return natural_order(options)


def _read_payoffs(payoffs: Any) -> tuple[float, float]:
    if (
        np.shape(payoffs) != (2,)
        or not all(isinstance(amount, Real) for amount in payoffs)
        or not -np.inf < payoffs[1] < payoffs[0] < np.inf
    ):
        raise ValueError(f"payoffs must be (win, loss), with the win larger, not {payoffs!r}.")
    return float(payoffs[0]), float(payoffs[1])


def _read_orders(
    experiment: int,
    conditions: Sequence[str] | None,
    block_order: Sequence[str] | Sequence[Sequence[str]] | None,
) -> tuple[tuple[str, ...], ...]:
    orders = ORDERS[: 4 * whole_number("experiment", experiment, 1, 2)]
    if block_order is not None:
        if conditions is not None:
            raise ValueError("Give conditions or block_order, not both.")
        return read_block_orders(block_order, list(CONDITIONS))
    if conditions is None:
        return orders
    kept = {conditions} if isinstance(conditions, str) else set(conditions)
    if not kept or not kept <= set(CONDITIONS):
        raise ValueError(f"conditions must come from {list(CONDITIONS)}, not {conditions!r}.")
    return tuple(dict.fromkeys(tuple(name for name in order if name in kept) for order in orders))


def _plan_runs(level: str, n_trials: int, bounds: Any, reversals: int | None) -> Runs:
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
