"""Reaction times, in seconds."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats
from choicegym.trials.schema import TrialTableError

PLAUSIBLE_MEDIAN = (0.05, 30.0)
# Wide enough for one who holds a key down or dawdles, but not for a file in the other unit.
_PLAUSIBLE_OWN_MEDIAN = (0.005, 100.0)

_ADVICE = (
    'Declare the unit with read_trials(..., rt_unit="ms") or "s" (--rt-unit), the same for every '
    'file, or set the column aside with columns={"rt": ""} (--column rt=).'
)


def check_seconds(seconds: Floats, participant: pd.Series) -> None:
    """Refuse reaction times that cannot be in seconds, for the study or for one participant."""
    low, high = PLAUSIBLE_MEDIAN
    # Counting is much quicker than finding the median, which only a doubtful table needs.
    outside = np.count_nonzero((seconds < low) | (seconds > high))
    if not outside:
        return
    doubtful = 2 * outside >= np.count_nonzero(~np.isnan(seconds))
    if doubtful and not low <= (median := np.nanmedian(seconds)) <= high:
        raise TrialTableError(
            f"The median of column 'rt' would be {median:g} seconds, which is not plausible. "
            + _ADVICE
        )
    low, high = _PLAUSIBLE_OWN_MEDIAN
    if ((seconds < low) | (seconds > high)).any():
        medians = pd.Series(seconds).groupby(participant.array).median()
        odd = medians[(medians < low) | (medians > high)]
        if len(odd):
            raise TrialTableError(
                f"The median of column 'rt' would be {odd.iloc[0]:g} seconds for participant "
                f"{odd.index[0]!r}, unlike the others. {_ADVICE}"
            )
