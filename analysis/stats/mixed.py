"""Logistic mixed models and the likelihood-ratio test."""

from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.coding import code_factor, design_matrix
from choicegym.analysis.stats.formula import MixedFormula, parse_formula
from choicegym.analysis.stats.laplace import maximise
from choicegym.support.arrays import Floats
from choicegym.support.display import Displayed, Part, Table, caution_if
from choicegym.support.lists import listing
from choicegym.trials.factors import Coding, ordered_levels

MAX_RANDOM_EFFECTS = 12


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit(Displayed):
    """A fitted logistic mixed model. `notes` says in words whatever a reader should know.

    `coefficients` are in log odds, with Wald tests and 95% intervals, which are empty unless the
    fit converged. `random_effects` has each term's SD, then its correlation with each term.
    """

    formula: str
    coefficients: pd.DataFrame
    random_effects: pd.DataFrame
    log_likelihood: float
    n_parameters: int
    n_trials: int
    n_participants: int
    converged: bool
    singular: bool
    notes: tuple[str, ...]
    _parsed: MixedFormula = field(kw_only=True)
    _digests: dict[str, int] = field(kw_only=True)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_trials)) * self.n_parameters - 2 * self.log_likelihood

    def _display_parts(self) -> list[Part]:
        size = (
            f"{self.n_trials} trials, {self.n_participants} participants, "
            f"log-likelihood {self.log_likelihood:.2f}"
        )
        doubtful = self.singular or not self.converged
        parts: list[Part] = [self.formula, size, *(caution_if(doubtful, n) for n in self.notes)]
        for table in (self.coefficients, self.random_effects):
            text = table.to_string(index=False, float_format="{:.3g}".format)
            parts += ["", Table(table, 4, index=False, text=text)]
        return parts


def logistic_mixed(data: pd.DataFrame, formula: str, *, coding: Coding = "sum") -> MixedFit:
    """Fit a formula such as `"correct ~ noise * anxiety + (noise | participant)"` to trials.

    The response is 0/1 or boolean. Numeric predictors are centred over participants, unscaled.
    Other columns are factors: sum-coded (two levels: ±0.5), or with `coding="treatment"` compared
    with their first level, as R does by default. Odd column names go in backticks. Rows with an
    empty value are left out, and counted in `notes`.
    """
    columns.check_option("coding", coding, get_args(Coding))
    parsed = parse_formula(formula)
    predictors = list(dict.fromkeys(name for term in parsed.fixed + parsed.random for name in term))
    frame, notes = _complete_rows(data, parsed, predictors)
    covariates = [name for name in predictors if columns.is_number(frame[name])]
    parsed = parsed.spanned(covariates)

    # Trials that share a participant and predictors have the likelihood of one binomial count.
    grouped = frame.groupby([parsed.participant, *predictors], observed=True)[parsed.response]
    counts = grouped.agg(["sum", "size"])
    successes, trials = counts.to_numpy(dtype=float).T
    rows = counts.index.to_frame(index=False)
    person, people = pd.factorize(rows[parsed.participant])
    if len(people) < 3:
        raise ValueError(f"A mixed model needs at least 3 participants, not {len(people)}.")

    def code(name: str) -> dict[str, Floats]:
        if name not in covariates:
            return code_factor(rows[name], coding)
        values = columns.numbers(rows[name])
        if columns.is_constant(values):
            raise ValueError(f"Predictor {name!r} does not vary.")
        means = np.bincount(person, values * trials) / np.bincount(person, trials)
        return {name: values - means.mean()}

    coded = {name: code(name) for name in predictors}
    fixed = design_matrix(coded, parsed.fixed, len(rows))
    random = design_matrix(coded, parsed.random, len(rows))
    for name in dict.fromkeys(name for term in parsed.random for name in term):
        if rows[name].groupby(person, observed=True).nunique().max() == 1:
            raise ValueError(f"{name!r} never varies within a participant: it has no random slope.")
    size = random.shape[1]
    if size > MAX_RANDOM_EFFECTS:
        raise ValueError(f"{size} random effects are over the limit of {MAX_RANDOM_EFFECTS}.")

    optimum = maximise(fixed.to_numpy(), random.to_numpy(), person, successes, trials)
    if optimum.problem:
        notes.append(f"The fit did not converge. {optimum.problem}")
    if optimum.singular:
        notes.append(
            "The fit is singular: a random effect has no variance, or follows from the others."
        )
    errors = optimum.standard_errors * (np.nan if optimum.problem else 1.0)
    return MixedFit(
        formula,
        _wald_table(fixed.columns, optimum.coefficients, errors),
        _random_table(random.columns, optimum.random_covariance),
        optimum.log_likelihood,
        n_parameters=fixed.shape[1] + size * (size + 1) // 2,
        n_trials=len(frame),
        n_participants=len(people),
        converged=optimum.problem is None,
        singular=optimum.singular,
        notes=tuple(notes),
        _parsed=parsed,
        _digests={name: _digest(frame, parsed, name) for name in frame.columns},
    )


