"""The linear model behind the ANOVA and its follow-up tests.

Every cell's scores are regressed on the groups and centred covariates. A hypothesis is then a
pair of contrast matrices, one across participants and one across cells. Groups are averaged with
equal weights, which gives type III tests.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import helmert

from choicegym.analysis.stats.cells import Cells, between_design
from choicegym.support.arrays import Floats
from choicegym.support.lists import listing


def contrast(
    factors: Mapping[str, list[Any]], compared: Collection[str], at: Mapping[str, Any]
) -> Floats:
    """Orthogonal rows that compare some factors, hold others `at` a level and average the rest."""

    def rows(name: str, levels: list[Any]) -> Floats:
        if name in compared:
            return helmert(len(levels))
        if name in at:
            return np.eye(len(levels))[[levels.index(at[name])]]
        return np.full((1, len(levels)), 1 / len(levels))

    matrix: Floats = np.ones((1, 1))
    for name, levels in factors.items():
        matrix = np.kron(matrix, rows(name, levels))
    return matrix


def unit_rows(matrix: Floats) -> Floats:
    scaled: Floats = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    return scaled


class CellModel:
    def __init__(self, cells: Cells) -> None:
        design = between_design(cells)
        self.cells = cells
        self.df = len(design) - design.shape[1]
        self.unscaled_covariance = np.linalg.inv(design.T @ design)
        self.coefficients = self.unscaled_covariance @ design.T @ cells.scores
        self.residuals = cells.scores - design @ self.coefficients
        # A sum of squares below this is rounding, not variance.
        self.negligible = 1e-24 * float(np.sum(cells.scores**2))

    def hypothesis(self, compared: Collection[str], at: Mapping[str, Any]) -> tuple[Floats, Floats]:
        """Contrasts across participants and across cells."""
        covariates = np.array([[name in compared for name in self.cells.covariates]], dtype=float)
        groups = contrast(self.cells.between, compared, at) * (not covariates.any())
        across = np.hstack([groups, covariates.repeat(len(groups), axis=0)])
        return across, contrast(self.cells.within, compared, at)

    def combinations(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Each combination of the named factors' levels."""
        factors = self.cells.factors
        if unknown := [name for name in names if name not in factors]:
            raise ValueError(
                f"{listing(unknown)} is not among the design's factors: {listing(factors)}."
            )
        for levels in product(*(factors[name] for name in names)):
            yield dict(zip(names, levels, strict=True))


def check_roles(compared: Sequence[str], by: Sequence[str]) -> None:
    if not compared:
        raise ValueError("Name at least one factor to compare.")
    if len({*compared, *by}) < len(compared) + len(by):
        raise ValueError(f"A factor is named twice in {listing([*compared, *by])}.")
