"""A finished benchmark, its plots and its report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.results.result import Fit
from choicegym.studies.benchmarks.scores import HUMANS, PAYOFF_MEASURES, Key, keys_of
from choicegym.studies.reports.tables import as_columns, as_text
from choicegym.support.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """What `cg.benchmark` returns. docs/agents.md describes each table. Intervals are 89%."""

    summary: str
    leaderboard: pd.DataFrame
    measures: pd.DataFrame
    parameters: pd.DataFrame | None
    distances: pd.DataFrame | None
    distance_measures: list[Key]
    findings: pd.DataFrame | None
    scores: dict[str, pd.DataFrame]
    trials: dict[str, pd.DataFrame]
    fits: dict[str, Fit]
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
        return placed.groupby(level="agent").head(1).iloc[::-1]

    def plots(self) -> "dict[str, Figure]":
        """Those that apply of leaderboard, distance, measures, learning and parameters."""
        from choicegym.studies.benchmarks.report import draw_figures

        return draw_figures(self, self._roles)

    def write(self, folder: PathLike, *, overwrite: bool = False, pdf: bool = False) -> Path:
        """Write report.html, tables/ and figures/, and return the page's path."""
        from choicegym.studies.benchmarks.report import build_report

        return build_report(self).write(folder, overwrite=overwrite, pdf=pdf)

    def __repr__(self) -> str:
        lines = [self.summary, as_text(as_columns(self.leaderboard))]
        furthest = self.furthest[["mean", "human_mean", "z", "percentile"]].round({"percentile": 1})
        if len(furthest):
            lines += ["Where each is furthest from the humans:", as_text(as_columns(furthest))]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def leaderboard(
    measures: pd.DataFrame, human_means: dict[Key, float], distances: pd.DataFrame | None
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
    if distances is None:
        return board
    return board.assign(distance=distances["distance"]).sort_values("distance", kind="stable")
