"""Many simulated group means from few plays, where participants are independent of each other.

The participants are split into sets. Any choice of one play for each set is then a data set that
the model could have produced, so a few dozen plays give the spread of a mean precisely.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from choicegym.analysis.cell_means import ratio
from choicegym.analysis.scoring import Scorer
from choicegym.support.arrays import Floats

FEWEST_PARTICIPANTS = 100
# Fewer give a less even spread, which is worth it only where a play takes long.
FEWEST_IN_A_LONG_STUDY, LONG_STUDY = 8, 100_000
SETS = 16
COMBINATIONS = 2_000


def suits_recombining(participants: int, trials: int) -> bool:
    return participants >= (FEWEST_IN_A_LONG_STUDY if trials >= LONG_STUDY else FEWEST_PARTICIPANTS)


class Recombiner:
    """Keeps a play's totals by set. With one set, each play stays the data set that it is."""

    def __init__(self, scorer: Scorer, sets: int) -> None:
        self._shape = sets, len(scorer.levels)
        person = pd.factorize(scorer.cells.get_level_values("participant"))[0]
        self._slot = np.ravel_multi_index((person % sets, scorer.level_codes), self._shape)

    def totals(self, scores: Floats) -> Floats:
        """[sum or count, set, level, measure], from scores by [cell, measure]."""
        counted, size = np.isfinite(scores), self._shape[0] * self._shape[1]
        parts = np.where(counted, scores, 0), counted
        sums = [[np.bincount(self._slot, column, size) for column in part.T] for part in parts]
        return np.swapaxes(sums, 1, 2).reshape(2, *self._shape, -1)

    def means(self, totals: Sequence[Floats], seed: int) -> Floats:
        """[data set, level and measure]: the mean over the participants who have a score."""
        plays, sets = np.array(totals), self._shape[0]
        pooled = plays[:, :, 0]
        if sets > 1:
            picks = np.random.default_rng(seed).integers(len(plays), size=(sets, COMBINATIONS))
            pooled = plays[picks[0], :, 0]
            for number in range(1, sets):
                pooled += plays[picks[number], :, number]
        return ratio(pooled[:, 0], pooled[:, 1]).reshape(len(pooled), -1)