def _complete_rows(
    data: pd.DataFrame, parsed: MixedFormula, predictors: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    frame = columns.select(data, [parsed.response, parsed.participant, *predictors])
    columns.require_filled(frame, [parsed.participant])
    frame[parsed.response] = columns.numbers(frame[parsed.response])
    complete = frame.dropna()
    if (values := sorted(complete[parsed.response].unique())) != [0, 1]:
        raise ValueError(
            f"Response {parsed.response!r} must hold both 0 and 1, and nothing else. In rows with "
            f"no empty value it has: {listing(values, 5) or 'nothing'}."
        )
    notes = []
    if dropped := len(frame) - len(complete):
        empty = listing(frame.columns[frame.isna().any()])
        notes.append(f"{dropped} rows were left out for an empty value in: {empty}.")
        everyone = frame[parsed.participant]
        if lost := ordered_levels(everyone[~everyone.isin(complete[parsed.participant].unique())]):
            notes.append(f"Participants with no rows left: {listing(lost, len(lost))}.")
    return complete, notes


def _digest(frame: pd.DataFrame, parsed: MixedFormula, name: str) -> int:
    """Identifies a column's values beside the responses, whatever the order of rows."""
    used = frame[list(dict.fromkeys([parsed.participant, parsed.response, name]))]
    return int(pd.util.hash_pandas_object(used, index=False).to_numpy().sum())


def _wald_table(terms: pd.Index, estimate: Floats, se: Floats) -> pd.DataFrame:
    margin = ndtri(0.975) * se
    return pd.DataFrame(
        {
            "term": terms,
            "estimate": estimate,
            "se": se,
            "low": estimate - margin,
            "high": estimate + margin,
            "z": estimate / se,
            "p": 2 * ndtr(-np.abs(estimate / se)),
        }
    )


def _random_table(terms: pd.Index, covariance: Floats) -> pd.DataFrame:
    sd = np.sqrt(covariance.diagonal())
    with np.errstate(invalid="ignore"):
        correlation = pd.DataFrame(covariance / np.outer(sd, sd), columns=terms)
    return pd.DataFrame({"term": terms, "sd": sd}).join(correlation.add_prefix("r with "))


def likelihood_ratio_test(first: MixedFit, second: MixedFit) -> pd.DataFrame:
    """Test two nested fits of the same trials: a row each, with the test on the larger's row.

    As in R, the reference is plain chi-squared, which is conservative for random effects. If a fit
    did not converge, the test is empty.
    """
    small, large = sorted((first, second), key=lambda fit: fit.n_parameters)
    nested = all(
        set(map(frozenset, inner)) <= set(map(frozenset, outer))
        for inner, outer in (
            (small._parsed.fixed, large._parsed.fixed),
            (small._parsed.random, large._parsed.random),
        )
    )
    df = large.n_parameters - small.n_parameters
    if not nested or df == 0:
        raise ValueError(f"{large.formula!r} must add terms to {small.formula!r}, and drop none.")
    if not small._digests.items() <= large._digests.items():
        raise ValueError(
            f"The fits are of different data ({small.n_trials} and {large.n_trials} trials). "
            "Fit both to the same rows, after dropping those with an empty value."
        )
    gain = 2 * (large.log_likelihood - small.log_likelihood)
    # A larger model that fits worse has missed its maximum.
    chi_squared = max(gain, 0.0) if small.converged and large.converged and gain > -1e-4 else np.nan
    described = ("formula", "n_parameters", "log_likelihood", "aic", "bic", "converged", "singular")
    table = pd.DataFrame({name: [getattr(small, name), getattr(large, name)] for name in described})
    return table.assign(
        chi_squared=[np.nan, chi_squared], df=[np.nan, df], p=[np.nan, chdtrc(df, chi_squared)]
    )
