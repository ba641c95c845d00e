"""Plots of posterior draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from choicegym.analysis.labels import readable
from choicegym.analysis.plots.layout import Grid
from choicegym.analysis.plots.style import GREY, INK, colour, styled
from choicegym.analysis.plots.tables import finite, flat, numbers, split
from choicegym.support.arrays import Floats
from choicegym.support.intervals import shortest_interval
from choicegym.support.pandas_versions import STR

MAX_VECTOR_DRAWS = 2000
_BINS = 120
_BAR: dict[str, Any] = {"color": INK, "linewidth": 2.5, "solid_capstyle": "butt"}
_ROPE: dict[str, Any] = {"color": colour(4), "alpha": 0.35}


@styled
def posteriors(draws: pd.DataFrame, probability: float = 0.89) -> Figure:
    """One panel a `parameter`: the density of `value` at each `level`, with its median and HDI."""
    draws = flat(draws, ["parameter", "value"])
    draws = draws.assign(level=draws["level"].astype(STR).fillna("") if "level" in draws else "")
    parts = split(draws, ["parameter"])
    levels = list(draws["level"].unique())
    short = max(map(len, levels)) <= 12
    grid = Grid([readable(name) for name in parts], columns=3 if short else 2, height=1.2)
    for axes, part in zip(grid.axes, parts.values(), strict=True):
        samples = dict(list(part.groupby("level", sort=False, observed=True)))
        for row, (level, sample) in enumerate(samples.items()):
            values = _checked(numbers(sample, "value"))
            base = row + 0.3
            _density(axes, values, colour(levels.index(level)), base, -0.75)
            axes.plot(shortest_interval(values, probability), [base, base], **_BAR)
            axes.plot(np.median(values), base, "o", color=INK, mfc="white")
        grid.label_rows(axes, [str(level) for level in samples], row_height=0.42)
    return grid.finish({f"Median and {probability:.0%} HDI": _BAR | {"marker": "o", "mfc": "w"}})


@styled
def contrast(
    draws: ArrayLike | Mapping[str, ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    rope: ArrayLike | None = None,
    label: str = "Difference",
) -> Figure:
    """The density of a difference, with its HDI from `low` to `high`, zero, and the ROPE.

    For several panels, `draws` maps titles to draws (or is a frame with a column for each), and
    `low` and `high` hold a number for each. `rope` is one (low, high) pair, or a pair for each,
    with NaN for none.
    """
    named = draws if isinstance(draws, Mapping | pd.DataFrame) else {"": draws}
    samples = {readable(key): _checked(np.asarray(v, float).ravel()) for key, v in named.items()}
    try:
        bars = np.column_stack([np.ravel(low), np.ravel(high)]).reshape(len(samples), 2)
        ropes = None if rope is None else np.broadcast_to(np.asarray(rope, float), bars.shape)
    except ValueError as error:
        raise ValueError(
            f"Give `low` and `high` for each of the {len(samples)} contrasts, and `rope` as one "
            "(low, high) pair or a pair for each."
        ) from error
    grid = Grid(list(samples), height=1.4)
    for place, (axes, values) in enumerate(zip(grid.axes, samples.values(), strict=True)):
        _density(axes, values, colour(0), 0, 1)
        axes.plot(bars[place], [0, 0], **_BAR)
        axes.axvline(0, color=INK, linewidth=0.9, linestyle="--")
        if ropes is not None and np.isfinite(ropes[place]).all():
            axes.axvspan(*ropes[place], linewidth=0, zorder=0, **_ROPE)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.set_xlabel(label)
    legend = {"HDI": _BAR, "Zero": {"color": INK, "linewidth": 0.9, "linestyle": "--"}}
    if ropes is not None:
        legend["ROPE"] = _ROPE | {"linewidth": 8, "solid_capstyle": "butt"}
    return grid.finish(legend)


@styled
def traces(draws: ArrayLike, names: Sequence[str]) -> Figure:
    """Each chain's path, one panel a name. `draws` is shaped [chain, draw, name]."""
    chains = np.asarray(draws, dtype=float)
    if chains.ndim != 3 or chains.shape[2] != len(names):
        raise ValueError(f"Draws must be shaped [chain, draw, {len(names)}], not {chains.shape}.")
    grid = Grid([readable(name) for name in names], height=1.0)
    crowded = chains[:, :, 0].size > MAX_VECTOR_DRAWS
    for axes, paths in zip(grid.axes, chains.transpose(2, 0, 1), strict=True):
        for chain, path in enumerate(paths):
            axes.plot(path, color=colour(chain), linewidth=0.5, alpha=0.65, rasterized=crowded)
        axes.margins(x=0)
        axes.set_xlabel("Draw", color=GREY)
    return grid.finish({f"Chain {c + 1}": {"color": colour(c)} for c in range(len(chains))})


def _checked(values: Floats) -> Floats:
    if len(values) < 2 or len(finite(values)) < len(values):
        raise ValueError("A density needs at least two draws, all of them finite.")
    return values


def _density(axes: Axes, values: Floats, tone: str, base: float, height: float) -> None:
    """A binned Gaussian kernel density that peaks at `height`, without the farthest 0.2%."""
    start, lower, upper, end = np.quantile(values, [0.001, 0.25, 0.75, 0.999])
    if end - start <= 1e-12 * abs(end):
        axes.plot([start, start], [base, base + height], color=tone)
        return
    counts, edges = np.histogram(values, _BINS, (start, end))
    # Silverman's bandwidth, in bins. Mirroring keeps the mass that lies against a bound.
    spread = min(float(values.std()), (upper - lower) / 1.34)
    bandwidth = max(1.0, 0.9 * spread * len(values) ** -0.2 / (edges[1] - edges[0]))
    kernel = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) / bandwidth) ** 2)
    density = np.convolve(np.pad(counts, _BINS, "symmetric"), kernel, "valid")
    along, curve = np.linspace(start, end, _BINS), base + height * density / density.max()
    axes.fill_between(along, base, curve, color=tone, alpha=0.3, linewidth=0)
    axes.plot(along, curve, color=tone, linewidth=1.2)
