"""Oba's model comparison, and the tests of the winning model's parts."""

from functools import partial

import pandas as pd

from choicegym.analysis import stats
from choicegym.fitting.results.result import Fit
from choicegym.papers.fitting import RATES, Fitter, lead_of
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import is_clear, lead_text
from choicegym.studies.reports.fit_figures import plot_comparison
from choicegym.studies.reports.fit_ranking import ranking, verdict
from choicegym.support.progress import progress

MODELS = ("rw", "asymmetric", "utility", "hybrid")
WINNER = "hybrid"
SPLIT = f"{WINNER} by domain"


def add_comparison(report: PaperReport, study: Study, fitter: Fitter) -> None:
    """Each model with its parameters split by domain, and shared if there are two domains."""
    splits = ["domain", None][: len(study.levels)]
    with progress("Fitting models", len(fitter.models) * len(splits), "fits") as advance:
        for model in fitter.models:
            for by in splits:
                name = f"{model} by domain" if by else f"{model}, shared"
                report.fits[name] = fitter(study.trials, model, name, method=fitter.method, by=by)
                advance(1)
    table = ranking(report.fits)
    report.paragraph(
        "rw has one learning rate, asymmetric has one for each sign of the prediction error, "
        "utility weights the larger outcome, and hybrid does both."
    )
    report.finding(verdict(table))
    if table.index[0] != SPLIT:
        report.note(
            f"The paper's winner, {SPLIT}, does not have the lowest iBIC here. The sections below "
            "use it all the same, so that they can be read beside the paper."
        )
    report.figure(
        "comparison",
        plot_comparison(table),
        "Each fit's distance from the best, with a standard error paired by participant; and the "
        "probability that it is the commonest model, allowing for chance.",
    )
    shown = ["model", "ibic", "difference", "difference_se", "log_evidence", "hyperparameters"]
    report.results("comparison", table, "The fits, best first. Lower iBIC is better.", shown)


def add_one_rate_variants(report: PaperReport, study: Study, fitter: Fitter, full: Fit) -> None:
    variant = partial(fitter, study.trials, WINNER, method=fitter.method, by="domain")
    fits, costs = {"two rates": full}, []
    for domain in study.levels:
        name = f"one rate in {domain}"
        fits[name] = tied = variant(f"{SPLIT}, {name}", tie={domain: RATES})
        cost, error = lead_of(full, tied)
        report.values[f"one rate {domain}"] = cost
        costs.append(
            f"In {domain}, a single learning rate {'raises' if cost > 0 else 'lowers'} it by "
            + lead_text(abs(cost), error)
            + ("." if is_clear(abs(cost), error) else ", within two standard errors of a tie.")
        )
    report.paragraph(" ".join(["The paper tests the asymmetry by iBIC.", *costs]))
    report.results(
        "one_rate_variants",
        ranking(fits),
        f"The fit {SPLIT}, and its variants with one learning rate in one domain.",
        ["model", "ibic", "difference", "difference_se", "log_evidence"],
    )


def add_temperature_check(report: PaperReport, study: Study, fitter: Fitter) -> None:
    """Are choices guided by value, when the inverse temperature is free to be negative?"""
    name, links = "inverse_temperature", {"inverse_temperature": "identity"}
    label = f"{SPLIT}, β unconstrained"
    free = fitter(study.trials, WINNER, label, method=fitter.method, by="domain", links=links)
    estimates: pd.DataFrame = study.ordered(free.individuals)
    tests = stats.one_sample_t_test(estimates, name, by="domain", correction="none")
    for _, row in tests.iterrows():
        domain = row["domain"]
        report.values |= {f"beta mean {domain}": row["mean"], f"beta sd {domain}": row["sd"]}
    report.results(
        "inverse_temperature_tests",
        tests,
        "The inverse temperature against 0, from a fit in which it may be negative. These are "
        "shrunken estimates, as in the paper, which inflates t.",
        ["domain", "mean", "sd", "t", "df", "p"],
    )
