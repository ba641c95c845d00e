"""The report's section on posterior predictive checks."""

from typing import Any

import numpy as np
import pandas as pd

from choicegym.analysis import plots
from choicegym.analysis.curves import choice_curve
from choicegym.analysis.grouping import By, Factors, names_in
from choicegym.analysis.labels import readable
from choicegym.analysis.trial_design import TrialDesign
from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.fitting.results.result import Fit
from choicegym.studies.reports.data import course_of, has_reversals, well_attended
from choicegym.studies.reports.fit_figures import plot_checks, with_participants
from choicegym.studies.reports.methods_text import in_words
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import begin, condition_columns, or_say_why, short_name
from choicegym.studies.simulation.predictive import FREE, PredictiveCheck, predictive_check
from choicegym.trials.index import TrialIndex
from choicegym.trials.schema import TrialTableError

# Beyond this, a panel for each set of options is too many.
_MOST_OPTIONS = 6
_AFTER_REVERSAL = 20
# Two-sided, the chance below which a miss is more than the interval's own share of misses.
_CLEAR_MISS = 0.01


def add_predictive_checks(
    report: Report,
    fit: Fit,
    by: By = None,
    *,
    prefix: str = "",
    title: str | None = "Predictive checks",
    **options: Any,
) -> PredictiveCheck | None:
    """Checks of the measures, by default by the task's conditions, and predicted curves.

    `options` go to `predictive_check`. Where the unchosen outcomes are unknown, the check is one
    step ahead alone, and the report says how to supply them.
    """
    prefix, check = begin(report, title, prefix), None
    by = condition_columns(fit.trials) if by is None else names_in(by)
    with or_say_why(report, "the predictive checks"):
        try:
            check = predictive_check(fit, by, **options)
        except TrialTableError as error:
            report.leave_out("the free-running check, which is the stricter one", str(error))
            options["free_running"] = False
            check = predictive_check(fit, by, **options)
    if check is None:
        return None
    name = short_name(fit)
    free = "Free-running, it learned from its own choices. " * (FREE in check.kinds)
    drawn = "their estimates" if fit.method in ("mle", "map") else "draws from their posteriors"
    report.paragraph(
        f"The fit {name} played the participants' own trials {check.replicates:,} times, with "
        f"{drawn}. {free}One step ahead, it learned from the participant's. {check.source}"
    )
    report.paragraph(_verdict(check))
    with or_say_why(report, "the figure of the checks"):
        report.figure(
            f"{prefix}predictive_checks",
            plot_checks(check),
            f"Observed means over participants, beside the predictions of {name} and their "
            f"{INTERVAL:.0%} intervals.",
        )
    with or_say_why(report, "the predicted curves"):
        _add_curves(report, check, by, prefix)
    if fit.record.times_hash:
        with or_say_why(report, "the predicted response times"):
            _add_times(report, check, by, prefix)
    table = with_participants(check)
    if (table["participants"] == len(fit.participants)).all():
        table = check.table
    report.attach(f"{prefix}predictive_checks", table)
    if len(misses := table[table["outside"]]):
        report.table(
            f"{prefix}predictive_misses",
            misses.drop(columns="outside").assign(measure=misses["measure"].map(readable)),
            f"The {len(misses)} of {len(check.table)} checks whose data lie outside the interval. "
            "p is the share of simulated data sets above the observed value.",
            max_rows=12,
        )
    return check


def _verdict(check: PredictiveCheck) -> str:
    table = check.table[check.table["kind"] == check.kinds[0]]
    text = (
        f"{check.kinds[0].capitalize()}, {table['outside'].sum()} of {len(table)} observed means "
        f"lie outside the predicted {INTERVAL:.0%} interval; a right model leaves about "
        f"{1 - INTERVAL:.0%} or fewer outside."
    )
    clear = table[2 * np.minimum(table["p"], 1 - table["p"]) < _CLEAR_MISS]
    for word, rows in (("under", clear[clear["p"] < 0.5]), ("over", clear[clear["p"] > 0.5])):
        claims = [
            readable(name).lower()
            + f" ({'; '.join(levels)})" * (len(levels) < int((table["measure"] == name).sum()))
            for name, levels in rows.groupby("measure", sort=False, observed=True)["level"]
        ]
        text += f" The model clearly {word}predicts {in_words(claims)}." * bool(claims)
    return text


def _add_curves(report: Report, check: PredictiveCheck, by: list[str], prefix: str) -> None:
    fit, measures = check.fit, set(check.table["measure"])
    index, name = fit.design.index, short_name(fit)
    factors, judged = Factors(TrialDesign(index)), "accuracy" in measures
    layout: dict[str, Any] = {}
    if judged and _mixes_trial_types(factors) and len(index.options) <= _MOST_OPTIONS:
        curves = [
            check.curve([*by, "trial_type"], measure=measure, along="presentation")
            for measure in ("accuracy", "risky_choice")
            if measure in measures
        ]
        curve, what = well_attended(pd.concat(curves, ignore_index=True)), "Choices by trial type"
        layout = {"panel": "trial_type", "group": by, "x": "presentation"}
    elif judged and _shares_reversals(index, by):
        curve, what = check.curve(by, measure="choice_rate"), "Choices on each trial"
    elif judged and has_reversals(index):
        curve = well_attended(check.curve(by, along="since_reversal"))
        curve, what = curve[curve["since_reversal"] < _AFTER_REVERSAL], "Accuracy after a reversal"
    else:
        along, steps = course_of(index)
        measure = "accuracy" if judged else "choice_rate"
        curve = well_attended(check.curve(by, measure=measure, along=along))
        what = f"{readable(measure)} {steps}"
    report.figure(
        f"{prefix}predicted_curves",
        plots.curves(curve, **layout),
        f"{what}: observed, and predicted by {name} ({check.kinds[0]}) with a band for the "
        f"{INTERVAL:.0%} interval.",
    )
    report.attach(f"{prefix}predicted_curves", curve)


def _add_times(report: Report, check: PredictiveCheck, by: list[str], prefix: str) -> None:
    table = check.time_quantiles(by)
    report.figure(
        f"{prefix}predicted_times",
        plots.time_quantiles(table),
        f"Quantiles of the pooled response times in each quarter of a block: observed (points), "
        f"and predicted by {short_name(check.fit)} ({check.kinds[0]}) with a band for the "
        f"{INTERVAL:.0%} interval. {table['outside'].sum()} of {len(table)} lie outside it.",
    )
    report.attach(f"{prefix}predicted_times", table)


def _mixes_trial_types(factors: Factors) -> bool:
    """Whether a block's trials offer different sets of options, each with its own course."""
    return len(factors["presentation"].levels) < len(factors["block_trial"].levels)


def _shares_reversals(index: TrialIndex, by: list[str]) -> bool:
    """Whether the better of two options changes, and at the same trials for everyone."""
    if len(index.options) != 2:
        return False
    return set(choice_curve(index, by).get("best", pd.Series()).dropna()) == {0, 1}
