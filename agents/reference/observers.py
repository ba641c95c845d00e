"""Ideal Bayesian observers. Each knows a task's design, and infers its hidden state.

They take the option with the higher expected reward on this trial. docs/agents.md lists what each
assumes.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from itertools import permutations
from typing import Any

import numpy as np

from choicegym.agents.reference.base import ReferenceAgent, UnsuitedError
from choicegym.agents.reference.runs import RunFilter
from choicegym.envs.block_task import BlockTask
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.task import Task
from choicegym.envs.tasks.fixed import FixedTask
from choicegym.envs.tasks.reversal import ReversalTask
from choicegym.envs.tasks.risk import RiskTask
from choicegym.support.arrays import Bools, Floats, Ints, Seed

MOST_HYPOTHESES = 12_000
MOST_AMOUNTS = 20
LONGEST_BLOCK = 1_000
WIDEST_RUNS = 100
TRIALS_COUNTED = 100_000


class Observer(ReferenceAgent):
    name = "ideal_observer"
    _weights: Floats
    """[run, hypothesis]."""

    def expected_rewards(self, observation: Any) -> Floats:
        """What each position is expected to pay, as [position] or [run, position]."""
        offered = self._see(observation)
        means = np.where(offered == NONE, np.nan, self._merits(offered, None))
        return means if np.ndim(observation) == 2 else means[0]

    def for_task(self, task: Task) -> "Observer":
        return ideal_observer(task)

    @abstractmethod
    def _means(self) -> Floats:
        """[run, stimulus]."""

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        return np.asarray(self._means()[self._runs[:, None], offered])

    def _weigh(self, likelihood: Floats) -> None:
        self._weights *= likelihood
        total = self._weights.sum(axis=1, keepdims=True)
        if not total.all():
            raise UnsuitedError(
                "These trials cannot come from the design that the ideal observer was made for. "
                "Make it for this environment, and call reset() before each episode."
            )
        self._weights /= total


class _Orders:
    """What earlier blocks say about the kind of the present one, in runs that keep in step."""

    def __init__(self, task: BlockTask, n_runs: int) -> None:
        self._names = task.blocks["block"]
        self._orders = np.array([[self._names.index(x) for x in order] for order in task.orders])
        self._weights = np.full((n_runs, len(task.orders)), 1 / len(task.orders))
        self._prior = np.ones((n_runs, len(self._names)))
        self._place = -1

    def advance(self, runs: Bools, posterior: Floats) -> Floats:
        """The next block's prior, as [run, kind], given the last block's `posterior`."""
        if not runs.all():
            raise ValueError("The ideal observer needs all the runs of a batch to start together.")
        if self._place in (-1, self._orders.shape[1] - 1):
            self._weights[:], self._place = 1 / len(self._orders), 0
        else:
            evidence = posterior / np.where(self._prior > 0, self._prior, 1)
            self._weights *= evidence[:, self._orders[:, self._place]]
            self._place += 1
        self._prior = self._weights @ np.eye(len(self._names))[self._orders[:, self._place]]
        return np.array(self._prior)


class ReversalObserver(Observer):
    """Infers the block order, the runs and the wins left in each. A hypothesis is a condition."""

    task: ReversalTask

    def __init__(self, task: ReversalTask, seed: Seed = None) -> None:
        widest = max(runs.bounds[1] - runs.bounds[0] for runs in task.runs.values())
        if task.trials_per_block > LONGEST_BLOCK or widest > WIDEST_RUNS:
            raise UnsuitedError(
                f"The ideal observer follows blocks of up to {LONGEST_BLOCK:,} trials, whose run "
                f"lengths differ by up to {WIDEST_RUNS}."
            )
        super().__init__(task, seed)

    def _allocate(self, n_runs: int) -> None:
        self._orders = _Orders(self.task, n_runs)
        self._weights = np.zeros((n_runs, len(self.task.blocks["block"])))

    def _start_block(self, runs: Bools) -> None:
        task, self._weights = self.task, self._orders.advance(runs, self._weights)
        self._filters = [
            RunFilter(
                task.runs[task.blocks["volatility"][kind]],
                task.win_probability[task.blocks["noise"][kind]],
                task.exact_wins,
                task.trials_per_block,
                np.flatnonzero(prior),
                len(runs),
            )
            for kind, prior in enumerate(self._weights.T)
        ]

    def _winners(self) -> Floats:
        """[run, option, condition]."""
        return np.stack([one.winners.T for one in self._filters], axis=-1)

    def _means(self) -> Floats:
        win, loss = self.task.payoffs
        return np.asarray(loss + (win - loss) * (self._winners() * self._weights[:, None]).sum(-1))

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        winner = np.where(paid[self._runs, chosen] > np.mean(self.task.payoffs), chosen, 1 - chosen)
        self._weigh(self._winners()[self._runs, winner])
        for one in self._filters:
            one.observe(winner)


class HazardObserver(Observer):
    """For wins and losses where the better option changes at a steady hazard, to any other.

    A hypothesis is a better option, and a row of `_hazards_and_chances`.
    """

    def __init__(self, task: Task, seed: Seed = None) -> None:
        runs, k = _counted_runs(task), task.n_stimuli
        offered = runs.offered != NONE
        sizes = runs.option_inputs.get("magnitude", 1.0)
        paid = runs.outcomes / np.where(offered, sizes, 1)
        amounts = np.unique(paid[offered & np.isfinite(paid)].round(6))
        if len(amounts) != 2 or k != task.n_positions:
            raise UnsuitedError(
                "The ideal observer needs every outcome to be a win or a loss, and a position for "
                "each option."
            )
        self._loss, self._win = amounts
        won, whole = offered & (paid > amounts.mean()), offered.all(axis=-1)
        self._one_winner = bool((won.sum(axis=-1)[whole] == 1).all())
        self._hazard, best, other = _hazards_and_chances(runs, won, self._one_winner).T
        # [stimulus, hypothesis]: how often it wins.
        self._wins = np.where(np.eye(k, dtype=bool)[..., None], best, other).reshape(k, -1)
        super().__init__(task, seed)

    def _allocate(self, n_runs: int) -> None:
        self._weights = np.empty((n_runs, self._wins.shape[1]))
        self._sizes = np.ones((n_runs, self.n_options))

    def _start_block(self, runs: Bools) -> None:
        self._weights[runs] = 1 / self._wins.shape[1]

    def _meet(self, offered: Ints, option_inputs: Mapping[str, Floats]) -> None:
        if "magnitude" in option_inputs:
            runs, places = np.nonzero(offered != NONE)
            self._sizes[runs, offered[runs, places]] = option_inputs["magnitude"][runs, places]

    def _means(self) -> Floats:
        chances = self._weights @ self._wins.T
        return np.asarray(self._sizes * (self._loss + (self._win - self._loss) * chances))

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        middle = self._sizes * (self._win + self._loss) / 2
        won, lost = paid > middle, paid < middle
        if self._one_winner:
            self._weigh(np.where(won.any(axis=1, keepdims=True), won, ~lost) @ self._wins)
        else:
            self._weigh(np.exp(won @ np.log(self._wins) + lost @ np.log1p(-self._wins)))
        by_best = self._weights.reshape(len(chosen), self.n_options, -1)
        others = (by_best.sum(axis=1, keepdims=True) - by_best) / (self.n_options - 1)
        by_best += self._hazard * (others - by_best)


def _hazards_and_chances(runs: Schedules, won: Bools, one_winner: bool) -> Floats:
    """The hazard, and how often the better option wins and each other one does.

    There is a row for each kind of block, counted from its schedules; without `best`, a wide grid.
    """
    judged, rows = (runs.best != NONE) & (runs.offered != NONE).all(axis=-1), []
    is_best = runs.offered == runs.best[..., None]
    follows = judged & np.roll(judged, 1, axis=1) & ~runs.block_starts
    reverses = runs.best != np.roll(runs.best, 1, axis=1)
    for kind in np.unique(runs.block[judged]):
        mine = judged & (runs.block == kind)
        events = reverses[follows & mine], won[mine][is_best[mine]], won[mine][~is_best[mine]]
        # Half a trial on each side keeps every sequence possible.
        rows.append([(happened.sum() + 0.5) / (len(happened) + 1) for happened in events])
    if not rows:
        others = [0.0] if one_winner else np.linspace(0.1, 0.5, 5)
        grid = np.meshgrid(np.geomspace(0.005, 0.2, 8), np.linspace(0.55, 0.95, 9), others)
        rows = np.reshape(grid, (3, -1)).T.tolist()
    table = np.array(rows)
    if one_winner:
        table[:, 2] = (1 - table[:, 1]) / (len(runs.positions) - 1)
    return table


class PayoffObserver(Observer):
    """For options that keep their payoffs through a block.

    A hypothesis is a kind of block, and a way to deal its options to the stimuli.
    """

    task: Task

    def __init__(self, task: Task, seed: Seed = None, design: RiskTask | None = None) -> None:
        """With a `design`, it knows the payoffs, pairs and orders. Otherwise it counts payoffs."""
        self._amounts, counts = _payoff_table(task, declared=design is not None)
        totals = counts.sum(axis=-1)
        totals[totals == 0] = 1
        self._odds = counts / totals[..., None]
        self._design = design
        if self._design is None:
            # Otherwise the counts' noise would make one of two equal options the favourite.
            variances = self._odds @ self._amounts**2 - (self._odds @ self._amounts) ** 2
            self._tie += 4 * math.sqrt(max(0, (variances / totals).max()))
        n_kinds, n_options, k = len(self._odds), len(task.options), task.n_stimuli
        present = [np.flatnonzero(odds.any(axis=1)) for odds in self._odds]
        most = max(map(len, present))
        if most > k or n_kinds * math.perm(k, most) > MOST_HYPOTHESES:
            raise UnsuitedError(
                f"The ideal observer weighs up to {MOST_HYPOTHESES:,} ways to deal options to "
                "stimuli (7 options in 2 kinds of block), and this task has more."
            )
        deals = [
            (kind, options, list(stimuli))
            for kind, options in enumerate(present)
            for stimuli in permutations(range(k), len(options))
        ]
        self._kind = np.array([kind for kind, _, _ in deals])
        # The last option stands for a stimulus that the block does not use.
        self._option = np.full((k, len(deals)), n_options)
        for hypothesis, (_, options, stimuli) in enumerate(deals):
            self._option[stimuli, hypothesis] = options
        odds = np.pad(self._odds, ((0, 0), (0, 1), (0, 0)))[self._kind, self._option]
        self._mean, self._likelihood = (odds @ self._amounts).T, odds.transpose(0, 2, 1).copy()
        self._pair_counts = None
        if self._design is not None:
            shown = np.zeros((n_options, n_options))
            for pair, count in self._design.pair_counts.items():
                first, second = map(task.options.index, pair)
                shown[first, second] = shown[second, first] = count
            self._pair_counts = shown[self._option[:, None], self._option]
        super().__init__(task, seed)

    def _allocate(self, n_runs: int) -> None:
        self._orders = _Orders(self._design, n_runs) if self._design else None
        self._weights = np.zeros((n_runs, len(self._kind)))
        self._met = np.zeros((n_runs, self.n_options, self.n_options))

    def _start_block(self, runs: Bools) -> None:
        prior = np.full((np.count_nonzero(runs), len(self._odds)), 1 / len(self._odds))
        if self._orders is not None:
            prior = self._orders.advance(runs, self._weights @ np.eye(len(self._odds))[self._kind])
        self._weights[runs] = (prior / np.bincount(self._kind))[:, self._kind]
        self._met[runs] = 0

    def _meet(self, offered: Ints, option_inputs: Mapping[str, Floats]) -> None:
        if self._pair_counts is not None:
            left, right = offered.T
            pair = self._runs, np.minimum(left, right), np.maximum(left, right)
            self._weigh((self._pair_counts[left, right] - self._met[pair][:, None]).clip(0))
            self._met[pair] += 1

    def _means(self) -> Floats:
        return np.asarray(self._weights @ self._mean)

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        runs, stimuli = np.nonzero(~np.isnan(paid))
        amount = np.abs(paid[runs, stimuli, None] - self._amounts).argmin(axis=1)
        seen = self._likelihood[stimuli, amount]
        if np.array_equal(runs, self._runs):
            return self._weigh(seen)
        likelihood = np.ones(self._weights.shape)
        np.multiply.at(likelihood, runs, seen)
        return self._weigh(likelihood)


def _payoff_table(task: Task, *, declared: bool) -> tuple[Floats, Floats]:
    """The amounts, and their probabilities or counts as [kind of block, option, amount]."""
    if declared and task.domain_payoffs:
        entries = [
            (kind, option, amount, chance)
            for kind, domain in enumerate(task.blocks["domain"])
            for option, payoff in enumerate(task.domain_payoffs[domain].values())
            for amount, chance in zip(*payoff, strict=True)
        ]
        kind, option, paid, weight = map(np.array, zip(*entries, strict=True))
    else:
        trials = _counted_runs(task)
        offered = trials.offered != NONE
        kind = np.broadcast_to(trials.block[..., None], offered.shape)[offered]
        option, paid = trials.offered[offered], trials.outcomes[offered]
        weight = np.ones(len(paid))
    amounts, amount = np.unique(paid, return_inverse=True)
    if not declared and len(amounts) > MOST_AMOUNTS:
        raise UnsuitedError(f"The ideal observer needs up to {MOST_AMOUNTS} distinct outcomes.")
    odds = np.zeros((len(task.blocks["block"]), len(task.options), len(amounts)))
    np.add.at(odds, (kind, option, amount), weight)
    return amounts, odds


def _counted_runs(task: Task) -> Schedules:
    """The runs that an observer learns an unknown design from: all that there are, or a sample."""
    count = max(
        task.n_orders, 0 if isinstance(task, FixedTask) else TRIALS_COUNTED // task.n_trials
    )
    return task.cohort(count, np.random.default_rng(0), shared=False)


OBSERVERS: Mapping[str, Callable[[Any, Seed], Observer]] = {
    "reversal runs": ReversalObserver,
    "hazard": HazardObserver,
    "dealt payoffs": lambda task, seed: PayoffObserver(task, seed, task),
    "counted payoffs": PayoffObserver,
}


def ideal_observer(task: Task | int, seed: Seed = None) -> Observer:
    if isinstance(task, int) or task.observer is None or task.observer not in OBSERVERS:
        raise UnsuitedError(
            "The ideal observer knows the risk and the reversal task, and a task whose `observer` "
            "is 'hazard' or 'counted payoffs'. It knows no task whose design is drawn by design=."
        )
    return OBSERVERS[task.observer](task, seed)
