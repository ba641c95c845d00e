"""Agents beside humans."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, SHADE, colour, look, styled
from choicegym.analysis.plots.tables import flat, numbers

_BAND: dict[str, Any] = {"color": SHADE, "linewidth": 8, "solid_capstyle": "butt"}


@styled
def against_humans(table: pd.DataFrame, band: str = "Their range", *, columns: int = 3) -> Figure:
    """One panel a `panel`, one row an `agent`: its `estimate`, from `low` to `high`.

    Where a panel has `human`, a line marks it, in a band from `human_low` to `human_high`.
    `band` says what the band is. A `label` names a panel's axis, and `log` makes it logarithmic.
    """
    table = flat(table, ["panel", "agent", "estimate", "low", "high"])
    table = table.reindex(columns=table.columns.union(["human", "human_low", "human_high"]))
    agents, parts = (
        pd.Index(table["agent"].unique()),
        dict(list(table.groupby("panel", sort=False, observed=True))),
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
        if "label" in part:
            axes.set_xlabel(part["label"].iloc[0])
        if "log" in part and part["log"].all() and (part["low"] > 0).all():
            _logarithmic(axes)
        axes.use_sticky_edges = False
        axes.grid(axis="y", color=GREY, linewidth=0.3, alpha=0.4)
        grid.label_rows(axes, [str(name) for name in agents], row_height=0.22)
    return grid.finish(legend)


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1, 2, 5) if high < 30 * low else (1, 3) if high < 300 * low else (1,)
    axes.xaxis.set_major_locator(MaxNLocator(4) if high < 5 * low else LogLocator(subs=steps))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


@styled
def profiles(table: pd.DataFrame) -> Figure:
    """One panel a `panel`, one line an `agent`: its `mean` at each `level`, over the humans' band.

    The band is `human_mean` ± `human_sd`. `across` and `up` name a panel's axes.
    """
    agents, parts = (
        list(table["agent"].unique()),
        dict(list(table.groupby("panel", sort=False, observed=True))),
    )
    grid = Grid([str(title) for title in parts], columns=2, height=2.1)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        humans = part.drop_duplicates("level").set_index("level")
        x, mean, sd = np.arange(len(humans)), humans["human_mean"], humans["human_sd"]
        axes.fill_between(x, mean - sd, mean + sd, color=SHADE, linewidth=0)
        axes.plot(x, mean, color=INK, linewidth=2, zorder=3)
        for name, own in part.groupby("agent", sort=False, observed=True):
            places = humans.index.get_indexer(pd.Index(own["level"]))
            axes.plot(places, own["mean"], linewidth=1, ms=4, **look(agents.index(name)))
        axes.set(xlabel=part["across"].iloc[0], ylabel=part["up"].iloc[0])
        grid.label_columns(axes, list(humans.index))
    legend = {"Humans": {"color": INK, "linewidth": 2}, "± 1 SD": _BAND}
    return grid.finish(legend | {str(name): look(number) for number, name in enumerate(agents)})
