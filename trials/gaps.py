"""Trials that are absent from the table, as the numbers in `trial` show.

A learner is fitted as if nothing happened between two rows. What was learned in a gap is then put
down to the rows around it, which biases every parameter.
"""

import warnings
from typing import NamedTuple

import numpy as np

from choicegym.support.arrays import Floats
from choicegym.trials.index import TrialIndex
from choicegym.trials.schema import TrialTableError

MOST_ABSENT = 0.1
"""The share of a study's trials that may be absent from a fit."""

ADVICE = (
    "To leave a trial's choice out of a fit, keep its row and set the column 'scored' to 0 there. "
    "If the absent trials taught nothing about these options, as missed trials and those of "
    "another task do not, or if the numbers count something else, such as screens, read the table "
    "with renumber=True (--renumber)."
)


class Gaps(NamedTuple):
    """How many trials are absent, and from whom the largest share."""

    absent: int
    present: int
    participants: int
    worst: str
    worst_share: float

    @property
    def too_many(self) -> bool:
        """Whether a fit is refused."""
        return self.absent > MOST_ABSENT * (self.absent + self.present)

    def __str__(self) -> str:
        return (
            f"The numbers in 'trial' have gaps: {self.absent:,} of {self.absent + self.present:,} "
            f"trials are absent, from {self.participants:,} "
            f"participant{'s' * (self.participants > 1)} (most from {self.worst!r}, "
            f"{self.worst_share:.0%})."
        )


def find_gaps(index: TrialIndex) -> Gaps | None:
    """The numbers that are skipped inside blocks, if there are any and all numbers are whole."""
    trial, starts = index.trial, index.block_starts
    skips = np.diff(trial) != 1
    skips[starts[1:-1] - 1] = False
    if not skips.any() or (trial != np.round(trial)).any():
        return None
    first, last = trial[starts[:-1]], trial[starts[1:] - 1]
    rows = index.participant_starts
    blocks = np.searchsorted(starts, rows)
    absent = np.add.reduceat(last - first + 1, blocks[:-1]) - np.diff(rows)
    # Blocks that all start at one number cannot have alternated, and need no closer look.
    staggered = np.maximum.reduceat(first, blocks[:-1]) > np.minimum.reduceat(first, blocks[:-1])
    for who in np.flatnonzero(staggered & (absent > 0)):
        own = slice(blocks[who], blocks[who + 1])
        absent[who] = _absent(trial[rows[who] : rows[who + 1]], first[own], last[own])
    if not absent.any():
        return None
    share = absent / (absent + np.diff(rows))
    worst = index.participants[share.argmax()]
    return Gaps(int(absent.sum()), len(trial), int(np.count_nonzero(absent)), worst, share.max())


def check_gaps(index: TrialIndex) -> None:
    """Warn of a few absent trials, and refuse a table that lacks many."""
    if gaps := find_gaps(index):
        if gaps.too_many:
            raise TrialTableError(
                f"{gaps} A model cannot learn from them, so its estimates would be wrong. {ADVICE}"
            )
        warnings.warn(f"{gaps} The model learns nothing from them. {ADVICE}", stacklevel=2)


def _absent(trial: Floats, first: Floats, last: Floats) -> float:
    """How many rows one participant lacks, given where each of their blocks starts and ends.

    A number should be in each block that spans it. Blocks whose trials alternate share their
    numbers, though, so none is expected more often than the commonest one occurs.
    """
    commonest = np.unique(trial, return_counts=True)[1].max()
    edges = np.concatenate([first, last + 1])
    order = np.argsort(edges, kind="stable")
    spanning = np.cumsum(np.repeat([1, -1], len(first))[order])[:-1]
    return float(np.minimum(spanning, commonest) @ np.diff(edges[order])) - len(trial)
