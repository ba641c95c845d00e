"""Integrates participants' effects out, by importance sampling on randomly shifted lattices."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood import loops
from choicegym.fitting.likelihood.problem import Likelihood, for_each_row
from choicegym.support.arrays import Floats, Ints
from choicegym.support.threads import in_pieces

POINTS = 512
# The proposal's eighths: a normal match to the posterior, a wider one, the other mode, the prior.
EIGHTHS = (4, 2, 1, 1)
TURN = 2 ** (loops.QUANTILE_BITS + 1)
# Points serve again while each of their proposal's components is within this Kullback-Leibler
# divergence of the one that would now be used.
MOST_DIVERGENCES = (0.05, 0.05, 0.5, 0.5)
# Points whose effective number was last above this share may be so many times as far.
EFFICIENT, LENIENCY = 0.55, 4.0
MOST_KEPT_NUMBERS = 2**25
MOST_NEW_SHIFTS = 3
SECONDS_TO_REUSE = 5e-9


@dataclass(frozen=True)
class Integrals:
    """By row: each replicate's log evidence; then the posterior of v, and draws from it."""

    replicates: Floats
    mean: Floats
    covariance: Floats
    effective_size: Floats
    draws: Floats

    @property
    def log_evidence(self) -> Floats:
        return log_mean_exp(self.replicates)

    @property
    def error(self) -> Floats:
        """The Monte Carlo standard error of the log evidence."""
        ratios = np.exp(self.replicates - self.log_evidence[:, None])
        return np.asarray(ratios.std(axis=1, ddof=1) / np.sqrt(ratios.shape[1]))


