"""Panels in a grid of equal tiles.

Margins come from measuring the labels once. matplotlib's layout engines would draw each figure
several times, and equal tiles let a report stack the panels on a narrow screen.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from choicegym.analysis.plots.style import FONT_SIZE, GREY, INK, TICK_SIZE

MAX_PANELS = 60
MAX_CATEGORIES = 200

# Lengths are in inches. A tile of WIDEST_TILE is still readable when shrunk to a phone's width.
WIDEST_TILE = 4.6
_TILE_WIDTH = {1: WIDEST_TILE, 2: 4.0, 3: 3.0}
_LINE = 0.17
_PAD = 0.1
_ROW_GAP = 0.16
_RIGHT_MARGIN = 0.25
# Where a name too long for a line is broken. textwrap breaks at a vertical tab, as at a space.
_JOINT = re.compile(r"(?<=\w[/_+-])(?=\w)")


class Plot(Figure):
    """A figure that shows itself in a notebook without pyplot, and knows its tiles."""

    tiles: Sequence[Bbox] = ()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=192)
        return image.getvalue(), {"width": round(96 * self.get_figwidth())}


class Grid:
    """One panel a title. Draw on `axes`, then call `finish`."""

    def __init__(self, titles: Sequence[str], *, columns: int = 3, height: float = 1.9) -> None:
        if not 0 < len(titles) <= MAX_PANELS:
            raise ValueError(f"A figure holds 1 to {MAX_PANELS} panels, not {len(titles)}.")
        self._columns = min(columns, 2 if len(titles) == 4 else len(titles))
        self._width = _TILE_WIDTH[self._columns]
        self._height = height
        self._titles = titles
        self._figure = Plot()
        self.axes = [self._figure.add_axes((0, 0, 1, 1)) for _ in titles]
        for axes in self.axes:
            axes.tick_params(labelsize=TICK_SIZE, color=GREY, labelcolor=INK, length=3)
            for axis, bins in ((axes.xaxis, 4), (axes.yaxis, 5 if height > 1.5 else 4)):
                axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))

    def label_columns(self, axes: Axes, labels: Sequence[str]) -> None:
        """Name the places 0, 1, ... along x, turning the names upright if they do not fit."""
        _refuse_crowd(labels)
        self._width = max(self._width, 1.0 + _LINE * len(labels))
        slot = (self._width - 0.85) / len(labels) - 0.04
        wrapped = [_wrap(label, slot, TICK_SIZE, break_words=False) for label in labels]
        upright = any(_width(text, TICK_SIZE) > slot or text.count("\n") > 3 for text in wrapped)
        if upright:
            wrapped = [_wrap(label, 1.6 if slot > 0.3 else 4, TICK_SIZE) for label in labels]
        axes.set_xticks(range(len(labels)), wrapped, rotation=90 * upright)
        axes.set_xlim(-0.5, len(labels) - 0.5)

    def label_rows(self, axes: Axes, labels: Sequence[str], *, row_height: float = 0.26) -> None:
        """Name the places 0, 1, ... down y, and make the panels tall enough for them."""
        _refuse_crowd(labels)
        wrapped = [_wrap(label, 0.4 * self._width, TICK_SIZE) for label in labels]
        # Names of several lines need a gap, or it is unclear where one ends.
        row_height = max(
            row_height, *(_depth(text) + _ROW_GAP * ("\n" in text) for text in wrapped)
        )
        self._height = max(self._height, row_height * len(labels))
        axes.set_yticks(range(len(labels)), wrapped)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)

    def finish(self, legend: Mapping[str, Mapping[str, Any]] | None = None) -> Plot:
        """Place the panels under a legend, given as each label's line properties."""
        left = max(self._left_margin(axes) for axes in self.axes)
        inner = self._width - left - _RIGHT_MARGIN
        bottom = max(_bottom_margin(axes, inner + _RIGHT_MARGIN) for axes in self.axes)
        titles = [_wrap(title, self._width - 2 * _PAD, FONT_SIZE * 1.13) for title in self._titles]
        tile_height = bottom + self._height + max(map(_depth, titles)) + 2 * _PAD
        rows = math.ceil(len(self.axes) / self._columns)
        width, panels_height = self._width * self._columns, tile_height * rows
        tiles = []
        height = panels_height
        if legend:
            across, down = self._add_legend(legend, min(width, WIDEST_TILE))
            height += down
            tiles.append(Bbox.from_bounds(0, panels_height, max(across, self._width), down))
        self._figure.set_size_inches(width, height)
        for place, (axes, title) in enumerate(zip(self.axes, titles, strict=True)):
            row, column = divmod(place, self._columns)
            x, y = column * self._width, panels_height - (row + 1) * tile_height
            tiles.append(Bbox.from_bounds(x, y, self._width, tile_height))
            axes.set_position(
                ((x + left) / width, (y + bottom) / height, inner / width, self._height / height)
            )
            axes.set_title(title, x=(_PAD - left) / inner, ha="left", pad=8)
            if axes.get_ylabel():
                start = _PAD + _depth(axes.get_ylabel()) - left
                axes.yaxis.set_label_coords(start / inner, 0.5)
            start = _depth(axes.get_xlabel()) + _PAD - bottom
            axes.xaxis.set_label_coords(0.5, start / self._height)
        self._figure.tiles = tiles
        return self._figure

    def _left_margin(self, axes: Axes) -> float:
        axes.set_ylabel(_wrap(axes.get_ylabel(), self._height + 0.2, FONT_SIZE))
        ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
        widest = max((_width(tick, TICK_SIZE) for tick in ticks), default=0)
        return max(_RIGHT_MARGIN, widest + _depth(axes.get_ylabel()) + 2.6 * _PAD)

    def _add_legend(
        self, entries: Mapping[str, Mapping[str, Any]], width: float
    ) -> tuple[float, float]:
        """Add a legend no wider than `width` at the top left, and return its size."""
        labels = [_wrap(label, width - 0.6, TICK_SIZE) for label in entries]
        entry_width = 0.45 + max(_width(label, TICK_SIZE) for label in labels)
        columns = max(1, min(len(labels), int(width / entry_width)))
        legend = self._figure.legend(
            [Line2D([], [], **properties) for properties in entries.values()],
            [" "] * len(labels),
            loc="upper left",
            ncols=columns,
            handlelength=1.6,
            handletextpad=0.6,
            columnspacing=1.2,
            labelspacing=0.35,
        )
        # Set afterwards, since matplotlib hides a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        rows = math.ceil(len(labels) / columns)
        return columns * entry_width + _PAD, rows * (max(map(_depth, labels)) + 0.01) + 1.3 * _PAD


