"""Two-sided t tests with Cohen's d, corrected over the whole table.

A test that the data cannot support (too few values, or no variance) keeps its row, with empty
statistics, and does not count towards the correction.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.cells import Incomplete, read_cells
from choicegym.analysis.stats.columns import Names, labelled
from choicegym.analysis.stats.multiplicity import Correction, corrected_table
from choicegym.support.arrays import Floats
from choicegym.support.lists import as_list

_UNTESTED = dict.fromkeys(("low", "high", "t", "df", "p", "d"), np.nan)


def one_sample_t_test(
    data: pd.DataFrame,
    measure: Names,
    against: float = 0.0,
    *,
    by: Names = None,
    participant: str | None = "participant",
    correction: Correction = "bonferroni",
) -> pd.DataFrame:
    """Test each measure's mean against a value, at each level of `by`.

    `low` and `high` are the 95% interval of `difference`, the mean minus `against`.
    """
    measures, by = _measures(measure), as_list(by)
    frame = columns.select_independent(data, measures + by, participant)
    rows = []
    for at, part in columns.split_by(frame, by):
        columns.require_independent_rows(part, participant)
        for name in measures:
            values = pd.Series(columns.numbers(part[name])).dropna()
            summary = {"measure": name, "mean": values.mean(), "sd": values.std()}
            test = _one_sample(values.to_numpy(), np.full(len(values), against))
            counts = {"n": len(values), "n_left_out": len(part) - len(values)}
            rows.append(labelled(at, summary | test | counts))
    return corrected_table(rows, correction)


def paired_t_test(
    data: pd.DataFrame,
    measure: Names,
    within: str,
    *,
    by: Names = None,
    participant: str = "participant",
    correction: Correction = "bonferroni",
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """Compare each pair of levels of a within-participant factor, at each level of `by`.

    `difference` is `second` minus `first`, and `d` divides it by the SD of the differences.
    Participants who lack a level are treated as in `rm_anova`.
    """
    measures, by = _measures(measure), as_list(by)
    frame = columns.select(data, [participant, within, *measures, *by])
    rows = []
    left_out: dict[Any, str] = {}
    for at, part in columns.split_by(frame, by):
        where = "".join(f", {name}={level}" for name, level in at.items())
        for name in measures:
            cells = read_cells(
                part, name, within, None, None, participant, incomplete, must_vary=False
            )
            for who, why in cells.left_out.items():
                left_out[who] = (f"{left_out[who]}; " if who in left_out else "") + why + where
            samples = zip(cells.within[within], cells.scores.T, strict=True)
            counts = {"n": len(cells.scores), "n_left_out": len(cells.left_out)}
            for first, second in combinations(samples, 2):
                test = _one_sample(second[1], first[1])
                rows.append(labelled(at, _pair(name, first, second) | test | counts))
    table = corrected_table(rows, correction)
    table.attrs["left_out"] = left_out
    return table


def independent_t_test(
    data: pd.DataFrame,
    measure: Names,
    between: str,
    *,
    by: Names = None,
    equal_variance: bool = False,
    participant: str | None = "participant",
    correction: Correction = "bonferroni",
) -> pd.DataFrame:
    """Compare each pair of groups by Welch's test, or Student's with `equal_variance=True`.

    `difference` is `second` minus `first`, and `d` divides it by the pooled SD.
    """
    measures, by = _measures(measure), as_list(by)
    frame = columns.select_independent(data, [between, *measures, *by], participant)
    groups = columns.factor_levels(frame[between])
    rows = []
    for at, part in columns.split_by(frame, by):
        columns.require_independent_rows(part, participant)
        group = columns.codes(part[between], groups)
        for name in measures:
            values = columns.numbers(part[name])
            usable = ~np.isnan(values) & (group >= 0)
            samples = [(level, values[usable & (group == i)]) for i, level in enumerate(groups)]
            for first, second in combinations(samples, 2):
                test = _two_samples(first[1], second[1], equal_variance)
                counts = {
                    "n_first": len(first[1]),
                    "n_second": len(second[1]),
                    "n_left_out": int((~usable).sum()),
                }
                rows.append(labelled(at, _pair(name, first, second) | test | counts))
    return corrected_table(rows, correction)


def _measures(measure: Names) -> list[str]:
    if not as_list(measure):
        raise ValueError("Name at least one measure.")
    return as_list(measure)


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else np.nan


def _pair(measure: str, first: tuple[Any, Floats], second: tuple[Any, Floats]) -> dict[str, Any]:
    row: dict[str, Any] = {"measure": measure, "first": first[0], "second": second[0]}
    for place, (_, values) in (("first", first), ("second", second)):
        row |= {f"mean_{place}": _mean(values), f"sd_{place}": pd.Series(values).std()}
    return row


def _statistics(result: Any, d: float) -> dict[str, float]:
    values = (*result.confidence_interval(), result.statistic, result.df, result.pvalue, d)
    return dict(zip(_UNTESTED, map(float, values), strict=True))


def _one_sample(values: Floats, baseline: Floats) -> dict[str, float]:
    change = values - baseline
    row = {"difference": _mean(change)}
    if len(change) < 2 or np.ptp(change) <= 1e-12 * np.abs(values).max():
        return row | _UNTESTED
    return row | _statistics(stats.ttest_1samp(change, 0), change.mean() / change.std(ddof=1))


def _two_samples(first: Floats, second: Floats, equal_variance: bool) -> dict[str, float]:
    row = {"difference": _mean(second) - _mean(first)}
    samples = (first, second)
    if min(map(len, samples)) < 2 or all(map(columns.is_constant, samples)):
        return row | _UNTESTED
    pooled = sum(len(sample) * sample.var() for sample in samples) / (len(first) + len(second) - 2)
    result = stats.ttest_ind(second, first, equal_var=equal_variance)
    return row | _statistics(result, row["difference"] / float(pooled) ** 0.5)
