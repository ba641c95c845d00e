"""Design matrices for regression, with terms named by their direction."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import qr

from choicegym.analysis.stats.columns import codes, factor_levels
from choicegym.support.arrays import Floats
from choicegym.support.lists import listing
from choicegym.trials.factors import Coding, factor_coding
from choicegym.trials.terms import Term

MAX_LEVELS = 50


def code_factor(column: pd.Series, coding: Coding = "sum") -> dict[str, Floats]:
    """A factor's columns, by name. Sum coding makes two levels ±0.5."""
    levels = factor_levels(column)
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"Column {column.name!r} is not numeric, so it is a factor, but its {len(levels)} "
            f"levels are over the limit of {MAX_LEVELS}: {listing(levels, 3)}."
        )
    rows = codes(column, levels)
    return {
        label: code[rows] for label, code in factor_coding(str(column.name), levels, coding).items()
    }


def design_matrix(
    coded: Mapping[str, Mapping[str, Floats]], terms: Sequence[Term], rows: int
) -> pd.DataFrame:
    """An intercept and each term's products of coded columns. Refuses redundant columns."""
    names, values = ["intercept"], [np.ones(rows)]
    for term in terms:
        for parts in product(*(coded[name].items() for name in term)):
            names.append(":".join(label for label, _ in parts))
            values.append(np.prod([column for _, column in parts], axis=0))
    matrix = np.column_stack(values)
    if rows < len(names):
        raise ValueError(f"{len(names)} coefficients cannot be estimated from {rows} rows.")
    new_part = np.abs(qr(matrix, mode="economic")[1].diagonal())
    if (redundant := new_part <= 1e-9 * np.linalg.norm(matrix, axis=0)).any():
        raise ValueError(
            f"Term {names[int(redundant.argmax())]!r} is constant, or follows from the terms "
            "before it, so its effect cannot be estimated."
        )
    return pd.DataFrame(matrix, columns=names)
