"""Figures in one colour-blind-safe style. Each function returns a matplotlib `Figure`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from choicegym.analysis.plots.behaviour import conditions, curves, scatter, simple_slopes
    from choicegym.analysis.plots.draws import contrast, posteriors, traces
    from choicegym.analysis.plots.fits import comparison, individuals, intervals, predictive_checks

__all__ = [
    "comparison",
    "conditions",
    "contrast",
    "curves",
    "individuals",
    "intervals",
    "posteriors",
    "predictive_checks",
    "scatter",
    "simple_slopes",
    "traces",
]


def __getattr__(name: str) -> object:
    # matplotlib is slow to import, so it loads with the first plot.
    if name in __all__:
        for source in ("behaviour", "draws", "fits"):
            if plot := getattr(import_module(f"{__name__}.{source}"), name, None):
                return plot
    raise AttributeError(f"There is no plot {name!r}. The plots are {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
