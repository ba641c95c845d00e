"""Likelihoods that jump, as a greedy rule's does wherever two values change places.

Slopes say nothing about such a surface, so it is searched by trying points at every distance.
Positions are in the standard units of `modes.Surface`.
"""

from collections.abc import Callable

import numpy as np

from choicegym.fitting.modes import Surface
from choicegym.support.arrays import Bools, Floats, Ints

# A line is probed this far each way, at this many points, and then ever more closely.
PROBE_REACH, PROBE_POINTS, ZOOMS = 1.5, 32, 7
MOST_PROBED = 64
LEAST_JUMP = 0.02
TRIES = 128
SHORTEST_HOP, LONGEST_HOP = 1e-3, 3.0
# A search ends after this many rounds in a row without a gain.
PATIENCE = 12
MOST_ROUNDS = 400
LEAST_GAIN = 1e-3
ROWS_AT_ONCE = 2048


def jumping_effects(surface: Surface, positions: Floats) -> Bools:
    """[effect]: whether the surface jumps along it, near some unit's position.

    Zooming in on the least smooth place shrinks a bend or a kink to nothing, but not a jump.
    """
    size, every = surface.likelihood.size, surface.likelihood.units
    probed = every[:: -(-len(every) // MOST_PROBED)]
    units, axes = np.repeat(probed, size), np.tile(np.eye(size), (len(probed), 1))
    centres = surface.origins[units] + positions[units] @ surface.factor.T
    directions, reach = axes @ surface.factor.T, PROBE_REACH
    for _ in range(ZOOMS):
        offsets = np.linspace(-reach, reach, PROBE_POINTS)
        values = surface.likelihood.around(units, centres, directions[..., None], offsets[:, None])
        with np.errstate(invalid="ignore"):
            roughness = np.nan_to_num(abs(np.diff(values, 4)), posinf=0)
        centres = centres + directions * offsets[roughness.argmax(axis=1) + 2, None]
        reach = 2 * (offsets[1] - offsets[0])
    # A jump's largest fourth difference is three times its size.
    return np.asarray((roughness.max(axis=1) > 3 * LEAST_JUMP).reshape(-1, size).any(axis=0))


def hop(
    surface: Surface,
    units: Ints,
    starts: Floats,
    rng: np.random.Generator,
    merit: Callable[[Ints, Floats, Floats], Floats] = lambda rows, points, heights: heights,
) -> tuple[Floats, Floats, Bools]:
    """By row: the best point found by random hops, its merit, and whether the search settled.

    `merit(rows, points, heights)` is [row, point], and is the height unless given.
    """
    position, size = starts.copy(), surface.likelihood.size
    best, stale = np.full(len(units), -np.inf), np.zeros(len(units), int)
    for _ in range(MOST_ROUNDS):
        active = np.flatnonzero(stale < PATIENCE)
        if not len(active):
            break
        # Half of the hops move one effect, so that the others keep what they have gained.
        moved = np.eye(size)[rng.integers(size, size=TRIES)]
        moved[::2] = np.maximum(moved[::2], rng.random((TRIES // 2, size)) < 0.6)
        lengths = np.geomspace(SHORTEST_HOP, LONGEST_HOP, TRIES)[:, None]
        hops = moved * lengths * rng.standard_normal((TRIES, size))
        hops[0] = 0
        for rows in np.array_split(active, -(-len(active) // ROWS_AT_ONCE)):
            points = surface.inside(position[rows, None] + hops)
            merits = merit(rows, points, surface.heights(units[rows], points))
            picks = (np.arange(len(rows)), merits.argmax(axis=1))
            stale[rows] = np.where(merits[picks] > best[rows] + LEAST_GAIN, 0, stale[rows] + 1)
            position[rows], best[rows] = points[picks], merits[picks]
        if surface.advance:
            surface.advance(1)
    return position, best, stale >= PATIENCE
