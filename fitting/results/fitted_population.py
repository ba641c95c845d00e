"""A fit's population as one normal distribution, to draw new people from."""

import numpy as np

from choicegym.fitting.estimate import Estimate
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats


def point_population(estimate: Estimate) -> tuple[Floats, Floats] | None:
    """The coefficients, and the symmetric root of the effects' covariance; for MCMC, on average."""
    population = estimate.population or estimate.population_draws
    if population is None:
        return None
    size, found = population.factor.shape[-1], population.coefficients
    factors = population.factor.reshape(-1, size, size)
    covariance = (factors @ factors.swapaxes(1, 2)).mean(axis=0)
    root = with_eigenvalues(covariance, lambda x: np.sqrt(x.clip(0)))
    return found.reshape(-1, found.shape[-1]).mean(axis=0), root
