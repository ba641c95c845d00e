"""What the sections of a report share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd

from choicegym.studies.reports.page import Report
from choicegym.trials.schema import CONDITION_COLUMNS

if TYPE_CHECKING:
    from choicegym.fitting.results.result import Fit

SIMULATED = "simulated"
_LONGEST_NAME = 30


def is_simulated(trials: pd.DataFrame) -> bool:
    """Whether the table's `attrs`, or any cell of its `simulated` column, says so."""
    if trials.attrs.get(SIMULATED):
        return True
    marks = trials[SIMULATED].unique() if SIMULATED in trials.columns else ()
    return any(str(mark).lower() in ("true", "1", "1.0", "yes") for mark in marks)


def condition_columns(trials: pd.DataFrame) -> list[str]:
    """The task's own conditions, where the table has more than one."""
    varied = [name for name in CONDITION_COLUMNS if name in trials and trials[name].nunique() > 1]
    crossed = ("volatility", "noise") if "condition" in varied else ()
    return [name for name in varied if name not in crossed]


def short_name(fit: "Fit") -> str:
    """A fit's name for running text: its model's, where its settings make its own too long."""
    return fit.name if len(fit.name) <= _LONGEST_NAME else fit.record.model


def begin(report: Report, title: str | None, prefix: str) -> str:
    """Start a section unless `title` is None, and return the start of its files' names."""
    if title is not None:
        report.section(title)
    return prefix and f"{prefix.rstrip('_')}_"


@contextmanager
def or_say_why(report: Report, what: str) -> Iterator[None]:
    """If the block is refused, the report says so and goes on."""
    try:
        yield
    except ValueError as error:
        report.leave_out(what, str(error))
