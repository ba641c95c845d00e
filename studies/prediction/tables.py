"""Held-out probabilities as tables. Every standard error is over participants."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from choicegym.analysis.grouping import Factor, Factors
from choicegym.analysis.trial_design import TrialDesign
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY
from choicegym.trials.schema import CONDITION_COLUMNS

BINS = 10
MOST_LEVELS = 12
# Counts of trials are grouped into bins that start here.
EDGES = np.array([1, 2, 3, 5, 9, 17, 33, 65, 129, 257, 513])


def mean_and_error(values: Floats, people: Ints) -> tuple[float, float]:
    """The mean over trials, and its standard error with each participant as one observation."""
    counts = np.bincount(people)
    n, mean = np.count_nonzero(counts), float(values.mean())
    if n < 2 or not np.isfinite(mean):
        return mean, np.nan
    residuals = np.bincount(people, values - mean)
    return mean, float(np.sqrt((residuals**2).sum() * n / (n - 1)) / len(values))


class Predictions:
    """`fold` is by trial, and 0 where none was tested. `probabilities` are [trial, position]."""

    def __init__(self, index: TrialIndex, fold: Ints, probabilities: Mapping[str, Floats]) -> None:
        self.index, self.fold, self.tested = index, fold, np.flatnonzero(fold)
        self.people, self.position = index.participant[self.tested], index.position[self.tested]
        found = {name: values[self.tested] for name, values in probabilities.items()}
        rows = np.arange(len(self.tested))
        with np.errstate(divide="ignore"):
            scores = {name: np.log(values[rows, self.position]) for name, values in found.items()}
        for name, own in scores.items():
            if ruled_out := int(np.isinf(own).sum()):
                warnings.warn(
                    f"{name} gives a probability of 0 to {ruled_out:,} choices that were made, so "
                    "its log-likelihood is -inf. Give every option on offer some probability.",
                    stacklevel=3,
                )
        self.names = sorted(scores, key=lambda name: -scores[name].mean())
        self.probabilities, self.scores = found, scores

    @property
    def chance(self) -> float:
        return float(-np.log(self.index.on_offer[self.tested]).mean())

    def comparison(self) -> pd.DataFrame:
        rows, calibration = [], self.calibration()
        for name in self.names:
            own, bins = self.probabilities[name], calibration.loc[name]
            likeliest = own >= own.max(axis=1, keepdims=True) - 1e-9
            hits = likeliest[np.arange(len(own)), self.position] / likeliest.sum(axis=1)
            gap = np.average(abs(bins["observed"] - bins["predicted"]), weights=bins["options"])
            means = (
                mean_and_error(x, self.people) for x in (self.scores[name], self._behind(name))
            )
            rows.append([*(x for pair in means for x in pair), hits.mean(), gap, len(own)])
        columns = ["log_likelihood", "se", "difference", "difference_se"]
        columns += ["accuracy", "calibration_error", "choices"]
        return pd.DataFrame(rows, pd.Index(self.names, name="model"), columns)

    def _behind(self, name: str) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.scores[name] - self.scores[self.names[0]]

    def calibration(self) -> pd.DataFrame:
        """Every option on offer, in bins of its predicted probability."""
        trial, position = np.nonzero(self.index.offered[self.tested] != EMPTY)
        chosen, people, rows = (position == self.position[trial]) * 1.0, self.people[trial], {}
        for name in self.names:
            predicted = self.probabilities[name][trial, position]
            bins = np.minimum((predicted * BINS + 1e-9).astype(int), BINS - 1)
            for number in np.unique(bins):
                inside = bins == number
                observed = mean_and_error(chosen[inside], people[inside])
                rows[name, number + 1] = (predicted[inside].mean(), *observed, inside.sum())
        return _table(rows, ["model", "bin"], ["predicted", "observed", "se", "options"])

    def losses(self) -> pd.DataFrame:
        """Each model's score, and how far it is behind the best, in each part of the task."""
        rows, parts = {}, list(self._parts())
        for name in self.names:
            behind = self._behind(name)
            for part, (codes, levels) in parts:
                for number, level in enumerate(levels):
                    if (inside := codes == number).any():
                        difference = mean_and_error(behind[inside], self.people[inside])
                        score = self.scores[name][inside].mean()
                        rows[name, part, str(level)] = (score, *difference, inside.sum())
        columns = ["log_likelihood", "difference", "difference_se", "choices"]
        return _table(rows, ["model", "part", "level"], columns)

    def _parts(self) -> Iterator[tuple[str, Factor]]:
        index = self.index
        design = TrialDesign(index)
        factors = Factors(design)

        def counted(name: str, shift: int) -> Factor:
            codes, levels = factors[name]
            return _binned(np.append(levels, np.nan)[codes] + shift)

        parts = {"trial in the block": counted("block_trial", 0)}
        with suppress(ValueError):
            parts["trial after a reversal"] = counted("since_reversal", 1)
        if design.threshold is not None:
            result = np.select(
                [index.outcome < design.threshold, index.outcome > design.threshold], [0, 1], EMPTY
            )
            last = np.where(design.follows, np.roll(result, 1), EMPTY)
            parts["last outcome"] = Factor(last, pd.Index(["loss", "win"]))
        parts["options on offer"] = factors["trial_type"]
        parts |= {name: factors[name] for name in CONDITION_COLUMNS if name in index.frame}
        for name, (codes, levels) in parts.items():
            codes = codes[self.tested]
            if 1 < len(np.unique(codes[codes != EMPTY])) <= MOST_LEVELS:
                yield name, Factor(codes, levels)

    def by_participant(self) -> pd.DataFrame:
        names = pd.Index(self.index.participants, name="participant")[self.people]
        table = pd.DataFrame({name: self.scores[name] for name in self.names}, names)
        return table.groupby(level=0, sort=False, observed=True).sum().rename_axis(columns="model")

    def by_trial(self) -> pd.DataFrame:
        frame, rows = self.index.frame, self.index.rows[self.tested]
        keys = [name for name in ("participant", "block", "trial") if name in frame.columns]
        table = frame[keys].iloc[rows].assign(fold=self.fold[self.tested])
        scores = {f"log_likelihood_{name}": self.scores[name] for name in self.names}
        return table.assign(**scores).iloc[np.argsort(rows)]


def _binned(counts: Floats) -> Factor:
    codes = np.where(np.isnan(counts), EMPTY, np.searchsorted(EDGES, counts, side="right") - 1)
    ends = np.minimum(np.append(EDGES[1:] - 1, np.inf), np.nanmax(counts))
    labels = [f"{a}–{b:.0f}" if b > a else str(a) for a, b in zip(EDGES, ends, strict=True)]
    return Factor(codes, pd.Index(labels))


def _table(rows: Mapping[Any, Any], keys: list[str], columns: list[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_frame(pd.DataFrame(list(rows), columns=keys))
    return pd.DataFrame(list(rows.values()), index, columns)
