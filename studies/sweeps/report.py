"""What the reports of sweeps share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from choicegym.studies.reports.page import FILES, PAGE, Report
from choicegym.studies.reports.parts import SIMULATED
from choicegym.studies.sweeps.sweep import OK, tally
from choicegym.support.files import PathLike
from choicegym.support.outputs import Outputs
from choicegym.trials.writing import write_table


def add_table(
    report: Report, name: str, table: pd.DataFrame, caption: str, hidden: Sequence[str] = ()
) -> None:
    """A table whose file says that it is simulated, even in a report on real data."""
    labelled = table.assign(**{SIMULATED: True})
    report.table(name, labelled, caption, max_rows=80, hidden=[*hidden, SIMULATED])


def add_problems(report: Report, fits: pd.DataFrame, prefix: str, consequence: str) -> None:
    problems = fits[fits["status"] != OK]
    if problems.empty:
        report.paragraph(tally(fits))
        return
    report.warning(f"{tally(fits)} {consequence}")
    add_table(report, f"{prefix}problems", problems, "Simulated fits that had a problem.")


def write_folder(
    report: Report, tables: Mapping[str, pd.DataFrame | None], folder: PathLike, overwrite: bool
) -> Path:
    """Write the report, and each table beside it as NAME.csv. Return the page's path."""
    with sweep_outputs(folder, tables, overwrite).staged() as staging:
        report.write(staging)
        for name, table in tables.items():
            if table is not None:
                write_table(table.assign(**{SIMULATED: True}), staging / f"{name}.csv")
    return Path(folder, PAGE)


def sweep_outputs(folder: PathLike, tables: Iterable[str], overwrite: bool) -> Outputs:
    return Outputs(Path(folder), [*FILES, *(f"{name}.csv" for name in tables)], overwrite)
