"""Correction of a table's p values for multiple tests."""

from typing import Any, Literal, TypeAlias, get_args

import pandas as pd
from statsmodels.stats.multitest import multipletests

from choicegym.analysis.stats.columns import check_option

Correction: TypeAlias = Literal["bonferroni", "holm", "fdr_bh", "none"]


def corrected_table(rows: list[dict[str, Any]], correction: Correction) -> pd.DataFrame:
    """The rows as a table with `p_corrected`. Every row with a p value is in the one family."""
    check_option("correction", correction, get_args(Correction))
    table = pd.DataFrame(rows)
    corrected = table["p"].to_numpy(copy=True)
    tested = table["p"].notna().to_numpy()
    if correction != "none" and tested.any():
        corrected[tested] = multipletests(corrected[tested], method=correction)[1]
    table.insert(list(table.columns).index("p") + 1, "p_corrected", corrected)
    return table