def _bottom_margin(axes: Axes, width: float) -> float:
    axes.set_xlabel(_wrap(axes.get_xlabel(), width, FONT_SIZE))
    ticks = axes.xaxis.get_major_formatter().format_ticks(list(axes.get_xticks()))
    upright = bool(ticks) and axes.xaxis.get_major_ticks(1)[0].label1.get_rotation() > 0
    depth = max((_width(t, TICK_SIZE) if upright else _depth(t) for t in ticks), default=0)
    return depth + _depth(axes.get_xlabel()) + 2.2 * _PAD


def _refuse_crowd(labels: Sequence[str]) -> None:
    if len(labels) > MAX_CATEGORIES:
        raise ValueError(
            f"A panel holds up to {MAX_CATEGORIES} categories, not {len(labels)}. Plot a part of "
            "the table, or use `curves` or `scatter` for a numeric axis."
        )


@lru_cache(maxsize=4096)
def _width(text: str, size: float) -> float:
    font = FontProperties(size=size)
    measure = text_to_path.get_text_width_height_descent
    # A missing glyph matters only when it is drawn, and matplotlib warns again then.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return max((measure(line, font, False)[0] for line in text.splitlines()), default=0) / 72


def _depth(text: str) -> float:
    return _LINE * len(text.splitlines())


def _wrap(text: str, width: float, size: float, *, break_words: bool = True) -> str:
    full = _width(text, size)
    if full <= width:
        return text
    for letters in range(max(1, int(len(text) * width / full) + 1), 0, -1):
        jointed = " ".join(
            _JOINT.sub("\v", word) if break_words and len(word) > letters else word
            for word in re.split(r"\s", text, flags=re.ASCII)
        )
        wrapped = textwrap.fill(
            jointed,
            letters,
            break_long_words=break_words,
            break_on_hyphens=False,
            replace_whitespace=False,
        ).replace("\v", "")
        if _width(wrapped, size) <= width:
            break
    return wrapped
