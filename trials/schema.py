"""The columns of the trial table, and how a fault in one is reported."""

import re
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats
from choicegym.support.columns import CONDITION_COLUMNS as CONDITION_COLUMNS
from choicegym.support.columns import TASK_COLUMNS as TASK_COLUMNS
from choicegym.trials.labels import MISSING_WORDS, identifier, listing

REQUIRED = ("participant", "trial", "choice", "outcome")
SIDES = ("left", "right")
"""The two-option spelling of the positions `option_1` and `option_2`."""
MOST_ON_OFFER = 20
SIMULATED = "simulated"
"""The key in a table's `attrs`, and the column in a CSV file, that marks simulated data."""
BLOCK_COLUMNS = ("block", "block_index")
DESIGN_COLUMNS = (*BLOCK_COLUMNS, *CONDITION_COLUMNS)
FLAG_COLUMNS = ("forgone_shown", "scored")
COLUMNS = (
    *("participant", *BLOCK_COLUMNS, "trial", *SIDES, "choice", "outcome"),
    *("forgone", "best", "rt", *CONDITION_COLUMNS, *FLAG_COLUMNS),
)
"""The standard columns, apart from those that are named after a position."""

_OF_A_POSITION = re.compile(r"option_[0-9]+|(left|right|option_[0-9]+)_outcome")
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_OTHER_WAYS = {
    "participant": ' To take it from file names, use from_filename="{participant}" '
    "(--from-filename).",
    "trial": " To number trials in the order of their rows, use row_order=True (--row-order).",
    "choice": " If the choice is logged as right or wrong, map 'accuracy', 'better' and 'worse'.",
    "outcome": " If each option's payoff is logged, map 'left_outcome' and 'right_outcome', or "
    "'option_1_outcome' and so on, or with accuracy 'better_outcome' and 'worse_outcome'.",
}

Locate: TypeAlias = Callable[[int], str]
"""Says where the row at a position came from, as in "a.csv, row 7"."""


class TrialTableError(ValueError):
    """A table that cannot be used as it is. The message names the cause and the fix."""


def numbered_positions(count: int) -> tuple[str, ...]:
    """The names of the first `count` positions."""
    return tuple(f"option_{place}" for place in range(1, count + 1))


def is_standard(name: str) -> bool:
    """Whether a column of this name has a fixed meaning."""
    return name in COLUMNS or bool(_OF_A_POSITION.fullmatch(name))


def by_index_label(frame: pd.DataFrame | pd.Series) -> Locate:
    """Locate rows by the frame's own index."""
    return lambda position: f"row {frame.index[position]}"


def require_columns(found: Iterable[object], needed: Iterable[str], source: str) -> None:
    """Refuse a table that lacks one of the `needed` columns."""
    found = list(found)
    missing = [name for name in needed if name not in found]
    if missing:
        raise TrialTableError(
            f"{source} has no column {listing(missing)}. Its columns are: {listing(found, 60)}. "
            f'Map one with read_trials(..., columns={{"{missing[0]}": "YOURS"}}) '
            f"(--column {missing[0]}=YOURS on the command line).{_OTHER_WAYS.get(missing[0], '')}"
        )


def refuse_rows(bad: Bools, column: pd.Series, problem: str, locate: Locate) -> None:
    """Refuse the table if any row is `bad`, naming the first, its column and its value."""
    if bad.any():
        first, count = int(bad.argmax()), int(bad.sum())
        value = identifier(column.iloc[first])
        raise TrialTableError(
            f"{locate(first)}, column {column.name!r}: "
            f"{repr(value[:80]) if value else 'an empty cell'} {problem}"
            + (f" ({count:,} such rows.)" if count > 1 else "")
        )


def numbers(column: pd.Series, locate: Locate | None = None, advice: str = "") -> Floats:
    """A column as float64, NaN where it is empty. Text and infinities are refused."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        bad = np.isinf(values)
    else:
        codes, distinct = column.array.factorize()
        parsed = np.array([*(_number(identifier(value)) for value in distinct.tolist()), np.nan])
        values = parsed[codes]
        bad = np.isinf(values)
    refuse_rows(
        bad, column, f"is not a finite number. {advice}".rstrip(), locate or by_index_label(column)
    )
    return values


def flags(column: pd.Series, locate: Locate) -> Floats:
    """A column of 1 and 0, true and false, or yes and no, as 1 and 0. NaN where it is empty."""
    codes, distinct = column.array.factorize()
    texts = [identifier(value) for value in distinct.tolist()]
    meant = np.array([*(_TRUTH.get(text.lower(), _number(text)) for text in texts), np.nan])
    values: Floats = meant[codes]
    refuse_rows((values != 0) & (values != 1) & ~np.isnan(values), column, "is not 1 or 0.", locate)
    return values


def _number(text: str) -> float:
    """The number in `text`: NaN if it is empty, and infinity if it is no number."""
    if text in MISSING_WORDS:
        return np.nan
    try:
        return np.inf if "_" in text else float(text)
    except ValueError:
        return np.inf
