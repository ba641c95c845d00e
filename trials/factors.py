"""The order of a factor's levels, and their coding, for fits and statistics alike."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats
from choicegym.support.natural_order import natural_key
from choicegym.trials.labels import identifier, option_label

Coding: TypeAlias = Literal["sum", "treatment"]

# So that a term reads "high-low", which sorting would reverse.
USUAL_ORDERS = (("low", "middle", "medium", "high"), ("test", "retest"), ("pre", "post"))


def has_number_type(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def level_text(value: Any) -> str:
    return option_label(value) or identifier(value)


def ordered_levels(column: pd.Series) -> list[Any]:
    """The values present: in a categorical's own order, else the usual one, else sorted."""
    present = column.drop_duplicates().dropna()
    if isinstance(column.dtype, pd.CategoricalDtype) or has_number_type(column):
        return present.sort_values().tolist()
    levels = sorted(present, key=lambda level: natural_key(level_text(level)))
    for order in USUAL_ORDERS:
        if all(level_text(level).lower() in order for level in levels):
            return sorted(levels, key=lambda level: order.index(level_text(level).lower()))
    return levels


def levels_of(column: pd.Series) -> tuple[str, ...]:
    """`ordered_levels` as text."""
    return tuple(dict.fromkeys(map(level_text, ordered_levels(column))))


def factor_coding(name: str, levels: Sequence[Any], coding: Coding = "sum") -> dict[str, Floats]:
    """Each coefficient's label, and its code for each level.

    Sum coding makes two levels ±0.5, so that the coefficient is the later minus the earlier. With
    more, each is a level minus the mean of all. Treatment coding compares each with the first.
    """
    texts, is_level = [level_text(level) for level in levels], np.eye(len(levels))
    if coding == "sum" and len(levels) > 2:
        return {f"{name}[{t}-mean]": is_level[i] - is_level[-1] for i, t in enumerate(texts[:-1])}
    shift = 0.5 if coding == "sum" else 0.0
    return {f"{name}[{t}-{texts[0]}]": is_level[i] - shift for i, t in enumerate(texts[1:], 1)}
