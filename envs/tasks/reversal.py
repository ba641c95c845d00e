"""The reversal task of McCoy & Lawson (2025), doi 10.1371/journal.pcbi.1013646."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from string import ascii_lowercase
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from choicegym.envs.arguments import read_block_orders, shows_unchosen, whole_number
from choicegym.envs.block_task import BlockTask, Sharing
from choicegym.envs.episodes import Episodes
from choicegym.envs.sampling import balanced_flips, shuffle_rows, sort_key_type
from choicegym.envs.schedules import MAX_POSITIONS, Schedules, position_names
from choicegym.envs.task import Task
from choicegym.envs.tasks.reversal_runs import (
    RUN_LENGTHS,
    draw_planned_ends,
    plan_runs,
    plans_by_run,
)
from choicegym.support.arrays import Floats, Ints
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
TRIALS_PER_BLOCK = 135
EXAMPLES_A_BLOCK = 1000

Chance: TypeAlias = float | Floats
"""One probability, or a column with one for each participant."""


class _Settings(NamedTuple):
    """What fills a block's runs: single numbers, or columns with a row for each participant."""

    win: Chance
    other: Chance | None
    magnitudes: tuple[Any, Any] | None


class ReversalTask(BlockTask):
    """Track which option wins most often, under low or high volatility and noise.

    Args:
        options: 2 to 20 labels, or their number. The observation shows them in sorted order.
        payoffs: The reward for a win and for a loss.
        trials_per_block: The number of reversals follows from it and from `run_lengths`.
        win_probability: How often the better option wins: one number, or noise level -> number.
        run_lengths: The shortest and longest run: one pair, or volatility level -> pair.
        reversals: Fixes their number in a block: one number, or volatility level -> number.
        exact_wins: Fix the better option's wins in each block. False draws each trial alone.
        independent: Draw each option's outcome alone. Otherwise exactly one wins each trial.
        other_probability: With `independent`, how often each other option wins: one number, or
            noise level -> number. By default, 1 - `win_probability`.
        magnitudes: (smallest, largest). Each option shows a magnitude, drawn evenly from this
            range on each trial, and pays its payoff times that.
        feedback: "complete" also shows what the other options paid.
        experiment: 1 counterbalances four block orders, and 2 eight.
        conditions: Keeps only these blocks in the experiment's orders.
        block_order: One order, such as ["HVLN", "LVLN"], or several to counterbalance.
        schedule: A seed fixes each condition's sequence for every episode and participant.
            "fresh" gives each simulated participant their own, as each episode has.
    """

    name = "reversal"
    instructions = "Which option is best may change over time."
    models: tuple[str, ...] = ("rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip")
    population: str | None = "mccoy2025"
    outcome_coding = "wins"
    shares_by_default = True
    _varied = (
        "win_probability",
        "other_probability",
        "run_lengths",
        "reversals",
        "payoffs",
        "magnitudes",
    )
    _unlisting = ("payoffs", "magnitudes", "options", "independent")

    def __init__(
        self,
        *,
        options: Sequence[str] | int = ("blue", "orange"),
        payoffs: tuple[float, float] = (1.0, -1.0),
        trials_per_block: int = TRIALS_PER_BLOCK,
        win_probability: float | Mapping[str, float] | None = None,
        run_lengths: tuple[int, int] | Mapping[str, tuple[int, int]] | None = None,
        reversals: int | Mapping[str, int] | None = None,
        exact_wins: bool = True,
        independent: bool = False,
        other_probability: float | Mapping[str, float] | None = None,
        magnitudes: tuple[float, float] | None = None,
        feedback: str = "partial",
        experiment: int = 1,
        conditions: Sequence[str] | None = None,
        block_order: Sequence[str] | Sequence[Sequence[str]] | None = None,
        schedule: Sharing = None,
    ) -> None:
        n_trials = whole_number("trials_per_block", trials_per_block)
        orders = _read_orders(experiment, conditions, block_order)
        names = tuple(name for name in CONDITIONS if any(name in order for order in orders))
        self.payoffs = _read_payoffs(payoffs)
        self._labels = _read_labels(options)
        self.exact_wins, self.independent, self.feedback = exact_wins, independent, feedback
        self.magnitudes = _read_magnitudes(magnitudes)
        self.win_probability = {**WIN_PROBABILITY, **_by_level("win_probability", win_probability)}
        self.other_probability = _by_level("other_probability", other_probability)
        if self.other_probability and not independent:
            raise ValueError("other_probability needs independent=True.")
        for level, chance in self.win_probability.items():
            self._check_chance(chance, self.other_probability.get(level))
        bounds, counts = _by_level("run_lengths", run_lengths), _by_level("reversals", reversals)
        self.runs = {
            level: plan_runs(level, n_trials, bounds.get(level), counts.get(level))
            for level in dict.fromkeys(CONDITIONS[name][0] for name in names)
        }
        self._blocks = {
            "block": names,
            "condition": names,
            "volatility": tuple(CONDITIONS[name][0] for name in names),
            "noise": tuple(CONDITIONS[name][1] for name in names),
        }
        width = len(self._labels)
        self.one_winner = not independent
        self.win_and_loss = self.payoffs
        self.observer = "hazard"
        self._listed = self.one_winner and width == 2 and magnitudes is None
        if self._listed:
            # The paper's design has 8 distinct trials a condition. Others have too many to list.
            self.observer, examples = (
                "reversal runs",
                self._spell_out(self._list_trials(), self.payoffs),
            )
        else:
            self._code_type = self._record_type()
            rng, count = np.random.default_rng(0), -(-EXAMPLES_A_BLOCK // n_trials)
            self.trials_per_block = n_trials
            sample = [self._draw_block(block, count, rng).ravel() for block in range(len(names))]
            examples = self._spell_out(np.concatenate(sample), self.payoffs)
            self.population = None
            self.models = ("rw", "rp", "ewa") if magnitudes is None else ("rw",)
            if magnitudes is not None and width == 2:
                self.models = ("rw", "multiplicative", "additive")[: 2 + (magnitudes[1] <= 1)]
        super().__init__(examples, orders, n_trials, schedule)
        amounts = np.outer(self.payoffs, self.magnitudes or 1)
        self.outcome_range = float(amounts.min()), float(amounts.max())
        paper = {level: plan_runs(level, TRIALS_PER_BLOCK, None, None) for level in RUN_LENGTHS}
        if (
            (self.kinds is not None, feedback, len(orders[0])) == (True, "partial", len(CONDITIONS))
            and (n_trials, self.runs) == (TRIALS_PER_BLOCK, paper)
            and self.win_probability == WIN_PROBABILITY
        ):
            self.study = "mccoy2025"

    def deal_varied(
        self, varied: Mapping[str, Any], numbers: Ints, rng: np.random.Generator
    ) -> Episodes:
        if not varied:
            return self.deal(numbers, rng)
        n, given = len(numbers), {**self._made_with[1], **varied}
        win = {**WIN_PROBABILITY, **_by_level("win_probability", given.get("win_probability"))}
        other = _by_level("other_probability", given.get("other_probability"))
        self._check_by_run(varied, win, other)
        ends, longest = self._ends_by_run(given, numbers, rng)
        magnitudes = varied.get("magnitudes", self.magnitudes)

        def draw(block: int, runs: Ints) -> Ints:
            def mine(value: Any) -> Any:
                return value[runs, None] if isinstance(value, np.ndarray) else value

            noise = self._blocks["noise"][block]
            sizes = magnitudes and (mine(magnitudes[0]), mine(magnitudes[1]))
            settings = _Settings(mine(win[noise]), mine(other.get(noise)), sizes)
            return self._fill_runs(block, ends[block][runs], settings, longest, rng)

        codes = self._in_batches(numbers, draw, self._code_type)
        payoffs = varied.get("payoffs")
        if self.kinds is None:
            paid = self.payoffs if payoffs is None else [one[:, None, None] for one in payoffs]
            episodes = Episodes.of(self._spell_out(codes, paid))
        elif payoffs is None:
            episodes = Episodes(self.kinds, codes, {}, listed=True)
        else:
            amounts = np.column_stack([np.zeros(n), *payoffs])
            episodes = Episodes(self._kinds_by_place, codes, {}, listed=True, amounts=amounts)
        return episodes._replace(block_length=self.trials_per_block)

    @cached_property
    def _kinds_by_place(self) -> Schedules:
        return self._spell_out(self._list_trials(), (1.0, 2.0))

    def _ends_by_run(
        self, given: Mapping[str, Any], numbers: Ints, rng: np.random.Generator
    ) -> tuple[dict[int, Ints], int]:
        """For each kind of block, where its runs end for each participant; and the longest run."""
        bounds, counts = (_by_level(name, given.get(name)) for name in ("run_lengths", "reversals"))
        n, n_trials, longest = len(numbers), self.trials_per_block, 0
        ends: dict[int, Ints] = {}
        for level in self.runs:
            blocks = [at for at, its in enumerate(self._blocks["volatility"]) if its == level]
            plans, plan = plans_by_run(level, n_trials, bounds.get(level), counts.get(level))
            drawn = draw_planned_ends(plans, np.resize(plan, len(blocks) * n), n_trials, rng)
            ends |= dict(zip(blocks, drawn.reshape(len(blocks), n, -1), strict=True))
            longest = max(longest, *(runs.bounds[1] for runs in plans))
        return ends, longest

    def _check_by_run(
        self, varied: Mapping[str, Any], win: Mapping[str, Any], other: Mapping[str, Any]
    ) -> None:
        """Put the runs with the most extreme values through the checks of a single design."""
        for level, chance in win.items():
            for pair in _extremes(chance, other.get(level)):
                self._check_chance(*pair)
        for name, read in (("payoffs", _read_payoffs), ("magnitudes", _read_magnitudes)):
            for pair in _extremes(*varied[name]) if name in varied else ():
                read(pair)

    def expand(self, codes: Ints) -> Schedules:
        return self._spell_out(codes, self.payoffs) if self.kinds is None else super().expand(codes)

    def _check_chance(self, chance: Any, other: Any) -> None:
        if other is not None and not (isinstance(other, Real) and 0 <= float(other) <= 1):
            raise ValueError(f"other_probability must be from 0 to 1, not {other!r}.")
        least = 1 / (2 if self.independent else len(self._labels)) if other is None else other
        if not isinstance(chance, Real) or not least <= float(chance) <= 1:
            raise ValueError(f"win_probability must be from {least:.3g} to 1, not {chance!r}.")

    def _resized(self, trials_per_block: int, **arguments: Any) -> Task:
        """Runs keep their lengths, unless the block never reverses."""
        return ReversalTask(
            options=self.options,
            payoffs=self.payoffs,
            trials_per_block=trials_per_block,
            win_probability=self.win_probability,
            run_lengths={
                level: (trials_per_block, trials_per_block) if runs.count == 1 else runs.bounds
                for level, runs in self.runs.items()
            },
            exact_wins=self.exact_wins,
            independent=self.independent,
            other_probability=self.other_probability,
            magnitudes=self.magnitudes,
            feedback=self.feedback,
            **arguments,
        )

    def _record_type(self) -> np.dtype[Any]:
        """A trial in full. `offered` is by position, and the arrays after it are by option."""
        width = len(self._labels)
        fields = [("block", "i1"), ("best", "i1"), ("offered", "i1", width), ("wins", "?", width)]
        return np.dtype(fields + [("magnitudes", "f8", width)] * (self.magnitudes is not None))

    def _list_trials(self) -> Any:
        shape = len(self._blocks["block"]), 2, 2, 2
        block, best, best_loses, left = np.indices(shape).reshape(4, -1)
        trials = np.empty(len(block), self._record_type())
        trials["block"], trials["best"] = block, best
        trials["offered"] = left[:, None] ^ np.arange(2)
        trials["wins"] = (best ^ best_loses)[:, None] == np.arange(2)
        return trials

    def _spell_out(self, trials: Any, payoffs: Sequence[Any]) -> Schedules:
        offered = trials["offered"].copy()
        outcomes = np.where(np.take_along_axis(trials["wins"], offered, -1), *payoffs)
        inputs = {}
        if self.magnitudes is not None:
            inputs["magnitude"] = np.take_along_axis(trials["magnitudes"], offered, -1)
            outcomes *= inputs["magnitude"]
        return Schedules(
            options=self._labels,
            blocks=self._blocks,
            positions=position_names(len(self._labels)),
            block=trials["block"].copy(),
            offered=offered,
            outcomes=outcomes,
            best=trials["best"].copy(),
            stimuli=offered.copy(),
            shown=np.full(trials.shape, shows_unchosen(self.feedback)),
            option_inputs=inputs,
        )

    def _draw_block(self, block: int, n: int, rng: np.random.Generator) -> Ints:
        runs = self.runs[self._blocks["volatility"][block]]
        ends = runs.draw_ends(n, self.trials_per_block, rng)
        noise = self._blocks["noise"][block]
        other = self.other_probability.get(noise)
        settings = _Settings(self.win_probability[noise], other, self.magnitudes)
        return self._fill_runs(block, ends, settings, runs.bounds[1], rng)

    def _fill_runs(
        self, block: int, ends: Ints, settings: _Settings, longest: int, rng: np.random.Generator
    ) -> Ints:
        if not self._listed:
            return self._draw_in_full(block, ends, settings, rng)
        wins = self._count_wins(ends, settings.win, rng)
        return self._draw_listed(block, _differences(ends), wins, longest, rng)

    def _count_wins(self, ends: Ints, chance: Chance, rng: np.random.Generator) -> Ints:
        """An option's wins in each run, as [participant, run]."""
        if not self.exact_wins:
            return rng.binomial(_differences(ends), chance)
        # Rounding the running total keeps each run within one win of its share.
        n_trials = self.trials_per_block
        total = np.floor(chance * n_trials + 0.5).astype(np.int64)
        return _differences(
            (ends * total + rng.integers(n_trials, size=(len(ends), 1))) // n_trials
        )

    def _draw_in_full(
        self, block: int, ends: Ints, settings: _Settings, rng: np.random.Generator
    ) -> Ints:
        width, shape = len(self._labels), (len(ends), self.trials_per_block)
        lengths = _differences(ends)

        def by_trial(by_run: Ints) -> Ints:
            return np.repeat(by_run.ravel(), lengths.ravel()).reshape(shape)

        start = by_trial(ends - lengths)

        def spread(counts: Ints) -> Any:
            """That many wins in each run, in random order."""
            ordered = np.arange(shape[1]) - start < by_trial(counts)
            return np.take_along_axis(ordered, (start + rng.random(shape)).argsort(axis=1), 1)

        steps = rng.integers(1, width, ends.shape)
        steps[:, 0] = rng.integers(width, size=len(ends))
        best = by_trial(steps.cumsum(axis=1) % width)
        # The options in turn from the best one.
        won = np.empty((*shape, width), bool)
        won[..., 0] = spread(self._count_wins(ends, settings.win, rng))
        if self.independent:
            chance = 1 - settings.win if settings.other is None else settings.other
            for rank in range(1, width):
                won[..., rank] = spread(self._count_wins(ends, chance, rng))
        else:
            won[..., 1:] = ~won[..., :1] & (rng.integers(1, width, (*shape, 1)) == range(1, width))
        trials: Any = np.empty(shape, self._code_type)
        trials["block"], trials["best"] = block, best
        trials["wins"] = np.take_along_axis(won, (np.arange(width) - best[..., None]) % width, -1)
        # Each option takes each position equally often, to within one.
        turns = rng.permuted(np.arange(shape[1]) + rng.integers(width, size=(len(ends), 1)), axis=1)
        trials["offered"] = (turns[..., None] + np.arange(width)) % width
        if settings.magnitudes is not None:
            by_row = shape[0], shape[1] * width
            trials["magnitudes"] = rng.uniform(*settings.magnitudes, by_row).reshape(won.shape)
        return np.asarray(trials)

    def _draw_listed(
        self, block: int, lengths: Ints, wins: Ints, longest: int, rng: np.random.Generator
    ) -> Ints:
        """Codes into `_list_trials`, whose last three bits are: best, best loses, and left."""
        (n, n_runs), n_trials = lengths.shape, self.trials_per_block
        group_bits = max(1, (n_runs - 1).bit_length())
        word = sort_key_type(group_bits + 3, longest)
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


def _extremes(first: Any, second: Any) -> list[tuple[Any, Any]]:
    """Of two numbers by run, the pairs where either, or their gap, is least, most or NaN."""
    if second is None:
        return [(one, None) for one in {float(np.min(first)), float(np.max(first))}]
    first, second = np.broadcast_arrays(np.atleast_1d(first), second)
    measures = np.stack([first, second, first - second])
    runs = {*measures.argmin(axis=1).tolist(), *measures.argmax(axis=1).tolist()}
    return [(float(first[run]), float(second[run])) for run in sorted(runs)]


def _differences(totals: Ints) -> Ints:
    steps = totals.copy()
    steps[:, 1:] -= totals[:, :-1]
    return steps


def _by_level(name: str, value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        return {"low": value, "high": value}
    if not set(value) <= {"low", "high"}:
        raise ValueError(f"The keys of {name} must be 'low' or 'high', not {list(value)}.")
    return dict(value)


def _read_labels(options: Any) -> tuple[str, ...]:
    if isinstance(options, Integral):
        return tuple(ascii_lowercase[: whole_number("options", options, 2, MAX_POSITIONS)])
    if (
        np.ndim(options) != 1
        or not 2 <= len(options) <= MAX_POSITIONS
        or len({x for x in options if isinstance(x, str) and x}) != len(options)
    ):
        raise ValueError(
            f"options must be 2 to {MAX_POSITIONS} different text labels, or their number, not "
            f"{options!r}."
        )
    return natural_order(options)


def _read_magnitudes(bounds: Any) -> tuple[float, float] | None:
    if bounds is None:
        return None
    if (
        np.shape(bounds) != (2,)
        or not all(isinstance(amount, Real) for amount in bounds)
        or not 0 < bounds[0] <= bounds[1] < np.inf
    ):
        raise ValueError(f"magnitudes must be (smallest, largest), above 0, not {bounds!r}.")
    return float(bounds[0]), float(bounds[1])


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
