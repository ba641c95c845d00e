"""Response times, in seconds."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats
from choicegym.trials.reading.cells import NumberReader
from choicegym.trials.schema import TrialTableError, refuse_rows

PLAUSIBLE_MEDIAN = (0.05, 30.0)
# Wide enough for one who holds a key down or dawdles, but not for a file in the other unit.
_PLAUSIBLE_OWN_MEDIAN = (0.005, 100.0)
# A time over both so many seconds and so many times the median is no slow response. The usual
# codes for a missing time, from 99 up, lie past it, and so does any response in milliseconds.
FAR_SECONDS, FAR_MEDIANS = 90.0, 30.0
FAR_CAUSES = "a code for a missing time, a time in milliseconds among seconds, or a break"

_SET_ASIDE = 'To do without response times, use columns={"rt": ""} (--column rt=).'


def read_seconds(frame: pd.DataFrame, unit: str, numbers: NumberReader, notes: list[str]) -> Floats:
    """The response times. A missed trial has none, whatever was logged for it."""
    column, answered = frame["rt"], frame["choice"].notna().to_numpy()
    values, other = numbers.parse(column)
    problem = f"is not one response time. Correct or empty the cell. {_SET_ASIDE}"
    refuse_rows(answered & other, column, problem, numbers.locate)
    problem = (
        "is negative, on a trial with a choice. If it marks a missed trial, empty that trial's "
        "choice, or declare its code with missed= (--missed). If the sign marks errors, take the "
        f"absolute values. If the time is unknown, empty the cell. {_SET_ASIDE}"
    )
    refuse_rows(answered & (values < 0), column, problem, numbers.locate)
    seconds = values / (1000 if unit == "ms" else 1)
    seconds[~answered] = np.nan
    check_seconds(seconds, frame["participant"])
    if zeros := int(np.count_nonzero(seconds == 0)):
        notes.append(
            f"The response time is 0 on {zeros:,} answered trial{'s' * (zeros > 1)}, kept as "
            "logged. A key may have been held down, or the time not recorded."
        )
    if (far := far_too_slow(seconds)).any():
        notes.append(
            f"The response time is {_count(seconds[far])}, kept as logged. That may be "
            f"{FAR_CAUSES}, and would distort a mean time."
        )
    if (brief := (seconds > 0) & (seconds < _PLAUSIBLE_OWN_MEDIAN[0])).any():
        notes.append(
            f"The response time is {_count(seconds[brief])}, kept as logged. A key may have been "
            "held down, or the time logged in seconds among milliseconds."
        )
    return seconds


def _count(seconds: Floats) -> str:
    span = " to ".join(f"{end:g}" for end in dict.fromkeys([seconds.min(), seconds.max()]))
    return f"{span} seconds on {len(seconds):,} answered trial{'s' * (len(seconds) > 1)}"


def far_too_slow(seconds: Floats) -> Bools:
    far = seconds > FAR_SECONDS
    return far & (seconds > FAR_MEDIANS * np.nanmedian(seconds)) if far.any() else far


def check_seconds(seconds: Floats, participant: pd.Series) -> None:
    """Refuse response times that cannot be in seconds, for the study or for one participant."""
    low, high = PLAUSIBLE_MEDIAN
    # Counting is much quicker than finding the median, which only a doubtful table needs.
    outside = np.count_nonzero((seconds < low) | (seconds > high))
    if not outside:
        return
    doubtful = 2 * outside >= np.count_nonzero(~np.isnan(seconds))
    if doubtful and not low <= (median := np.nanmedian(seconds)) <= high:
        if low <= median / 1000 <= high:
            advice = 'If they are milliseconds, read them with rt_unit="ms" (--rt-unit ms).'
        elif low <= median * 1000 <= high:
            advice = 'If they were logged in seconds, read them with rt_unit="s" (--rt-unit s).'
        else:
            advice = "No rt_unit makes it so. Is it the right column?"
        raise TrialTableError(
            f"The median of column 'rt' would be {median:g} seconds, which is not plausible. "
            f"{advice} {_SET_ASIDE}"
        )
    low, high = _PLAUSIBLE_OWN_MEDIAN
    if ((seconds < low) | (seconds > high)).any():
        # A time of 0 is the same in any unit.
        medians = pd.Series(np.where(seconds > 0, seconds, np.nan)).groupby(
            participant.reset_index(drop=True), observed=True
        )
        odd = medians.median().loc[lambda median: (median < low) | (median > high)]
        if len(odd):
            raise TrialTableError(
                f"The median of column 'rt' would be {odd.iloc[0]:g} seconds for participant "
                f"{odd.index[0]!r}, unlike the others. If files differ in their unit, read each "
                f"kind with its own rt_unit, and join them with pandas.concat. {_SET_ASIDE}"
            )
