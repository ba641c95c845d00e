"""A power analysis as a section of a report, or as a folder of its own."""

from pathlib import Path
from typing import Any

from choicegym.studies.planning.power_result import PowerTables
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.parts import begin
from choicegym.studies.sweeps.report import add_problems, add_table, write_folder
from choicegym.support.files import PathLike

TABLES = ("power", "smallest", "fits")


def add_power(
    report: Report, power: PowerTables, *, prefix: str = "", title: str | None = "Power"
) -> None:
    prefix = begin(report, title, prefix)
    report.bullets(power.conclusions)
    if power.warning:
        report.warning(power.warning)
    add_problems(
        report,
        power.fits,
        f"{prefix}power_",
        "A fit that did not converge counts as it stands. One that failed is not significant.",
    )
    report.figure(
        f"{prefix}power",
        power.plot(),
        "The share of simulated studies with a significant effect, with exact 95% intervals.",
    )
    report.paragraph("What was simulated:")
    report.bullets(power.description)
    add_table(
        report,
        f"{prefix}power",
        power.table,
        "Simulated power; at size 0, the false-positive rate. Error-free power is the closed form "
        "for a study that could see the true parameters.",
        hidden=["replicates"],
    )


def write_power(power: PowerTables, folder: PathLike, *, overwrite: bool = False) -> Path:
    report = Report("Power", simulated=True, seed=power.seed)
    add_power(report, power, title=None)
    test: dict[str, Any] = {
        "units": power.units,
        "alpha": power.alpha,
        "alternative": power.alternative,
    }
    tables = (power.table.assign(**test), power.smallest.assign(target=power.target), power.fits)
    return write_folder(report, dict(zip(TABLES, tables, strict=True)), folder, overwrite)
