"""The parts that every report is built from, and the folder they are written to."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import jinja2
import pandas as pd

from choicegym.studies.reports.figures import Drawing, draw, draw_pdf
from choicegym.studies.reports.tables import as_columns, display
from choicegym.support.files import PathLike, refuse_existing
from choicegym.support.outputs import Outputs
from choicegym.support.progress import progress
from choicegym.trials.writing import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"
FILES = (PAGE, "tables/*.csv", "figures/*.svg", "figures/*.pdf")
"""The names that a report uses in its folder."""
MAX_ROWS = 30

_WINDOWS_DEVICES = {
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{d}{n}" for d in ("com", "lpt") for n in range(10)),
}
_LIBRARIES = ("choicegym", "numpy", "scipy", "pandas", "numba", "nutpie", "statsmodels")


@dataclass(frozen=True)
class _Text:
    kind: Literal["paragraph", "verbatim", "note", "warning"]
    text: str


@dataclass(frozen=True)
class _List:
    kind: ClassVar[str] = "list"
    entries: tuple[str, ...]


@dataclass(frozen=True)
class _Table:
    kind: ClassVar[str] = "table"
    name: str
    caption: str
    frame: pd.DataFrame
    max_rows: int
    hidden: tuple[str, ...] = ()

    @property
    def shown(self) -> pd.DataFrame:
        return self.frame.drop(columns=list(self.hidden), errors="ignore")


@dataclass(frozen=True)
class _Figure:
    kind: ClassVar[str] = "figure"
    name: str
    caption: str
    figure: "Figure"


@dataclass
class _Section:
    title: str
    parts: list[_Text | _List | _Table | _Figure] = field(default_factory=list)


class Report:
    """A report, built from the top down and then written. All text is shown as typed.

    Args:
        title: The page's heading.
        simulated: Whether the data are simulated. The title, a banner, each caption and each
            saved table and figure then say so.
        seed: The seed of the analysis, for the footer.
        subtitle: A line under the heading.
    """

    def __init__(
        self, title: str, *, simulated: bool = False, seed: int | None = None, subtitle: str = ""
    ) -> None:
        unlabelled = simulated and "simulated" not in title.casefold()
        self.title = f"{title} (simulated data)" if unlabelled else title
        self.simulated, self.seed, self.subtitle = simulated, seed, subtitle
        self.left_out: dict[str, str] = {}
        self._sections = [_Section("")]
        self._tables: dict[str, _Table] = {}
        self._figures: dict[str, _Figure] = {}

    def section(self, title: str) -> None:
        """Start a section, which holds the parts added next."""
        self._sections.append(_Section(title))

    def paragraph(self, text: str) -> None:
        self._add(_Text("paragraph", text))

    def verbatim(self, text: str) -> None:
        """Add lines in a fixed-width type."""
        self._add(_Text("verbatim", text))

    def bullets(self, entries: list[str]) -> None:
        self._add(_List(tuple(entries)))

    def note(self, text: str) -> None:
        """Add a boxed remark."""
        self._add(_Text("note", text))

    def leave_out(self, what: str, why: str) -> None:
        """Say what could not be done, and keep the reason in `left_out`."""
        self.left_out[what] = f"{why.rstrip('.')}."
        self.note(f"Left out: {what}. {self.left_out[what]}")

    def warning(self, text: str) -> None:
        """Add a reason to doubt a result. The top of the page points to it."""
        self._add(_Text("warning", text))

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        max_rows: int = MAX_ROWS,
        hidden: Sequence[str] = (),
    ) -> None:
        """Add a table, whole in tables/NAME.csv. The page cuts rows, and `hidden` columns."""
        name = file_name(name, list(self._tables))
        self._tables[name] = _Table(name, caption, as_columns(table), max_rows, tuple(hidden))
        self._add(self._tables[name])

    def attach(self, name: str, table: pd.DataFrame) -> None:
        """Save a table as tables/NAME.csv without showing it, such as the numbers of a figure."""
        name = file_name(name, list(self._tables))
        self._tables[name] = _Table(name, "", as_columns(table), 0)

    def figure(self, name: str, figure: "Figure", caption: str) -> None:
        """Add a figure, also saved as figures/NAME.svg."""
        name = file_name(name, list(self._figures))
        self._figures[name] = _Figure(name, caption, figure)
        self._add(self._figures[name])

    def reword_remarks(self, reword: Callable[[str], str]) -> None:
        """Pass the notes, warnings and bullets so far through `reword`."""
        for section in self._sections:
            for place, part in enumerate(section.parts):
                if isinstance(part, _List):
                    section.parts[place] = _List(tuple(map(reword, part.entries)))
                elif isinstance(part, _Text) and part.kind in ("note", "warning"):
                    section.parts[place] = _Text(part.kind, reword(part.text))

    def paths(self, folder: PathLike, *, pdf: bool = False) -> list[Path]:
        """The files that `write` would make."""
        formats = ("svg", "pdf") if pdf else ("svg",)
        return [
            Path(folder, PAGE),
            *(Path(folder, "tables", f"{name}.csv") for name in self._tables),
            *(
                Path(folder, "figures", f"{name}.{end}")
                for name in self._figures
                for end in formats
            ),
        ]

    def write(self, folder: PathLike, *, overwrite: bool = False, pdf: bool = False) -> Path:
        """Write the page, its tables and its figures, and return the page's path.

        `pdf` saves each figure as a PDF too. With `overwrite`, the report replaces the last one in
        the folder, whole or not at all.
        """
        refuse_existing(self.paths(folder, pdf=pdf), overwrite=overwrite)
        with Outputs(Path(folder), FILES, overwrite).staged() as staging:
            drawings = self._write_figures(staging / "figures", pdf)
            self._write_tables(staging / "tables")
            (staging / PAGE).write_bytes(self._page(drawings).encode())
        return Path(folder, PAGE)

    def _write_figures(self, folder: Path, pdf: bool) -> dict[str, Drawing]:
        drawings = {}
        folder.mkdir()
        with progress("Drawing", len(self._figures), "figures") as advance:
            for name, part in self._figures.items():
                drawings[name] = draw(part.figure, simulated=self.simulated)
                (folder / f"{name}.svg").write_bytes(drawings[name].svg)
                if pdf:
                    content = draw_pdf(part.figure, simulated=self.simulated)
                    (folder / f"{name}.pdf").write_bytes(content)
                advance(1)
        return drawings

    def _write_tables(self, folder: Path) -> None:
        for name, table in self._tables.items():
            frame = table.frame
            if self.simulated and "simulated" not in frame:
                frame = frame.assign(simulated=True)
            elif self.simulated and not frame["simulated"].eq(True).all():
                frame = frame.assign(simulated_data=True)
            write_table(frame, folder / f"{name}.csv")

    def _add(self, part: _Text | _List | _Table | _Figure) -> None:
        self._sections[-1].parts.append(part)

    def _page(self, drawings: dict[str, Drawing]) -> str:
        here = resources.files("choicegym.studies.reports")
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = environment.from_string((here / "report.html.jinja").read_text("utf-8"))
        return template.render(
            report=self,
            sections=self._sections,
            warned=[
                (number, section.title)
                for number, section in enumerate(self._sections)
                if number and any(part.kind == "warning" for part in section.parts)
            ],
            tables={name: display(t.shown, t.max_rows) for name, t in self._tables.items()},
            drawings=drawings,
            stylesheet=(here / "report.css").read_text("utf-8"),
            versions={name: metadata.version(name) for name in _LIBRARIES}
            | {"Python": platform.python_version()},
        )


def file_name(name: str, taken: list[str]) -> str:
    """`name` made safe as a file's name, since it may hold a user's label."""
    safe = re.sub(r"[^\w+-]+", "_", name).strip("_")[:80] or "unnamed"
    # Some file systems ignore case.
    used = {other.casefold() for other in taken} | _WINDOWS_DEVICES
    candidates = (safe, *(f"{safe}_{number}" for number in range(2, len(used) + 2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in used)
