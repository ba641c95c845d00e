"""The curvature of the evidence itself, which that of normal sites can overstate.

Near a bound a likelihood is flat on one side, so posteriors are skewed. A higher mean can then be
traded for a wider SD, and the mean is less sure than the sites say. By Louis's (1982) identity,
the information falls with the posterior variance of the slope that known effects would give. That
slope is quadratic in the effects, so its variance takes their third and fourth cumulants. Sites
have none, and they are taken from the draws.
"""

from dataclasses import replace

import numpy as np

from choicegym.fitting.em.population_step import SiteEvidence
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats

# Draws over all units, which is what the noise goes by; and the fewest from each.
DRAWS, FEWEST_DRAWS = 60_000, 200
UNITS_AT_ONCE = 16


def exact_covariance(evidence: SiteEvidence, population: Population, draws: Floats) -> Floats:
    """The inverse of the observed information. `draws` [unit, draw, effect] are the posteriors'."""
    packed, fitted = evidence.pack(population), evidence.fitted(population)
    # Unlike a site, a posterior may be wider than the prior.
    fitted = replace(fitted, weight=fitted.weight - fitted.pushed, pushed=0 * fitted.pushed)
    information = evidence.evaluate(packed, fitted)[2] - _lost_to_skew(evidence, population, draws)
    root = np.linalg.cholesky(evidence.uncertainty(packed))
    return np.asarray(root @ with_eigenvalues(root.T @ information @ root, _stretch) @ root.T)


def _stretch(shares: Floats) -> Floats:
    """What multiplies the sites' variance, where the exact information is this share of theirs.

    EM stops near a peak and not on it, and an SD of 0 is an edge. So the evidence may be flat or
    bend upwards, and its curvature then gives no error. Below a third, the sites' takes over again.
    """
    return 1 / np.maximum(shares, np.minimum(1 - 2 * shares, 1))


def _lost_to_skew(evidence: SiteEvidence, population: Population, draws: Floats) -> Floats:
    """[packed, packed]: what the posteriors' higher cumulants take off the information."""
    problem, factor, i, j = evidence.problem, population.factor, evidence.rows, evidence.columns
    fitted, trying = evidence.fitted(population), evidence.trying(population)
    draws = draws[:, :: max(1, draws.shape[1] // max(FEWEST_DRAWS, DRAWS // len(draws)))]
    count, size = draws.shape[1:]
    weight = np.average(fitted.weight, axis=0, weights=trying + 1e-12)
    whiten = _whitening(factor, weight, (len(draws) * count) ** -0.5).astype(np.float32)

    # The slope in entry (i, j) of the factor is pull[i] * v[j], and that in a mean is its pull.
    second = np.empty((len(draws), 2 * size, 2 * size))
    third, fourth = np.empty((len(draws), 2 * size, len(i))), np.zeros((len(i), len(i)))
    for start in range(0, len(draws), UNITS_AT_ONCE):
        units = slice(start, start + UNITS_AT_ONCE)
        both = whiten @ draws[units].swapaxes(1, 2)  # [unit, pull and then v, draw]
        both -= both.mean(axis=2, keepdims=True)
        products = both[:, i] * both[:, size + j]
        products -= products.mean(axis=2, keepdims=True)
        second[units] = both @ both.swapaxes(1, 2) / count
        third[units] = both @ products.swapaxes(1, 2) / count
        own, normal = products @ products.swapaxes(1, 2) / count, second[units]
        mixed = normal[:, i[:, None], size + j]
        normal = normal[:, i[:, None], i] * normal[:, size + j[:, None], size + j]
        own -= (normal + mixed * mixed.swapaxes(1, 2)) * (1 - 2 / count)
        fourth += np.tensordot(trying[units], own, 1)

    third *= trying[:, None, None]
    pull, v = fitted.residual, fitted.residual @ factor
    crossed = np.einsum("na,nab->ab", v[:, j], third[:, i])
    crossed += np.einsum("na,nab->ab", pull[:, i], third[:, size + j])
    means, entries = slice(evidence.entries.start), evidence.entries
    lost = np.zeros((len(evidence.scales),) * 2)
    lost[entries, entries] = fourth + crossed + crossed.T
    lost[means, entries] = np.einsum(
        "nc,ncb->cb", problem.between, third[:, problem.coefficient_effect]
    )
    lost[entries, means] = lost[means, entries].T
    return lost


def _whitening(factor: Floats, weight: Floats, noise: float) -> Floats:
    """The map from effects to their pull, inverse(factor.T) @ v, and below it to v itself.

    Along an axis where the data explain a small share of the population's variance, posteriors are
    the normal prior, and their cumulants are noise. Such axes fade out, so an SD may be 0.
    """
    shares = factor.T @ weight @ factor
    towards = with_eigenvalues(shares, lambda x: 1 / (x**2 + noise)) @ factor.T @ weight
    return np.vstack([weight @ factor @ towards, shares @ towards])
