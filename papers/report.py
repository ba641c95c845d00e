"""A report that gathers its findings, omissions and fits' verdicts as it is built."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from choicegym.fitting.results.result import Fit
from choicegym.papers.wording import some, with_headings
from choicegym.studies.reports.figures import Drawing
from choicegym.studies.reports.page import Report
from choicegym.studies.reports.tables import as_columns

_MOST_ROWS = 40


class PaperReport(Report):
    """`summarise` puts what was gathered at the top.

    Attributes:
        values: The figures that the paper also reports, by name.
        verdicts: A row for each fit made.
        fits: The fits of the paper's winning model, and others worth keeping.
    """

    def __init__(self, title: str, **options: Any) -> None:
        super().__init__(title, **options)
        self.findings: list[str] = []
        self.values: dict[str, float] = {}
        self.verdicts: list[dict[str, Any]] = []
        self.fits: dict[str, Fit] = {}
        self._shown: dict[str, pd.DataFrame] = {}
        self._named: set[str] = set()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table.frame for name, table in self._tables.items()}

    def finding(self, text: str) -> None:
        """Add a paragraph that the summary repeats."""
        self.findings.append(text)
        self.paragraph(text)

    def name_dropped(self, what: str, result: pd.DataFrame) -> None:
        """Say whom a test left out, unless the report has said so already."""
        reasons = result.attrs.get("left_out", {})
        if new := {who: why for who, why in reasons.items() if who not in self._named}:
            self.note(f"Not in {what}: {some(f'{w} ({why})' for w, why in new.items())}.")
            self.mark_named(list(new))

    def mark_named(self, participants: Sequence[str]) -> None:
        self._named.update(participants)

    def results(
        self, name: str, table: pd.DataFrame, caption: str, show: Sequence[str] | pd.DataFrame
    ) -> None:
        """Add a table whose CSV is whole, while the page shows some columns, or a digest."""
        self.table(name, table, caption, max_rows=_MOST_ROWS)
        shown = show if isinstance(show, pd.DataFrame) else as_columns(table)[list(show)]
        self._shown[list(self._tables)[-1]] = with_headings(as_columns(shown))

    def summarise(self) -> None:
        self.section("Summary")
        self.bullets(self.findings)
        if self.left_out:
            self.paragraph("Left out:")
            self.bullets([f"{w[0].upper()}{w[1:]}. {why}" for w, why in self.left_out.items()])
        self._sections.insert(1, self._sections.pop())

    def _page(self, drawings: dict[str, Drawing]) -> str:
        page = copy.copy(self)
        page._tables = {
            name: replace(table, frame=self._shown.get(name, table.frame))
            for name, table in self._tables.items()
        }
        return Report._page(page, drawings)
