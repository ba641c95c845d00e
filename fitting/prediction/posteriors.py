"""New people under a fitted population: their evidence, and weighted draws of their effects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtri

from choicegym.fitting.em.importance import integrate, random_shifts
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.estimate import Estimate
from choicegym.fitting.guessers import standard_terms
from choicegym.fitting.hyperparameters import widened_coefficients
from choicegym.fitting.likelihood.problem import Problem, for_each_row
from choicegym.fitting.modes import Surface
from choicegym.fitting.results.fitted_population import point_population
from choicegym.support.arrays import Floats, Ints

STARTS = 3
# Someone whose evidence is still less sure than this gets the next number of replicates.
ERROR, REPLICATES = 0.01, (8, 64, 256)
# Stand-ins are found under a prior that is at least this share of the typical spread wide.
LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class Prior:
    """By unit, effects = origins + factors @ v, with v ~ Normal(0, I)."""

    origins: Floats
    factors: Floats
    guessing: Floats | None = None

    @staticmethod
    def of(problem: Problem, fitted: Problem, estimate: Estimate) -> "Prior":
        """The fitted population; for MCMC, its posterior mean."""
        population, point = (
            estimate.population or estimate.population_draws,
            point_population(estimate),
        )
        assert population is not None and point is not None
        coefficients, root = point
        factors = for_each_row(np.linalg.qr(root)[1].T, len(problem.units))
        if (widening := _mean(population.widening)) is not None:
            widened = widened_coefficients(problem.effects)
            terms = standard_terms(problem.between[:, widened], fitted.between[:, widened])
            factors *= np.exp((terms * widening) @ problem.membership[widened])[:, :, None]
        return Prior(problem.means(coefficients), factors, _mean(population.guessing))


def _mean(draws: Floats | None) -> Floats | None:
    return None if draws is None else draws.reshape(-1, draws.shape[-1]).mean(axis=0)


def find_sites(problem: Problem, prior: Prior, rng: np.random.Generator) -> tuple[Sites, Sites]:
    """Normal stand-ins for each unit's likelihood, and for its other mode."""
    covariance = (prior.factors @ prior.factors.swapaxes(1, 2)).mean(axis=0)
    factor = np.linalg.cholesky(covariance + np.diag((LEAST_SPREAD * problem.effect_scales) ** 2))
    surface = Surface(problem, prior.origins, factor)
    best, other = (
        Sites.behind(prior.origins, factor, mode.position, mode.covariance)
        for mode in surface.search(surface.starts(STARTS, rng), tolerance=5e-2)
    )
    # A skewed posterior is matched better by its moments than by the curvature at its mode.
    shifts = random_shifts(rng, len(problem.units), 1, problem.size)
    found = integrate(problem, problem.units, prior.origins, factor, (best, other), shifts)
    sure = (found.effective_size > 10 * problem.size)[:, None]
    mean, spread = best.posterior(prior.origins, factor)
    mean, spread = (
        np.where(sure, found.mean, mean),
        np.where(sure[..., None], found.covariance, spread),
    )
    return Sites.behind(prior.origins, factor, mean, spread), other


def log_evidence(problem: Problem, prior: Prior, rng: np.random.Generator) -> Floats:
    """Each unit's, if they try."""
    if not prior.factors.any():
        return problem.at(prior.origins)
    sites, units = find_sites(problem, prior, rng), problem.units
    evidence = np.empty(len(units))
    for replicates in REPLICATES:
        shifts = random_shifts(rng, len(units), replicates, problem.size)
        found = integrate(problem, units, prior.origins[units], prior.factors[units], sites, shifts)
        evidence[units] = found.log_evidence
        if not len(units := units[found.error > ERROR]):
            break
    return np.where(problem.scored > 0, evidence, 0.0)


def weighted_draws(
    prior: Prior, units: Ints, stand_ins: list[Sites], count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Effects [row, draw, effect], and the log weights that make them draws from the prior.

    An equal share comes from the posterior under each stand-in. Where they come from changes only
    the Monte Carlo error of what is averaged over them.
    """
    from scipy.stats import qmc

    origins, factors = prior.origins[units], prior.factors[units]
    size, each = origins.shape[1], count // len(stand_ins)
    points = qmc.Sobol(size, seed=rng).random(each)
    normals, draws = [], []
    for sites in stand_ins:
        mean, covariance = sites[units].posterior(origins, factors)
        root = np.linalg.cholesky(covariance)
        shifted = (points + rng.random((len(units), 1, size))) % 1
        draws.append(mean[:, None] + ndtri(shifted.clip(1e-9, 1 - 1e-9)) @ root.swapaxes(1, 2))
        normals.append((mean, root))
    v = np.concatenate(draws, axis=1)

    def log_density(mean: Floats, root: Floats) -> Floats:
        z = (v - mean[:, None]) @ np.linalg.inv(root).swapaxes(1, 2)
        return np.asarray(-np.einsum("rde,rde->rd", z, z) / 2 - np.linalg.slogdet(root)[1][:, None])

    proposal = logsumexp([log_density(*normal) for normal in normals], axis=0)
    weights = -np.einsum("rde,rde->rd", v, v) / 2 - proposal
    return origins[:, None] + v @ factors.swapaxes(1, 2), weights


def tempered(sites: Sites, power: float) -> Sites:
    """The stand-in for that share of the choices."""
    return Sites(power * sites.pull, power * sites.precision)
