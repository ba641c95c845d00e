"""A formula as columns of numbers, one row a block."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats, Ints
from choicegym.trials.labels import identifier, listing, natural_order, option_label

INTERCEPT = "intercept"
MOST_LEVELS = 32
# So that a term reads "high-low", which sorting would reverse.
USUAL_ORDERS = (("low", "high"), ("low", "medium", "high"), ("test", "retest"), ("pre", "post"))

Term: TypeAlias = tuple[str, ...]
"""The variables that multiply in a term. The intercept has none."""


def parse(formula: str) -> list[Term]:
    """The terms, intercept first. A variable is a column's name, or C(name) to make it a factor."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    if "|" in formula:
        raise ValueError(
            f"Leave the random effects out of {formula!r}. Every within-participant term has a "
            "random slope, and random= chooses fewer."
        )
    try:
        parsed = Formula(formula)
    except FormulaicError as error:
        raise ValueError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]}"
        ) from None
    if not isinstance(parsed, SimpleFormula):
        raise ValueError(f"The formula {formula!r} must have a right-hand side only, as '~ a * b'.")
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value == "python" and column_of(factor.expr) == factor.expr:
            raise ValueError(f"A formula takes columns, not {factor.expr}. Add it as a column.")
    terms = [tuple(factor.expr for factor in term.factors if factor.expr != "1") for term in parsed]
    if () not in terms:
        raise ValueError(f"The formula {formula!r} needs its intercept. For cell means, use by=.")
    return terms


def column_of(variable: str) -> str:
    match = re.fullmatch(r"C\(`?(.+?)`?\)", variable)
    return match[1] if match else variable


def levels_of(values: pd.Series) -> tuple[str, ...]:
    """A factor's levels as text: in a categorical's own order, else in the usual one."""
    present = natural_order(level_text(value) for value in values.unique())
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(text for text in map(level_text, values.cat.categories) if text in present)
    for order in USUAL_ORDERS:
        if sorted(order) == sorted(level.lower() for level in present):
            return tuple(sorted(present, key=lambda level: order.index(level.lower())))
    return present


def level_text(value: Any) -> str:
    return option_label(value) or identifier(value)


@dataclass(frozen=True)
class Variable:
    """A sum-coded factor, or without levels, a centred covariate."""

    name: str
    levels: tuple[str, ...]
    centre: float
    within: bool

    @property
    def labels(self) -> list[str]:
        if len(self.levels) == 2:
            return [f"{self.name}[{self.levels[1]}-{self.levels[0]}]"]
        return [f"{self.name}[{level}-mean]" for level in self.levels[:-1]] or [self.name]

    def code(self, values: Sequence[Any] | pd.Series) -> Floats:
        if not self.levels:
            return np.asarray(np.asarray(values, dtype=float)[:, None] - self.centre)
        codes, seen = pd.factorize(pd.Series(values))
        if unknown := [value for value in seen if level_text(value) not in self.levels]:
            raise ValueError(
                f"{self.name} has no level {listing(unknown)}. It has {listing(self.levels)}."
            )
        count = len(self.levels)
        coding = np.vstack([np.eye(count - 1), -np.ones(count - 1)]) * (-0.5 if count == 2 else 1)
        rows = np.array([self.levels.index(level_text(value)) for value in seen])
        return np.asarray(coding[rows[codes]])


def read_variable(variable: str, blocks: pd.DataFrame, participant: Ints) -> Variable:
    name = column_of(variable)
    values = blocks[name]
    within = bool((values.groupby(participant).nunique() > 1).any())
    if values.nunique() < 2:
        raise ValueError(f"{name} is {values.iloc[0]!r} throughout, so it can have no effect.")
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if numeric and name == variable:
        if not np.isfinite(values.to_numpy(float)).all():
            raise ValueError(f"{name} has an infinite value.")
        return Variable(name, (), float(values.groupby(participant).mean().mean()), within)
    levels = levels_of(values)
    scores = pd.to_numeric(pd.Series(levels), errors="coerce")
    if name == variable and values.dtype != "category" and scores.count() > max(2, len(levels) / 2):
        words = [level for level, score in zip(levels, scores, strict=True) if pd.isna(score)]
        raise ValueError(
            f"{name} holds numbers as text{f', and {listing(words)}' if words else ''}. Make it "
            f"numeric for a covariate, or write C({name}) for a factor."
        )
    if len({level.lower() for level in levels}) < len(levels):
        raise ValueError(f"{name} has levels that differ only in case: {listing(levels)}.")
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"{name} is text with {len(levels)} levels ({listing(levels, 4)}), and the limit is "
            f"{MOST_LEVELS}. If it is a score, make it numeric."
        )
    return Variable(name, levels, 0.0, within)


@dataclass(frozen=True)
class Column:
    """One coefficient of a formula: a product of one coded column from each of its variables."""

    factors: tuple[tuple[Variable, int], ...]

    @property
    def label(self) -> str:
        return ":".join(variable.labels[place] for variable, place in self.factors) or INTERCEPT

    def part(self, *, within: bool) -> "Column":
        factors = [factor for factor in self.factors if factor[0].within == within]
        return Column(tuple(factors))

    @property
    def key(self) -> frozenset[tuple[str, int]]:
        """The same whatever the order of the variables."""
        return frozenset((variable.name, place) for variable, place in self.factors)

    def values(self, coded: Mapping[str, Floats], rows: int) -> Floats:
        product = math.prod(coded[variable.name][:, place] for variable, place in self.factors)
        return np.ones(rows) * product


def expand(terms: Sequence[Term], variables: Mapping[str, Variable]) -> list[Column]:
    return [
        Column(tuple(zip((variables[name] for name in term), places, strict=True)))
        for term in terms
        for places in itertools.product(*(range(len(variables[name].labels)) for name in term))
    ]
