"""Posterior predictive checks of the winning model, gathered from its separate fits."""

import pandas as pd

from choicegym.analysis import plots
from choicegym.papers.mccoy_behaviour import MEASURES
from choicegym.papers.mccoy_models import EVERYONE, WINNER, Winners
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.studies.reports.parts import or_say_why
from choicegym.studies.simulation.predictive import FREE, predictive_check
from choicegym.support.progress import progress


def add_checks(report: PaperReport, study: Study, winners: Winners, seed: int) -> None:
    report.section("Predictive checks")
    with or_say_why(report, "the predictive checks"):
        _check(report, study, winners, seed)


def _check(report: PaperReport, study: Study, winners: Winners, seed: int) -> None:
    tables, curves, source = [], [], ""
    with progress("Checking predictions", sum(map(len, winners.values())), "checks") as advance:
        for sample, fits in winners.items():
            for condition, fit in fits.items():
                check = predictive_check(fit, task="reversal", seed=seed)
                tables.append(check.table.assign(level=condition, sample=sample))
                source = source or f"In {condition}, {check.source[0].lower()}{check.source[1:]}"
                if sample == EVERYONE:
                    curves.append(check.curve("condition", measure="choice_rate"))
                advance(1)
    table = pd.concat(tables, ignore_index=True)
    table = table[table["measure"].isin(MEASURES)]
    everyone = table[table["sample"] == EVERYONE]
    free = everyone[everyone["kind"] == FREE]
    report.paragraph(
        f"Each fit of {WINNER} played its participants' own trials {check.replicates:,} times, "
        "with draws from their posteriors. Free-running, it learned from its own choices; one "
        f"step ahead, from theirs. {source}"
    )
    report.finding(
        f"Of the full sample's {len(free)} condition means, {(~free['outside']).sum()} lay within "
        f"the 89% predictive interval of {WINNER}, running freely. The fit saw these trials."
    )
    report.figure(
        "predictive_checks",
        plots.predictive_checks(everyone),
        "Observed means of the full sample, beside the predictions and their 89% intervals. "
        "tables/predictive_checks.csv has each fit, any anxiety groups included.",
    )
    report.attach("predictive_checks", table)
    curve = study.ordered(pd.concat(curves, ignore_index=True))
    report.figure(
        "predicted_curves",
        plots.curves(curve),
        f"Choices of {study.index.options[0]} on each trial: observed, and predicted free-running "
        "with a band for the 89% interval.",
    )
    report.attach("predicted_curves", curve)
