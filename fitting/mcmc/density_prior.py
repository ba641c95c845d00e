"""The population's Cholesky factor from the sampler's free numbers, with its prior."""

# mypy: disable-error-code="untyped-decorator, misc"

import numpy as np

from choicegym.agents.compiler.jit import inner
from choicegym.fitting.design.priors import LKJ_CONCENTRATION
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.support.arrays import Floats


@inner
def fill_factor(a: Arrays, x: Floats, factor: Floats, slope: Floats, gradient: Floats) -> float:
    """Fill `factor` from x, and return its log prior. `gradient` gets that of the prior plus
    whatever has the `slope` in the factor.

    A row is an SD, the softplus of one number, times the unit vector along (others..., 1).
    """
    size, place, prior = len(factor), len(a.targets), 0.0
    for i in range(size):
        if not a.free[i, i]:
            continue
        first, length, block = place, 1.0, 0
        for j in range(size):
            block += a.free[max(i, j), min(i, j)]
            if j < i and a.free[i, j]:
                length += x[place] ** 2
                place += 1
        scale, width = a.sigma_priors[i, 0], a.sigma_priors[i, 2]
        softplus = max(x[place], 0.0) + np.log1p(np.exp(-abs(x[place])))
        sigma, rise = width * softplus, np.exp(x[place] - softplus)
        ratio, power = (sigma / scale) ** 2, block + 2 * LKJ_CONCENTRATION - 1
        cauchy = a.sigma_priors[i, 1]
        prior += x[place] - softplus - power / 2 * np.log(length)
        prior -= np.log1p(ratio) if cauchy else ratio / 2

        factor[i, i] = sigma / np.sqrt(length)
        along, other = slope[i, i], first
        for j in range(i):
            if a.free[i, j]:
                factor[i, j] = factor[i, i] * x[other]
                along += slope[i, j] * x[other]
                other += 1
        other = first
        for j in range(i):
            if a.free[i, j]:
                inward = (factor[i, i] * along + power) * x[other] / length
                gradient[other] = factor[i, i] * slope[i, j] - inward
                other += 1
        by_prior = sigma / scale**2 * (2 / (1 + ratio) if cauchy else 1.0)
        gradient[place] = (along / np.sqrt(length) - by_prior) * width * rise + 1 - rise
        place += 1
    return prior
