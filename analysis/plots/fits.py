"""Plots of fitted models: their ranking, estimates and predictions."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.behaviour import conditions
from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, colour, look, styled
from choicegym.analysis.plots.tables import Names, finite, flat, numbers, split, with_counts
from choicegym.support.arrays import Floats
from choicegym.support.pandas_versions import STR

_OBSERVED: dict[str, Any] = {"color": INK, "marker": "|", "markersize": 15, "markeredgewidth": 2}


@styled
def comparison(table: pd.DataFrame, criterion: str = "iBIC") -> Figure:
    """Each fit's `difference` from the best, ± `difference_se`, and `protected_exceedance`.

    `table` is indexed by the fits' names, best first. Only `difference` is required.
    """
    names = [str(name) for name in table.index]
    table = flat(table, ["difference"])
    table = table.reindex(columns=["difference", "difference_se", "protected_exceedance"])
    difference, error, exceedance = (numbers(table, name) for name in table.columns)
    titles = [f"{readable(criterion)} above the best fit"]
    if len(finite(exceedance)):
        titles.append("Protected exceedance probability")
    grid = Grid(titles, height=0.8)
    rows = np.arange(len(names), dtype=float)
    _forest(grid.axes[0], rows, difference, difference - error, difference + error, 0)
    grid.axes[0].axvline(0, color=GREY, linewidth=0.8, zorder=0)
    grid.axes[0].set_xlabel("Difference ± SE" if len(finite(error)) else "Difference")
    for axes in grid.axes[1:]:
        axes.barh(rows, exceedance, height=0.55, color=colour(0))
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_xlim(0, 1)
        axes.set_xlabel("Probability")
    for axes in grid.axes:
        grid.label_rows(axes, names)
    return grid.finish()


def individuals(table: pd.DataFrame, *, group: Names = None) -> Figure:
    """One panel a parameter: each participant's estimate, by any further index levels."""
    return conditions(table, group=group)


@styled
def intervals(table: pd.DataFrame, label: str = "Estimate", reference: float | None = 0) -> Figure:
    """A forest plot: one panel a `parameter`, one row a `term`, from `low` to `high`.

    An `estimate` is filled if its interval excludes `reference`.
    """
    table = flat(table, ["parameter", "term", "estimate", "low", "high"])
    parts = split(table, ["parameter"])
    grid = Grid([readable(name) for name in parts], columns=2, height=0.6)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        estimate, low, high = (numbers(part, name) for name in ("estimate", "low", "high"))
        rows = np.arange(len(part), dtype=float)
        _forest(axes, rows, estimate, low, high, 0)
        if reference is not None:
            unsure = ~((low > reference) | (high < reference))
            axes.plot(estimate[unsure], rows[unsure], linestyle="", mfc="white", **look(0))
            axes.axvline(reference, color=GREY, linewidth=0.8, zorder=0)
        grid.label_rows(axes, [re.sub(r":(?=\S)", " × ", str(term)) for term in part["term"]])
        axes.set_xlabel(label)
    return grid.finish()


@styled
def predictive_checks(table: pd.DataFrame) -> Figure:
    """One panel a `measure`, one row a `level`: `observed` beside each `kind` of prediction.

    A row that has a number of `participants` is labelled with it.
    """
    table = flat(table, ["measure", "level", "observed", "predicted", "low", "high", "kind"])
    table = table.assign(level=table["level"].astype(STR).fillna(""))
    parts, kinds = split(table, ["measure"]), list(split(table, ["kind"]))
    short = table["level"].str.len().max() <= 12
    grid = Grid([readable(name) for name in parts], columns=3 if short else 2, height=0.7)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        levels = pd.Index(part["level"].unique())
        for kind, checks in split(part, ["kind"]).items():
            series = kinds.index(kind)
            rows = levels.get_indexer(pd.Index(checks["level"])).astype(float)
            rows += (series - (len(kinds) - 1) / 2) * 0.6 / len(kinds)
            predicted, low, high = (numbers(checks, name) for name in ("predicted", "low", "high"))
            _forest(axes, rows, predicted, low, high, series)
            axes.plot(numbers(checks, "observed"), rows, linestyle="", **_OBSERVED)
        labels = list(levels)
        if "participants" in table:
            counts = part.groupby("level", observed=True)["participants"]
            labels = [with_counts(level, counts.get_group(level).dropna()) for level in levels]
        grid.label_rows(axes, labels, row_height=0.2 + 0.12 * len(kinds))
    legend = {kind.capitalize(): look(series) for series, kind in enumerate(kinds)}
    return grid.finish({"Observed": _OBSERVED | {"linestyle": "", "markersize": 10}} | legend)


def _forest(axes: Axes, y: Floats, middle: Floats, low: Floats, high: Floats, series: int) -> None:
    axes.hlines(y, low, high, color=colour(series), linewidth=1.8)
    axes.plot(middle, y, linestyle="", **look(series))
