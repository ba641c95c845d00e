"""The highest-density interval of some draws."""

import numpy as np

from choicegym.support.arrays import Floats


def shortest_interval(values: Floats, probability: float) -> tuple[float, float]:
    """The HDI as ArviZ finds it. Importing ArviZ takes longer than most fits."""
    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1, not {probability}.")
    ordered, span = np.sort(values), int(probability * len(values))
    start = int(np.argmin(ordered[span:] - ordered[: len(ordered) - span]))
    return ordered[start], ordered[start + span]
