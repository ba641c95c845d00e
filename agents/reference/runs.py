"""The exact posterior over the hidden runs of a reversal block, in many episodes at once.

A row is the hypothesis that a run began on some trial, with some better option. It weighs each
length that the run may have, and the two numbers of wins that the length allows. Which of the two
applies depends on one rounding offset for the whole block, so a row also keeps that offset's
posterior. Fixed wins rule out most hypotheses, and their rows are dropped.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.tasks.reversal_runs import Runs
from choicegym.support.arrays import Floats, Ints


class _Rows(NamedTuple):
    episode: Ints
    number: Ints
    """How many runs came before this one. Always 0 where the design does not fix their count."""
    best: Ints
    start: Ints
    wins: Ints
    """The better option's wins so far in this run."""
    offsets: Floats
    """[row, offset], given the trials before the run."""
    weights: Floats
    """[row, length, rounded down or up]. An episode's weights sum to 1."""


class RunFilter:
    """Predicts a block's winners, given its condition. `episodes` are those, of `n`, to follow."""

    def __init__(
        self, runs: Runs, chance: float, exact_wins: bool, n_trials: int, episodes: Ints, n: int
    ) -> None:
        self._runs, self._chance, self._exact = runs, chance, exact_wins
        self._n_trials, self._n, self._trial = n_trials, n, 0
        self._total = math.floor(chance * n_trials + 0.5)
        self._offsets = np.arange(n_trials if exact_wins else 1)
        self._lengths = np.arange(runs.bounds[0], runs.bounds[1] + 1)
        self._log_ways = _log_ways(runs, n_trials)
        count = 2 * len(episodes)
        mass = np.full((count, len(self._offsets)), 0.5 / len(self._offsets))
        self._rows = self._begin(
            episodes.repeat(2), np.zeros(count, int), np.arange(count) % 2, mass
        )
        self._predict()

    def observe(self, winner: Ints) -> None:
        """Take in the option, 0 or 1, that won in each episode."""
        rows = self._rows
        if not len(rows.episode):
            return
        won = winner[rows.episode] == rows.best
        weights = np.where(won[:, None, None], self._if_won, rows.weights - self._if_won)
        mass = weights.sum(axis=(1, 2))
        evidence = np.bincount(rows.episode, mass, self._n)
        weights /= np.where(evidence > 0, evidence, 1)[rows.episode, None, None]
        rows = rows._replace(wins=rows.wins + won, weights=weights)
        self._trial += 1
        if self._trial == self._n_trials:
            return
        begun = self._reverse(rows)
        alive = np.flatnonzero(weights.any(axis=(1, 2)))
        self._rows = _Rows._make(
            np.concatenate([old[alive], new]) for old, new in zip(rows, begun, strict=True)
        )
        self._predict()

    def _predict(self) -> None:
        """Set `winners`, the probability that each option wins next, as [option, episode]."""
        rows, chance = self._rows, np.array(self._chance)
        if self._exact:
            lengths = self._clipped(rows.start[:, None])
            to_win = (lengths * self._total // self._n_trials - rows.wins[:, None])[..., None]
            to_play = (lengths + (rows.start - self._trial)[:, None]).clip(1)[..., None]
            chance = (to_win + np.arange(2)) / to_play
        self._if_won = rows.weights * chance
        won, lost = (w.sum(axis=(1, 2)) for w in (self._if_won, rows.weights - self._if_won))
        self.winners: Floats = np.stack(
            [
                np.bincount(rows.episode, np.where(rows.best == option, won, lost), self._n)
                for option in (0, 1)
            ]
        )

    def _reverse(self, rows: _Rows) -> _Rows:
        """Move the weight of the runs that end here to new rows."""
        place = self._trial - rows.start - self._lengths[0]
        ending = np.flatnonzero(place >= 0)
        ending = ending[rows.weights[ending, place[ending]].any(axis=1)]
        weight = rows.weights[ending, place[ending]].sum(axis=1)
        rows.weights[ending, place[ending]] = 0
        offsets = rows.offsets[ending]
        if self._exact:
            offsets *= self._wins(rows.start[ending, None], self._trial) == rows.wins[ending, None]
        offsets *= (weight / offsets.sum(axis=1))[:, None]
        shape = (self._n, self._runs.count or 1, 2)
        number = rows.number[ending] + (self._runs.count is not None)
        keys = np.ravel_multi_index((rows.episode[ending], number, 1 - rows.best[ending]), shape)
        order = keys.argsort()
        distinct, firsts = np.unique(keys[order], return_index=True)
        episode, number, best = np.unravel_index(distinct, shape)
        return self._begin(episode, number, best, np.add.reduceat(offsets[order], firsts))

    def _begin(self, episode: Ints, number: Ints, best: Ints, mass: Floats) -> _Rows:
        """Rows for runs that start on this trial, with `mass` as [row, offset]."""
        lengths = self._clipped(self._trial)
        rounded_up = np.zeros((len(lengths), len(self._offsets)), bool)
        if self._exact:
            wins = self._wins(self._trial, self._trial + lengths[:, None])
            rounded_up = wins > (lengths * self._total // self._n_trials)[:, None]
        weights = np.stack([mass @ ~rounded_up.T, mass @ rounded_up.T], axis=-1)
        weights *= self._length_prior(number)[..., None]
        start = np.full(len(episode), self._trial)
        return _Rows(episode, number, best, start, np.zeros_like(start), mass, weights)

    def _length_prior(self, number: Ints) -> Floats:
        if self._runs.count is None:
            return np.full((len(number), len(self._lengths)), 1 / len(self._lengths))
        runs_left, trials_left = self._runs.count - number[:, None], self._n_trials - self._trial
        after = self._log_ways[runs_left - 1, (trials_left - self._lengths).clip(-1)]
        return np.asarray(np.exp(after - self._log_ways[runs_left, trials_left]))

    def _clipped(self, start: Ints | int) -> NDArray[Any]:
        return np.asarray(np.minimum(self._lengths, self._n_trials - start))

    def _wins(self, start: Ints | int, end: Ints | int) -> NDArray[Any]:
        """The better option's wins in a run, for each offset, as `ReversalTask` deals them."""
        before, after = (
            (at * self._total + self._offsets) // self._n_trials for at in (start, end)
        )
        return np.asarray(after - before)


def _log_ways(runs: Runs, n_trials: int) -> Floats:
    """[k, t]: the log of the number of ways to cut t trials into k runs. Column -1 has none."""
    ways = np.full(((runs.count or 0) + 1, n_trials + 2), -np.inf)
    ways[0, 0] = 0
    rest = np.arange(n_trials + 1) - np.arange(runs.bounds[0], runs.bounds[1] + 1)[:, None]
    for count in range(1, len(ways)):
        ways[count, :-1] = np.logaddexp.reduce(ways[count - 1, rest.clip(-1)], axis=0)
    return ways
