"""Response times over the course of learning."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import INK, look, styled
from choicegym.analysis.plots.tables import flat, numbers, split

_NEEDED = ("part_of_block", "response", "quantile", "rt")
_VALUES = ("trials", "predicted", "low", "high", "outside")


@styled
def time_quantiles(table: pd.DataFrame) -> Figure:
    """A line for each quantile, with better and worse choices side by side.

    `table` is from `time_quantiles`; or from a predictive check's, which adds the model's bands.
    """
    table = flat(table, _NEEDED)
    conditions = [name for name in table.columns if name not in (*_NEEDED, *_VALUES)]
    kinds, quantiles = sorted(table["response"].unique()), sorted(table["quantile"].unique())
    panels = {
        ", ".join(filter(None, [title, f"{kind} choices"])): part[part["response"] == kind]
        for title, part in split(table, conditions).items()
        for kind in kinds
    }
    grid = Grid([title[0].upper() + title[1:] for title in panels], columns=2, height=2.0)
    predicted = "predicted" in table
    top = 1.05 * np.nanmax(table[["rt", "high"] if predicted else ["rt"]])
    for axes, panel in zip(grid.axes, panels.values(), strict=True):
        for quantile, line in panel.groupby("quantile", observed=True):
            along, style = numbers(line, "part_of_block"), look(quantiles.index(quantile))
            if predicted:
                band, tone = (numbers(line, "low"), numbers(line, "high")), style["color"]
                axes.fill_between(along, *band, color=tone, alpha=0.22, linewidth=0)
                axes.vlines(along, *band, color=tone, alpha=0.4, linewidth=1)
                axes.plot(along, numbers(line, "predicted"), color=tone, linewidth=1, ls="--")
            axes.plot(along, numbers(line, "rt"), ls="" if predicted else "-", ms=4.5, **style)
        axes.set_xlim(0.7, table["part_of_block"].max() + 0.3)
        axes.set_ylim(0, top)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_xlabel("Part of the block")
        axes.set_ylabel(readable("rt"))
    legend: dict[str, dict[str, Any]] = {
        f"{100 * quantile:.3g}% quantile": look(number) | {"linestyle": ""}
        for number, quantile in enumerate(quantiles)
    }
    if predicted:
        legend["Model"] = {"color": INK, "linestyle": "--"}
    return grid.finish(legend)
