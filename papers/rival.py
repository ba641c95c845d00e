"""Does an asymmetry of learning rates survive once perseveration is modelled?"""

from typing import Any

import pandas as pd

from choicegym.analysis import plots
from choicegym.fitting.results.contrasts import contrast
from choicegym.papers.fitting import RATES, Fitter
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import interval_text, series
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
    with progress("Fitting the perseveration rival", len(study.levels)) as advance:
        for level in study.levels:
            with or_say_why(report, f"the perseveration rival in {level}"):
                rows += [
                    {study.factor: level, "variant": variant}
                    | _asymmetry(fitter, study.at(level), model + extension, level)
                    for variant, extension in VARIANTS.items()
                ]
            advance(1)
    if not rows:
        return
    table = pd.DataFrame(rows)
    report.finding(_conclusion(table, study.factor, len(study.levels)))
    shown = pd.DataFrame(
        {
            study.factor: table[study.factor],
            "variant": table["variant"],
            "Lead of two rates": table["two_rates_lead"].where(table["converged"]),
            "Positive − negative rate": [interval_text(row) for _, row in table.iterrows()],
            "iBIC of the better fit": table["best_ibic"],
            "converged": table["converged"],
        }
    )
    report.results(
        "perseveration_rival",
        table,
        "The lead is the iBIC of one rate less that of two, so above 0 favours two. The "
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


def _asymmetry(fitter: Fitter, trials: pd.DataFrame, model: str, level: str) -> dict[str, Any]:
    two = fitter(trials, model, f"{model}, {level} alone")
    one = fitter(trials, model, f"{model} with one rate, {level} alone", tie=RATES)
    assert one.ibic is not None and two.ibic is not None
    draws = two.draws()
    difference = contrast((draws[RATES[0]] - draws[RATES[1]]).to_frame("asymmetry")).iloc[0]
    return {
        "two_rates_lead": one.ibic - two.ibic,
        **{name: difference[name] for name in ("estimate", "low", "high", "p_direction")},
        "best_ibic": min(one.ibic, two.ibic),
        "converged": one.converged and two.converged,
    }


def _conclusion(table: pd.DataFrame, factor: str, levels: int) -> str:
    unsure = list(table.loc[~table["converged"], factor].unique())
    unjudged = f"Perseveration is not judged in {series(unsure)}, where a fit did not converge."
    table = table[~table[factor].isin(unsure)]
    if table.empty:
        return unjudged

    def where(rows: pd.DataFrame) -> str:
        every = len(rows) == levels > 1
        return f"every {factor}" if every else series(rows[factor], f"no {factor}")

    plain, traced = (
        where(table[(table["variant"] == variant) & (table["two_rates_lead"] > 0)])
        for variant in VARIANTS
    )
    best = table.loc[table.groupby(factor, sort=False)["best_ibic"].idxmin()]
    with_trace = table[table["variant"] == "with trace"]
    sides = {"above": with_trace["low"] > 0, "below": with_trace["high"] < 0}
    leans = [
        f"{side} the negative in {where(with_trace[at])}" for side, at in sides.items() if at.any()
    ]
    direction = (
        f"the population's positive rate was {series(leans)}"
        if leans
        else "the population's two rates did not clearly differ"
    )
    return (
        f"Two learning rates fitted better than one in {plain}; with perseveration in the model, "
        f"{'they still did' if traced == plain and plain != f'no {factor}' else f'in {traced}'}. "
        f"Perseveration improved the best fit in {where(best[best['variant'] == 'with trace'])}. "
        f"Allowing for it, {direction} (89% HDI)." + f" {unjudged}" * bool(unsure)
    )
