"""Estimated marginal means of a repeated-measures design, and their pairwise differences."""

from itertools import combinations
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from choicegym.analysis.stats.cells import Incomplete, read_cells
from choicegym.analysis.stats.columns import Names, check_option, labelled
from choicegym.analysis.stats.multiplicity import Correction, corrected_table
from choicegym.analysis.stats.multivariate import CellModel, check_roles, contrast, unit_rows
from choicegym.support.arrays import Floats
from choicegym.support.lists import as_list
from choicegym.trials.terms import subsets

ErrorTerm: TypeAlias = Literal["separate", "pooled"]


def marginal_means(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    by: Names,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """The mean at each level of the `by` factors, with its 95% confidence interval.

    Other factors are averaged with equal weights, and covariates are held at their means.
    """
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    model = CellModel(cells)
    rows = []
    for at in model.combinations(as_list(by)):
        mean, spread = _estimate(model, _weights(model, at), "separate")
        rows.append(labelled(at, {"mean": mean} | spread))
    return cells.annotate(pd.DataFrame(rows))


def post_hoc(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    compare: Names,
    by: Names = None,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    error: ErrorTerm = "separate",
    correction: Correction = "bonferroni",
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """Pairwise t tests of the marginal means of `compare`, at each level of `by`.

    `difference` is `second` minus `first`. The whole table is one family for the correction.
    Each difference has its own error term, unless `error="pooled"` takes it from the ANOVA's,
    which assumes sphericity and gives Satterthwaite's degrees of freedom.
    """
    check_option("error", error, get_args(ErrorTerm))
    compare, by = as_list(compare), as_list(by)
    check_roles(compare, by)
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    model = CellModel(cells)
    rows = []
    for at in model.combinations(by):
        means = [
            (", ".join(map(str, cell.values())), _weights(model, at | cell))
            for cell in model.combinations(compare)
        ]
        for (first, subtracted), (second, weights) in combinations(means, 2):
            difference, spread = _estimate(model, weights - subtracted, error)
            t = difference / spread["se"]
            pair = {"first": first, "second": second, "difference": difference}
            test = {"t": t, "p": 2 * stdtr(spread["df"], -abs(t))}
            rows.append(labelled(at, pair | spread | test))
    return cells.annotate(corrected_table(rows, correction))


def _weights(model: CellModel, at: dict[str, Any]) -> Floats:
    """What each of the model's coefficients adds to one marginal mean."""
    return np.outer(*model.hypothesis((), at))


def _estimate(
    model: CellModel, weights: Floats, error: ErrorTerm
) -> tuple[float, dict[str, float]]:
    estimate = float(np.sum(weights * model.coefficients))
    loading = weights.T @ model.unscaled_covariance @ weights
    products = model.residuals.T @ model.residuals
    if error == "separate":
        variances, dfs = [np.sum(loading * products) / model.df], [model.df]
    else:
        within = model.cells.within
        strata = [unit_rows(contrast(within, term, {})) for term in subsets(list(within))]
        dfs = [model.df * len(basis) for basis in strata]
        variances = [
            np.trace(basis @ loading @ basis.T) * np.trace(basis @ products @ basis.T) / df
            for basis, df in zip(strata, dfs, strict=True)
        ]
    variance = float(np.sum(variances))
    if variance <= max(model.negligible, 1e-15 * np.trace(loading) * np.trace(products) / model.df):
        variance = np.nan
    df = float(variance**2 / np.sum(np.square(variances) / dfs))
    se = variance**0.5
    margin = float(stdtrit(df, 0.975)) * se
    return estimate, {"se": se, "low": estimate - margin, "high": estimate + margin, "df": df}
