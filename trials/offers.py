"""The options on offer, by position: `left` and `right`, or `option_1`, `option_2` and so on."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.ordering import has_values
from choicegym.trials.schema import (
    MOST_ON_OFFER,
    SIDES,
    Locate,
    TrialTableError,
    numbered_positions,
    refuse_rows,
    require_columns,
)

_NUMBERED = re.compile(r"option_(0|[1-9][0-9]*)")


def position_columns(frame: pd.DataFrame) -> tuple[str, ...]:
    """The columns that hold the options on offer. A table of choices alone has none."""
    if any(has_values(frame, side) for side in SIDES):
        require_columns(frame.columns, SIDES, "The trial table")
        return SIDES
    names = _numbered_columns(frame.columns)
    if not any(has_values(frame, name) for name in names):
        return ()
    if "option_0" in names:
        raise TrialTableError(
            "The trial table has a column 'option_0', and positions count from 1. Name the "
            f"columns 'option_1' to 'option_{len(names)}'."
        )
    if len(names) > MOST_ON_OFFER:
        raise TrialTableError(
            f"The trial table has {len(names):,} option columns, and the limit is {MOST_ON_OFFER}."
        )
    positions = numbered_positions(max(len(names), 2))
    require_columns(frame.columns, positions, "The trial table")
    return positions


def option_columns(frame: pd.DataFrame) -> list[str]:
    """The columns whose cells are options."""
    names = dict.fromkeys((*SIDES, *position_columns(frame), "choice", "best"))
    return [name for name in names if name in frame.columns]


def check_offers(
    frame: pd.DataFrame, names: Sequence[str], offered: Sequence[Ints], choice: Ints, locate: Locate
) -> None:
    """Refuse a choice that was not on offer, and an option that is on offer twice."""
    absent = choice != EMPTY
    for codes in offered:
        absent &= choice != codes
    refuse_rows(
        absent,
        frame["choice"],
        f"was not offered in {listing(names)}. If it is a side, a key or a position, read it with "
        "sides= (--sides). Only if nothing was chosen on that trial, declare it with missed= "
        "(--missed).",
        locate,
    )
    for first, second in combinations(range(len(names)), 2):
        refuse_rows(
            (offered[first] == offered[second]) & (offered[first] != EMPTY),
            frame[names[second]],
            f"is also in {names[first]!r}. Give two stimuli two labels; for a forced trial, leave "
            "the other positions empty.",
            locate,
        )


def position_of(offered: Ints, option: Ints) -> Ints:
    """Where each trial's `option` was on offer, `EMPTY` if it was not."""
    found = np.full(len(option), EMPTY, np.int8)
    named = option != EMPTY
    for place, codes in enumerate(offered.T, start=1):
        found += ((codes == option) & named) * np.int8(place)
    return found.astype(np.int32)


def _numbered_columns(columns: Iterable[object]) -> list[str]:
    return [name for name in columns if isinstance(name, str) and _NUMBERED.fullmatch(name)]
