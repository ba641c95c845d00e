"""Quantiles of response times, for better and worse choices, over the course of a block."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from choicegym.analysis.grouping import By, Factor, Factors, cross, names_in
from choicegym.analysis.roles import Roles
from choicegym.analysis.scoring import indexed
from choicegym.analysis.trial_design import TrialDesign
from choicegym.envs.arguments import whole_number
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
PARTS = 4
FEWEST_TIMES = 10


class TimeQuantiles:
    """Prepared once for a table, for any choices and times on its trials. See `time_quantiles`."""

    def __init__(
        self, index: TrialIndex, by: By, parts: int, quantiles: Sequence[float], roles: Roles
    ) -> None:
        self.quantiles = np.sort(np.atleast_1d(np.asarray(quantiles, float)))
        if not (len(self.quantiles) and self.quantiles[0] > 0 and self.quantiles[-1] < 1):
            raise ValueError(f"quantiles must lie between 0 and 1, such as 0.5, not {quantiles}.")
        if np.isnan(index.rt).all():
            raise ValueError("Quantiles of response times need an 'rt' column.")
        self.index, self._design = index, TrialDesign(index, roles=roles)
        factors, parts = Factors(self._design), whole_number("parts", parts, low=1, high=100)
        place, starts = factors["block_trial"], index.block_starts
        trial = place.levels.to_numpy(float)[place.codes]
        part = (trial - 1) * parts // np.repeat(trial[starts[1:] - 1], np.diff(starts))
        grouping = {name: factors[name] for name in names_in(by)}
        grouping["part_of_block"] = Factor(part.astype(np.intp), pd.RangeIndex(1, parts + 1))
        self._cell, self._levels = cross(grouping, len(trial))
        self._judged = bool(self._design.has_best.any())
        self._kinds = ["better", "worse"] if self._judged else ["all"]
        counted = self._design.has_best if self._judged else self._design.free
        self._counted = np.flatnonzero(counted & index.scored & ~np.isnan(index.rt))

    def of(self, choice: Ints, rt: Floats) -> tuple[Floats, Ints]:
        """By cell and quantile, flat: the time, NaN where too few count; and how many count."""
        rows = self._counted[choice[self._counted] != EMPTY]
        worse = self._judged & (choice[rows] != self._design.best[rows])
        cell = self._cell[rows] * len(self._kinds) + worse
        counts = np.bincount(cell, minlength=len(self._levels) * len(self._kinds))
        times = np.append(rt[rows][np.lexsort([rt[rows], cell])], np.nan)
        ranks = (np.cumsum(counts) - counts)[:, None] + np.outer(counts - 1, self.quantiles)
        found = np.interp(ranks, np.arange(len(times)), times)
        found[counts < FEWEST_TIMES] = np.nan
        return found.ravel(), counts.repeat(len(self.quantiles))

    def table(self) -> pd.DataFrame:
        """The participants' own, with a row for each number that `of` gives."""
        within = pd.MultiIndex.from_product(
            [self._kinds, self.quantiles], names=["response", "quantile"]
        )
        rows = self._levels.to_frame(index=False).merge(within.to_frame(index=False), how="cross")
        rt, trials = self.of(self.index.choice, self.index.rt)
        return rows.assign(rt=rt, trials=trials)


def time_quantiles(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    parts: int = PARTS,
    quantiles: Sequence[float] = QUANTILES,
    roles: Roles = None,
) -> pd.DataFrame:
    """`rt` for each level of `by`, `part_of_block`, kind of `response` and `quantile`.

    Each block is cut into equal `parts`. A response is "better" or "worse", or "all" if the table
    names no better options. The `trials` of all participants are pooled, since one person makes
    few worse choices, and a cell with under 10 is left out.
    """
    table = TimeQuantiles(indexed(trials), by, parts, quantiles, roles).table()
    return table.dropna(subset="rt").reset_index(drop=True)
