"""The look that every figure shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.style

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P")
INK = "#1f2933"
GREY = "#7b8794"
SHADE = "#e4e7eb"

FONT_SIZE = 10
TICK_SIZE = 9

_SETTINGS = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # users' labels stay text
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # a fixed place spares matplotlib a slow search
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.fontsize": TICK_SIZE,
    "legend.frameon": False,
    "lines.markersize": 5.5,
}

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def styled(plot: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run `plot` in the shared style, and leave the user's settings as they were."""

    @wraps(plot)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # The user's typeface stays, since labels may be in a script that the default one lacks.
        typeface = {"font.family": matplotlib.rcParams["font.family"]}
        with matplotlib.style.context(_SETTINGS | typeface, after_reset=True):
            return plot(*args, **kwargs)

    return run


def colour(series: int) -> str:
    return COLOURS[series % len(COLOURS)]


def look(series: int) -> dict[str, Any]:
    """A colour and a marker, so that series also differ in greyscale."""
    return {"color": colour(series), "marker": MARKERS[series % len(MARKERS)]}
