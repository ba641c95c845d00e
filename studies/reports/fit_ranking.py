"""Fits by name, their ranking, and that ranking in words."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from choicegym.analysis.labels import readable
from choicegym.fitting.results.comparison import compare
from choicegym.fitting.results.result import ConvergenceWarning, Fit

Fits: TypeAlias = Fit | Iterable[Fit] | Mapping[str, Fit]


def by_name(fits: Fits) -> dict[str, Fit]:
    if isinstance(fits, Mapping):
        named = dict(fits)
    else:
        given = [fits] if isinstance(fits, Fit) else list(fits)
        named = {fit.name: fit for fit in given}
        if len(named) < len(given):
            raise ValueError("Two fits have one name. Give each a name=, or pass a mapping.")
    if not named:
        raise ValueError("There are no fits to report.")
    return named


def ranking(fits: Fits, loo: str = "integrated") -> pd.DataFrame:
    """`compare`, for callers who themselves say which fits did not converge."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return compare(by_name(fits), loo=loo)


def briefly_named(comparison: pd.DataFrame) -> pd.DataFrame:
    """The table by its models' names alone, where every fit's name goes on in the same way."""
    parts = [str(name).partition(" ") for name in comparison.index]
    rests = {rest for _, _, rest in parts}
    if len(parts) == 1 or len(rests) > 1 or not rests.pop().startswith(("(", "~", "by ")):
        return comparison
    return comparison.set_axis(pd.Index([model for model, _, _ in parts], name="model"))


def verdict(comparison: pd.DataFrame) -> str:
    """A `compare` table in a sentence or two."""
    comparison = briefly_named(comparison)
    best, criterion = comparison.index[0], readable(comparison.columns[0])
    if len(comparison) == 1:
        return f"One model was fitted: {best}, with {criterion} {comparison.iloc[:, 0].min():,.1f}."
    lead, error = comparison.iloc[1][["difference", "difference_se"]]
    text = f"The lowest {criterion} is that of {best}, {lead:,.1f} below {comparison.index[1]}"
    if pd.notna(error):
        text += f" (paired SE {error:,.1f})"
        text += ", which is within two standard errors of a tie" * bool(lead <= 2 * error)
    if not comparison["converged"].all():
        text += ". The ranking includes fits that did not converge"
    return f"{text}."
