"""What a finished benchmark holds."""

from dataclasses import dataclass

import pandas as pd

from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.results.result import Fit
from choicegym.studies.benchmarks.scores import HUMANS, PAYOFF_MEASURES, Key, keys_of
from choicegym.studies.language.player import LanguageRun

MOST_TELLING = 3


@dataclass(frozen=True, eq=False, repr=False)
class BenchmarkData:
    summary: str
    leaderboard: pd.DataFrame
    measures: pd.DataFrame
    parameters: pd.DataFrame | None
    distances: pd.DataFrame | None
    distance_measures: list[Key]
    features: pd.DataFrame | None
    likelihoods: pd.DataFrame | None
    findings: pd.DataFrame | None
    scores: dict[str, pd.DataFrame]
    trials: dict[str, pd.DataFrame]
    fits: dict[str, Fit]
    language: dict[str, LanguageRun]
    notes: list[str]
    seed: int
    _roles: dict[str, str] | None = None

    @property
    def furthest(self) -> pd.DataFrame:
        """For each agent, the row of `measures` that is the most human SDs from the humans."""
        placed = self.measures.dropna(subset="z").drop(
            list(PAYOFF_MEASURES), level="measure", errors="ignore"
        )
        placed = placed.sort_values("z", key=abs, ascending=False, kind="stable")
        return placed.groupby(level="agent", observed=True).head(1).iloc[::-1]

    @property
    def set_apart(self) -> pd.DataFrame | None:
        """For each agent, the three rows of `features` in which it is least like the humans."""
        if self.features is None:
            return None
        table = self.features.sort_values("distance", ascending=False, kind="stable")
        table = table.groupby(level="agent", observed=True).head(MOST_TELLING)
        rank = self.leaderboard.index.get_indexer(table.index.get_level_values("agent"))
        return table.iloc[rank.argsort(kind="stable")]


def leaderboard(
    measures: pd.DataFrame,
    human_means: dict[Key, float],
    distances: pd.DataFrame | None,
    findings: pd.DataFrame | None,
) -> pd.DataFrame:
    """Nearest the humans first, or without a distance, highest reward first and humans last."""
    means = measures["mean"].unstack(["measure", "level"], sort=False)
    keys = [key for key in keys_of(means) if key[1] == ALL_LEVELS]
    by_domain = [("risky_choice", domain) for domain in ("gain", "loss")]
    if set(by_domain) <= set(means.columns):
        keys = [key for key in keys if key[0] not in ("risky_choice", "reflection_effect")]
        keys += by_domain
    board = means[keys].sort_values(("reward", ALL_LEVELS), ascending=False)
    if human_means:
        board.loc[HUMANS] = [human_means.get(key, float("nan")) for key in keys]
    board.columns = pd.Index([name if at == ALL_LEVELS else f"{name}_{at}" for name, at in keys])
    if findings is not None:
        board["findings_shown"] = findings["shown"].groupby(level="agent", observed=True).mean()
    if distances is None:
        return board
    return board.assign(distance=distances["distance"]).sort_values("distance", kind="stable")
