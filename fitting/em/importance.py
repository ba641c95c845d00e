"""Integrates participants' effects out, by importance sampling on randomly shifted lattices."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from choicegym.agents.compiler.lanes import WIDTH
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood import loops
from choicegym.fitting.likelihood.problem import Likelihood, for_each_row
from choicegym.support.arrays import Floats, Ints
from choicegym.support.threads import in_pieces

POINTS = 512
# The proposal's eighths: a normal match to the posterior, a wider one, the other mode, the prior.
EIGHTHS = (4, 2, 1, 1)
TURN = 2 ** (loops.QUANTILE_BITS + 1)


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
) -> Integrals:
    """Integrate over effects = origins + factor @ v, with v ~ Normal(0, I), for each row.

    `sites` are by unit: the whole likelihood's stand-in, and its other mode's. `shifts` come from
    `random_shifts`, and set the number of replicates of `points` points.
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

    def work(piece: slice) -> None:
        inputs = (array[piece] for array in (units, origins, factors, means, roots))
        outputs = (array[piece] for array in (shifts, evidence, moments, kept))
        loops.importance_sample(
            likelihood.data, *inputs, component_of, lattice, _quantiles(), *outputs
        )

    in_pieces(work, rows, rows * replicates * points * likelihood.seconds_a_point)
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
