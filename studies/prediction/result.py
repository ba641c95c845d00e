"""A finished cross-validation, its plots and its report."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from choicegym.studies.prediction.tables import Predictions
from choicegym.studies.reports.page import Report
from choicegym.studies.sweeps.sweep import OK, tally
from choicegym.support.display import Caution, Displayed, Part, Table
from choicegym.support.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HELD_OUT = {"participant": "people", "block": "later blocks", "trial": "later trials"}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Displayed):
    """What `cg.cross_validate` returns. docs/prediction.md describes each table."""

    comparison: pd.DataFrame
    fits: pd.DataFrame
    split: str
    seed: int
    simulated: bool
    predictions: Predictions

    @cached_property
    def participants(self) -> pd.DataFrame:
        """Each participant's held-out log-likelihood under each model."""
        return self.predictions.by_participant()

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each tested choice's fold and log-likelihoods, with the table's own index and order."""
        return self.predictions.by_trial()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """By model and tenth of the predicted probability, how often such options were chosen."""
        return self.predictions.calibration()

    @cached_property
    def losses(self) -> pd.DataFrame:
        """By model and part of the task, the score and its difference from the best model's."""
        return self.predictions.losses()

    @property
    def summary(self) -> str:
        folds, people = self.fits["fold"].nunique(), len(self.participants)
        return (
            f"Log-likelihood a choice on held-out {_HELD_OUT[self.split]}, over "
            f"{len(self.predictions.tested):,} choices of {people:,} "
            f"{'simulated ' * self.simulated}participants in {folds} fold{'s' * (folds > 1)}. "
            f"Higher is better, and chance is {self.predictions.chance:.4f}."
        )

    def plots(self) -> "dict[str, Figure]":
        """The comparison, the calibration and, if the task has parts, the losses."""
        from choicegym.analysis.plots import prediction

        figures = {
            "comparison": prediction.held_out_scores(self.comparison),
            "calibration": prediction.calibration(self.calibration),
        }
        if len(self.losses):
            figures["losses"] = prediction.losses(self.losses)
        return figures

    def write(self, folder: PathLike, *, overwrite: bool = False, pdf: bool = False) -> Path:
        """Write report.html, tables/ and figures/, and return the page's path."""
        figures, best = self.plots(), self.comparison.index[0]
        report = Report("Cross-validation", simulated=self.simulated, seed=self.seed)
        report.paragraph(self.summary)
        report.section("Which model predicts best")
        if (self.fits["status"] != OK).any():
            report.warning(tally(self.fits))
        caption = (
            f"Differences are from {best}. Standard errors are over participants, and those of "
            "differences are paired. Accuracy is how often the likeliest option was chosen."
        )
        report.table("comparison", self.comparison, caption)
        report.figure("comparison", figures["comparison"], "Means ± 1 standard error.")
        report.section("Calibration")
        caption = (
            "How often options were chosen, by their predicted probability, ± 1 standard error. "
            "A curve that is flatter than the diagonal is too sure of itself."
        )
        report.figure("calibration", figures["calibration"], caption)
        if "losses" in figures:
            report.section("Where each model loses")
            caption = "Log-likelihood a choice" + f", less that of {best}," * (
                len(self.comparison) > 1
            )
            report.figure("losses", figures["losses"], f"{caption} in each part of the task.")
        for name in ("calibration", "losses", "participants", "trials", "fits"):
            table = getattr(self, name)
            report.attach(name, table.reset_index(drop=True) if name == "trials" else table)
        return report.write(folder, overwrite=overwrite, pdf=pdf)

    def _display_parts(self) -> list[Part]:
        doubts = [Caution(tally(self.fits))] * bool((self.fits["status"] != OK).any())
        return [self.summary, Table(self.comparison.drop(columns="choices"), 4), *doubts]
