"""A short account of what was read."""

from dataclasses import dataclass, field, replace

import pandas as pd

from choicegym.support.display import Caution, Displayed, Part, Table
from choicegym.trials.labels import listing


@dataclass(frozen=True, repr=False)
class ReadSummary(Displayed):
    """What `read_trials` found. The counts are of the trials that it returned."""

    task: str | None
    files: int
    participants: int
    blocks: int
    trials: int
    fewest_trials: int
    most_trials: int
    missed: int
    forced: int
    without_outcome: int
    filtered_out: int
    options: list[str]
    outcomes: str
    notes: list[str] = field(default_factory=list)
    excluded: dict[str, str] = field(default_factory=dict)
    """Why each excluded participant was excluded."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows are not among the trials, by reason."""
    empty_files: list[str] = field(default_factory=list)
    """The files that gave no trial."""
    unscored: int = 0
    forgone_shown: int = 0
    screened: bool = False
    """Whether exclusion rules were applied, even if they excluded nobody."""
    rows_now: int | None = None
    """The table's length, if rows have been dropped or added since."""

    @property
    def rows(self) -> int:
        """How many rows the input had, apart from each file's header."""
        return self.trials + sum(self.left_out.values())

    def _display_parts(self) -> list[Part]:
        each = f"{self.fewest_trials:,}"
        if self.most_trials > self.fewest_trials:
            each += f" to {self.most_trials:,}"
        unusual = {
            "forced": self.forced,
            "answered with no outcome": self.without_outcome,
            "not to be scored": self.unscored,
            "showing unchosen outcomes": self.forgone_shown,
        }
        reasons = ", ".join(f"{count:,} {why}" for why, count in self.left_out.items())
        left_out = f"{self.rows - self.trials:,} of {_counted(self.rows, 'row')}"
        rows = {
            "Task": self.task or "not declared",
            "Participants": f"{self.participants:,}",
            "Blocks": f"{self.blocks:,}",
            "Trials": f"{self.trials:,} ({each} a participant)"
            + "".join(f", {count:,} {kind}" for kind, count in unusual.items() if count),
            "Missed": f"{self.missed:,}",
            "Left out": f"{left_out}: {reasons}" if reasons else left_out,
            "Options": listing(self.options),
            "Outcomes": self.outcomes,
        }
        if self.empty_files:
            count = _counted(len(self.empty_files), "file")
            rows["No trials in"] = f"{count}: {listing(self.empty_files, 20)}"
        facts = [
            *rows.items(),
            *(("Excluded", f"{who}: {why}") for who, why in self.excluded.items()),
        ]
        text = "\n".join(f"  {name:<13} {fact}" for name, fact in facts)
        frame = pd.DataFrame([fact for _, fact in facts], index=[name for name, _ in facts])
        changed = (
            f"  The table now has {self.rows_now or 0:,} rows. These counts are of what was read."
        )
        return [
            f"Read {_counted(self.files, 'file') if self.files else 'a DataFrame'}",
            *([] if self.rows_now is None else [Caution(changed)]),
            Table(frame, header=False, text=text),
            *(f"  {note}" for note in self.notes),
        ]


def reading_summary(trials: pd.DataFrame) -> ReadSummary:
    """The summary that `read_trials` left in `trials.attrs`. Print it."""
    if "reading" not in trials.attrs:
        raise ValueError("This table has no reading summary: it did not come from read_trials.")
    summary = ReadSummary(**trials.attrs["reading"])
    return summary if len(trials) == summary.trials else replace(summary, rows_now=len(trials))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
