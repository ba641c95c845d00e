"""Agents beside humans."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, SHADE, colour, look, styled
from choicegym.analysis.plots.tables import flat, numbers

_BAND: dict[str, Any] = {"color": SHADE, "linewidth": 8, "solid_capstyle": "butt"}


@styled
def against_humans(table: pd.DataFrame, band: str = "Their range", *, columns: int = 3) -> Figure:
    """One panel a `panel`, one row an `agent`: its `estimate`, from `low` to `high`.

    Where a panel has `human`, a line marks it, in a band from `human_low` to `human_high`.
    `band` says what the band is.
    """
    table = flat(table, ["panel", "agent", "estimate", "low", "high"])
    table = table.reindex(columns=table.columns.union(["human", "human_low", "human_high"]))
    agents, parts = (
        pd.Index(table["agent"].unique()),
        dict(list(table.groupby("panel", sort=False))),
    )
    grid, legend = Grid([str(title) for title in parts], columns=columns, height=0.7), {}
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        rows = agents.get_indexer(pd.Index(part["agent"]))
        axes.hlines(rows, numbers(part, "low"), numbers(part, "high"), colour(0), linewidth=1.8)
        axes.plot(numbers(part, "estimate"), rows, linestyle="", **look(0))
        middle, low, high = (part[name].mean() for name in ("human", "human_low", "human_high"))
        if np.isfinite(middle):
            axes.axvline(middle, color=INK, linewidth=1, zorder=1)
            legend["Humans"] = {"color": INK, "linewidth": 1}
        if np.isfinite(low):
            axes.axvspan(low, high, color=SHADE, linewidth=0, zorder=0)
            legend[band] = _BAND
        axes.use_sticky_edges = False
        axes.grid(axis="y", color=GREY, linewidth=0.3, alpha=0.4)
        grid.label_rows(axes, [str(name) for name in agents], row_height=0.22)
    return grid.finish(legend)
