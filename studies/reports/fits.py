"""Report sections on fits, and `write_report`, which puts them together.

Each `add_` function starts a section called `title`, or with `title=None` adds to the current one.
`prefix` starts the names of its files, so that one report can hold a section several times.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from choicegym.analysis.grouping import By
from choicegym.analysis.labels import readable
from choicegym.analysis.roles import Roles
from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.fitting.results.contrasts import Rope
from choicegym.fitting.results.result import Fit
from choicegym.studies.reports import fit_figures as figures
from choicegym.studies.reports.checks import add_predictive_checks
from choicegym.studies.reports.data import add_behaviour, add_data
from choicegym.studies.reports.fit_contrasts import (
    Contrasts,
    contrast_table,
    default_contrasts,
    formula_effects,
    rope_for,
)
from choicegym.studies.reports.fit_parameters import add_population
from choicegym.studies.reports.fit_ranking import Fits, by_name, ranking, verdict
from choicegym.studies.reports.methods_text import in_words, methods_text
from choicegym.studies.reports.page import PAGE, Report
from choicegym.studies.reports.parts import begin, is_simulated, or_say_why, short_name
from choicegym.support.files import PathLike
from choicegym.support.outputs import Outputs

__all__ = [
    "add_behaviour",
    "add_comparison",
    "add_contrasts",
    "add_convergence",
    "add_data",
    "add_methods",
    "add_population",
    "add_predictive_checks",
    "build_report",
    "is_simulated",
    "ranking",
    "verdict",
    "write_report",
]

_SHARE = f"{INTERVAL:.0%}"


def add_comparison(
    report: Report,
    fits: Fits,
    *,
    loo: str = "integrated",
    prefix: str = "",
    title: str | None = "Model comparison",
) -> pd.DataFrame | None:
    """Add the ranking and return it; None if the fits cannot be compared, which the report says."""
    prefix, table = begin(report, title, prefix), None
    with or_say_why(report, "the comparison"):
        table = ranking(fits, loo)
    if table is None:
        return None
    (report.paragraph if table["converged"].all() else report.warning)(verdict(table))
    if "high_pareto_k" in table and table["high_pareto_k"].any():
        report.warning(
            "Pareto k is above 0.7 for some participants under "
            f"{in_words(table.index[table['high_pareto_k'] > 0])}, so their part of LOOIC is "
            "unreliable."
        )
    if len(table) == 1:
        report.attach(f"{prefix}comparison", table)
        return table
    report.figure(
        f"{prefix}comparison",
        figures.plot_comparison(table),
        "Each fit's distance from the best, with a standard error paired by participant; and "
        "the probability that it is the commonest model, allowing for chance.",
    )
    report.table(
        f"{prefix}comparison",
        table,
        f"The fits, best first. Lower {readable(table.columns[0])} is better. Frequency is the "
        "estimated share of participants whom a model describes best.",
        hidden=["log_evidence", *["converged"] * bool(table["converged"].all())],
    )
    return table


def add_contrasts(
    report: Report,
    contrasts: Contrasts,
    *,
    rope: Rope = None,
    prefix: str = "",
    title: str | None = "Contrasts",
) -> None:
    """Differences, each a label with draws such as `fit.draws(a="x") - fit.draws(a="y")`."""
    if not contrasts:
        return
    prefix = begin(report, title, prefix)
    table = contrast_table(contrasts, rope)
    for label, draws in contrasts.items():
        with or_say_why(report, f"the figure of {label}"):
            report.figure(
                f"{prefix}contrast_{label}",
                figures.plot_contrast(draws, rope=rope_for(draws, rope)),
                f"Differences of population medians ({label}), with the {_SHARE} HDI.",
            )
    report.table(
        f"{prefix}contrasts",
        table,
        f"Differences on the natural scale, with the {_SHARE} highest-density interval (HDI) and "
        "the probability of direction."
        + " The ROPE is the given region of practical equivalence."
        * ("rope_share" in table),
    )


def add_convergence(
    report: Report,
    fits: Fits,
    *,
    traces: Fit | None = None,
    prefix: str = "",
    title: str | None = "Convergence",
) -> None:
    """Each fit's verdict, and the chains of `traces`, else of one that failed, else the first's."""
    prefix, named = begin(report, title, prefix), by_name(fits)
    failed = [fit for fit in named.values() if not fit.converged]
    for name, fit in named.items():
        if not fit.converged:
            report.warning(f"{name} did not converge. {' '.join(fit.problems)}")
    if not failed:
        report.paragraph("Every fit converged." if len(named) > 1 else "The fit converged.")
    table = pd.DataFrame([{"model": name} | _diagnosis(fit) for name, fit in named.items()])
    caption = "How each fit ended."
    if "r_hat" in table:
        caption += (
            " Chains pass with no divergence, R-hat under 1.01 and bulk and tail effective sample "
            "sizes (ESS) over 400 for the population, and R-hat under 1.05 for individuals. "
            "The table has the population's worst values."
        )
    report.table(f"{prefix}convergence", table, caption)
    shown = traces or (failed or list(named.values()))[0]
    if len(shown.diagnostics):
        worst = len(shown.diagnostics) > figures.MOST_TRACES
        which = f", for the {figures.MOST_TRACES} quantities of highest R-hat" * worst
        caption = f"The chains of {short_name(shown)}{which}."
        report.figure(f"{prefix}traces", figures.plot_traces(shown), caption)
        report.attach(f"{prefix}diagnostics", shown.diagnostics)


def _diagnosis(fit: Fit) -> dict[str, Any]:
    row: dict[str, Any] = {"method": fit.method, "converged": fit.converged}
    estimates = [part.estimate for part in fit.parts]
    if len(fit.diagnostics):
        diverging = [estimate.sampler["diverging"] for estimate in estimates]
        row |= {
            "draws": min(chains.size for chains in diverging),
            "divergences": int(sum(chains.sum() for chains in diverging)),
            "r_hat": fit.diagnostics["r_hat"].max(),
            "bulk_ess": round(fit.diagnostics["ess_bulk"].fillna(0).min()),
            "tail_ess": round(fit.diagnostics["ess_tail"].fillna(0).min()),
        }
    elif fit.method.endswith("em"):
        row["iterations"] = max(estimate.iterations for estimate in estimates)
    return row | {"flagged_participants": len(fit.flags)}


def add_methods(
    report: Report,
    fits: Fits,
    *,
    loo: str = "integrated",
    prefix: str = "",
    title: str | None = "Methods",
) -> None:
    """A methods paragraph built from the settings that the fits recorded."""
    begin(report, title, prefix)
    report.paragraph(methods_text(fits, loo=loo))


def build_report(
    fits: Fits,
    *,
    title: str = "Model fits",
    by: By = None,
    contrasts: Contrasts | None = None,
    rope: Rope = None,
    loo: str = "integrated",
    roles: Roles = None,
    win_above: float | None = None,
    **check: Any,
) -> Report:
    """The report that `write_report` writes, to which more can be added first."""
    named = by_name(fits)
    comparison = ranking(named, loo)
    named = {name: named[name] for name in comparison.index}
    best = next(iter(named.values()))
    measuring: dict[str, Any] = {"roles": roles, "win_above": win_above}
    check.setdefault("seed", best.record.seed)
    report = Report(
        title,
        simulated=any(is_simulated(fit.trials) for fit in named.values()),
        seed=best.record.seed,
        subtitle=f"{len(best.participants):,} participants, {len(best.trials):,} trials",
    )
    report.paragraph(verdict(comparison))
    if failed := [name for name, fit in named.items() if not fit.converged]:
        report.warning(f"Did not converge: {in_words(failed)}. Do not rely on those results.")
    add_data(report, best.trials)
    add_behaviour(report, best.design.index, by, **measuring)
    add_comparison(report, named, loo=loo)
    add_population(report, best, title=f"Parameters of {best.record.model}")
    with or_say_why(report, "the contrasts"):
        add_contrasts(
            report, default_contrasts(best) if contrasts is None else contrasts, rope=rope
        )
    # A fit with effects answers a question of its own, though a simpler one may rank higher.
    asking = next((fit for fit in named.values() if len(formula_effects(fit))), best)
    if asking is not best:
        add_population(report, asking, prefix="with effects", title="The best fit with effects")
    add_convergence(report, named)
    add_predictive_checks(report, best, by, **measuring, **check)
    add_methods(report, named, loo=loo)
    return report


def write_report(
    fits: Fits, out: PathLike, *, overwrite: bool = False, pdf: bool = False, **options: Any
) -> Path:
    """Write report.html, tables/ and figures/ into the folder `out`, and return the page's path.

    The page compares fits of the same trials, and describes and checks the best of them. If that
    has no effects, it also describes the best fit that has.

    Keyword Args:
        pdf: Save each figure as a PDF too.
        title: The page's heading.
        by: The grouping of measures and checks; by default the task's conditions.
        contrasts: Labels with draws of differences; by default one for each factor of two levels.
        rope, loo: As for `contrast` and `compare`.
        roles, win_above, replicates, task, payoffs, payoffs_by, seed: As for `predictive_check`.
    """
    Outputs(Path(out), [PAGE], overwrite).check()
    return build_report(fits, **options).write(out, overwrite=overwrite, pdf=pdf)
