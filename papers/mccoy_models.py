"""McCoy's fits: each model in each condition, for the full sample and each anxiety group."""

from typing import Any, TypeAlias

import pandas as pd

from choicegym.analysis import plots
from choicegym.fitting.results.result import Fit
from choicegym.papers.fitting import Fitter
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import is_clear, series
from choicegym.studies.reports.fit_ranking import ranking
from choicegym.studies.reports.parts import or_say_why
from choicegym.support.progress import progress

MODELS = ("rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip")
WINNER = "fu_rp_ip"
EVERYONE = "full sample"
SHORT_CHAINS = {"draws": 500, "warmup": 200}
"""For fits that give no contrast. They face the same checks, and run on if they fall short."""

Winners: TypeAlias = dict[str, dict[str, Fit]]
"""The fits of the paper's winning model, by sample and condition."""


def add_fits(
    report: PaperReport, study: Study, fitter: Fitter, groups: pd.Series | None
) -> tuple[Winners, list[Fit]]:
    """Also return one condition's fits of every model, whose settings all the others share."""
    samples = {EVERYONE: study.trials["participant"].unique()}
    if groups is not None:
        samples |= {
            str(name): part.index.to_numpy() for name, part in groups.groupby(groups, observed=True)
        }
    winners: Winners = {}
    rankings, populations = {}, {}
    described: list[Fit] = []
    total = len(samples) * len(study.levels) * len(fitter.models)
    with progress(f"Fitting {total} models by {fitter.method}", total, "fits") as advance:
        for sample, people in samples.items():
            for condition in study.levels:
                trials = study.at(condition)
                trials = trials[trials["participant"].isin(people)].reset_index(drop=True)
                fits = {}
                with or_say_why(report, f"the fits of {condition} in the {sample}"):
                    for model in fitter.models:
                        name = f"{model}, {condition}, {sample}"
                        brief = SHORT_CHAINS if fitter.method == "mcmc" and model != WINNER else {}
                        fits[model] = fitter(
                            trials, model, name, method=fitter.method, priors="hbayesdm", **brief
                        )
                        populations[sample, condition, model] = fits[model].population
                        advance(1)
                    # Only this model's draws are kept: all 72 would fill half a gigabyte.
                    fit = winners.setdefault(sample, {})[condition] = fits[WINNER]
                    report.fits[fit.name] = fit
                    described = described or list(fits.values())
                    if len(fits) > 1:
                        rankings[sample, condition] = _ranking(fits)
    if populations:
        keys = ["sample", "condition", "model"]
        report.attach("populations", pd.concat(populations, names=keys))
    if rankings:
        _compare(report, pd.concat(rankings, names=["sample", "condition"]).reset_index())
    elif winners:
        report.paragraph(f"Only {WINNER} was fitted, which won in the paper's Experiment 1.")
    return winners, described


def _ranking(fits: dict[str, Fit]) -> pd.DataFrame:
    table = ranking(fits)
    if "looic" in table:
        table["hbayesdm_looic"] = ranking(fits, "hbayesdm")["looic"]
    return table


def _compare(report: PaperReport, table: pd.DataFrame) -> None:
    cells = ["sample", "condition"]
    criterion = "LOOIC" if "looic" in table else "iBIC"
    best = table.groupby(cells, sort=False, observed=True).head(1)
    wins = best["model"].value_counts()
    # The published wins are out of 4 and 8 comparisons of all six models.
    full = best["sample"] == EVERYONE
    for name, rows, size in (("winner full", best[full], 4), ("winner groups", best[~full], 8)):
        if len(rows) == size and set(table["model"]) == set(MODELS):
            report.values[name] = (rows["model"] == WINNER).sum()
    report.finding(
        f"In {len(best)} comparison{'s' * (len(best) > 1)}, the lowest {criterion} was that of "
        f"{series(f'{model} in {count}' for model, count in wins.items())}.{_doubts(table)}"
    )
    report.paragraph(
        "rw has one learning rate; rp has one for wins and one for losses; ewa weights "
        "experience; fu also updates the option not chosen; fu_rp does so with two rates; and "
        "fu_rp_ip adds a bias towards one option, the indecision point."
    )
    if wins.get(WINNER, 0) < wins.max():
        report.note(
            f"The paper's winner, {WINNER}, does not win most often here. The sections below use "
            "it all the same, so that they can be read beside the paper. Every fit's population "
            "is in tables/populations.csv."
        )
    if "high_pareto_k" in table and (doubtful := (table["high_pareto_k"] > 0).sum()):
        report.warning(
            f"In {doubtful} of {len(table)} fits, Pareto k is above 0.7 for a participant, so "
            "that part of LOOIC is unreliable. tables/comparison.csv says which; "
            f"{(best['high_pareto_k'] > 0).sum()} of the {len(best)} winning fits are among them."
        )
    _plot(report, table[table["sample"] == table["sample"].iloc[0]], criterion)
    wide = (
        table.groupby([*cells, "model"], sort=False, observed=True)["difference"]
        .first()
        .unstack(sort=False)
    )
    # The space keeps a model's name as it is typed.
    shown: Any = wide.round(1).map("{:,.1f}".format).rename(columns="{} ".format)
    caption = f"{criterion} above the best model of each row, which has 0."
    if "hbayesdm_looic" in table:
        theirs = table.loc[
            table.groupby(cells, sort=False, observed=True)["hbayesdm_looic"].idxmin()
        ]
        shown["Best by hBayesDM's LOOIC"] = theirs.set_index(cells)["model"]
        caption += (
            " Ours integrates out the left-out participant's parameters. The paper's, from "
            "hBayesDM, conditions on them."
        )
    report.results("comparison", table, caption, shown)


def _doubts(table: pd.DataFrame) -> str:
    """How many of the comparisons are close, or rest on a fit that did not converge."""
    comparisons = table.groupby(["sample", "condition"], sort=False, observed=True)
    second = comparisons.nth(1)
    close = int((~is_clear(second["difference"], second["difference_se"])).sum())
    unsure = int((~comparisons["converged"].all()).sum())
    ties = f" In {close}, the lead was within two standard errors of a tie."
    return ties * bool(close) + f" In {unsure}, a fit did not converge." * bool(unsure)


def _plot(report: PaperReport, table: pd.DataFrame, criterion: str) -> None:
    difference, error = table["difference"], table["difference_se"]
    forest = pd.DataFrame(
        {"parameter": table["condition"], "term": table["model"], "estimate": difference}
    ).assign(low=difference - error, high=difference + error)
    report.figure(
        "comparison",
        plots.intervals(forest, f"{criterion} above the best", reference=None),
        f"The models in the {table['sample'].iloc[0]}, with standard errors paired by participant.",
    )
