"""Each participant's most probable effects, by Newton's method on many participants at once.

Everything here is in standard units v: effects = origins + factor @ v, with v ~ Normal(0, I).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.support.arrays import Bools, Floats, Ints

DIFFERENCE = 0.01
LONGEST_STEP = 2.0
STEP_SHARES = 2.0 ** (1 - np.array([0, 0.5, 1, 1.5, *range(2, 14)]))
CANDIDATES = 128
# A posterior that looks flatter than this share of the prior is taken to be that flat.
LEAST_PRECISION = 0.25


@dataclass(frozen=True)
class Modes:
    """By row: the mode, the log-posterior there, and the negative Hessian of it."""

    position: Floats
    height: Floats
    precision: Floats
    converged: Bools

    def __getitem__(self, rows: Ints) -> "Modes":
        return Modes(*(values[rows] for values in vars(self).values()))

    @property
    def covariance(self) -> Floats:
        """Laplace's approximation to the posterior, where there is a prior."""
        return with_eigenvalues(self.precision, lambda x: 1 / np.maximum(x, LEAST_PRECISION))


def with_eigenvalues(matrices: Floats, change: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * change(values)[..., None, :]) @ vectors.swapaxes(-1, -2))


@cache
def _stencil(size: int) -> tuple[Floats, Floats, Floats]:
    """Points for central differences, and their weights in the gradient and the Hessian."""
    unit = np.eye(size)
    pairs = list(itertools.combinations(range(size), 2))
    forward = np.vstack([unit, *(unit[i] + unit[j] for i, j in pairs)])
    bends = np.zeros((len(forward), size, size))
    bends[range(size), range(size), range(size)] = 1
    for place, (i, j) in enumerate(pairs, size):
        bends[[place, i, j], i, j] = bends[[place, i, j], j, i] = 0.5, -0.5, -0.5
    slopes = np.eye(len(forward), size) / 2
    return (
        DIFFERENCE * np.vstack([np.zeros(size), forward, -forward]),
        np.vstack([np.zeros(size), slopes, -slopes]) / DIFFERENCE,
        np.vstack([-2 * bends.sum(axis=0, keepdims=True), bends, bends]).reshape(-1, size * size)
        / DIFFERENCE**2,
    )


@dataclass(frozen=True)
class Surface:
    """Each unit's log-posterior. With `bounds` on v there is no prior, only those bounds."""

    likelihood: Likelihood
    origins: Floats
    factor: Floats
    bounds: tuple[Floats, Floats] | None = None
    advance: Callable[[int], None] | None = None

    @property
    def prior_weight(self) -> float:
        return float(self.bounds is None)

    def heights(self, units: Ints, points: Floats) -> Floats:
        values = self.likelihood.around(units, self.origins[units], self.factor, points)
        values -= self.prior_weight / 2 * np.einsum("...i,...i", points, points)
        return np.fmax(values, -np.inf)

    def inside(self, points: Floats) -> Floats:
        return points if self.bounds is None else np.clip(points, *self.bounds)

    def climb(
        self,
        units: Ints,
        starts: Floats,
        tolerance: float,
        most_steps: int = 60,
        held: Bools | None = None,
    ) -> Modes:
        """`held` is [row, effect]: those that stay at their start. It is for use with `bounds`."""
        size = self.likelihood.size
        points, slope_weights, bend_weights = _stencil(size)
        position, height = self.inside(starts).copy(), np.empty(len(units))
        precision = np.empty((len(units), size, size))
        prior = self.prior_weight
        active = np.arange(len(units))
        for _ in range(most_steps):
            here, who = position[active], units[active]
            centres = self.origins[who] + here @ self.factor.T
            values = self.likelihood.around(who, centres, self.factor, points)
            height[active] = values[:, 0] - prior / 2 * (here**2).sum(axis=1)
            values = np.nan_to_num(values - values[:, :1], posinf=0, neginf=0)
            slope = values @ slope_weights - prior * here
            bend = prior * np.eye(size) - (values @ bend_weights).reshape(-1, size, size)
            precision[active] = bend
            if self.bounds is not None:
                low, high = self.bounds
                loose = ~((here <= low) & (slope < 0) | (here >= high) & (slope > 0))
                loose &= True if held is None else ~held[active]
                slope, bend = slope * loose, bend * (loose[:, :, None] & loose[:, None, :])
            # Curvature by its size alone, so that a step climbs from a saddle too.
            inverse = with_eigenvalues(bend, lambda x: 1 / np.maximum(abs(x), max(prior / 2, 1e-6)))
            step = np.einsum("rij,rj->ri", inverse, slope)
            step *= True if held is None else ~held[active]
            step /= np.maximum(1, abs(step).max(axis=1, keepdims=True) / LONGEST_STEP)
            tried = self.inside(here[:, None] + STEP_SHARES[:, None] * step[:, None])
            heights = self.heights(who, tried)
            rows, best = np.arange(len(active)), heights.argmax(axis=1)
            with np.errstate(invalid="ignore"):
                gain = heights[rows, best] - height[active]
            position[active[gain > 0]] = tried[rows, best][gain > 0]
            height[active] = np.fmax(height[active], heights[rows, best])
            active = active[gain > tolerance]
            if self.advance:
                self.advance(1)
            if not len(active):
                break
        converged = np.isfinite(height)
        converged[active] = False
        return Modes(position, height, precision, converged)

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        """[unit, start, effect]: the best of some prior draws, each far from those before it."""
        units = self.likelihood.units
        candidates = self.inside(1.2 * rng.standard_normal((CANDIDATES, self.likelihood.size)))
        heights = self.heights(units, candidates)
        distances = np.linalg.norm(candidates[:, None] - candidates, axis=2)
        near = distances <= np.quantile(distances, 1 / max(count, 2), axis=1, keepdims=True)
        chosen = []
        for _ in range(count):
            chosen.append(heights.argmax(axis=1))
            heights[near[chosen[-1]]] -= 1e12
        return np.asarray(candidates[np.column_stack(chosen)])

    def search(self, starts: Floats, tolerance: float, most_steps: int = 60) -> tuple[Modes, Modes]:
        """Each unit's best mode from `starts`, and its best other mode (else the best again)."""
        units, (_, count, size) = self.likelihood.units, starts.shape
        modes = self.climb(np.repeat(units, count), starts.reshape(-1, size), tolerance, most_steps)
        heights = modes.height.reshape(len(units), count)
        best_rows = units * count + heights.argmax(axis=1)
        best = modes[best_rows]
        apart = modes.position.reshape(starts.shape) - best.position[:, None]
        distinct = np.einsum("usi,uij,usj->us", apart, best.precision, apart) > 2
        others = np.where(distinct, heights, -np.inf)
        counts = others.max(axis=1) > best.height - 10
        return best, modes[np.where(counts, units * count + others.argmax(axis=1), best_rows)]
