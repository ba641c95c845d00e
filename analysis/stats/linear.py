"""Multiple regression, hierarchical regression and simple slopes."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.coding import code_factor, design_matrix
from choicegym.analysis.stats.columns import Names
from choicegym.support.lists import as_list, listing
from choicegym.trials.terms import Term


class Regression(NamedTuple):
    """`coefficients` has a row a term, and `models` a row a model, with R² and its F test.

    `beta` is the standardised coefficient: `estimate` × SD of the term's column / SD of the
    measure. `low` and `high` are the 95% interval of `estimate`.
    """

    coefficients: pd.DataFrame
    models: pd.DataFrame


class _Sample:
    """The rows that have the measure and every predictor."""

    def __init__(
        self, data: pd.DataFrame, measure: str, predictors: list[str], participant: str | None
    ) -> None:
        if not predictors:
            raise ValueError("Name at least one predictor.")
        frame = columns.select_independent(data, [measure, *predictors], participant)
        columns.require_independent_rows(frame, participant)
        self.frame = frame.dropna(subset=[measure, *predictors])
        self.counts = {"n": len(self.frame), "n_left_out": len(frame) - len(self.frame)}
        self.scores = columns.numbers(self.frame[measure])
        if len(self.scores) == 0 or columns.is_constant(self.scores):
            raise ValueError(f"{measure!r} does not vary in the {len(self.scores)} complete rows.")
        self.predictors = predictors
        self.numeric = {
            name: columns.numbers(self.frame[name])
            for name in predictors
            if columns.is_number(self.frame[name])
        }
        if flat := [name for name, values in self.numeric.items() if columns.is_constant(values)]:
            raise ValueError(f"Predictor {listing(flat)} does not vary.")
        self.means = {name: float(values.mean()) for name, values in self.numeric.items()}

    def fit(self, origins: Mapping[str, float], interactions: bool) -> Any:
        """Least squares, with each numeric predictor measured from its origin."""
        coded = {
            name: {name: self.numeric[name] - origins.get(name, 0.0)}
            if name in self.numeric
            else code_factor(self.frame[name])
            for name in self.predictors
        }
        terms: list[Term] = [(name,) for name in self.predictors]
        if interactions:
            terms += combinations(self.predictors, 2)
        design = design_matrix(coded, terms, len(self.scores))
        if len(design) == design.shape[1]:
            raise ValueError(f"{len(design)} coefficients need more than {len(design)} rows.")
        return OLS(self.scores, design).fit(method="qr")

    def coefficients(self, fit: Any) -> pd.DataFrame:
        low, high = fit.conf_int().to_numpy().T
        beta = fit.params.to_numpy() * fit.model.exog.std(axis=0) / self.scores.std()
        return pd.DataFrame(
            {
                "term": fit.params.index,
                "estimate": fit.params.to_numpy(),
                "se": fit.bse.to_numpy(),
                "low": low,
                "high": high,
                "beta": np.r_[np.nan, beta[1:]],
                "t": fit.tvalues.to_numpy(),
                "df": fit.df_resid,
                "p": fit.pvalues.to_numpy(),
            }
        )


def _summary(fit: Any) -> dict[str, float]:
    return {
        "r_squared": fit.rsquared,
        "adjusted_r_squared": fit.rsquared_adj,
        "df1": fit.df_model,
        "df2": fit.df_resid,
        "F": fit.fvalue,
        "p": fit.f_pvalue,
    }


def regression(
    data: pd.DataFrame, measure: str, predictors: Names, *, participant: str | None = "participant"
) -> Regression:
    """Regress a measure on all the predictors at once. Non-numeric ones are sum-coded factors."""
    sample = _Sample(data, measure, as_list(predictors), participant)
    fit = sample.fit({}, interactions=False)
    return Regression(sample.coefficients(fit), pd.DataFrame([_summary(fit) | sample.counts]))


def hierarchical_regression(
    data: pd.DataFrame, measure: str, predictors: Names, *, participant: str | None = "participant"
) -> Regression:
    """Enter the centred predictors at step 1, and their two-way interactions at step 2.

    Both tables have a `step` column. The `delta_` columns test each step's gain in R².
    """
    if len(as_list(predictors)) < 2:
        raise ValueError("A hierarchical regression needs at least two predictors.")
    sample = _Sample(data, measure, as_list(predictors), participant)
    first, second = (sample.fit(sample.means, interactions) for interactions in (False, True))
    names = ("delta_r_squared", "delta_F", "delta_p", "delta_df")
    gains = (
        (first.rsquared, first.fvalue, first.f_pvalue, first.df_model),
        (second.rsquared - first.rsquared, *second.compare_f_test(first)),
    )
    tables, rows = {}, []
    for step, fit, gain in zip((1, 2), (first, second), gains, strict=True):
        tables[step] = sample.coefficients(fit)
        change = dict(zip(names, gain, strict=True))
        rows.append({"step": step, **_summary(fit), **change, **sample.counts})
    coefficients = pd.concat(tables, names=["step"]).reset_index("step").reset_index(drop=True)
    return Regression(coefficients, pd.DataFrame(rows))


def simple_slopes(
    data: pd.DataFrame,
    measure: str,
    predictor: str,
    moderator: str,
    *,
    others: Names = None,
    participant: str | None = "participant",
) -> pd.DataFrame:
    """The slope of `predictor` with `moderator` 1 SD below and 1 SD above its mean.

    The model is step 2 of `hierarchical_regression` on these two and `others`, which are held at
    their means. `intercept` is the line's height at the predictor's mean.
    """
    sample = _Sample(data, measure, [predictor, moderator, *as_list(others)], participant)
    if not {predictor, moderator} <= sample.numeric.keys():
        raise ValueError(f"Simple slopes need {predictor!r} and {moderator!r} to be numeric.")
    rows = []
    for level, shift in (("-1 SD", -1), ("+1 SD", 1)):
        value = sample.means[moderator] + shift * float(sample.numeric[moderator].std(ddof=1))
        fit = sample.fit(sample.means | {moderator: value}, interactions=True)
        at = {"moderator": moderator, "level": level, "value": value}
        slope = sample.coefficients(fit).iloc[1]
        rows.append({**at, **slope, "intercept": fit.params.iloc[0], **sample.counts})
    return pd.DataFrame(rows)
