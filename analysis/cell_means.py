"""Means of trials by cell, for a grouping that is used many times."""

import numpy as np

from choicegym.support.arrays import Bools, Floats, Ints

# Summing a run of trials is many times as quick as binning each, unless the runs are this short.
_SHORTEST_RUN = 4


class CellMeans:
    """`cell` is each trial's, from 0 to `count` - 1."""

    def __init__(self, cell: Ints, count: int) -> None:
        self._count = count
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        self._runs = starts if _SHORTEST_RUN * len(starts) <= len(cell) else None
        self._cell = cell if self._runs is None else cell[starts]
        self._slot = 3 * self._cell

    def __call__(self, counted: Bools, values: Bools | Floats) -> Floats:
        """The mean of the `counted` trials' values in each cell; NaN where none counts."""
        if values.dtype == bool and self._runs is None:
            # One pass tallies each cell's uncounted, false and true trials.
            kind = counted.view(np.int8) + np.logical_and(counted, values).view(np.int8)
            tally = np.bincount(self._slot + kind, minlength=3 * self._count).reshape(-1, 3)
            return ratio(tally[:, 2], tally[:, 1] + tally[:, 2])
        # Multiplying beats `where` on choices, which no branch can predict.
        kept = values * counted
        if kept.dtype != bool:
            kept[np.isnan(kept)] = 0
        return ratio(self._total(kept), self._total(counted))

    def _total(self, values: Bools | Floats) -> Floats:
        if self._runs is not None:
            whole = np.int32 if values.dtype == bool else None
            values = np.add.reduceat(values, self._runs, dtype=whole)
        return np.asarray(np.bincount(self._cell, values, self._count))


def ratio(total: Floats | Ints, count: Floats | Ints) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(total / count)
