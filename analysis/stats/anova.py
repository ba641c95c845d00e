"""Repeated-measures ANOVA and simple effects."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from choicegym.analysis.stats.cells import Incomplete, read_cells
from choicegym.analysis.stats.columns import Names, check_option, labelled
from choicegym.analysis.stats.multiplicity import Correction, corrected_table
from choicegym.analysis.stats.multivariate import CellModel, check_roles, unit_rows
from choicegym.support.arrays import Floats
from choicegym.support.lists import as_list, listing
from choicegym.trials.terms import Term

GreenhouseGeisser: TypeAlias = Literal["always", "if-violated", "never"]


def rm_anova(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    greenhouse_geisser: GreenhouseGeisser = "always",
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """Type III repeated-measures ANOVA, one row a term.

    `data` has one row for each participant and cell. Covariates are centred, and crossed with the
    within factors. `df1`, `df2` and `p` carry the Greenhouse–Geisser correction: always, only
    where Mauchly's p is under 0.05 (`"if-violated"`), or never.

    Participants who lack a cell, group or covariate are refused by name. With
    `incomplete="drop"` they are counted in `n_left_out` and named in `attrs["left_out"]`.
    """
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    model = CellModel(cells)
    rows = [_f_test(model, term, {}, greenhouse_geisser) for term in cells.terms()]
    return cells.annotate(pd.DataFrame(rows))


def simple_effects(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    effect: Names,
    by: Names,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    greenhouse_geisser: GreenhouseGeisser = "always",
    correction: Correction = "bonferroni",
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """The F test of one term of `rm_anova` at each level of the `by` factors.

    `effect` is a factor, a covariate, or the list that makes an interaction. Each level of a
    within factor has its own error term; the groups of a between factor share theirs.
    """
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    term, by = tuple(as_list(effect)), as_list(by)
    check_roles(term, by)
    if set(term) not in map(set, cells.terms()):
        known = listing(map(":".join, cells.terms()), 40)
        raise ValueError(f"{':'.join(term)} is not among the model's terms: {known}.")
    if set(term) & set(cells.covariates) and set(by) & set(cells.between):
        raise ValueError("The groups share a covariate's slope, so it has no effect by group.")
    model = CellModel(cells)
    rows = [
        labelled(at, _f_test(model, term, at, greenhouse_geisser)) for at in model.combinations(by)
    ]
    return cells.annotate(corrected_table(rows, correction))


def _f_test(
    model: CellModel, term: Term, at: Mapping[str, Any], greenhouse_geisser: GreenhouseGeisser
) -> dict[str, Any]:
    check_option("greenhouse_geisser", greenhouse_geisser, get_args(GreenhouseGeisser))
    across, within = model.hypothesis(term, at)
    within = unit_rows(within)
    effects = across @ model.coefficients @ within.T
    covariance = across @ model.unscaled_covariance @ across.T
    ss = np.sum(effects * np.linalg.solve(covariance, effects))
    residuals = model.residuals @ within.T
    error = residuals.T @ residuals
    ss_error = np.trace(error)
    # With no error variance, as when everyone is at ceiling, there is nothing to test against.
    usable_error = ss_error if ss_error > model.negligible else np.nan
    df1, df2 = effects.size, model.df * len(within)
    f = (ss / df1) / (usable_error / df2)

    epsilon, mauchly_p = 1.0, np.nan
    if len(within) > 1 and np.isfinite(f):
        epsilon = ss_error**2 / (len(within) * np.sum(error**2))
        mauchly_p = _mauchly(error, model.df)
    # Where Mauchly's test cannot be computed, sphericity is not taken on trust.
    corrects = {"always": True, "if-violated": not mauchly_p >= 0.05, "never": False}
    shrink = epsilon if corrects[greenhouse_geisser] else 1.0
    return {
        "term": ":".join(term),
        "df1": df1 * shrink,
        "df2": df2 * shrink,
        "F": f,
        "p": fdtrc(df1 * shrink, df2 * shrink, f),
        "partial_eta_squared": ss / (ss + usable_error),
        "ss": ss,
        "ss_error": ss_error,
        "epsilon": epsilon,
        "mauchly_p": mauchly_p,
    }


def _mauchly(error: Floats, df: int) -> float:
    """Mauchly's test of sphericity, by the second-order chi-squared expansion."""
    size = len(error)
    if df < size:
        return np.nan
    log_w = np.linalg.slogdet(error * size / np.trace(error))[1]
    scale = df - (2 * size**2 + size + 2) / (6 * size)
    weight = (size + 2) * (size - 1) * (size - 2) * (2 * size**3 + 6 * size**2 + 3 * size + 2)
    weight_share = weight / (288 * (size * scale) ** 2)
    freedom = size * (size + 1) / 2 - 1
    first, second = chdtrc([freedom, freedom + 4], max(-scale * log_w, 0.0))
    return float(min(first + weight_share * (second - first), 1.0))
