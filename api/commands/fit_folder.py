"""The folder that `choicegym fit` writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from choicegym.commands.fit_results import TABLES, Results
from choicegym.commands.messages import in_flags
from choicegym.studies.reports import page
from choicegym.support.outputs import Outputs
from choicegym.support.threads import limited_threads
from choicegym.trials.writing import write_table

FILES = (*(f"{name}.csv" for name in TABLES), "fits/*.zip", *page.FILES)


def write_results(
    outputs: Outputs,
    results: Results,
    checks: Mapping[str, Any] | None,
    *,
    regressors: bool,
    pdf: bool,
) -> None:
    """Write the tables and fits, and a report unless `checks` is None."""
    # With no earlier run to mix with, the fits are saved first, so a stopped report loses none.
    together = bool(outputs.present())
    with limited_threads(results.workers):
        with outputs.staged() as staging:
            tables = results.tables(regressors=regressors)
            for name, table in tables.items():
                write_table(table, staging / f"{name}.csv")
            _save_fits(results, staging / "fits")
            if checks is not None and together:
                _report(results, checks).write(staging, pdf=pdf)
        if checks is not None and not together:
            _report(results, checks).write(outputs.folder, pdf=pdf)
    typer.echo(f"\nWrote to {outputs.folder}: {', '.join(f'{n}.csv' for n in tables)} and fits/")
    if checks is not None:
        typer.echo(f"Open {outputs.folder / page.PAGE}")


def _save_fits(results: Results, folder: Path) -> None:
    names: list[str] = []
    for fit in results.fits.values():
        names.append(page.file_name(fit.name, names))
        fit.save(folder / f"{names[-1]}.zip")


def _report(results: Results, checks: Mapping[str, Any]) -> page.Report:
    from choicegym.studies.reports.fits import build_report

    contrasts = results.contrasts[results.best.name]
    report = build_report(
        results.fits, contrasts=contrasts, rope=results.rope, loo=results.loo, **checks
    )
    report.reword_remarks(in_flags)
    return report
