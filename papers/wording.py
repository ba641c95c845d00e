"""Terms and test results in the words of a paper's Results."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from choicegym.analysis.labels import readable
from choicegym.studies.reports.methods_text import in_words
from choicegym.studies.reports.tables import format_number, format_p

LEVEL = 0.05
_NAME_COLUMNS = ("term", "measure", "parameter", "variable", "trait", "x", "y", "moderator")


def words(term: object) -> str:
    """A name or a model's term within a sentence: "noise[high-low]:age" is "noise × age"."""
    text = str(term).replace("[high-low]", "").replace(":", " × ")
    return re.sub(r"\b[a-z][a-z0-9_]*\b", lambda name: _uncapitalised(readable(name[0])), text)


def _uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:] if text[1:2].islower() else text


def heading(term: object) -> str:
    text = words(term)
    return text[:1].upper() + text[1:]


def with_headings(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns of names as headings."""
    return table.assign(**{c: table[c].map(heading) for c in _NAME_COLUMNS if c in table})


def series(items: Iterable[object], if_none: str = "none") -> str:
    return in_words(list(items) or [if_none])


def some(items: Iterable[object], limit: int = 10) -> str:
    """`series`, with those past the limit counted."""
    given = list(items)
    return series(given[:limit] + [f"{len(given) - limit:,} more"] * (len(given) > limit))


def number(value: float, decimals: int = 2) -> str:
    return "undefined" if pd.isna(value) else format_number(round(value, decimals), decimals)


def count(found: int) -> str:
    return f"{found:,}" if found else "none"


def p_text(p: float) -> str:
    if pd.isna(p):
        return "p undefined"
    text = format_p(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def f_text(row: Any) -> str:
    """A row of `rm_anova`."""
    freedom = ", ".join(f"{round(row[name], 2):g}" for name in ("df1", "df2"))
    size = number(row["partial_eta_squared"])
    return f"F({freedom}) = {number(row['F'])}, {p_text(row['p'])}, η²p = {size}"


def interval_text(row: Any, decimals: int = 2) -> str:
    """With more decimals where an end would round to 0, hiding which side of it that end is."""
    nearest = min(abs(row["low"]), abs(row["high"]))
    if nearest > 0 and round(nearest, decimals) == 0:
        decimals += 1 if round(nearest, decimals + 1) else 2
    estimate, low, high = (number(row[name], decimals) for name in ("estimate", "low", "high"))
    return f"{estimate} [{low}, {high}]"


def correlation_text(row: Any) -> str:
    """A row of `correlations`, with its 95% interval."""
    return "r = " + interval_text({"estimate": row["r"], "low": row["low"], "high": row["high"]})


def lead_text(lead: float, error: float) -> str:
    return f"{number(lead, 1)} (SE {number(error, 1)})"


def is_clear(lead: Any, error: Any) -> Any:
    """Whether a model's lead is more than two standard errors from a tie."""
    return lead > 2 * error


def by_chance(intervals: int) -> str:
    """How many 89% intervals would exclude 0 if there were no effect."""
    return f"chance alone gives about {0.11 * intervals:.1f}"


def significant(table: pd.DataFrame, column: str = "p") -> pd.DataFrame:
    return table[table[column] < LEVEL]


def excluding_zero(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["low"] > 0) | (table["high"] < 0)]


def side_by_side(
    table: pd.DataFrame, cells: Iterable[str], column: str = "measure"
) -> pd.DataFrame:
    """One row a term, and one column of `cells` for each value of `column`."""
    wide = table.assign(cell=list(cells)).pivot(index="term", columns=column, values="cell")
    wide = wide.reindex(index=table["term"].unique(), columns=table[column].unique())
    return wide.reset_index().rename_axis(columns=None)
