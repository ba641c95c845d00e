"""Each player's measures, and where an agent's stand among the humans'."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from choicegym.analysis.measures import measures
from choicegym.analysis.plots.tables import row_labels
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.hyperparameters import TAILS
from choicegym.support.arrays import Floats
from choicegym.trials.index import TrialIndex

Key: TypeAlias = tuple[str, str]
"""A measure and a level."""

HUMANS = "humans"
DRAWS = 2_000
FEWEST_HUMANS = 4
PAYOFF_MEASURES = ("reward", "regret")
_CHOICE_MEASURES = ("accuracy", "win_stay", "lose_shift", "risky_choice", "reflection_effect")


def profile(index: TrialIndex, by: list[str], **options: Any) -> pd.DataFrame:
    """A row a participant, and a column for each measure and level: "all", and those of `by`."""
    overall = measures(index, **options)
    names = [name for name in (*PAYOFF_MEASURES, *_CHOICE_MEASURES) if name in overall]
    split = measures(index, by, **options).dropna(how="all") if by else overall[[]]
    if by:
        labels = np.array(row_labels(split.index.to_frame(index=False)[by], ALL_LEVELS))
        people = split.index.get_level_values("participant")
    columns: dict[Key, pd.Series] = {}
    for name in names:
        columns[name, ALL_LEVELS] = overall[name]
        if name in split and name not in PAYOFF_MEASURES:
            for level in _ordered_levels(split.index, labels):
                columns[name, level] = split[name].set_axis(people)[labels == level]
    table = pd.DataFrame(columns).reindex(overall.index).dropna(axis="columns", how="all")
    return table.rename_axis(columns=["measure", "level"])


def keys_of(scores: pd.DataFrame) -> list[Key]:
    return [(measure, level) for measure, level in scores.columns.to_numpy()]


def _ordered_levels(cells: Any, labels: Any) -> list[str]:
    return list(dict.fromkeys(labels[np.lexsort(cells.codes[:0:-1])].tolist()))


def mean_interval(values: pd.Series) -> dict[str, float]:
    """The mean of the values that are there, with its t interval."""
    n, mean = values.count(), values.mean()
    low, high = mean + values.std() / n**0.5 * stdtrit(n - 1, TAILS) if n > 1 else (np.nan, np.nan)
    return {"mean": mean, "low": low, "high": high}


@dataclass(frozen=True)
class Norm:
    """The humans' distribution of one measure, with draws of how its mean and SD might differ."""

    mean: float
    sd: float
    n: int
    means: Floats
    sds: Floats
    values: Floats | None = None
    """Sorted. Without them, the distribution is taken to be normal."""

    @classmethod
    def from_summary(cls, mean: float, sd: float, n: int, rng: np.random.Generator) -> "Norm":
        sds = sd * np.sqrt((n - 1) / rng.chisquare(n - 1, DRAWS))
        return cls(mean, sd, n, rng.normal(mean, sds / np.sqrt(n)), sds)

    @classmethod
    def from_values(cls, values: Floats, rng: np.random.Generator) -> "Norm":
        n = len(values)
        batches = np.array_split(np.arange(DRAWS), min(DRAWS, 1 + n // 500))
        resampled = (values[rng.integers(n, size=(len(batch), n))] for batch in batches)
        means, sds = np.hstack([(x.mean(axis=1), x.std(axis=1, ddof=1)) for x in resampled])
        return cls(float(values.mean()), float(values.std(ddof=1)), n, means, sds, np.sort(values))

    def place(self, scores: pd.Series, rng: np.random.Generator) -> dict[str, float]:
        """Where the mean of an agent's `scores` stands. Intervals cover both samples' error."""
        mean, n = scores.mean(), scores.count()
        row = {"human_mean": self.mean, "human_sd": self.sd}
        if n < 2:
            return row
        drawn = mean + scores.std() / n**0.5 * rng.standard_t(n - 1, DRAWS)
        z = z_draws = np.full(1, np.nan)
        if (varied := self.sds > 1e-12).any():
            z, z_draws = (
                (mean - self.mean) / self.sd,
                (drawn - self.means)[varied] / self.sds[varied],
            )
        if self.values is None:
            share, shares = ndtr(z), ndtr(z_draws)
        else:
            below = self._below(drawn)
            # Jeffreys' interval stays honest where the agent is beyond every human.
            share, shares = self._below(mean) / self.n, rng.beta(below + 0.5, self.n - below + 0.5)
        return (
            row
            | _with_interval("z", z, z_draws)
            | _with_interval("percentile", 100 * share, 100 * shares)
        )

    def _below(self, points: Any) -> Any:
        """How many humans score under each point. Ties count half."""
        assert self.values is not None
        return sum(np.searchsorted(self.values, points + gap) for gap in (-1e-12, 1e-12)) / 2


def _with_interval(name: str, value: Any, draws: Floats) -> dict[str, float]:
    low, high = np.quantile(draws, TAILS)
    value = np.asarray(value).item()
    return {name: value, f"{name}_low": min(low, value), f"{name}_high": max(high, value)}


def human_norms(humans: pd.DataFrame, rng: np.random.Generator) -> dict[Key, Norm]:
    enough = humans.loc[:, humans.count() >= FEWEST_HUMANS]
    return {key: Norm.from_values(enough[key].dropna().to_numpy(), rng) for key in keys_of(enough)}


def place_measures(
    scores: Mapping[str, pd.DataFrame],
    norms: Mapping[Key, Norm],
    streams: Mapping[str, np.random.Generator],
) -> pd.DataFrame:
    """A row for each agent, measure and level."""
    rows = [
        {"agent": name, "measure": key[0], "level": key[1]}
        | mean_interval(table[key])
        | (norms[key].place(table[key], streams[name]) if key in norms else {})
        for name, table in scores.items()
        for key in keys_of(table)
    ]
    placed = [f"{name}{end}" for name in ("z", "percentile") for end in ("", "_low", "_high")]
    table = pd.DataFrame(rows).set_index(["agent", "measure", "level"])
    columns = ["mean", "low", "high", "human_mean", "human_sd", *placed]
    return grouped(table.reindex(columns=columns))


def grouped(table: pd.DataFrame) -> pd.DataFrame:
    """The table sorted by each index level's order of appearance, so that `.loc` does not warn."""
    names = [str(name) for name in table.index.names]
    codes, levels = zip(*(table.index.get_level_values(n).factorize() for n in names), strict=True)
    index = pd.MultiIndex(levels, codes, names=names)
    return table.set_axis(index).iloc[np.lexsort(codes[::-1])]
