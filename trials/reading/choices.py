"""From logged responses (options, sides, keys and codes for a miss) to the option chosen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.codes import recode
from choicegym.trials.labels import EMPTY, categorical, encode, listing, option_label
from choicegym.trials.reading.cells import loose, one_spelling
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.schema import OPTION_COLUMNS, Locate, TrialTableError, refuse_rows

RISK_ROLES = ("zero_a", "zero_b", "sure10", "sure20", "risky")

SIDE_WORDS = {word: side for side in ("left", "right") for word in (side, f"arrow{side}")}
_SIDE_CODES = {"left": 0, "right": 1}


def read_choices(
    frame: pd.DataFrame, settings: ReadSettings, locate: Locate, notes: list[str]
) -> dict[str, pd.Series]:
    """The option columns as categoricals, with `choice` an option or empty."""
    names = [name for name in OPTION_COLUMNS if name in frame.columns]
    encoded, labels = one_spelling(*encode([frame[n] for n in names], option_label), RISK_ROLES)
    codes = dict(zip(names, encoded, strict=True))
    # The last key is the empty cell's, whose code is -1.
    keys = [*map(response_key, labels), ""]
    missed = {"", *map(response_key, settings.missed)}
    unless_missed = [EMPTY if key in missed else code for code, key in enumerate(keys[:-1])]
    codes["choice"] = recode(codes["choice"], unless_missed)

    sides = {response_key(key): side for key, side in settings.sides.items()}
    if "left" in codes and "right" in codes:
        for name in [name for name in ("choice", "best") if name in codes]:
            found = (w for w in (sides, SIDE_WORDS) if _only_sides(codes, name, keys, w))
            if words := (sides if sides and name == "choice" else next(found, None)):
                codes[name] = _option_on_side(codes, frame[name], keys, words, locate)
                notes.append(f"Column {name!r} held sides, read as the option on that side.")
    elif sides:
        raise TrialTableError(
            "sides= needs 'left' and 'right' columns with the options shown. Map them with "
            "--column left=YOURS --column right=YOURS. If each key always means the same option, "
            "leave sides out."
        )
    return {name: categorical(column, labels) for name, column in codes.items()}


def response_key(value: object) -> str:
    """A response as it is matched. PsychoPy may log a key as the list `['f']`."""
    text = loose(value)
    return text[1:-1].strip("'\"") if text.startswith("[") and text.endswith("]") else text


def _only_sides(
    codes: Mapping[str, Ints], name: str, keys: list[str], sides: Mapping[str, Any]
) -> bool:
    """Whether a column holds words for sides, none of which is also an option."""
    is_side = np.array([key in sides for key in keys])
    if not is_side.any() or is_side[codes["left"]].any() or is_side[codes["right"]].any():
        return False
    return bool(is_side[codes[name]].any())


def _option_on_side(
    codes: Mapping[str, Ints],
    column: pd.Series,
    keys: list[str],
    sides: Mapping[str, str],
    locate: Locate,
) -> Ints:
    logged = codes[str(column.name)]
    side = np.array([_SIDE_CODES.get(sides.get(key, ""), EMPTY) for key in keys])[logged]
    problem = (
        f"is not a side ({listing(sides)}). If it marks a missed trial, declare it with missed= "
        "(--missed)."
    )
    refuse_rows((side == EMPTY) & (logged != EMPTY), column, problem, locate)
    return np.select([side == 0, side == 1], [codes["left"], codes["right"]], EMPTY)
