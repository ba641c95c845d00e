"""Ideal Bayesian observers. Each knows a task's design, and infers its hidden state.

They take the option with the higher expected reward on this trial. docs/agents.md lists what each
assumes.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np

from choicegym.agents.reference.base import ReferenceAgent, UnsuitedError
from choicegym.agents.reference.runs import RunFilter
from choicegym.envs.schedules import NONE
from choicegym.envs.task import BlockTask
from choicegym.envs.tasks.catalogue import FixedTask, Task
from choicegym.envs.tasks.reversal import ReversalTask
from choicegym.envs.tasks.risk import DOMAIN_SIGNS, RiskTask
from choicegym.support.arrays import Bools, Floats, Ints, Seed

MOST_HYPOTHESES = 12_000
MOST_AMOUNTS = 20
LONGEST_BLOCK = 1_000
WIDEST_RUNS = 100


class Observer(ReferenceAgent):
    name = "ideal_observer"
    _weights: Floats
    """[run, hypothesis]."""

    def expected_rewards(self, observation: Any) -> Floats:
        """What the left and the right option are expected to pay, as [2] or [run, 2]."""
        offered = np.column_stack(self._see(observation))
        means = np.where(offered == NONE, np.nan, self._means()[self._runs[:, None], offered])
        return means if np.ndim(observation) == 2 else means[0]

    def for_task(self, task: Task) -> "Observer":
        return ideal_observer(task)

    @abstractmethod
    def _means(self) -> Floats:
        """[run, stimulus]."""

    def _advantage(self, left: Ints, right: Ints, info: Mapping[str, Any] | None) -> Floats:
        means = self._means()
        return np.asarray(means[self._runs, left] - means[self._runs, right])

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

    def _learn(self, chosen: Ints, other: Ints, reward: Floats) -> None:
        winner = np.where(reward > np.mean(self.task.payoffs), chosen, other)
        self._weigh(self._winners()[self._runs, winner])
        for one in self._filters:
            one.observe(winner)


class HazardObserver(Observer):
    """For given reversal schedules, whose design is unknown: reversals come at a steady hazard.

    A hypothesis is a hazard, a win probability and a better option.
    """

    def __init__(self, task: FixedTask, seed: Seed = None) -> None:
        kinds = task.kinds[(task.kinds.left != NONE) & (task.kinds.right != NONE)]
        amounts = np.unique([kinds.left_outcome, kinds.right_outcome])
        opposite = len(amounts) == 2 and (kinds.left_outcome != kinds.right_outcome).all()
        if task.n_stimuli != 2 or not opposite:
            raise UnsuitedError("The ideal observer needs exactly one of two options to win.")
        self._loss, self._win = amounts
        self._hazard, chance = _hazards_and_chances(task).T
        self._first_wins = np.concatenate([chance, 1 - chance])
        super().__init__(task, seed)

    def _allocate(self, n_runs: int) -> None:
        self._weights = np.empty((n_runs, len(self._first_wins)))

    def _start_block(self, runs: Bools) -> None:
        self._weights[runs] = 1 / len(self._first_wins)

    def _means(self) -> Floats:
        first = self._weights @ self._first_wins
        return np.asarray(self._loss + (self._win - self._loss) * np.stack([first, 1 - first], 1))

    def _learn(self, chosen: Ints, other: Ints, reward: Floats) -> None:
        first_won = (reward > (self._win + self._loss) / 2) == (chosen == 0)
        self._weigh(np.where(first_won[:, None], self._first_wins, 1 - self._first_wins))
        by_best = self._weights.reshape(len(chosen), 2, -1)
        by_best += self._hazard * (by_best[:, ::-1] - by_best)


def _hazards_and_chances(task: FixedTask) -> Floats:
    """A row for each kind of block, counted from its schedules; without `best`, a wide grid."""
    runs, rows = task.schedules, []
    judged = (runs.best != NONE) & (runs.left != NONE) & (runs.right != NONE)
    best_won = (runs.left_outcome > runs.right_outcome) == (runs.best == runs.left)
    follows = judged & np.roll(judged, 1, axis=1) & ~runs.block_starts
    reverses = runs.best != np.roll(runs.best, 1, axis=1)
    for kind in np.unique(runs.block[judged]):
        mine = runs.block == kind
        # Half a trial on each side keeps every sequence possible.
        events = reverses[follows & mine], best_won[judged & mine]
        rows.append([(happened.sum() + 0.5) / (len(happened) + 1) for happened in events])
    grid = np.meshgrid(np.geomspace(0.005, 0.2, 8), np.linspace(0.55, 0.95, 9))
    return np.array(rows) if rows else np.reshape(grid, (2, -1)).T


class PayoffObserver(Observer):
    """For options that keep their payoffs through a block.

    A hypothesis is a kind of block, and a way to deal its options to the stimuli.
    """

    task: Task

    def __init__(self, task: RiskTask | FixedTask, seed: Seed = None) -> None:
        self._amounts, counts = _payoff_table(task)
        totals = counts.sum(axis=-1)
        totals[totals == 0] = 1
        self._odds = counts / totals[..., None]
        if isinstance(task, FixedTask):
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
        if isinstance(task, RiskTask):
            shown = np.zeros((n_options, n_options))
            for pair, count in task.pair_counts.items():
                first, second = map(task.options.index, pair)
                shown[first, second] = shown[second, first] = count
            self._pair_counts = shown[self._option[:, None], self._option]
        super().__init__(task, seed)

    def _allocate(self, n_runs: int) -> None:
        self._orders = _Orders(self.task, n_runs) if isinstance(self.task, RiskTask) else None
        self._weights = np.zeros((n_runs, len(self._kind)))
        self._met = np.zeros((n_runs, self.n_options, self.n_options))

    def _start_block(self, runs: Bools) -> None:
        prior = np.full((np.count_nonzero(runs), len(self._odds)), 1 / len(self._odds))
        if self._orders is not None:
            prior = self._orders.advance(runs, self._weights @ np.eye(len(self._odds))[self._kind])
        self._weights[runs] = (prior / np.bincount(self._kind))[:, self._kind]
        self._met[runs] = 0

    def _meet(self, left: Ints, right: Ints) -> None:
        if self._pair_counts is not None:
            pair = self._runs, np.minimum(left, right), np.maximum(left, right)
            self._weigh((self._pair_counts[left, right] - self._met[pair][:, None]).clip(0))
            self._met[pair] += 1

    def _means(self) -> Floats:
        return np.asarray(self._weights @ self._mean)

    def _learn(self, chosen: Ints, other: Ints, reward: Floats) -> None:
        amount = np.abs(reward[:, None] - self._amounts).argmin(axis=1)
        likelihood = self._likelihood[chosen, amount]
        likelihood[chosen == NONE] = 1
        self._weigh(likelihood)


def _payoff_table(task: RiskTask | FixedTask) -> tuple[Floats, Floats]:
    """The amounts, and their probabilities or counts as [kind of block, option, amount]."""
    if isinstance(task, RiskTask):
        entries = [
            (kind, option, DOMAIN_SIGNS[domain] * amount, chance)
            for kind, domain in enumerate(task.blocks["domain"])
            for option, payoff in enumerate(task.payoffs.values())
            for amount, chance in zip(*payoff, strict=True)
        ]
        kind, option, paid, weight = map(np.array, zip(*entries, strict=True))
    else:
        trials = task.kinds
        option = np.append(trials.left, trials.right)
        offered = option != NONE
        kind, option = np.tile(trials.block, 2)[offered], option[offered]
        paid = np.append(trials.left_outcome, trials.right_outcome)[offered]
        weight = np.ones(len(paid))
    amounts, amount = np.unique(paid, return_inverse=True)
    if isinstance(task, FixedTask) and len(amounts) > MOST_AMOUNTS:
        raise UnsuitedError(f"The ideal observer needs up to {MOST_AMOUNTS} distinct outcomes.")
    odds = np.zeros((len(task.blocks["block"]), len(task.options), len(amounts)))
    np.add.at(odds, (kind, option, amount), weight)
    return amounts, odds


def ideal_observer(task: Task | None, seed: Seed = None) -> Observer:
    if isinstance(task, ReversalTask):
        return ReversalObserver(task, seed)
    if isinstance(task, RiskTask | FixedTask) and task.name == "risk":
        return PayoffObserver(task, seed)
    if isinstance(task, FixedTask) and task.name == "reversal":
        return HazardObserver(task, seed)
    raise UnsuitedError("The ideal observer knows the risk and the reversal task, and no other.")
