"""The effect that a simulated study holds: how large it is, and how it enters a cohort."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import nctdtr, stdtrit

from choicegym.agents.conditions import find_column
from choicegym.agents.links import Link, as_link
from choicegym.agents.parameters import Parameter
from choicegym.analysis.stats.power import Alternative, correlation_power
from choicegym.envs.schedules import Blocks
from choicegym.studies.simulation.populations import Normal
from choicegym.support.arrays import Floats

KINDS = ("group", "condition", "trait")
GROUPS = ("a", "b")
LARGEST_D = 20.0


@dataclass(frozen=True)
class Spread:
    """A `Normal` with nothing left to defaults."""

    link: Link
    mu: float
    sigma: float

    def at(self, scores: Any) -> Floats:
        return self.link.to_natural(self.mu + self.sigma * np.asarray(scores))

    def scores(self, values: Floats) -> Floats:
        return (self.link.to_linked(values) - self.mu) / self.sigma


def read_spreads(
    parameter: Parameter, given: Any, blocks: Blocks
) -> tuple[str | None, dict[str, Spread]]:
    """The column that the parameter's population differs in, if any, and each level's spread."""
    column, normals = None, {"": given}
    if isinstance(given, Mapping):
        column, normals = find_column(parameter.name, given, blocks)
        normals = {level: normals[level] for level in blocks[column]}
    spreads = {}
    for level, normal in normals.items():
        if not isinstance(normal, Normal) or normal.sigma == 0:
            raise ValueError(
                f"{parameter.name} must vary between participants for an effect on it to have a "
                "size. Give its population a sigma above 0."
            )
        link = as_link(normal.link or parameter.link)
        mu, above = link.to_linked(normal.values(parameter, np.array([0.0, 1.0])))
        spreads[level] = Spread(link, round(float(mu), 10), round(float(above - mu), 10))
    return (column if len(spreads) > 1 else None), spreads


@dataclass(frozen=True)
class Effect:
    """An effect of `column` on `parameter`. Its standard size is d, or for a trait r.

    `spreads` is the parameter's population without the effect, by level of `varies_by`.
    """

    kind: str
    parameter: str
    column: str
    levels: tuple[str, ...]
    varies_by: str | None
    spreads: dict[str, Spread]
    correlation: float

    @property
    def symbol(self) -> str:
        return "r" if self.kind == "trait" else "d"

    @property
    def term(self) -> str:
        """Its name in `fit.effects`."""
        return f"{self.column}[{self.levels[1]}-{self.levels[0]}]" if self.levels else self.column

    @property
    def pooled(self) -> Spread:
        spreads = self.spreads.values()
        if len(links := {spread.link for spread in spreads}) > 1:
            raise ValueError(f"{self.parameter} needs the same link in every condition.")
        sigma = math.sqrt(np.mean([spread.sigma**2 for spread in spreads]))
        return Spread(links.pop(), float(np.mean([spread.mu for spread in spreads])), sigma)

    def medians(self, standard: float) -> Floats:
        """In the two groups or conditions, or half an SD of the trait either side of its mean."""
        return self.pooled.at([-standard / 2, standard / 2])

    def standard(self, size: float, units: str) -> float:
        limit = 1.0 if self.kind == "trait" else LARGEST_D

        def reached(standard: float) -> float:
            return standard if units == "standard" else float(np.diff(self.medians(standard))[0])

        if not abs(size) < reached(limit):
            what = self.symbol if units == "standard" else f"difference in {self.parameter}"
            raise ValueError(f"The size ({what}) must be under {reached(limit):.3g}, not {size}.")
        if units == "standard" or size == 0:
            return size
        return round(float(brentq(lambda standard: reached(standard) - size, -limit, limit)), 10)

    def describe(self, standard: float) -> str:
        first, second = self.medians(standard)
        start = f"{self.symbol} = {standard:.3g}: the median {self.parameter}"
        if self.kind == "trait":
            return f"{start} goes from {first:.3g} to {second:.3g} over one SD of the trait."
        one, other = (f"{self.column} {level}" for level in self.levels)
        return f"{start} is {first:.3g} for {one} and {second:.3g} for {other}."

    def define(self) -> str:
        spread = self.pooled
        scale = f"the {spread.link.kind} scale" if spread.link.kind != "identity" else "its scale"
        if self.kind == "trait":
            return f"r correlates the measured trait with the true {self.parameter}, on {scale}."
        text = f"d is the difference in true {self.parameter}, in SDs between participants"
        text += f" ({spread.sigma:.3g} on {scale})."
        if self.kind == "condition":
            text += f" A participant's two values correlate at {self.correlation:g}."
        return text

    def population(self, standard: float) -> dict[str, Any]:
        """The part of `simulate`'s population that a condition effect replaces."""
        if self.kind != "condition":
            return {}
        spread = self.pooled
        normals = {
            level: Normal(mu=spread.mu + side * spread.sigma, sigma=spread.sigma, link=spread.link)
            for level, side in zip(self.levels, (-standard / 2, standard / 2), strict=True)
        }
        return {self.parameter: {self.column: normals}}

    def plant(
        self, parameters: pd.DataFrame, standard: float, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The parameters with a group or trait effect added, and each one's group or trait."""
        if self.kind == "condition":
            return parameters, None
        owner, people = pd.factorize(parameters.index.get_level_values("participant"))
        if self.kind == "group":
            # Halves, since alternating would confound the group with the order of blocks.
            second = (np.arange(len(people)) >= len(people) // 2).astype(int)
            covariate, shift, kept = np.take(GROUPS, second), standard * (second - 0.5), 1.0
        else:
            covariate = rng.standard_normal(len(people))
            shift, kept = standard * covariate, math.sqrt(1 - standard**2)
        values = parameters[self.parameter].to_numpy(copy=True)
        for level, spread in self.spreads.items():
            rows = np.ones(len(values), bool)
            if self.varies_by:
                rows = parameters.index.get_level_values(self.varies_by) == level
            values[rows] = spread.at(kept * spread.scores(values[rows]) + shift[owner[rows]])
        table = pd.DataFrame({"participant": people, self.column: covariate})
        return parameters.assign(**{self.parameter: values}), table

    def error_free_power(
        self, standard: float, n: int, alpha: float, alternative: Alternative
    ) -> float:
        """The closed-form power of a t test or correlation on the true parameters."""
        if self.kind != "condition" and self.varies_by:
            return math.nan
        if self.kind == "trait":
            return correlation_power(standard, n, alpha=alpha, alternative=alternative)
        freedom, shift = n - 2, standard * math.sqrt((n // 2) * (n - n // 2) / n)
        if self.kind == "condition":
            freedom, shift = n - 1, standard * math.sqrt(n / max(2 - 2 * self.correlation, 1e-9))
        tails = {"two-sided": (1, -1), "greater": (1,), "less": (-1,)}[alternative]
        critical = stdtrit(freedom, alpha / len(tails))
        # SciPy gives NaN far out in a tail.
        chances = (nctdtr(freedom, -tail * shift, critical) for tail in tails)
        return float(
            sum(np.nan_to_num(p, nan=t * shift > 0) for p, t in zip(chances, tails, strict=True))
        )
