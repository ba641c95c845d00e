"""Tables of correlations, corrected for their number."""

from itertools import combinations, product
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy import stats

from choicegym.analysis.stats import columns
from choicegym.analysis.stats.columns import Names
from choicegym.analysis.stats.multiplicity import Correction, corrected_table
from choicegym.support.arrays import Floats
from choicegym.support.lists import as_list

Method: TypeAlias = Literal["pearson", "spearman"]


def correlations(
    data: pd.DataFrame,
    x: Names,
    y: Names = None,
    *,
    by: Names = None,
    method: Method = "pearson",
    participant: str | None = "participant",
    correction: Correction = "bonferroni",
) -> pd.DataFrame:
    """Correlate each of `x` with each of `y`, or all pairs of `x`, at each level of `by`.

    Each pair uses the rows that have both values. `low` and `high` are the 95% interval of
    Pearson's r. A pair with under 3 rows or a constant column keeps its row, with empty statistics.
    """
    columns.check_option("method", method, get_args(Method))
    x, y, by = as_list(x), as_list(y), as_list(by)
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for first, second in product(x, y) if y else combinations(x, 2):
        if first != second:
            pairs.setdefault(frozenset((first, second)), (first, second))
    if not pairs:
        raise ValueError("Name at least two different columns to correlate.")
    names = list(dict.fromkeys(x + y))
    frame = columns.select_independent(data, names + by, participant)
    rows = []
    for at, part in columns.split_by(frame, by):
        columns.require_independent_rows(part, participant)
        values = {name: columns.numbers(part[name]) for name in names}
        for first, second in pairs.values():
            both = ~np.isnan(values[first] + values[second])
            test = _correlate(values[first][both], values[second][both], method)
            counts = {"n": int(both.sum()), "n_left_out": int((~both).sum())}
            rows.append(columns.labelled(at, {"x": first, "y": second} | test | counts))
    return corrected_table(rows, correction)


def _correlate(x: Floats, y: Floats, method: Method) -> dict[str, float]:
    row = dict.fromkeys(("r", "low", "high", "p"), np.nan)
    if len(x) < 3 or columns.is_constant(x) or columns.is_constant(y):
        return row
    if method == "spearman":
        ranked = stats.spearmanr(x, y)
        return row | {"r": float(ranked.statistic), "p": float(ranked.pvalue)}
    result = stats.pearsonr(x, y)
    values = (result.statistic, *result.confidence_interval(), result.pvalue)
    return dict(zip(row, map(float, values), strict=True))
