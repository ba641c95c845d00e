"""Tables as a report shows them."""

import math
import re
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicegym.analysis.labels import readable
from choicegym.support.display import Table

MAX_COLUMNS = 40

_P_VALUE = re.compile(r"p|p_?value|p_(gg|adj\w*|corr\w*|unc\w*|bonf\w*|holm|fdr\w*)|\w+_p")
_PROBABILITY = re.compile(r"(protected_)?exceedance|frequency|rope_share|p_guessing")
_R_HAT = re.compile(r"(\w+_)?r_?hat(_\w+)?")
_IDENTIFIERS = ("participant", "seed", "year")


class Display(NamedTuple):
    headers: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    cut: str
    """What the page leaves out, or "" if nothing."""


def as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A copy with flat headers, and its index as columns unless that only counts rows."""
    table = table.set_axis(
        [
            "_".join(str(part) for part in name if part != "") if isinstance(name, tuple) else name
            for name in table.columns
        ],
        axis="columns",
    )
    index = table.index
    if index.names == [None] and pd.api.types.is_integer_dtype(index):
        return table.reset_index(drop=True)
    spare = (f"name_{level}" if level else "name" for level in range(index.nlevels))
    names = [
        other if name is None else name for name, other in zip(index.names, spare, strict=True)
    ]
    repeated = [name for name in index.names if name is not None and name in table]
    keys = index.set_names(names).to_frame(index=False).drop(columns=repeated)
    keys = keys.rename(columns=lambda name: f"row_{name}" if name in table else name)
    return pd.concat([keys, table.reset_index(drop=True)], axis="columns")


def display(table: pd.DataFrame, max_rows: int) -> Display:
    shown = table.iloc[:max_rows, :MAX_COLUMNS]
    cuts = [
        f"{kept:,} of {total:,} {what}"
        for kept, total, what in zip(shown.shape, table.shape, ("rows", "columns"), strict=True)
        if kept < total
    ]
    columns = [_texts(str(name), column) for name, column in shown.items()]
    return Display(
        headers=[readable(name) for name in shown.columns],
        numeric=[dtype.kind in "iuf" for dtype in shown.dtypes],
        rows=list(zip(*columns, strict=True)),
        cut=" and ".join(cuts),
    )


def as_text(table: pd.DataFrame, max_rows: int = 60) -> str:
    """The table in aligned columns, for a terminal."""
    shown = display(table, max_rows)
    rows = [
        ["".join(c if c.isprintable() else " " for c in cell) for cell in row]
        for row in (shown.headers, *shown.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if numeric else cell.ljust(width)
            for cell, width, numeric in zip(row, widths, shown.numeric, strict=True)
        ).rstrip()
        for row in rows
    ]
    if shown.cut:
        lines.append(f"(The first {shown.cut}.)")
    # Windows writes redirected output in a code page that has no true minus sign.
    return "\n".join(f"  {line}" for line in lines).replace("−", "-")


def as_part(table: pd.DataFrame, max_rows: int = 60) -> Table:
    """The table as a part of a result's display, laid out by `as_text` in a terminal."""
    flat = as_columns(table)
    return Table(flat, index=False, text=as_text(flat, max_rows))


def format_p(p: float) -> str:
    """A p value to three decimals, or "< 0.001"."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def format_number(value: float, decimals: int | None = None) -> str:
    """A number for reading, with a true minus sign. By default its size sets its decimals."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if decimals is None:
        decimals = 0 if value == int(value) else _decimals(abs(value))
    if abs(value) >= 1e7 or 0 < abs(value) < 5e-4:
        return f"{value:.1e}".replace("-", "−")
    return f"{value:z,.{decimals}f}".replace("-", "−")


def _decimals(size: float) -> int:
    return 3 if size < 10 else 2 if size < 100 else 1


def _texts(name: str, column: pd.Series) -> list[str]:
    name = name.casefold()
    decimals = None
    if column.dtype.kind == "f":
        sizes = np.abs(column.to_numpy(float, na_value=np.nan))
        sizes = sizes[(sizes > 0) & (sizes < 1e7)]
        if _R_HAT.fullmatch(name):
            decimals = 3
        elif (sizes % 1 == 0).all():
            decimals = 0
        elif sizes.min() >= 10.0 ** (1 - _decimals(sizes.max())):
            # Digits line up, unless that would round the smallest value away.
            decimals = _decimals(sizes.max())
        elif sizes.max() < 10:
            decimals = 3
    return [
        "–" if empty else _text(name, value, decimals)
        for value, empty in zip(column.tolist(), column.isna(), strict=True)
    ]


def _text(name: str, value: object, decimals: int | None) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real) or name in _IDENTIFIERS:
        return str(value)
    if (_P_VALUE.fullmatch(name) or _PROBABILITY.fullmatch(name)) and 0 <= float(value) <= 1:
        return format_p(float(value))
    if isinstance(value, int):
        return f"{value:,}".replace("-", "−")
    return format_number(float(value), decimals)
