"""`choicegym demo`: the whole job, on simulated cohorts."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from choicegym.commands.options import Overwrite, Seed, Workers
from choicegym.support.outputs import Outputs

FOLDER = "choicegym-demo"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"The folder to write to; by default a new {FOLDER}."),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort on each task, fit the rival models, and write a report."""
    from choicegym.commands.fit_results import (
        convergence_said_later,
        echo_comparison,
        echo_failures,
    )
    from choicegym.studies.demo import COHORTS, demo_report, run_study
    from choicegym.studies.reports.page import FILES

    out = out or _new_folder()
    Outputs(out, FILES, overwrite).check()
    studies = []
    for task in COHORTS:
        with convergence_said_later():
            studies.append(study := run_study(task, seed=seed, workers=workers))
        echo_comparison(study.comparison, study.description)
    page = demo_report(studies, seed).write(out, overwrite=overwrite)
    typer.echo(f"\nWrote the plots to {out / 'figures'} and the tables to {out / 'tables'}")
    typer.echo(f"Open {page}")
    echo_failures(fit for study in studies for fit in study.fits.values())


def _new_folder() -> Path:
    names = (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    return next(Path(name) for name in names if not Path(name).exists())
