"""Measures prepared once for a table, then scored for any number of sets of choices."""

from functools import cached_property

import numpy as np
import pandas as pd

from choicegym.analysis.cell_means import CellMeans, ratio
from choicegym.analysis.grouping import By, Factor, Factors, cross, names_in
from choicegym.analysis.indicators import MEASURES, Play
from choicegym.analysis.roles import Roles
from choicegym.analysis.trial_design import TrialDesign
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import listing

REFLECTION = "reflection_effect"
_DEFAULTS = (
    *("accuracy", "win_stay", "lose_shift", "risky_choice", REFLECTION),
    *("reward", "regret", "rt", "missed"),
)


def indexed(trials: pd.DataFrame | TrialIndex) -> TrialIndex:
    return trials if isinstance(trials, TrialIndex) else index_trials(trials)


class Scorer:
    """Scores choices made on a table's trials. The arguments are those of `measures`.

    Attributes:
        rows: The position in the table of each trial, in the order that `score` takes them.
        options: The labels that the codes of choices stand for.
        names: The measures, one for each column of a score.
        cells: The participant and grouping of each row of a score.
        means: Given the trials that count and each trial's value, the mean in each cell.
    """

    def __init__(
        self,
        index: pd.DataFrame | TrialIndex,
        by: By = None,
        *,
        only: By = None,
        roles: Roles = None,
        win_above: float | None = None,
        option: object = None,
        bin_size: int = 10,
    ) -> None:
        index = indexed(index)
        self.design = TrialDesign(index, roles=roles, win_above=win_above, option=option)
        self.rows, self.options = index.rows, index.options
        factors = Factors(self.design, bin_size=bin_size)
        self._by = names_in(by)
        self._factors = {name: factors[name] for name in names_in(["participant", *self._by])}
        self._cell, self.cells = cross(self._factors, len(index.rows))
        self.means = CellMeans(self._cell, len(self.cells))
        self.names = self._choose(only)

    def score(
        self,
        choice: Ints | None = None,
        outcome: Floats | None = None,
        rt: Floats | None = None,
        *,
        one_step: bool = False,
    ) -> Floats:
        """Each measure in each cell, as [cell, measure]; NaN where no trial counts.

        Args:
            choice: Codes into `options`, in the order of `rows`, -1 for a miss. By default, the
                real ones.
            outcome: What those choices paid. With `one_step` it may be left out, and then
                `reward` is NaN.
            rt: Their response times. By default, the real ones.
            one_step: Judge staying against the real previous choice and outcome.
        """
        return self._scores(self.play(choice, outcome, rt, one_step=one_step), self.means)

    def average_score(
        self,
        choice: Ints | None = None,
        outcome: Floats | None = None,
        rt: Floats | None = None,
        *,
        one_step: bool = False,
    ) -> Floats:
        """The `average` of a `score`."""
        play = self.play(choice, outcome, rt, one_step=one_step)
        if len(self.cells) == len(self._cell) and REFLECTION not in self.names:
            # With one trial a cell, the mean over participants is the mean over trials.
            return self._scores(play, self._level_means)
        return self.average(self._scores(play, self.means))

    def _scores(self, play: Play, means: CellMeans) -> Floats:
        def column(name: str) -> Floats:
            if name != REFLECTION:
                return means(*MEASURES[name].score(play))
            counted, risky = MEASURES["risky_choice"].score(play)
            gain, loss = (counted & (self.design.domain == sign) for sign in (1, -1))
            return means(loss, risky) - means(gain, risky)

        return np.column_stack([column(name) for name in self.names])

    def chance(self) -> Floats:
        """What guessing would score on the trials that count, as `score`; NaN if unknown."""
        play, scores = self.play(), np.full((len(self.cells), len(self.names)), np.nan)
        for column, name in enumerate(self.names):
            if name in MEASURES and (guessing := MEASURES[name].chance):
                counted = MEASURES[name].score(play)[0]
                scores[:, column] = self.means(counted, guessing(self.design.chance))
        return scores

    def play(
        self,
        choice: Ints | None = None,
        outcome: Floats | None = None,
        rt: Floats | None = None,
        *,
        one_step: bool = False,
    ) -> Play:
        index = self.design.index
        if choice is None:
            choice, outcome = index.choice, index.outcome if outcome is None else outcome
        elif outcome is None:
            if not one_step:
                raise ValueError("New choices need their outcomes, or one_step=True.")
            outcome = np.full(len(index.rows), np.nan)
        if not np.shape(choice) == np.shape(outcome) == index.rows.shape:
            raise ValueError(f"Give a choice and an outcome for each of {len(index.rows)} trials.")
        return Play(self.design, np.asarray(choice), np.asarray(outcome), rt, one_step=one_step)

    def table(self, scores: Floats) -> pd.DataFrame:
        return pd.DataFrame(scores, index=self.cells, columns=list(self.names))

    @property
    def levels(self) -> pd.Index:
        """The combinations of `by`, one for each row of an `average`."""
        return self._level.levels

    @property
    def level_codes(self) -> Ints:
        """Each cell's place in `levels`."""
        return self._level.codes

    def average(self, scores: Floats) -> Floats:
        """Scores averaged over the participants who have one, as [level, measure]."""
        return ratio(self._total(np.nan_to_num(scores)), self.participants(scores))

    def participants(self, scores: Floats) -> Floats:
        """How many participants have a score, as [level, measure]."""
        return self._total(np.isfinite(scores).astype(float))

    def standard_error(self, scores: Floats) -> Floats:
        """The standard error of each `average`."""
        deviation = np.nan_to_num(scores - self.average(scores)[self._level.codes])
        n = self.participants(scores)
        return np.sqrt(ratio(self._total(deviation**2), n * (n - 1)))

    def _total(self, values: Floats) -> Floats:
        level, n = self._level.codes, len(self.levels)
        return np.column_stack([np.bincount(level, column, n) for column in values.T])

    @cached_property
    def _level_means(self) -> CellMeans:
        return CellMeans(self._level.codes[self._cell], len(self.levels))

    @cached_property
    def _level(self) -> Factor:
        member = np.empty(len(self.cells), np.intp)
        member[self._cell] = np.arange(len(self._cell))
        grouping = {
            name: Factor(self._factors[name].codes[member], self._factors[name].levels)
            for name in self._by
        }
        return cross(grouping, len(member))

    def _choose(self, only: By) -> tuple[str, ...]:
        if only is None:
            return tuple(name for name in _DEFAULTS if not self._lacks(name))
        names = tuple(names_in(only))
        for name in names:
            if name not in (*MEASURES, REFLECTION):
                known = listing([*MEASURES, REFLECTION], 20)
                raise ValueError(f"There is no measure {name!r}. The measures are {known}.")
            if need := self._lacks(name):
                raise ValueError(f"{name} needs {need}.")
        return names

    def _lacks(self, name: str) -> str:
        """What the table would need for this measure to apply, or "" if it does."""
        if name != REFLECTION:
            return "" if MEASURES[name].applies(self.design) else MEASURES[name].needs
        if need := self._lacks("risky_choice"):
            return need
        n, domain = len(self.cells), self.design.domain
        gain, loss = (np.bincount(self._cell, domain == sign, n) for sign in (1, -1))
        return "" if (gain * loss).any() else "gains and losses together in a cell of `by`"
