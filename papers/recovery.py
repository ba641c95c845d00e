"""Model and parameter recovery for a paper's report, from the study's own fits and trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from choicegym.fitting.results.result import Fit
from choicegym.papers import mccoy_models, oba_models
from choicegym.papers.fitting import ASSUMPTIONS, Fitter
from choicegym.papers.report import PaperReport
from choicegym.papers.wording import number, series, words
from choicegym.studies.planning.recover import Recovery, recover
from choicegym.studies.planning.recover_report import add_recovery
from choicegym.studies.reports.parts import or_say_why

OBA_SIZE = 100
MCCOY_COHORTS = 3


def add_oba_recovery(report: PaperReport, fitter: Fitter) -> None:
    """As in the paper: one cohort of 100 from each model's fitted population."""
    with or_say_why(report, "model and parameter recovery"):
        fits = {model: report.fits[f"{model} by domain"] for model in fitter.models}
        found = _recover(fitter, fits, "risk", n=OBA_SIZE, replicates=1)
        add_recovery(report, found, models=[oba_models.WINNER], title=None)
        report.paragraph(
            "The paper adds 1 to each simulated inverse temperature, to make choices less random. "
            "Nothing is added here."
        )
        own = found.parameters.xs(oba_models.WINNER).reset_index()
        report.values["lowest recovery"] = own["r"].min()
        _conclude(report, found, own, oba_models.WINNER, "domain", cohorts=1)


def add_mccoy_recovery(
    report: PaperReport, fitter: Fitter, rivals: Sequence[Fit], winners: Mapping[str, Fit]
) -> None:
    """`rivals` are every model's fits of one condition, and `winners` one model's of each."""
    name = mccoy_models.WINNER
    with or_say_why(report, "model and parameter recovery"):
        options = {"replicates": 1} | (mccoy_models.SHORT_CHAINS if fitter.method == "mcmc" else {})
        tables = {
            condition: _recover(fitter, {name: fit}, "reversal", **options).parameters.xs(name)
            for condition, fit in winners.items()
        }
        table = pd.concat(tables, names=["condition"]).reset_index()
        if unsure := list(table.loc[table["problems"] > 0, "condition"].unique()):
            report.warning(f"The refit of simulated data did not converge in {series(unsure)}.")
        report.results(
            "parameter_recovery",
            table.assign(simulated=True),
            f"Parameter recovery of {name}: the correlation of true and estimated values in one "
            f"simulated cohort from each condition's fit, refitted by {fitter.method}.",
            table.groupby(["parameter", "condition"], sort=False, observed=True)["r"]
            .first()
            .unstack(sort=False),
        )
        report.paragraph(
            f"The rest of this section repeats the design of {next(iter(winners))} in the full "
            "sample, refitted by em for speed."
        )
        fits = {fit.record.model: fit for fit in rivals}
        found = _recover(fitter, fits, "reversal", replicates=MCCOY_COHORTS, method="em")
        add_recovery(report, found, models=[name], title=None)
        _conclude(report, found, table, name, "condition", MCCOY_COHORTS)


def _recover(fitter: Fitter, fits: Mapping[str, Fit], task: str, **options: Any) -> Recovery:
    running: dict[str, Any] = {"seed": fitter.seed, "workers": fitter.workers}
    return recover(fits, replay={"task": task}, **running, **ASSUMPTIONS, **options)


def _conclude(
    report: PaperReport,
    found: Recovery,
    parameters: pd.DataFrame,
    model: str,
    level: str,
    cohorts: int,
) -> None:
    worst = parameters.sort_values("r").iloc[0]
    where = f" in {worst[level]}" if level in worst else ""
    text = (
        f"In one simulated cohort, the true and recovered parameters of {model} correlated from "
        f"r = {number(worst['r'])} "
        f"({words(worst['parameter'])}{where}) to {number(parameters['r'].max())}."
    )
    if (confusion := found.confusion) is not None:
        won = sum(shares[str(name)] > 0.5 for name, shares in confusion.iterrows())
        if set(confusion.index) == set(oba_models.MODELS):  # The published count is out of these.
            report.values["models recovered"] = won
        own = "the one cohort" if cohorts == 1 else f"most of the {cohorts} cohorts"
        text += f" Of the {len(confusion)} models, {won} won in {own} that each generated."
    report.finding(text)
