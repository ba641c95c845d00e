"""A formula as columns of numbers, one row a stretch of trials."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicegym.fitting.design.stretches import Stretches
from choicegym.support.arrays import Floats
from choicegym.support.lists import listing
from choicegym.trials.factors import factor_coding, has_number_type
from choicegym.trials.factors import level_text as level_text
from choicegym.trials.factors import levels_of as levels_of
from choicegym.trials.terms import Term, read_terms
from choicegym.trials.terms import column_of as column_of

INTERCEPT = "intercept"
MOST_LEVELS = 32


def parse(formula: str) -> list[Term]:
    """The terms as written, intercept first."""
    if "|" in formula:
        raise ValueError(
            f"Leave the random effects out of {formula!r}. Every within-participant term has a "
            "random slope, and random= chooses fewer."
        )
    terms = read_terms(formula)
    if () not in terms:
        raise ValueError(f"The formula {formula!r} needs its intercept. For cell means, use by=.")
    return terms


@dataclass(frozen=True)
class Variable:
    """A sum-coded factor, or without levels, a centred covariate."""

    name: str
    levels: tuple[str, ...]
    centre: float
    within: bool

    @cached_property
    def labels(self) -> list[str]:
        return list(factor_coding(self.name, self.levels)) or [self.name]

    def code(self, values: Sequence[Any] | pd.Series) -> Floats:
        if not self.levels:
            return np.asarray(np.asarray(values, dtype=float)[:, None] - self.centre)
        codes, seen = pd.factorize(pd.Series(values))
        if unknown := [value for value in seen if level_text(value) not in self.levels]:
            raise ValueError(
                f"{self.name} has no level {listing(unknown)}. It has {listing(self.levels)}."
            )
        coding = np.column_stack(list(factor_coding(self.name, self.levels).values()))
        rows = np.array([self.levels.index(level_text(value)) for value in seen])
        return np.asarray(coding[rows[codes]])


def read_variable(variable: str, conditions: pd.DataFrame, stretches: Stretches) -> Variable:
    name = column_of(variable)
    values, participant = conditions[name], stretches.participant
    within = bool((values.groupby(participant, observed=True).nunique() > 1).any())
    if values.nunique() < 2:
        raise ValueError(f"{name} is {values.iloc[0]!r} throughout, so it can have no effect.")
    if has_number_type(values) and name == variable:
        if not np.isfinite(values.to_numpy(float)).all():
            raise ValueError(f"{name} has an infinite value.")
        weights = stretches.share_of_block
        means = np.bincount(participant, weights * values) / np.bincount(participant, weights)
        return Variable(name, (), float(means.mean()), within)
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
