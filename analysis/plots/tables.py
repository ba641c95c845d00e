"""Reading the tidy tables that plots take."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats

Names: TypeAlias = str | Sequence[str] | None


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def flat(table: pd.DataFrame, needed: Sequence[str]) -> pd.DataFrame:
    """The table with its named index levels as columns, checked for the `needed` ones."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    index = table.index
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    if isinstance(index, pd.MultiIndex) and (np.diff(np.lexsort(index.codes[::-1])) == 1).all():
        # A sorted index keeps its order, even if the first participant lacks a condition.
        for name, order in zip(index.names, index.levels, strict=True):
            if name in levels and not pd.api.types.is_numeric_dtype(order):
                table[name] = pd.Categorical(table[name].astype(object), order.dropna().tolist())
    if missing := [name for name in needed if name not in table]:
        raise ValueError(f"The plot needs the columns {missing}. The table has {list(table)}.")
    if table.empty:
        raise ValueError("The table has no rows to plot.")
    return table


def split(table: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Each combination of the columns `names`, by its label, in order of appearance.

    Numbers and categories keep their own order. Rows with an empty key are left out.
    """
    if not names:
        return {"": table}
    ordered = all(
        table[name].dtype.kind in "iuf" or table[name].dtype == "category" for name in names
    )
    return {
        _label(names, key): part
        for key, part in table.groupby(list(names), sort=ordered, observed=True)
    }


def row_labels(keys: pd.DataFrame, if_none: str = "") -> list[str]:
    """Each row's label as `split` would give it, or `if_none` where there are no columns."""
    names = [str(name) for name in keys.columns]
    rows = keys.astype(object).fillna("empty").itertuples(index=False, name=None)
    return [_label(names, row) for row in rows] if names else [if_none] * len(keys)


def with_counts(label: str, counts: Iterable[int], everyone: int | None = None) -> str:
    """`label`, with how many participants its means are over, unless each is over `everyone`."""
    found = sorted(map(int, counts))
    if not found or found[0] == everyone:
        return label
    # The spaces do not break, so that a wrapped label keeps this on one line.
    text = f"n\u00a0=\u00a0{found[0]:,}" + f"–{found[-1]:,}" * (found[-1] > found[0])
    return f"{label} ({text})" if label else text


def _label(names: Sequence[str], key: Sequence[object]) -> str:
    return ", ".join(_level(name, str(value)) for name, value in zip(names, key, strict=True))


def _level(factor: str, level: str) -> str:
    """A level's label, with its factor's name if it would be vague alone, as "low" or "2" is."""
    if factor != "parameter" and level in ("low", "high", "first", "second"):
        return f"{level} {factor.replace('_', ' ')}"
    if level.isdecimal() or level in ("True", "False"):
        return f"{factor.replace('_', ' ')} {level}"
    return level


def numbers(table: pd.DataFrame, name: str) -> Floats:
    try:
        return table[name].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} must hold numbers to be plotted.") from error


def finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]
