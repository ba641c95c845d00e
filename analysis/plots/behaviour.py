"""Plots of measures: by condition, over trials, and against other scores."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, SHADE, colour, look, styled
from choicegym.analysis.plots.tables import Names, flat, listed, numbers, split, with_counts
from choicegym.support.arrays import Floats

# More points than this in a panel are embedded as an image, which keeps vector files small.
MAX_VECTOR_POINTS = 1500

_CURVE_VALUES = (
    *("measure", "mean", "sem", "participants", "best", "chance"),
    *("predicted", "low", "high"),
)
_CHANCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": ":"}


@styled
def conditions(
    table: pd.DataFrame,
    measures: Names = None,
    *,
    x: Names | Mapping[str, Names] = None,
    group: Names = None,
) -> Figure:
    """One panel a measure: each participant's point, with the mean and its standard error.

    `table` is as `measures` returns it. `x` names the conditions, or maps each measure to its own;
    by default they are the index levels other than `participant` and `group`. Each level of `group`
    gets a colour. A mean over only some of the participants is labelled with their number.
    """
    groups = listed(group)
    levels = [str(name) for name in table.index.names if name not in (None, "participant", *groups)]
    own = {name: listed(at) for name, at in x.items()} if isinstance(x, Mapping) else {}
    usual = levels if x is None or isinstance(x, Mapping) else listed(x)
    keys = [*usual, *groups, *chain(*own.values())]
    shown = listed(measures) or [
        name for name in table.select_dtypes("number").columns if name not in (*keys, "participant")
    ]
    table = flat(table, [*shown, *keys])
    series = list(split(table, groups))
    everyone = table["participant"].nunique() if "participant" in table else None
    slot = 0.8 / max(1, len(series))
    grid = Grid([readable(name) for name in shown])
    for axes, name in zip(grid.axes, shown, strict=True):
        factors = own.get(name, usual)
        people = _once_each(table, name, [*factors, *groups])
        scored = people[np.isfinite(numbers(people, name))]
        cells = {label: split(part, groups) for label, part in split(scored, factors).items()}
        for number, label in enumerate(series):
            offset = (number - (len(series) - 1) / 2) * slot
            samples = {
                place + offset: numbers(cell[label], name)
                for place, cell in enumerate(cells.values())
                if label in cell
            }
            _strips(axes, samples, min(0.45, 0.7 * slot), number, len(people))
        labels = [
            with_counts(label, [len(part) for part in cell.values()], everyone or len(table))
            for label, cell in cells.items()
        ]
        grid.label_columns(axes, labels or [""])
        if not any(labels):
            axes.set_xticks([])
    return grid.finish(_legend(series, linestyle=""))


def _once_each(table: pd.DataFrame, name: str, keys: list[str]) -> pd.DataFrame:
    """The standard error is over people, so each may count only once in a condition."""
    if "participant" not in table or not table.duplicated(["participant", *keys]).any():
        return table
    people = table.groupby(["participant", *keys], sort=False, observed=True)
    return people[[name]].mean().reset_index()


def _strips(axes: Axes, samples: dict[float, Floats], width: float, series: int, n: int) -> None:
    samples = {place: values for place, values in samples.items() if len(values)}
    if not samples:
        return
    # Steps of the golden ratio spread points evenly, with no random numbers.
    spread = [
        place + width * ((0.5 + 0.618034 * np.arange(len(values))) % 1 - 0.5)
        for place, values in samples.items()
    ]
    _points(axes, np.concatenate(spread), np.concatenate(list(samples.values())), series, n, 0.3)
    means = np.array([values.mean() for values in samples.values()])
    errors = [v.std(ddof=1) / len(v) ** 0.5 if len(v) > 1 else 0 for v in samples.values()]
    axes.errorbar(list(samples), means, errors, fmt="none", color=INK, linewidth=1, capsize=5)
    axes.plot(list(samples), means, ls="", ms=4.5, mec=INK, mew=0.6, zorder=4, **look(series))


def _points(axes: Axes, x: Floats, y: Floats, series: int, n: int, alpha: float) -> None:
    crowded = n > MAX_VECTOR_POINTS
    axes.plot(
        x,
        y,
        linestyle="",
        markersize=2 if crowded else 3.8,
        markeredgewidth=0,
        alpha=alpha / 2 if crowded else alpha,
        rasterized=crowded,
        **look(series),
    )


def _legend(series: list[str], **properties: Any) -> dict[str, dict[str, Any]]:
    return {label: look(number) | properties for number, label in enumerate(series) if label}


@styled
def curves(
    table: pd.DataFrame, *, x: str | None = None, panel: Names = None, group: Names = None
) -> Figure:
    """A learning or choice curve: `mean`, with a band of one `sem`, along the column `x`.

    `x` is by default the last column before the values, and the other grouping columns make the
    panels, unless `group` gives them colours. Columns `predicted`, `low` and `high` add a model's
    prediction. A column `best` shades the trials on which the option was the better one,
    and `chance` adds a line. Each panel says how many `participants` its means are over.
    """
    groups = listed(group)
    table = flat(table, ["mean", *listed(x), *listed(panel), *groups])
    keys = [name for name in table.columns if name not in (*_CURVE_VALUES, *groups)]
    if not keys:
        raise ValueError("A curve needs a column for its x axis, such as `trial`.")
    x = x or keys[-1]
    panels = [name for name in keys if name != x] if panel is None else listed(panel)
    if table.duplicated([*panels, *groups, x]).any():
        raise ValueError(f"A curve has several rows for one {x}. Name a `panel` or a `group`.")
    parts, series = split(table, panels), list(split(table, groups))
    # Where colour is not needed for groups, it sets the prediction apart from the data.
    observed = INK if "predicted" in table and not groups else None
    titles = [
        with_counts(title, part["participants"]) if "participants" in part else title
        for title, part in parts.items()
    ]
    grid = Grid(titles, columns=3 if table[x].nunique() <= 40 else 2, height=1.7)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        for label, curve in split(part, groups).items():
            _curve(axes, curve.sort_values(x), x, colour(series.index(label)), observed)
        if "best" in part:
            best = part.groupby(x, observed=True)["best"].mean()
            axes.fill_between(best.index, best, step="mid", color=SHADE, linewidth=0, zorder=0)
        if "chance" in part:
            chance = part.groupby(x, observed=True)["chance"].mean()
            axes.plot(chance.index, chance, zorder=1, **_CHANCE)
        if x == "since_reversal":
            axes.axvline(-0.5, color=GREY, linewidth=0.8, linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.set_xlabel(readable(x))
        axes.set_ylabel(readable(part["measure"].iloc[0]) if "measure" in part else "Mean")
    lows, highs = zip(*(axes.get_ylim() for axes in grid.axes), strict=True)
    for axes in grid.axes:
        axes.set_ylim(min(lows), max(highs))
    legend = _legend(series, marker="")
    if "predicted" in table:
        legend["Observed"] = {"color": INK}
        legend["Model"] = {"color": INK if groups else colour(0), "linestyle": "--"}
    if "chance" in table:
        legend["Chance"] = _CHANCE
    if "best" in table:
        legend["Option is better"] = {"color": SHADE, "linewidth": 8, "solid_capstyle": "butt"}
    return grid.finish(legend)


def _curve(axes: Axes, curve: pd.DataFrame, x: str, tone: str, observed: str | None) -> None:
    along, mean = numbers(curve, x), numbers(curve, "mean")
    axes.plot(
        along,
        mean,
        color=observed or tone,
        linewidth=0.9 if observed else 1.4,
        marker="." if len(along) < 15 else "",
    )
    band = None
    if "predicted" in curve:
        axes.plot(along, numbers(curve, "predicted"), color=tone, linewidth=1.2, linestyle="--")
    if "low" in curve and "high" in curve:
        band = numbers(curve, "low"), numbers(curve, "high")
    elif "sem" in curve:
        band = mean - numbers(curve, "sem"), mean + numbers(curve, "sem")
    if band:
        axes.fill_between(along, *band, color=tone, alpha=0.3 if observed else 0.2, linewidth=0)


@styled
def scatter(
    table: pd.DataFrame, x: Names, y: Names, *, panel: Names = None, group: Names = None
) -> Figure:
    """Points with a least-squares line and its 95% band, a panel for each `x`, `y` and `panel`."""
    xs, ys, groups = listed(x), listed(y), listed(group)
    table = flat(table, [*xs, *ys, *listed(panel), *groups])
    series = list(split(table, groups))
    parts = split(table, listed(panel))
    cells = [(title, across, up) for title in parts for up in ys for across in xs]
    grid = Grid([title for title, _, _ in cells], height=2.2)
    for axes, (title, across, up) in zip(grid.axes, cells, strict=True):
        for label, part in split(parts[title], groups).items():
            pairs = _complete(part, [across, up])
            _points(axes, pairs[0], pairs[1], series.index(label), len(parts[title]), 0.65)
            _regression_line(axes, pairs[0], pairs[1], colour(series.index(label)))
        axes.set_xlabel(readable(across))
        axes.set_ylabel(readable(up))
    return grid.finish(_legend(series))


def _complete(table: pd.DataFrame, names: list[str]) -> Floats:
    values = np.array([numbers(table, name) for name in names])
    return values[:, np.isfinite(values).all(axis=0)]


def _regression_line(axes: Axes, x: Floats, y: Floats, tone: str) -> None:
    from scipy.special import stdtrit

    if len(x) < 3 or np.ptp(x) == 0:
        return
    centred, along = x - x.mean(), np.linspace(x.min(), x.max(), 30)
    slope = centred @ y / (centred @ centred)
    variance = np.sum((y - y.mean() - slope * centred) ** 2) / (len(x) - 2)
    leverage = 1 / len(x) + (along - x.mean()) ** 2 / (centred @ centred)
    line = y.mean() + slope * (along - x.mean())
    margin = stdtrit(len(x) - 2, 0.975) * np.sqrt(variance * leverage)
    axes.plot(along, line, color=tone)
    axes.fill_between(along, line - margin, line + margin, color=tone, alpha=0.15, linewidth=0)


@styled
def simple_slopes(table: pd.DataFrame, x: str, y: str, moderator: str) -> Figure:
    """The lines of `y ~ x * moderator` at one SD below and above the moderator's mean."""
    across, up, level = _complete(flat(table, [x, y, moderator]), [x, y, moderator])
    if len(up) < 5 or np.ptp(level) == 0 or np.ptp(across) == 0:
        raise ValueError(f"Simple slopes need 5 complete rows, in which {x} and {moderator} vary.")
    level = (level - level.mean()) / level.std(ddof=1)
    design = np.column_stack([np.ones_like(across), across, level, across * level])
    intercept, slope, shift, interaction = np.linalg.lstsq(design, up)[0]
    grid = Grid([""], height=2.6)
    (axes,) = grid.axes
    ends = np.array([across.min(), across.max()])
    legend = {}
    for series, (side, name) in enumerate([(-1, "−1 SD"), (1, "+1 SD")]):
        near = (level > 0) == (side > 0)
        _points(axes, across[near], up[near], series, len(up), 0.5)
        line: dict[str, Any] = {"color": colour(series), "linestyle": "-" if side > 0 else "--"}
        axes.plot(ends, intercept + side * shift + (slope + side * interaction) * ends, **line)
        legend[f"{readable(moderator)} {name}"] = line
    axes.set_xlabel(readable(x))
    axes.set_ylabel(readable(y))
    return grid.finish(legend)
