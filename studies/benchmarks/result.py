"""A finished benchmark, its plots and its report."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from choicegym.studies.benchmarks.data import BenchmarkData
from choicegym.studies.benchmarks.language import replies_table
from choicegym.studies.reports.tables import as_part
from choicegym.support.display import Caution, Displayed, Part
from choicegym.support.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Benchmark(BenchmarkData, Displayed):
    """What `cg.benchmark` returns. docs/agents.md describes each table. Intervals are 89%."""

    @property
    def replies(self) -> pd.DataFrame:
        """For each language model, its shares of invalid replies and of missed trials."""
        return replies_table(self.language)

    def plots(self) -> "dict[str, Figure]":
        """Of leaderboard, distance, dynamics, measures, learning, parameters: those that apply."""
        from choicegym.studies.benchmarks.report import draw_figures

        return draw_figures(self, self._roles)

    def write(self, folder: PathLike, *, overwrite: bool = False, pdf: bool = False) -> Path:
        """Write report.html, tables/ and figures/, and return the page's path."""
        from choicegym.studies.benchmarks.report import build_report

        return build_report(self, self.plots()).write(folder, overwrite=overwrite, pdf=pdf)

    def _display_parts(self) -> list[Part]:
        lines: list[Part] = [self.summary, as_part(self.leaderboard)]
        if self.language:
            lines += ["The language models' replies:", as_part(self.replies)]
        if self.likelihoods is not None:
            lines += [
                "The humans' choices under each agent:",
                as_part(self.likelihoods),
            ]
        if (apart := self.set_apart) is not None:
            lines += ["What most sets each apart from the humans:", as_part(apart)]
        elif len(furthest := self.furthest[["mean", "human_mean", "z", "percentile"]]):
            count = len(self.measures.dropna(subset="z").droplevel("agent").index.unique())
            lines.append(
                f"Where each is furthest from the humans. Measures compared: only {count}."
            )
            lines.append(as_part(furthest.round({"percentile": 1})))
        return [*lines, *(Caution(f"Note: {note}") for note in self.notes)]