class Sample:
    """Points kept from one integral to the next, for as many units as memory allows.

    A likelihood does not depend on the population. So while EM moves the population little, the
    same points serve with new weights, and no trial is scored again.
    """

    def __init__(self, units: int, replicates: int, size: int, rng: np.random.Generator) -> None:
        self.replicates, self._rng = replicates, rng
        rows = min(units, MOST_KEPT_NUMBERS // max(1, replicates * POINTS * (size + 1)))
        shape = (rows, replicates, POINTS // WIDTH, size + 1)
        self.points: Floats = workspace(int(np.prod(shape))).reshape(*shape, WIDTH)
        self._drawn: tuple[Floats, Floats, Floats, Floats] | None = None
        self._shifts = random_shifts(rng, units, replicates, size)
        self._streak = np.where(np.arange(units) < rows, 0, MOST_NEW_SHIFTS)
        self._repeated, self._barred, self.efficient = np.zeros((3, units), bool)

    def shifts(self, replicates: int) -> Ints:
        """For the next integral. Units keep theirs if they are drawn again and again, since EM
        settles only where the iteration is deterministic."""
        units, own, size = self._shifts.shape
        shifts = random_shifts(self._rng, units, max(replicates, own), size)
        repeating = self._streak >= MOST_NEW_SHIFTS
        shifts[repeating, :own] = self._shifts[repeating]
        self._shifts = shifts[:, :own]
        return shifts

    def stop_repeating(self) -> None:
        """Points from the shifts that their proposal was fitted to would understate an evidence."""
        self._barred, self._streak[:] = self._repeated.copy(), 0

    def renewed(
        self, origins: Floats, factor: Floats, means: Floats, roots: Floats
    ) -> loops.Earlier:
        """Those still of use under this prior and proposal. The caller draws the others again."""
        earlier = loops.Earlier.none(*origins.shape)._replace(points=self.points)
        usable = earlier.usable
        if self._drawn is not None and _is_invertible(factor):
            old_origins, old_factor, old_means, old_roots = self._drawn
            inverse = np.tril(np.linalg.inv(factor))
            moves, change = (old_origins - origins) @ inverse.T, inverse @ old_factor
            old_means, old_roots = moves[:, None] + old_means @ change.T, change @ old_roots
            far = (_divergence(means, roots, old_means, old_roots) / MOST_DIVERGENCES).max(axis=1)
            near = far < np.where(self.efficient, LENIENCY, 1)
            usable[: len(self.points)] = (near & ~self._barred)[: len(self.points)]
            means = np.where(usable[:, None, None], old_means, means)
            roots = np.where(usable[:, None, None, None], old_roots, roots)
            earlier = earlier._replace(moves=moves, change=change)
        self._drawn = (origins, factor, means, roots) if _is_invertible(factor) else None
        self._repeated = np.where(usable, self._repeated, self._streak >= MOST_NEW_SHIFTS)
        self._streak = np.where(usable, 0, self._streak + 1)
        return earlier


def _is_invertible(factor: Floats) -> bool:
    """Without the loss of many digits. An SD may be 0, and rows may have their own factors."""
    return factor.ndim == 2 and bool((abs(factor.diagonal()) > 1e-6 * abs(factor).max(1)).all())


def _divergence(means: Floats, roots: Floats, old_means: Floats, old_roots: Floats) -> Floats:
    """Of old normal distributions from new ones, each given by a triangular root."""
    size = means.shape[-1]
    standard = np.concatenate([roots, (means - old_means)[..., None]], axis=-1)
    for i in range(size):
        standard[..., i, :] /= old_roots[..., i, i, None]
        standard[..., i + 1 :, :] -= old_roots[..., i + 1 :, i, None] * standard[..., i, None, :]
    ratios = abs(standard.diagonal(axis1=-2, axis2=-1))
    return np.asarray(((standard**2).sum(axis=(-2, -1)) - size) / 2 - np.log(ratios).sum(axis=-1))


def log_mean_exp(values: Floats) -> Floats:
    return np.asarray(np.logaddexp.reduce(values, axis=-1) - np.log(values.shape[-1]))


def integrate(
    likelihood: Likelihood,
    units: Ints,
    origins: Floats,
    factor: Floats,
    sites: tuple[Sites, Sites],
    shifts: Ints,
    *,
    points: int = POINTS,
    keep: int = 0,
    sample: Sample | None = None,
) -> Integrals:
    """Integrate over effects = origins + factor @ v, with v ~ Normal(0, I), for each row.

    `sites` are by unit: the whole likelihood's stand-in, and its other mode's. `shifts` come from
    `random_shifts`, and set the number of replicates of `points` points. A `sample` of these rows
    stands in for the first replicates where it can.
    """
    rows, replicates, size = shifts.shape
    origins, factors = np.array(origins, order="C"), for_each_row(factor, rows)
    means, roots = np.zeros((rows, 4, size)), np.empty((rows, 4, size, size))
    for component, site in zip((0, 2), sites, strict=True):
        means[:, component], covariance = site[units].posterior(origins, factor)
        roots[:, component] = np.linalg.cholesky(covariance)
    means[:, 1], roots[:, 1] = means[:, 0], roots[:, 0] * (1 + 1 / np.sqrt(size))
    roots[:, 2] *= 1 + 0.3 / np.sqrt(size)
    roots[:, 3] = np.eye(size)

    component_of, lattice = _lattice(points, size)
    evidence, moments = np.empty((rows, replicates)), np.empty((rows, size + 1, size + 1))
    kept = np.full((rows, keep, size), np.nan, np.float32)

    earlier = (
        sample.renewed(origins, factor, means, roots) if sample else loops.Earlier.none(rows, size)
    )

    def work(piece: slice) -> None:
        inputs = (array[piece] for array in (units, origins, factors, means, roots))
        outputs = (array[piece] for array in (shifts, evidence, moments, kept))
        mine = earlier.rows(piece)
        loops.importance_sample(
            likelihood.data, *inputs, component_of, lattice, _quantiles(), mine, *outputs
        )

    reused = earlier.usable.sum() * earlier.points.shape[1]
    seconds = (rows * replicates - reused) * likelihood.seconds_a_point + reused * SECONDS_TO_REUSE
    in_pieces(work, rows, points * seconds)
    if sample:
        sample.efficient = moments[:, size, size] > EFFICIENT * replicates * points
    mean = moments[:, :size, size]
    covariance = moments[:, :size, :size] - mean[:, :, None] * mean[:, None, :]
    return Integrals(evidence, mean, covariance, moments[:, size, size], kept)


def random_shifts(rng: np.random.Generator, rows: int, replicates: int, size: int) -> Ints:
    return rng.integers(TURN, size=(rows, replicates, size), dtype=np.int32)


@cache
def _quantiles() -> Floats:
    count = TURN // 2
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


@cache
def _lattice(points: int, size: int) -> tuple[Ints, Ints]:
    """Each group's component, and the points [group, axis, lane] as parts of a TURN."""
    counts = [points * eighths // 8 for eighths in EIGHTHS]
    parts = [np.outer(np.arange(n), _generator(n, size)) % n * (TURN // n) for n in counts]
    lattice = np.vstack(parts).reshape(-1, WIDTH, size).swapaxes(1, 2)
    component_of = np.repeat(np.arange(len(counts)), np.array(counts) // WIDTH)
    return component_of, np.ascontiguousarray(lattice, dtype=np.int32)


def _generator(count: int, size: int) -> list[int]:
    """A rank-1 lattice, built one axis at a time to least worst-case error (Sloan et al. 2002)."""
    candidates = np.arange(1, count // 2, 2)
    x = np.outer(candidates, np.arange(count)) % count / count
    penalties = 1 + 2 * np.pi**2 * (x * x - x + 1 / 6) / (2 * size)
    so_far, generator = np.ones(count), []
    for _ in range(size):
        best = int(np.round((penalties * so_far).mean(axis=1), 10).argmin())
        generator.append(int(candidates[best]))
        so_far = so_far * penalties[best]
    return generator
