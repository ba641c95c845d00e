"""Splitting participants by a score, and checking the groups' balance."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.columns import Names
from choicegym.support.arrays import Bools, Floats
from choicegym.support.lists import as_list, listing
from choicegym.trials.factors import ordered_levels


def median_split(
    data: pd.DataFrame, score: str, *, name: str = "group", participant: str | None = "participant"
) -> pd.DataFrame:
    """A copy of `data` with a column of `low` (at or below the median) and `high`.

    Each participant counts once, however many rows they have. The median is in
    `attrs["cutoffs"]`. An empty score gets an empty group.
    """
    values, ranked = _scores(data, score, participant)
    median = _quantile(ranked, 1, 2)
    return _with_groups(data, score, name, [median], low=values <= median, high=values > median)


def tertile_split(
    data: pd.DataFrame, score: str, *, name: str = "group", participant: str | None = "participant"
) -> pd.DataFrame:
    """As `median_split`, with `low`, `middle` and `high`. Scores on a cutoff go outwards."""
    values, ranked = _scores(data, score, participant)
    lower, upper = _quantile(ranked, 1, 3), _quantile(ranked, 2, 3)
    if lower == upper:
        raise ValueError(f"Too many ties in {score!r}: both tertiles fall at {lower:g}.")
    middle = (lower < values) & (values < upper)
    return _with_groups(
        data, score, name, [lower, upper], low=values <= lower, middle=middle, high=values >= upper
    )


def _by_participant(data: pd.DataFrame, names: list[str], participant: str | None) -> pd.DataFrame:
    frame = columns.select_independent(data, names, participant)
    if participant is None or participant not in frame:
        return frame
    columns.require_filled(frame, [participant])
    return pd.DataFrame(
        {name: columns.one_per_participant(frame, participant, name) for name in names}
    )


def _scores(data: pd.DataFrame, score: str, participant: str | None) -> tuple[Floats, Floats]:
    """Each row's score, and the participants' scores in order."""
    ranked = np.sort(columns.numbers(_by_participant(data, [score], participant)[score].dropna()))
    if len(ranked) < 2:
        raise ValueError(f"A split needs at least two participants with a score in {score!r}.")
    return columns.numbers(columns.select(data, [score])[score]), ranked


def _quantile(ranked: Floats, numerator: int, denominator: int) -> float:
    """R's default quantile. Its place is found in integers, so rounding moves nobody's group."""
    index, remainder = divmod((len(ranked) - 1) * numerator, denominator)
    return float(ranked[index] + (ranked[index + 1] - ranked[index]) * remainder / denominator)


def _with_groups(
    data: pd.DataFrame, score: str, name: str, cutoffs: list[float], **members: Bools
) -> pd.DataFrame:
    if name in data:
        raise ValueError(f"The table already has a column {name!r}. Choose another with name=.")
    if not members["high"].any():
        raise ValueError(f"Too many ties in {score!r}: nobody is above {cutoffs[-1]:g}.")
    codes = np.select(list(members.values()), list(range(len(members))), -1)
    result = data.copy()
    result[name] = pd.Categorical.from_codes(codes, pd.Index(list(members)), ordered=True)
    result.attrs["cutoffs"] = cutoffs
    return result


def compare_groups(
    data: pd.DataFrame, variables: Names, between: str, *, participant: str | None = "participant"
) -> pd.DataFrame:
    """Test whether two groups differ in each variable, such as age or gender. Uncorrected.

    Numbers get the Mann–Whitney test (`statistic` is the first group's W), two categories Fisher's
    exact test (the sample odds ratio), and more the chi-squared test.
    """
    frame = _by_participant(data, [between, *as_list(variables)], participant)
    groups = ordered_levels(frame[between])
    if len(groups) != 2:
        raise ValueError(f"{between!r} must have two groups, but has: {listing(groups)}.")
    rows = []
    for name in as_list(variables):
        known = frame[[between, name]].dropna()
        group = columns.codes(known[between], groups)
        counts = {"n": len(known), "n_left_out": len(frame) - len(known)}
        rows.append({"variable": name, **_balance(known[name], group == 0), **counts})
    return pd.DataFrame(rows)


def _balance(values: pd.Series, in_first: Bools) -> dict[str, Any]:
    result: Any
    if values.nunique() < 2 or in_first.all() or not in_first.any():
        return {"test": "none", "statistic": np.nan, "df": np.nan, "p": np.nan}
    if columns.is_number(values):
        scores = columns.numbers(values)
        test, result = "Mann–Whitney", stats.mannwhitneyu(scores[in_first], scores[~in_first])
    elif len(table := pd.crosstab(columns.codes(values, ordered_levels(values)), in_first)) == 2:
        test, result = "Fisher's exact", stats.fisher_exact(table.to_numpy()[:, ::-1])
    else:
        test, result = "chi-squared", stats.chi2_contingency(table.to_numpy())
    df = getattr(result, "dof", np.nan)
    return {"test": test, "statistic": result.statistic, "df": df, "p": result.pvalue}
