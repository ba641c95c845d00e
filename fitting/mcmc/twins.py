"""Participants whose posterior has two modes, and how the sampler visits both.

NUTS seldom crosses the valley between two modes. So such a participant enters the density twice,
once in the coordinates of each mode, with one z for both (a Warp-U transformation; Wang, Jones &
Meng 2022). A logistic function across the valley shares the posterior out between the twins, and
their densities add. Both modes then lie at z = 0, and each draw picks a twin by its share.
"""

from dataclasses import dataclass

import numpy as np

from choicegym.fitting.em.sites import Sites, times
from choicegym.fitting.modes import Modes, Surface
from choicegym.support.arrays import Floats, Ints

LEAST_VALLEY_DEPTH = 0.5
STEEPEST = 16.0


@dataclass(frozen=True)
class Twins:
    """`divide @ (effects, 1)` is the log-odds that effects belong to the `other` mode."""

    units: Ints
    best: Sites
    other: Sites
    divide: Floats


def find_twins(surface: Surface, best: Modes, other: Modes) -> Twins:
    units = np.flatnonzero((best.position != other.position).any(axis=1))
    along = np.linspace(0, 1, 16)
    gap = other.position - best.position
    heights = surface.heights(units, best.position[units, None] + along[:, None] * gap[units, None])
    deep = heights.min(axis=1) < other.height[units] - LEAST_VALLEY_DEPTH
    units, valley = units[deep], along[heights.argmin(axis=1)[deep], None]
    best, other, gap, origins = best[units], other[units], gap[units], surface.origins[units]

    normal = times(np.linalg.inv((best.covariance + other.covariance) / 2), gap)
    normal /= np.maximum(1, (normal * gap).sum(axis=1, keepdims=True) / STEEPEST)
    slope = normal @ np.linalg.inv(surface.factor)
    floor = origins + (best.position + valley * gap) @ surface.factor.T
    return Twins(
        units,
        Sites.behind(origins, surface.factor, best.position, best.covariance),
        Sites.behind(origins, surface.factor, other.position, other.covariance),
        np.column_stack([slope, -(slope * floor).sum(axis=1)]),
    )
