"""Does an asymmetry of learning rates survive once perseveration is modelled?"""

from typing import Any

import pandas as pd

from choicegym.analysis import plots
from choicegym.fitting.results.contrasts import contrast
from choicegym.fitting.results.result import Fit
from choicegym.papers.fitting import RATES, Fitter, lead_of
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import interval_text, is_clear, lead_text, series
from choicegym.studies.reports.parts import or_say_why
from choicegym.support.progress import progress

VARIANTS = {"without trace": "", "with trace": "+trace"}


def add_rival(report: PaperReport, study: Study, fitter: Fitter, model: str) -> None:
    report.paragraph(
        "A tendency to repeat choices can pass for a difference between the two learning rates "
        f"(Katahira 2018). The paper does not test that. Here {model} is fitted to each "
        f"{study.factor} with one rate and with two, without a choice trace and with one."
    )
    rows: list[dict[str, Any]] = []
    with progress("Fitting the perseveration rival", len(study.levels), "conditions") as advance:
        for level in study.levels:
            with or_say_why(report, f"the perseveration rival in {level}"):
                found = _variants(fitter, study.at(level), model, level)
                rows += [{study.factor: level} | row for row in found]
            advance(1)
    if not rows:
        return
    table = pd.DataFrame(rows)
    report.finding(_conclusion(table, study.factor, len(study.levels)))
    shown = pd.DataFrame(
        {
            study.factor: table[study.factor],
            "variant": table["variant"],
            "Lead of two rates": _leads(table, "two_rates_lead"),
            "Positive − negative rate": [interval_text(row) for _, row in table.iterrows()],
            "Lead of the trace": _leads(table, "trace_lead"),
            "converged": table["converged"],
        }
    )
    report.results(
        "perseveration_rival",
        table,
        "A lead is the iBIC that two rates, or the trace, save; its standard error is paired by "
        "participant. The trace's is between the better fits with it and without. The "
        "difference is between population medians, with its 89% HDI. Two rates can lead where "
        "that is near 0, if people differ in which of theirs is the larger.",
        shown,
    )
    forest = table.assign(parameter=table["variant"].str.capitalize(), term=table[study.factor])
    report.figure(
        "perseveration_rival",
        plots.intervals(forest, "Positive − negative rate"),
        "The asymmetry of the population's learning rates, with 89% HDIs. Filled points exclude 0.",
    )


def _leads(table: pd.DataFrame, column: str) -> list[str | None]:
    return [
        lead_text(row[column], row[f"{column}_se"])
        if row["converged"] and pd.notna(row[column])
        else None
        for _, row in table.iterrows()
    ]


def _variants(fitter: Fitter, trials: pd.DataFrame, model: str, level: str) -> list[dict[str, Any]]:
    """A row for each of `VARIANTS`."""
    rows, better = [], list[Fit]()
    for variant, extension in VARIANTS.items():
        name = model + extension
        two = fitter(trials, name, f"{name}, {level} alone")
        one = fitter(trials, name, f"{name} with one rate, {level} alone", tie=RATES)
        lead, error = lead_of(two, one)
        better.append(two if lead > 0 else one)
        draws = two.draws()
        difference = contrast((draws[RATES[0]] - draws[RATES[1]]).to_frame("asymmetry")).iloc[0]
        rows.append(
            {
                "variant": variant,
                "two_rates_lead": lead,
                "two_rates_lead_se": error,
                **{key: difference[key] for key in ("estimate", "low", "high", "p_direction")},
                "best_ibic": better[-1].ibic,
                "converged": one.converged and two.converged,
            }
        )
    rows[-1]["trace_lead"], rows[-1]["trace_lead_se"] = lead_of(better[-1], better[0])
    return rows


def _conclusion(table: pd.DataFrame, factor: str, levels: int) -> str:
    unsure = list(table.loc[~table["converged"], factor].unique())
    unjudged = f"Perseveration is not judged in {series(unsure)}, where a fit did not converge."
    table = table[~table[factor].isin(unsure)]
    if table.empty:
        return unjudged

    def where(rows: pd.DataFrame) -> str:
        return f"every {factor}" if len(rows) == levels > 1 else series(rows[factor])

    def judged(rows: pd.DataFrame, column: str) -> str:
        lead, error = rows[column], rows[f"{column}_se"]
        better, worse = is_clear(lead, error), is_clear(-lead, error)
        kinds = {"better": better, "worse": worse, "about as well": ~(better | worse)}
        return ", and ".join(
            f"{kind} in {where(rows[at])}" for kind, at in kinds.items() if at.any()
        )

    plain, traced = (table[table["variant"] == variant] for variant in VARIANTS)
    sides = {"above": traced["low"] > 0, "below": traced["high"] < 0}
    leans = [
        f"{side} the negative in {where(traced[at])}" for side, at in sides.items() if at.any()
    ]
    direction = (
        f"the population's positive rate was {series(leans)}"
        if leans
        else "the population's two rates did not clearly differ"
    )
    return (
        f"Against one learning rate, two fitted {judged(plain, 'two_rates_lead')}. With "
        f"perseveration in both models, they fitted {judged(traced, 'two_rates_lead')}. The model "
        f"with perseveration fitted {judged(traced, 'trace_lead')}. Allowing for it, {direction} "
        "(89% HDI). A lead within two standard errors counts as a tie."
        + f" {unjudged}"
        * bool(unsure)
    )
