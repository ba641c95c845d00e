"""The section that sets a paper's figures beside the report's."""

import pandas as pd

from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.papers.wording import number


def add_published(report: PaperReport, study: Study, figures: pd.DataFrame) -> None:
    """`figures` is indexed by the names in `report.values`."""
    report.section("Beside the published figures")
    here = "simulated cohort" if study.simulated else "this study"
    report.paragraph(f"The published figures are from {study.paper.source}.")
    table = figures.assign(here=pd.Series(report.values, dtype=float)).reset_index(drop=True)
    shown = pd.DataFrame({"figure": table["figure"]})
    for column, title in (("published", "Published"), ("here", here.capitalize())):
        shown[title] = [
            None if pd.isna(value) else number(value, _decimals(value)) for value in table[column]
        ]
    if study.calibrated:
        values = "Experiment 1's values of " * (study.paper.experiment == 2)
        report.note(
            f"The simulated population was calibrated to {values}the figures marked as targets, so "
            "agreement with those is not a replication. Nor is agreement with the others, many of "
            "which follow from the targets or from the model that made the choices."
        )
        shown["calibration_target"] = table["target"]
    elif study.simulated:
        report.note("These data are simulated, so agreement with the paper is not a replication.")
    table = table.rename(columns={"target": "calibration_target"})
    report.results(
        "published",
        table if study.calibrated else table.drop(columns="calibration_target"),
        f"Published human figures, beside those of {'the ' * study.simulated}{here}."
        + " A dash marks a figure that this run gives no counterpart of."
        * bool(table["here"].isna().any()),
        shown,
    )


def _decimals(value: float) -> int:
    return 0 if value % 1 == 0 else 3 if abs(value) < 10 else 2
