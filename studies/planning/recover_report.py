"""A recovery as a section of a report, or as a folder of its own."""

from collections.abc import Sequence
from pathlib import Path

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.planning import MOST_POINTS
from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.studies.planning.recover_result import RecoveryTables
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import begin, or_say_why
from choicegym.studies.sweeps.report import add_problems, add_table, write_folder
from choicegym.support.files import PathLike

TABLES = ("recovery", "tradeoffs", "estimates", "fits", "confusion", "inversion")


def add_recovery(
    report: Report,
    recovery: RecoveryTables,
    *,
    models: Sequence[str] | None = None,
    prefix: str = "",
    title: str | None = "Recovery",
) -> None:
    """Add model recovery, and the parameter recovery of `models`: by default, of all."""
    prefix = begin(report, title, prefix)
    report.paragraph(recovery.description)
    add_problems(
        report,
        recovery.fits,
        f"{prefix}recovery_",
        "A fit that did not converge counts as it stands. One that failed has no estimates, and "
        "leaves its cohort undecided.",
    )
    if recovery.compares_models:
        _add_models(report, recovery, prefix)
    found = recovery.estimates["model"].unique()
    for model in found if models is None else models:
        with or_say_why(report, f"the parameter recovery of {model}"):
            _add_parameters(report, recovery, model, prefix)


def _add_models(report: Report, recovery: RecoveryTables, prefix: str) -> None:
    confusion, inversion = recovery.confusion, recovery.inversion
    assert confusion is not None and inversion is not None and recovery.differences is not None
    criterion = readable(recovery.criterion)
    weak = [
        f"{model} won {row[model]:.0%} of its own cohorts, and {shares.idxmax()} {shares.max():.0%}"
        for model, row in ((name, confusion.loc[name]) for name in confusion.index)
        if (shares := row.drop(model)).max() >= row[model]
    ]
    if weak:
        report.note(f"Not recovered: {'; '.join(weak)}.")
    else:
        report.paragraph(f"Every model had the best {criterion} most often on its own cohorts.")
    report.figure(
        f"{prefix}model_recovery",
        recovery.plot_models(),
        f"Shares of simulated cohorts, by the best {criterion}. Each row sums to 1. The inversion "
        "takes the generating models to be equally likely beforehand.",
    )
    for name, table in (("confusion", confusion), ("inversion", inversion)):
        report.attach(f"{prefix}{name}", table.assign(simulated=True))
    add_table(
        report,
        f"{prefix}criterion_differences",
        recovery.differences.add_suffix(" fitted", axis="columns"),
        f"Each model's {criterion} less the generating model's, averaged over simulated cohorts. "
        "Above 0 favours the generating model.",
    )


def _add_parameters(report: Report, recovery: RecoveryTables, model: str, prefix: str) -> None:
    report.figure(
        f"{prefix}recovery_{model}",
        recovery.plot(model),
        f"{model}: estimates against true values, for up to {MOST_POINTS} simulated participants. "
        "r is the mean over all cohorts.",
    )
    add_table(
        report,
        f"{prefix}recovery_{model}",
        recovery.parameters.loc[[model]],
        f"{model}: recovery in simulated cohorts, on the natural scale. Bias is the estimate less "
        f"the true value. Coverage is of {INTERVAL:.0%} intervals.",
        hidden=["model", "cohorts", "problems"],
    )
    tradeoffs = recovery.tradeoffs[recovery.tradeoffs["model"] == model]
    if len(tradeoffs):
        add_table(
            report,
            f"{prefix}tradeoffs_{model}",
            tradeoffs,
            f"{model}: correlations between parameters over simulated participants. Where errors "
            "correlate, one parameter stands in for the other.",
            hidden=["model"],
        )


def write_recovery(recovery: RecoveryTables, folder: PathLike, *, overwrite: bool = False) -> Path:
    report = Report("Recovery", simulated=True, seed=recovery.seed)
    add_recovery(report, recovery, title=None)
    tables = {name: getattr(recovery, name) for name in TABLES[1:]}
    return write_folder(report, {"recovery": recovery.parameters} | tables, folder, overwrite)
