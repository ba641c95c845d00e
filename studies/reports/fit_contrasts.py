"""Named contrasts of a fit, as reports and the command line list them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, TypeAlias

import pandas as pd

from choicegym.fitting.design.effects import Design
from choicegym.fitting.results.contrasts import Rope, contrast
from choicegym.fitting.results.result import Fit

Terms: TypeAlias = Mapping[str, Sequence[Any]]
"""Each column's two levels to subtract, or its one level to hold. Two pairs make a difference of
differences."""

Contrasts: TypeAlias = Mapping[str, pd.DataFrame]
"""Each contrast's label, and the draws of its difference, a column a parameter."""


def formula_effects(fit: Fit) -> pd.DataFrame:
    """`fit.effects` without the intercepts."""
    intercepts = {column.label for _, column in fit.design.coefficients if not column.factors}
    return fit.effects[~fit.effects["term"].isin(intercepts)].reset_index(drop=True)


def factors(design: Design) -> dict[str, tuple[str, ...]]:
    """The levels of each factor in a fit's `by` or formula."""
    in_formula = {name: v.levels for name, v in design.variables.items() if v.levels}
    return design.levels | in_formula


def level_pairs(design: Design, column: str) -> list[tuple[str, str]]:
    """Each later level of a factor with each earlier one."""
    if column not in factors(design):
        raise ValueError(
            f"There is no factor {column!r} to contrast. The factors: "
            f"{', '.join(factors(design)) or 'none'}. For a covariate, give two values."
        )
    return [(later, earlier) for earlier, later in combinations(factors(design)[column], 2)]


def label_of(terms: Terms) -> str:
    def joined(size: int, joint: str) -> str:
        chosen = {column: at for column, at in terms.items() if len(at) == size}
        return joint.join(f"{c}: {' − '.join(map(str, at))}" for c, at in chosen.items())

    return " at ".join(filter(None, (joined(2, " × "), joined(1, ", "))))


def differences(draws: Callable[..., pd.DataFrame], terms: Terms) -> pd.DataFrame:
    """The draws of a contrast, from `fit.draws`, without the parameters that it leaves at 0."""

    def at(remaining: list[str], held: dict[str, Any]) -> pd.DataFrame:
        if not remaining:
            return draws(**held)
        first, *second = (at(remaining[1:], held | {remaining[0]: x}) for x in terms[remaining[0]])
        return first - second[0] if second else first

    found = at(list(terms), {}).dropna(axis="columns", how="all").dropna()
    return found.loc[:, (found != 0).any()]


def default_contrasts(fit: Fit) -> Contrasts:
    """One for each factor of two levels."""
    if fit.population.empty:
        return {}
    pairs = [
        {c: level_pairs(fit.design, c)[0]}
        for c, levels in factors(fit.design).items()
        if len(levels) == 2
    ]
    found = {label_of(terms): differences(fit.draws, terms) for terms in pairs}
    return {label: draws for label, draws in found.items() if not draws.empty}


def rope_for(draws: pd.DataFrame, rope: Rope) -> Rope:
    """`rope` without the parameters that this contrast lacks."""
    return {n: at for n, at in rope.items() if n in draws} if isinstance(rope, Mapping) else rope


def contrast_table(contrasts: Contrasts, rope: Rope = None) -> pd.DataFrame:
    tables = {name: contrast(d, rope=rope_for(d, rope)) for name, d in contrasts.items()}
    return pd.concat(tables, names=["contrast"]).reset_index()


def reliability_table(fit: Fit) -> pd.DataFrame:
    """`fit.reliability` for each within-participant factor of two levels; empty if none applies."""
    tables = {}
    for column, levels in factors(fit.design).items():
        # The fit itself knows which factors have a reliability.
        with suppress(ValueError):
            tables[f"{column}: {' with '.join(levels)}"] = fit.reliability(column)
    return pd.concat(tables, names=["between"]).reset_index() if tables else pd.DataFrame()
