"""Profile intervals: how far each effect can go, with the others refitted, at little loss of fit.

Curvature at the maximum misleads wherever the likelihood is flat, ends at a bound or jumps.
Positions are in the standard units of `modes.Surface`.
"""

import itertools
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from choicegym.fitting.hyperparameters import INTERVAL
from choicegym.fitting.jumps import hop
from choicegym.fitting.modes import Modes, Surface, with_eigenvalues
from choicegym.support.arrays import Floats, Ints

ALLOWED_LOSS = float(chdtri(1, 1 - INTERVAL)) / 2
# Within this share of the crossing, the rest of the way is taken to be straight.
CLOSE = 0.1
CLIMB_TOLERANCE = 0.05
MOST_STEPS = 30


def profile_ends(
    surface: Surface, best: Modes, others: Floats, jumps: bool, rng: np.random.Generator
) -> Floats:
    """[unit, side, effect]: the least and greatest values; infinite where a bound is as good.

    `others` is [unit, point, effect]: more places that may fit well, such as other modes.
    """
    count, size = best.position.shape
    known = np.concatenate([best.position[:, None], others, _corners(surface, best.position)], 1)
    floors = best.height - ALLOWED_LOSS
    heights = surface.heights(surface.likelihood.units, known)
    # One row for each unit, side and effect, which starts from the farthest good point known.
    directions = np.vstack([-np.eye(size), np.eye(size)])
    reach = np.where(heights[..., None] >= floors[:, None, None], known @ directions.T, -np.inf)
    units, picks = np.repeat(np.arange(count), 2 * size), reach.argmax(axis=1).ravel()
    starts, outward = known[units, picks], np.tile(directions, (count, 1))
    if jumps:

        def how_far(rows: Ints, points: Floats, heights: Floats) -> Floats:
            distances = np.einsum("rpe,re->rp", points, outward[rows])
            return np.where(heights >= floors[units[rows], None], distances, -np.inf)

        reached = hop(surface, units, starts, rng, how_far)[1]
    else:
        reached = _walk_out(surface, best, units, starts, heights[units, picks], outward)
        # A walk follows one ridge. Where it met a bound there may be another, so look for one
        # just past each of that unit's other ends, from typical values.
        past = outward * (reached[:, None] + 0.1)
        bounded = (surface.inside(past) != past).any(axis=1)
        rows = np.flatnonzero(~bounded & np.isin(units, units[bounded]))
        found = surface.climb(units[rows], past[rows], CLIMB_TOLERANCE, 20, outward[rows] != 0)
        good = np.flatnonzero(found.height > floors[units[rows]])
        rows, found = rows[good], found[good]
        reached[rows] = _walk_out(
            surface, best, units[rows], found.position, found.height, outward[rows]
        )
    ends = reached.reshape(count, 2, size)
    if surface.bounds is not None:
        low, high = surface.bounds
        ends[ends >= np.array([-low, high]) - 1e-9] = np.inf
    return np.asarray(ends * np.array([[-1], [1]]))


def _corners(surface: Surface, positions: Floats) -> Floats:
    """[unit, point, effect]: one or two effects at a bound, where one may make the other idle."""
    size = positions.shape[1]
    if surface.bounds is None:
        return np.empty((len(positions), 0, size))
    ends = [(place, side[place]) for place in range(size) for side in surface.bounds]
    pairs = list(itertools.combinations_with_replacement(ends, 2))
    corners = np.repeat(positions[:, None], len(pairs), axis=1)
    for number, pair in enumerate(pairs):
        for place, value in pair:
            corners[:, number, place] = value
    return corners


def _walk_out(
    surface: Surface, best: Modes, units: Ints, starts: Floats, heights: Floats, outward: Floats
) -> Floats:
    """By row: how far along `outward` the profile has lost ALLOWED_LOSS.

    The root of the loss is nearly linear in the distance, so secants find its crossing of 1.
    """
    assert surface.bounds is not None
    held, (low, high) = outward != 0, surface.bounds
    limit = np.maximum(outward @ low, outward @ high)
    # The others may pass their bounds, which would else cut short a ridge that has no end.
    surface = replace(surface, bounds=(2 * low, 2 * high))

    def loss(rows: Ints, heights: Floats) -> Floats:
        return np.asarray(np.sqrt((best.height[units[rows]] - heights).clip(0) / ALLOWED_LOSS))

    def ridge(precision: Floats, rows: Ints) -> Floats:
        """Where the other effects go for each step outward."""
        free = ~held[rows]
        among = precision * (free[:, :, None] & free[:, None, :])
        pull = np.einsum("rij,rj->ri", precision, outward[rows]) * free
        inverse = with_eigenvalues(among, lambda x: 1 / np.maximum(abs(x), 0.05))
        return np.asarray(outward[rows] - np.einsum("rij,rj->ri", inverse, pull).clip(-4, 4) * free)

    every = np.arange(len(units))
    inner, inner_loss = starts.copy(), loss(every, heights)
    near, far = (inner * outward).sum(axis=1), np.full(len(units), np.inf)
    far_loss, heading = np.full(len(units), np.inf), ridge(best.precision[units], every)
    bend = np.einsum("ri,rij,rj->r", heading, best.precision[units], heading)
    step = np.sqrt(2 * ALLOWED_LOSS / np.maximum(bend, 2 * ALLOWED_LOSS))
    active = every[near < limit]
    for _ in range(MOST_STEPS):
        if not len(active):
            break
        rows, tried = active, np.minimum(near[active] + step[active], limit[active])
        guess = inner[rows] + heading[rows] * (tried - near[rows])[:, None]
        found = surface.climb(units[rows], guess, CLIMB_TOLERANCE, 20, held=held[rows])
        lost = loss(rows, found.height)
        within = lost < 1
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = (lost - inner_loss[rows]) / (tried - near[rows])
            onward = np.where(slope > 0, (1 - lost) / slope, np.inf)
        close = (abs(lost - 1) < CLOSE) & (abs(onward) < 0.2 * (tried - near[rows]))
        step[rows] = np.clip(onward, 0.02 * step[rows], 3 * step[rows])
        good, bad = rows[within], rows[~within]
        inner[good], inner_loss[good] = found.position[within], lost[within]
        near[good], heading[good] = tried[within], ridge(found.precision[within], good)
        far[bad], far_loss[bad] = tried[~within], lost[~within]
        fenced = rows[np.isfinite(far[rows])]
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (1 - inner_loss[fenced]) / (far_loss[fenced] - inner_loss[fenced])
        step[fenced] = (far - near)[fenced] * np.nan_to_num(share).clip(0.05, 0.98)
        near[rows[close]] = (tried + onward)[close]
        active = rows[~(close | (near >= limit)[rows] | (far - near < 2e-3)[rows])]
    return np.asarray(near)
