"""Oba's tests of learning and of risk preference."""

from functools import partial
from typing import Any

import pandas as pd

from choicegym.analysis import plots, stats
from choicegym.analysis.curves import learning_curve
from choicegym.analysis.measures import measures
from choicegym.papers.designs import DOMAINS
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import (
    LEVEL,
    f_text,
    number,
    p_text,
    series,
    significant,
    words,
)
from choicegym.studies.reports.parts import or_say_why

_ANOVA_COLUMNS = ["term", "df1", "df2", "F", "p", "partial_eta_squared"]


def scores(study: Study, measure: str, *by: str) -> pd.DataFrame:
    """By participant, domain and `by`, where the measure applies."""
    return measures(study.index, ["domain", *by], only=measure).dropna().reset_index()


def add_learning(report: PaperReport, study: Study) -> None:
    report.section("Learning")
    with or_say_why(report, "the tests of learning against chance"):
        _against_chance(report, study)
    with or_say_why(report, "the ANOVA of learning"):
        cells = scores(study, "accuracy", "half", "trial_type")
        design = _anova(report, study, cells, "accuracy", ["half", "trial_type"])
        compare = partial(stats.post_hoc, cells, "accuracy", **design)
        pairs: list[tuple[str, str | None]] = [("half", None), ("trial_type", None)]
        if len(study.levels) > 1:
            pairs = [(factor, "domain") for factor, _ in pairs]
            pairs += [("domain", "half"), ("domain", "trial_type")]
        tests = {
            f"{factor} by {by}" if by else factor: compare(compare=factor, by=by)
            for factor, by in pairs
        }
        report.attach("accuracy_post_hoc", pd.concat(tests, names=["family", "test"]))
        report.paragraph(
            "Pairwise comparisons, Bonferroni-corrected within each family, are in "
            "tables/accuracy_post_hoc.csv."
        )


def _against_chance(report: PaperReport, study: Study) -> None:
    cells = study.ordered(scores(study, "accuracy", "trial_type"))
    tests = stats.one_sample_t_test(cells, "accuracy", 0.5, by=["domain", "trial_type"])
    above = significant(tests, "p_corrected")["difference"] > 0
    report.values["lowest accuracy"] = tests["mean"].min()
    report.finding(
        f"The better option was chosen significantly above chance in {above.sum()} of {len(tests)} "
        "combinations of domain and trial type (Bonferroni-corrected). The mean rates ran from "
        f"{number(tests['mean'].min())} to {number(tests['mean'].max())}."
    )
    curve = learning_curve(study.index, ["domain", "trial_type"], along="presentation")
    report.figure(
        "learning_curves",
        plots.curves(study.ordered(curve), x="presentation", panel="trial_type", group="domain"),
        "Choices of the better option by trial type (in yen), with one standard error.",
    )
    report.results(
        "accuracy_tests",
        tests,
        "The rate of choosing the better option, tested against 0.5.",
        ["domain", "trial_type", "mean", "sd", "t", "df", "p_corrected", "d"],
    )
    report.attach("accuracy_by_participant", cells)


def add_risk_preference(report: PaperReport, study: Study) -> None:
    report.section("Risk preference")
    with or_say_why(report, "the rates of risky choice"):
        _risky_rates(report, study)
    with or_say_why(report, "the reflection effect"):
        study.require(*DOMAINS)
        _reflection(report, scores(study, "risky_choice"))
    with or_say_why(report, "the ANOVA of risky choices"):
        _anova(report, study, scores(study, "risky_choice", "half"), "risky_choice", ["half"])


def _risky_rates(report: PaperReport, study: Study) -> None:
    rates, told = study.ordered(scores(study, "risky_choice")), []
    for domain, rate in rates.groupby("domain", observed=True)["risky_choice"]:
        report.values |= {f"risky mean {domain}": rate.mean(), f"risky sd {domain}": rate.std()}
        told.append(f"{number(rate.mean(), 3)} (SD {number(rate.std(), 3)}) in the {domain} domain")
    report.finding(f"The risky option was chosen over the sure 10 at a rate of {series(told)}.")
    halves = study.ordered(scores(study, "risky_choice", "half"))
    report.figure(
        "risky_choices",
        plots.conditions(halves, "risky_choice", x="half", group="domain"),
        "Each participant's rate of risky choices, with the mean and its standard error.",
    )
    report.attach("risky_choice_by_participant", rates)


def _reflection(report: PaperReport, rates: pd.DataFrame) -> None:
    table = stats.paired_t_test(rates, "risky_choice", "domain", incomplete="drop")
    test = table.iloc[0]
    report.values |= {"reflection t": test["t"], "reflection d": test["d"]}
    verdict = "not significant"
    if test["p"] < LEVEL:
        verdict = "significant" if test["t"] > 0 else "significantly reversed"
    report.finding(
        f"The reflection effect (more risky choices for losses than for gains) was {verdict}: a "
        f"difference of {number(test['difference'], 3)}, t({test['df']:g}) = {number(test['t'])}, "
        f"{p_text(test['p'])}, d = {number(test['d'])}."
    )
    report.attach("reflection_test", table)
    report.name_dropped("the test of the reflection effect", table)


def _anova(
    report: PaperReport, study: Study, cells: pd.DataFrame, measure: str, factors: list[str]
) -> dict[str, Any]:
    """Add the ANOVA, and return its design for follow-up tests."""
    within = ["domain"] * (len(study.levels) > 1) + factors
    design: dict[str, Any] = {"within": within, "incomplete": "drop"}
    table = stats.rm_anova(cells, measure, greenhouse_geisser="if-violated", **design)
    for _, row in table.iterrows():
        report.values[f"{measure} eta {row['term']}"] = row["partial_eta_squared"]
    found = [f"{words(row['term'])} ({f_text(row)})" for _, row in significant(table).iterrows()]
    report.paragraph(f"Significant effects on {words(measure)}: {series(found)}.")
    report.results(
        f"{measure}_anova",
        table,
        f"Repeated-measures ANOVA of {words(measure)} (n = {table['n'].iloc[0]}), with the "
        "Greenhouse–Geisser correction where sphericity fails. Half is a block's first or second.",
        _ANOVA_COLUMNS,
    )
    report.name_dropped(f"the ANOVA of {words(measure)}", table)
    return design
