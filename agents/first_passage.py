"""Exact draws of the time at which a Wiener process reaches one of two bounds."""

import numpy as np

from choicegym.support.arrays import Floats

# Under one passage in 1e19 takes longer than this.
LONGEST = 10.0
NEGLIGIBLE_EXPONENT = 40.0


def draw_passage_times(distance: Floats, pull: Floats, rng: np.random.Generator) -> Floats:
    """Times to reach a bound `distance` away, given that it is reached first. Bounds are 1 apart.

    Given the bound, the time depends on the drift's size, `pull`, and not on its sign. So each try
    drifts towards that bound as if there were no other, and is kept with the probability that its
    path never touched the other one. At least `1 - distance` of tries are kept.
    """
    times, waiting = np.empty(len(distance)), np.arange(len(distance))
    while len(waiting):
        tried = _with_one_bound(distance[waiting], pull[waiting], rng)
        kept = rng.random(len(waiting)) < _never_touched(tried, distance[waiting])
        times[waiting[kept]] = tried[kept]
        waiting = waiting[~kept]
    return times


def _with_one_bound(distance: Floats, pull: Floats, rng: np.random.Generator) -> Floats:
    """Inverse Gaussian draws (Michael, Schucany & Haas 1976), in a form that allows no drift."""
    spread = rng.standard_normal(len(distance)) ** 2 / (2 * distance)
    speed = pull + spread + np.sqrt(spread * (spread + 2 * pull))
    slower = rng.random(len(distance)) * (speed + pull) > speed
    return np.asarray(distance / np.where(slower, pull * (pull / speed), speed))


def _never_touched(times: Floats, distance: Floats) -> Floats:
    """The density with two bounds over that with one, by the method of images."""
    share = (times < LONGEST).astype(float)
    rows, image = np.flatnonzero(share), 1
    while len(rows):
        u, w = times[rows], distance[rows]
        for k in (image, -image):
            share[rows] += (1 + 2 * k / w) * np.exp(-2 * k * (w + k) / u)
        rows, image = rows[2 * image * (image + 1) < NEGLIGIBLE_EXPONENT * u], image + 1
    return share
