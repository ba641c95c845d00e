"""`em`'s errors near a bound, against the evidence by quadrature."""

import numpy as np
import pytest
from scipy import optimize, stats

import choicegym as cg
from choicegym.fitting.likelihood.problem import independent_problems

TASK = cg.ReversalTask(conditions=["HVLN"])
RATES, BETAS = np.arange(-8, 16, 0.3), np.arange(-3, 5, 0.12)


def hessian(function, point, step=1e-4):
    def slope(at):
        return optimize.approx_fprime(at, function, step)

    return optimize.approx_fprime(point, slope, step)


@pytest.mark.parametrize("seed", range(3))
def test_the_error_of_a_rate_near_the_ceiling_is_that_of_the_exact_evidence(seed):
    population = {"learning_rate": (2.4, 2.0), "inverse_temperature": (1.0, 0.6)}
    trials = cg.simulate(TASK, "rw", 60, population=population, seed=seed).trials
    fit = cg.fit(trials, "rw", correlated=False, guessers=False)
    (problem,) = independent_problems(fit.design, fit.choices)
    grid = np.stack(np.meshgrid(RATES, BETAS), axis=-1).reshape(-1, 2)
    likelihoods = np.exp(problem.around(problem.units, np.zeros((60, 2)), np.eye(2), grid))

    def cost(x):
        return -np.log(likelihoods @ stats.norm.pdf(grid, x[:2], x[2:]).prod(axis=1)).sum()

    found = fit.population[["mu", "sigma"]].to_numpy().T.ravel()
    exact = np.sqrt(np.linalg.inv(hessian(cost, found)).diagonal())
    np.testing.assert_allclose(fit.population["mu_se"], exact[:2], rtol=0.04)
    np.testing.assert_allclose(fit.population["sigma_se"], exact[2:], rtol=0.1)
