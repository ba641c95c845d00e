"""How each player's choices depend on what came before, beyond their average rates.

History is followed within a series: the free choices of one block among one set of options.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaln, expit, xlogy

from choicegym.analysis.grouping import Factors
from choicegym.analysis.trial_design import TrialDesign
from choicegym.studies.benchmarks.scores import Key
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY

LAGS = 4
# Each label's first count. The last one has no end.
AFTER_REVERSAL = {"2–3": 2, "4–5": 4, "6–9": 6, "10+": 10}
RUN_LENGTHS = {"1": 1, "2–3": 2, "4–7": 4, "8–15": 8, "16+": 16}
LONGEST_COUNT = 24
WINDOW = 12
RATES, VALUE_LEVELS = (0.1, 0.2, 0.35, 0.5, 0.7, 0.9), 32
# How many choices' worth of belief there is that a context makes no difference.
PRIOR_CHOICES = 1.0

FAMILIES = {
    "choice_weight": ("Trials back", "Weight of that choice (logit)"),
    "reward_weight": ("Trials back", "Weight of its win or loss (logit)"),
    "after_reversal": ("Trial after a reversal", "Accuracy"),
    "run_length": ("Length of a run of one choice", "Share of trials"),
    "regularity": ("Kind of rule", "How well it foretells switches"),
}
"""Each family of features, with what its levels are and what it measures."""


def dynamics(index: TrialIndex, win_above: float | None = None) -> pd.DataFrame:
    """A row a participant, and a column for each family and level."""
    design = TrialDesign(index, win_above=win_above)
    history = _History(design)
    columns = {
        **history.weights(),
        **_after_reversal(design),
        **history.runs(),
        **history.regularity(),
    }
    table = pd.DataFrame(columns, pd.Index(index.participants, name="participant"))
    return table.rename_axis(columns=["measure", "level"])


def _shares(people: Ints, count: int, hits: Bools) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.bincount(people, hits, count) / np.bincount(people, minlength=count)


def _bins(counts: Floats | Ints, starts: dict[str, int]) -> Iterator[tuple[str, Bools]]:
    ends = [*list(starts.values())[1:], np.inf]
    for (label, start), end in zip(starts.items(), ends, strict=True):
        yield label, (counts >= start) & (counts < end)


def _after_reversal(design: TrialDesign) -> dict[Key, Floats]:
    """The first trial of a new phase is left out, since nothing has yet shown the change."""
    index, found = design.index, {}
    with suppress(ValueError):
        codes, levels = Factors(design)["since_reversal"]
        counted = design.has_best & (index.choice != EMPTY) & index.scored
        trial = np.where(counted, np.append(levels, np.nan)[codes] + 1, np.nan)
        for label, inside in _bins(trial, AFTER_REVERSAL):
            right = (index.choice == design.best)[inside]
            found["after_reversal", label] = _shares(
                index.participant[inside], len(index.participants), right
            )
    return found


class _History:
    """Arrays are by free choice, series after series."""

    def __init__(self, design: TrialDesign) -> None:
        index, self.count = design.index, len(design.index.participants)
        block = np.searchsorted(index.block_starts, np.arange(len(index.rows)), side="right")
        offer = Factors(design).sets[0]
        trials = np.flatnonzero((index.choice != EMPTY) & design.free)
        trials = trials[np.lexsort((offer[trials], block[trials]))]
        self.starts = (np.diff(block[trials], prepend=-1) != 0) | (
            np.diff(offer[trials], prepend=-1) != 0
        )
        self.people, self.choice = index.participant[trials], index.choice[trials]
        self.scored, self.place = index.scored[trials], _since(self.starts)
        self.trial = index.trial[trials].astype(np.int64)
        threshold = design.threshold
        if threshold is None:
            threshold = (
                pd.Series(index.outcome).groupby(block, observed=True).transform("mean").to_numpy()
            )
        self.won = (index.outcome > threshold)[trials]
        self.switched = (self.choice != np.roll(self.choice, 1)) & ~self.starts
        self.after_win = np.roll(self.won, 1)

    def weights(self) -> dict[Key, Floats]:
        names = ("choice_weight", "reward_weight")
        keys = [(name, str(lag + 1)) for name in names for lag in range(LAGS)]
        return dict(zip(keys, self._regression[0].T, strict=True))

    @cached_property
    def _regression(self) -> tuple[Floats, Floats]:
        """Each person's weights, and each choice's fitted probability of being a switch.

        It is a logistic regression of staying on the last choices and their wins, with unit priors.
        With two options it is the usual regression of each choice on those before it.
        """
        bits = [np.roll(self.choice, lag) == np.roll(self.choice, 1) for lag in range(2, LAGS + 1)]
        bits += [np.roll(self.won, lag) for lag in range(1, LAGS + 1)]
        signs = 2 * (np.arange(2 ** len(bits))[:, None] >> np.arange(len(bits)) & 1) - 1
        same = np.column_stack([np.ones(len(signs)), signs[:, : LAGS - 1]])
        x = np.hstack([same, same * signs[:, LAGS - 1 :]])
        pattern = np.sum([bit << number for number, bit in enumerate(bits)], axis=0)
        seen, switches = self._tally(pattern, len(x), self.scored & (self.place >= LAGS))
        weights, squares = np.zeros((self.count, 2 * LAGS)), np.einsum("pi,pj->pij", x, x)
        for _ in range(12):
            p = expit(weights @ x.T)
            bend = np.tensordot(seen * p * (1 - p), squares, 1) + np.eye(2 * LAGS)
            slope = (seen * (1 - p) - switches) @ x - weights
            weights += np.linalg.solve(bend, slope[..., None])[..., 0].clip(-1, 1)
        weights[seen.sum(axis=1) == 0] = np.nan
        return weights, expit(-weights @ x.T)[self.people, pattern]

    def runs(self) -> dict[Key, Floats]:
        run = np.cumsum(self.switched | self.starts)
        lengths, people = np.bincount(run)[run][self.scored], self.people[self.scored]
        bins = _bins(lengths, RUN_LENGTHS)
        return {
            ("run_length", label): _shares(people, self.count, inside) for label, inside in bins
        }

    def regularity(self) -> dict[Key, Floats]:
        """How much of the surprise of a person's switches, given the last outcome, a rule removes.

        Each kind of rule is the best of several tables of counts, which pay for what they have to
        learn. A machine that switches by a count, the clock, a threshold or doses is too regular.
        """
        run_starts, everywhere = self.switched | self.starts, np.ones(len(self.won), bool)
        lost, own_kind = (
            ~self.won,
            np.where(self.after_win, *map(self._since_switch_after, (True, False))),
        )
        counts = [
            np.roll(_since(run_starts, everywhere) + 1, 1),
            np.roll(_since(run_starts, lost) + lost, 1),
            np.roll((_since(run_starts | self.won, lost) + 1) * lost, 1),
            own_kind,
        ]
        by_count = [np.minimum(count, LONGEST_COUNT) for count in counts]
        by_count += [np.where(self.after_win, by_count[0], other) for other in by_count[1:3]]
        periods = range(2, LONGEST_COUNT + 1)
        found = {
            "count": np.stack([self._saving(context) for context in by_count]).max(0),
            "clock": np.stack([self._saving(self.trial % period) for period in periods]).max(0),
            "threshold": np.stack([self._best_cut(level) for level in self._value_levels()]).max(0),
            "doses": self._evenness(),
        }
        return {("regularity", label): values for label, values in found.items()}

    def _value_levels(self) -> Ints:
        """[pair of learning rates, choice]: how well the last option had been doing, in steps."""
        up, down = (rates.reshape(-1, 1) for rates in np.meshgrid(RATES, RATES))
        levels, order = np.zeros((len(up), len(self.won)), np.int8), np.argsort(self.place)
        series, leads = np.cumsum(self.starts) - 1, np.zeros((len(up), self.starts.sum()))
        for now in np.split(order, np.cumsum(np.bincount(self.place))[:-1]):
            lead = leads[:, series[now]]
            levels[:, now] = np.minimum((lead + 1) / 2 * VALUE_LEVELS, VALUE_LEVELS - 1)
            lead *= np.where(self.switched[now], -1, 1)
            leads[:, series[now]] = lead + np.where(
                self.won[now], up * (1 - lead), -down * (1 + lead)
            )
        return levels

    def _since_switch_after(self, win: bool) -> Ints:
        """How many choices have followed a win (or a loss) since one of them was a switch."""
        such = self.after_win == win
        return _since(self.starts | np.roll(self.switched & such, 1), such)

    def _tally(self, context: Ints, size: int, counted: Bools) -> tuple[Floats, Floats]:
        """[person, context]: the choices, and the switches among them."""
        cells, total = (self.people * size + context)[counted], self.count * size
        seen, switches = (np.bincount(cells, x, total) for x in (None, self.switched[counted]))
        return seen.reshape(-1, size).astype(float), switches.reshape(-1, size).astype(float)

    @cached_property
    def _base(self) -> tuple[Floats, Floats]:
        """Each person's rate of switching after a loss and a win, and the surprise that is left."""
        seen, switches = self._tally(self.after_win.astype(int), 2, self.scored & ~self.starts)
        rate = (switches + 0.5) / (seen + 1)
        surprise = -(xlogy(switches, rate) + xlogy(seen - switches, 1 - rate)).sum(axis=1)
        return rate, np.where(seen.any(axis=1), surprise, np.nan)

    def _saving(self, context: Ints) -> Floats:
        """By a rate of switching for each context and last outcome."""
        size, rate = int(context.max(initial=0)) + 1, self._base[0][..., None]
        tallies = self._tally(self.after_win * size + context, 2 * size, self.scored & ~self.starts)
        seen, switches = (tally.reshape(self.count, 2, size) for tally in tallies)
        return self._share(_evidence(seen, switches, rate).sum(axis=(1, 2)))

    def _best_cut(self, levels: Ints) -> Floats:
        """By one rate of switching below some level, and another above it."""
        tallies = self._tally(levels, VALUE_LEVELS, self.scored & ~self.starts)
        below = [tally.cumsum(axis=1) for tally in tallies]
        above = [tally[:, -1:] - tally for tally in below]
        both = sum(_evidence(seen, switches, 0.5) for seen, switches in (below, above))
        return self._share(np.max(both, axis=1))

    def _share(self, evidence: Floats) -> Floats:
        return np.asarray((evidence + self._base[1]) / (self._base[1] + 1))

    def _evenness(self) -> Floats:
        """Above 0 if switches are spread more evenly than by chance, and below if they bunch."""
        counted = self.scored & (self.place >= LAGS)
        errors = np.where(counted, self.switched - self._regression[1], 0)
        total, place = np.cumsum(errors), np.arange(len(errors))
        before: Floats = (
            total - errors - np.append(0, total)[place - np.minimum(self.place, WINDOW)]
        )
        together, alone = (
            np.bincount(self.people, errors * x, self.count) for x in (before, errors)
        )
        return np.where(np.isnan(self._base[1]), np.nan, -np.tanh(2 * together / (alone + 1)))


def _evidence(seen: Floats, switches: Floats, expected: Floats | float) -> Floats:
    """The log probability of a cell's choices, where its rate is learned from them as they come."""
    a, b = PRIOR_CHOICES * expected, PRIOR_CHOICES * (1 - expected)
    return np.asarray(betaln(a + switches, b + seen - switches) - betaln(a, b))


def _since(starts: Bools, counted: Bools | None = None) -> Ints:
    """How many `counted` places came before each, since the last of `starts`."""
    counted = np.ones(len(starts), bool) if counted is None else counted
    before: Ints = np.cumsum(counted) - counted
    return np.asarray(before - np.maximum.accumulate(before * starts))
