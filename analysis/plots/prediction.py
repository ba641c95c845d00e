"""Held-out predictions: their scores, their calibration, and where they fall short."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from choicegym.analysis.plots.layout import MAX_PANELS, Grid
from choicegym.analysis.plots.style import GREY, look, styled

SCORE = "Log-likelihood a choice"


@styled
def held_out_scores(comparison: pd.DataFrame) -> Figure:
    """A row a model: its score, and its paired difference from the first."""
    panels = {"Held-out score": ("log_likelihood", "se")}
    if len(comparison) > 1:
        panels[f"Difference from {comparison.index[0]}"] = ("difference", "difference_se")
    grid, rows = Grid(list(panels), height=0.7), np.arange(len(comparison))
    finite = comparison.replace(-np.inf, np.nan)
    for axes, (mean, error) in zip(grid.axes, panels.values(), strict=True):
        axes.errorbar(finite[mean], rows, xerr=finite[error], linestyle="", **look(0))
        if mean == "difference":
            axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        axes.set_xlabel(SCORE)
        grid.label_rows(axes, [str(name) for name in comparison.index])
    return grid.finish()


@styled
def calibration(table: pd.DataFrame) -> Figure:
    """A panel a model: the share `observed` against the probability `predicted`."""
    parts = list(table.groupby(level="model", sort=False, observed=True))[:MAX_PANELS]
    grid = Grid([str(name) for name, _ in parts], height=2.1)
    for axes, (_, part) in zip(grid.axes, parts, strict=True):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
        axes.errorbar(part["predicted"], part["observed"], part["se"], ms=4, lw=1, **look(0))
        axes.set(xlabel="Predicted probability", ylabel="Share chosen")
    return grid.finish()


@styled
def losses(table: pd.DataFrame) -> Figure:
    """A panel for each part of the task, and a line for each model but the first."""
    table = table.reset_index().replace(-np.inf, np.nan)
    best, *rivals = table["model"].unique()
    parts = list(table.groupby("part", sort=False, observed=True))
    grid = Grid([str(name).capitalize() for name, _ in parts], columns=2)
    for axes, (_, part) in zip(grid.axes, parts, strict=True):
        levels = part["level"].unique()
        for number, name in enumerate(rivals):
            own = part[part["model"] == name]
            x = np.arange(len(own)) + 0.4 * ((number + 0.5) / len(rivals) - 0.5)
            axes.errorbar(x, own["difference"], own["difference_se"], ms=4, lw=1, **look(number))
        if rivals:
            axes.axhline(0, color=GREY, linewidth=0.8, zorder=0)
        else:
            axes.plot(np.arange(len(part)), part["log_likelihood"], **look(0))
        axes.set_ylabel(f"Difference from {best}" if rivals else SCORE)
        grid.label_columns(axes, [str(level) for level in levels])
    return grid.finish({str(name): look(number) for number, name in enumerate(rivals)})
