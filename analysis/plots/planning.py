"""Plots of simulated studies: recovery and power."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, TICK_SIZE, colour, look, styled
from choicegym.analysis.plots.tables import finite, flat, numbers

MOST_POINTS = 300
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}


@styled
def recovery(estimates: pd.DataFrame, r: pd.Series, conditions: Sequence[str] = ()) -> Figure:
    """One panel a `parameter` and condition: its first rows' `estimate` against `true`.

    `r` has each panel's correlation, in the same order.
    """
    estimates = flat(estimates, ["parameter", "true", "estimate", *conditions])
    cells = list(estimates.groupby(["parameter", *conditions], sort=False, observed=True))
    titles = [
        ", ".join([readable(name), *(str(level) for level in levels if level != "all")])
        for (name, *levels), _ in cells
    ]
    grid = Grid(titles, columns=2 if len(cells) in (2, 8) else 3)
    for axes, (_, cell), correlation in zip(grid.axes, cells, r, strict=True):
        true, estimate = (numbers(cell, name)[:MOST_POINTS] for name in ("true", "estimate"))
        axes.plot(true, estimate, ".", color=colour(0), alpha=0.5, markeredgewidth=0)
        both = finite(np.concatenate([true, estimate]))
        margin = 0.05 * np.ptp(both) or 0.5
        limits = both.min() - margin, both.max() + margin
        axes.plot(limits, limits, zorder=0, **_GUIDE)
        axes.set(xlim=limits, ylim=limits, xlabel="True", ylabel="Estimate")
        if np.isfinite(correlation):
            axes.text(0.04, 0.96, f"r = {correlation:.2f}", va="top", transform=axes.transAxes)
    return grid.finish()


@styled
def model_recovery(confusion: pd.DataFrame, inversion: pd.DataFrame) -> Figure:
    """Two matrices of shares, each with rows that sum to 1."""
    grid = Grid(["Confusion: which model wins?", "Inversion: which made the data?"], columns=2)
    names = ("Generating model", "Best-fitting model")
    _matrix(grid, grid.axes[0], confusion, *names)
    _matrix(grid, grid.axes[1], inversion, *names[::-1])
    return grid.finish()


def _matrix(grid: Grid, axes: Axes, table: pd.DataFrame, rows: str, columns: str) -> None:
    shares = table.to_numpy(float)
    edges = (np.arange(count + 1) - 0.5 for count in shares.shape[::-1])
    axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), share in np.ndenumerate(shares):
        text = "–" if np.isnan(share) else f"{round(share, 2):g}".replace("0.", ".")
        ink = "white" if share > 0.6 else INK
        axes.text(column, row, text, ha="center", va="center", color=ink, size=TICK_SIZE)
    grid.label_rows(axes, [str(name) for name in table.index], row_height=0.34)
    labels = [str(name) for name in table.columns]
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    axes.set(xlabel=columns, ylabel=rows)


@styled
def power_curves(
    table: pd.DataFrame, *, alpha: float = 0.05, target: float = 0.8, unit: str = "size"
) -> Figure:
    """One panel a `size` and one line for each number of `trials`: `power` against `participants`,
    from `low` to `high`. The panel at size 0 is the false-positive rate."""
    table = flat(table, ["size", "participants", "trials", "power", "low", "high"])
    sizes = sorted(table["size"].unique(), key=lambda size: (size == 0, abs(size)))
    lengths, ticks = sorted(table["trials"].unique()), sorted(table["participants"].unique())
    grid = Grid([f"Power at {unit} = {s:g}" if s else "No effect" for s in sizes], columns=2)
    width = (ticks[-1] - ticks[0]) or 10
    for axes, size in zip(grid.axes, sizes, strict=True):
        part = table[table["size"] == size].sort_values("participants")
        for series, length in enumerate(lengths):
            line = part[part["trials"] == length]
            # Side by side, so that intervals do not hide one another.
            x = numbers(line, "participants") + (series - (len(lengths) - 1) / 2) * width / 70
            axes.vlines(x, line["low"], line["high"], color=colour(series), linewidth=1.2)
            axes.plot(x, line["power"], **look(series))
        axes.axhline(target if size else alpha, zorder=0, **_GUIDE)
        axes.set_ylim(0, 1.03 if size else min(1.03, max(4 * alpha, 1.1 * part["high"].max())))
        axes.set_xlim(ticks[0] - width / 12, ticks[-1] + width / 12)
        if np.diff(ticks).min(initial=width) >= width / 8:
            axes.set_xticks(ticks)
        axes.set(xlabel="Participants", ylabel="Power" if size else "False-positive rate")
    legend = {f"{length:,} trials a block": look(series) for series, length in enumerate(lengths)}
    guide = f"Target {target:g}; level {alpha:g}" if any(sizes) else f"Level {alpha:g}"
    return grid.finish(legend | {guide: _GUIDE})
