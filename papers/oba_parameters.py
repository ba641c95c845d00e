"""How the hybrid model's parameters relate to risky choices and the reflection effect."""

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.fitting.results.result import Fit
from choicegym.papers.designs import DOMAINS
from choicegym.papers.fitting import RATES
from choicegym.papers.oba_behaviour import scores
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import correlation_text, series, words
from choicegym.studies.reports.parts import or_say_why

PREDICTORS = ["rate_contrast", "utility_weight"]


def estimates(study: Study, fit: Fit) -> pd.DataFrame:
    """By participant and domain: the parameters, the contrast of the rates, and risky choices."""
    table = fit.individuals.reset_index().merge(scores(study, "risky_choice"))
    positive, negative = (table[rate] for rate in RATES)
    return study.ordered(table.assign(rate_contrast=(positive - negative) / (positive + negative)))


def add_parameters_and_choices(report: PaperReport, study: Study, table: pd.DataFrame) -> None:
    report.paragraph(
        "The rate contrast is (positive − negative) / (positive + negative) of the learning rates. "
        "The parameters were estimated from these same choices, so the relations describe how the "
        "model accounts for them, and are not independent evidence for it."
    )
    report.attach("parameters_and_choices", table)
    with or_say_why(report, "the relations with risky choices"):
        _risky_choices(report, table)
    with or_say_why(report, "the relations with the reflection effect"):
        study.require(*DOMAINS)
        _reflection(report, table)


def _risky_choices(report: PaperReport, table: pd.DataFrame) -> None:
    correlations = stats.correlations(table, PREDICTORS, "risky_choice", by="domain")
    told = []
    for name, rows in correlations.groupby("x", sort=False, observed=True):
        found = dict(zip(rows["domain"], rows["r"], strict=True))
        report.values |= {f"r {name} {domain}": r for domain, r in found.items()}
        each = (f"{correlation_text(row)} in {row['domain']}" for _, row in rows.iterrows())
        told.append(f"with the {words(name)} was {series(each)}")
    report.finding(
        f"The correlation of risky choices {'; that '.join(told)} (95% intervals). The parameters "
        "were estimated from the same choices."
    )
    report.figure(
        "parameters_and_risky_choices",
        plots.scatter(table, PREDICTORS, "risky_choice", group="domain"),
        "Risky choices against each participant's parameters, with 95% bands.",
    )
    report.attach("risky_choice_correlations", correlations)
    regressions = []
    for domain, part in table.groupby("domain", observed=True):
        coefficients, model = stats.regression(part, "risky_choice", PREDICTORS)
        fitted = model.iloc[0]
        report.values[f"r squared {domain}"] = fitted["r_squared"]
        regressions.append(
            coefficients.iloc[1:].assign(
                domain=domain, r_squared=fitted["r_squared"], F=fitted["F"], model_p=fitted["p"]
            )
        )
    report.results(
        "risky_choice_regression",
        pd.concat(regressions, ignore_index=True),
        "Multiple regression of risky choices on both, in each domain. β is standardised.",
        ["domain", "term", "beta", "t", "p", "r_squared", "F"],
    )


def _reflection(report: PaperReport, table: pd.DataFrame) -> None:
    columns = [*PREDICTORS, "risky_choice"]
    gain, loss = (table[table["domain"] == d].set_index("participant")[columns] for d in DOMAINS)
    change = loss - gain
    predictors = {
        "rate contrast, loss − gain": change["rate_contrast"],
        "utility weight, loss − gain": change["utility_weight"],
        "utility weight, gain": gain["utility_weight"],
        "utility weight, loss": loss["utility_weight"],
    }
    wide = pd.DataFrame(predictors | {"reflection_effect": change["risky_choice"]})
    correlations = stats.correlations(wide, list(predictors), "reflection_effect")
    report.values |= {f"reflection r {row['x']}": row["r"] for _, row in correlations.iterrows()}
    report.results(
        "reflection_correlations",
        correlations.rename(columns={"x": "parameter"}),
        "Correlations with the reflection effect (risky choices, loss − gain), with 95% intervals.",
        ["parameter", "r", "low", "high", "p", "p_corrected"],
    )
