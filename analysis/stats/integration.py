"""Integrals of a peaked density in a few dimensions, by randomised quasi-Monte Carlo.

Along each axis the proposal is a histogram of the density's own profile, which follows skew and
long tails. A normal copula joins the axes, and pilot rounds fit it to their correlations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import logsumexp, ndtr, softmax
from scipy.stats import qmc

from choicegym.support.arrays import Floats

LogDensity: TypeAlias = Callable[[Floats], Floats]
"""From [point, axis] to [point]."""

REPLICATES = 8
BATCH = 1024
PILOT_ROUNDS = 3
MOST_SWEEPS = 50
# Batches are added until an integral's relative standard error is under the target.
TARGET_ERROR, MOST_BATCHES = 0.005, 32

# Made for the log of a variance over its prior's scale, which has a long upper tail.
_EDGES = np.r_[np.arange(-60, 80) / 10, np.arange(8, 40, 0.5)]


class SobolNormals:
    """Batches of standard normal points, made once and shared by every integral."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        pilot, *self._sequences = (
            qmc.MultivariateNormalQMC(np.zeros(dimensions), seed=rng) for _ in range(REPLICATES + 1)
        )
        self.pilot = pilot.random(BATCH)
        self._batches: list[Floats] = []

    def batch(self, number: int) -> Floats:
        """[replicate, draw, axis]. Each batch carries on the sequences of the one before."""
        while len(self._batches) <= number:
            self._batches.append(np.array([s.random(BATCH) for s in self._sequences]))
        return self._batches[number]


@dataclass(frozen=True)
class Sample:
    """Weighted draws: `points` is [replicate, draw, axis]."""

    points: Floats
    log_weights: Floats

    @property
    def log_integrals(self) -> Floats:
        """Each replicate's own estimate."""
        return np.asarray(logsumexp(self.log_weights, axis=1) - np.log(self.points.shape[1]))

    @property
    def relative_error(self) -> float:
        return float(softmax(self.log_integrals).std(ddof=1) * np.sqrt(REPLICATES))

    def resample(self, count: int, rng: np.random.Generator) -> Floats:
        """[draw, axis]: unweighted draws from the density."""
        points = self.points.reshape(-1, self.points.shape[2])
        return rng.choice(points, count, p=softmax(self.log_weights.ravel()))


@dataclass(frozen=True)
class _Histogram:
    edges: Floats
    mass: Floats

    def quantiles(self, shares: Floats) -> tuple[Floats, Floats]:
        """The points, and the log density at each."""
        below = self.mass.cumsum() - self.mass
        shares = shares.clip(1e-14, 1 - 1e-14)
        bins = np.searchsorted(below, shares, side="right") - 1
        density = self.mass[bins] / np.diff(self.edges)[bins]
        return self.edges[bins] + (shares - below[bins]) / density, np.log(density)


def _profile(log_density: LogDensity, centre: Floats, axis: int, narrowest: float) -> _Histogram:
    edges = _EDGES
    if narrowest < 0.2:
        edges = np.union1d(edges, centre[axis] + narrowest * np.linspace(-10, 10, 41))
    line = np.tile(centre, (len(edges) - 1, 1))
    line[:, axis] = (edges[1:] + edges[:-1]) / 2
    # Flattened a little, so that the proposal's tails are the heavier.
    mass = softmax(0.85 * log_density(line) + np.log(np.diff(edges))) + 1e-13
    return _Histogram(edges, mass / mass.sum())


def _profiles(log_density: LogDensity, start: Floats, narrowest: float) -> list[_Histogram]:
    """Along each axis, through the medians of the others. The last axes move first."""
    centre, found = start.copy(), {}
    for _ in range(MOST_SWEEPS):
        before = centre.copy()
        for axis in reversed(range(len(centre))):
            found[axis] = _profile(log_density, centre, axis, narrowest)
            centre[axis] = found[axis].quantiles(np.array([0.5]))[0][0]
        if np.abs(centre - before).max() < narrowest / 4:
            break
    return [found[axis] for axis in range(len(centre))]


def integrate(
    log_density: LogDensity, start: Floats, narrowest: float, normals: SobolNormals
) -> Sample:
    """`start` is near the peak on the first axes, and `narrowest` about the least SD on any."""
    profiles = _profiles(log_density, start, narrowest)
    mean, spreads, axes = np.zeros(len(start)), np.ones(len(start)), np.eye(len(start))

    def draw(standard: Floats) -> tuple[Floats, Floats, Floats]:
        standard = standard[:, : len(start)]
        scores = mean + standard @ (axes * spreads) @ axes.T
        drawn = [p.quantiles(ndtr(z)) for p, z in zip(profiles, scores.T, strict=True)]
        points = np.column_stack([values for values, _ in drawn])
        copula = (scores**2 - standard**2).sum(axis=1) / 2 - np.log(spreads).sum()
        return scores, points, log_density(points) - copula - sum(log for _, log in drawn)

    for _ in range(PILOT_ROUNDS):
        scores, _, log_weights = draw(normals.pilot)
        weights = softmax(log_weights)
        mean = weights @ scores
        variances, axes = np.linalg.eigh((scores - mean).T * weights @ (scores - mean))
        # Never narrower than the profiles, whose tails are known to be heavy enough.
        spreads = np.sqrt(np.maximum(1.1 * variances, 1))
    points, log_weights = np.empty((REPLICATES, 0, len(start))), np.empty((REPLICATES, 0))
    for number in range(MOST_BATCHES):
        _, more, their_weights = zip(*map(draw, normals.batch(number)), strict=True)
        points, log_weights = np.hstack([points, more]), np.hstack([log_weights, their_weights])
        if (sample := Sample(points, log_weights)).relative_error < TARGET_ERROR:
            break
    return sample
