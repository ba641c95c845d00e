"""Leave-one-participant-out cross-validation, by Pareto-smoothed importance sampling."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from choicegym.fitting.estimate import Estimate
from choicegym.fitting.importance import integrate, log_mean_exp, random_shifts
from choicegym.fitting.problem import Problem
from choicegym.support.arrays import Floats
from choicegym.support.progress import progress

if TYPE_CHECKING:
    from choicegym.fitting.result import Fit

FORMS = ("integrated", "hbayesdm")
MOST_PARETO_K = 0.7
INTEGRATED_DRAWS = 500
ROWS_AT_ONCE = 8000


def leave_one_out(fit: "Fit", form: str) -> pd.DataFrame:
    if fit.method != "mcmc":
        raise ValueError(f"LOO needs method='mcmc', and {fit.name} was fitted by {fit.method!r}.")
    if form not in FORMS:
        raise ValueError(f"The form of LOO is {' or '.join(map(repr, FORMS))}, not {form!r}.")
    if not fit.record.hyperparameters:
        return fit.participants[["log_likelihood"]].set_axis(["elpd"], axis=1).assign(pareto_k=0.0)
    totals = None
    for part in fit.parts:
        problem = Problem(fit.design, fit.choices, fit.kernels, part.blocks, part.effect_numbers)
        if form == "integrated":
            values = _integrated(problem, part.estimate, np.random.default_rng(fit.record.seed))
        else:
            assert part.estimate.draws is not None
            origins = np.zeros_like(part.estimate.effects)
            values = problem.around(
                problem.units, origins, np.eye(problem.size), part.estimate.draws
            )
        totals = np.zeros((len(fit.participants), values.shape[1])) if totals is None else totals
        totals[part.participants] += values
    assert totals is not None
    elpd, pareto_k = totals[:, 0].copy(), np.zeros(len(totals))
    # Someone who made no choice has the same likelihood at every draw, and nothing to smooth.
    varies = np.ptp(totals, axis=1) > 0
    weights, pareto_k[varies] = array_stats.psislw(totals[varies], axis=-1)
    elpd[varies] = log_mean_exp(weights + totals[varies]) - log_mean_exp(weights)
    return pd.DataFrame({"elpd": elpd, "pareto_k": pareto_k}, index=fit.participants.index)


def _integrated(problem: Problem, estimate: Estimate, rng: np.random.Generator) -> Floats:
    """[unit, draw]: each unit's log evidence at evenly spaced draws of the population."""
    assert estimate.population_draws and estimate.sites
    size, units = problem.size, len(problem.units)
    coefficients = estimate.population_draws.coefficients.reshape(-1, len(problem.coefficients))
    factors = estimate.population_draws.factor.reshape(-1, size, size)
    picks = np.unique(np.linspace(0, len(factors) - 1, INTEGRATED_DRAWS).astype(int))
    # Noise in the integrals biases LOO by its variance, which grows with the number of effects.
    points = 128 if size <= 4 else 512
    evidence = []
    with progress("Leaving each participant out", len(picks)) as advance:
        for some in np.array_split(picks, min(len(picks), 1 + len(picks) * units // ROWS_AT_ONCE)):
            shifts = random_shifts(rng, len(some) * units, 1, size)
            found = integrate(
                problem,
                np.tile(problem.units, len(some)),
                problem.means(coefficients[some]).reshape(-1, size),
                np.repeat(factors[some], units, axis=0),
                estimate.sites,
                shifts,
                points=points,
            )
            evidence.append(found.log_evidence.reshape(len(some), units))
            advance(len(some))
    return np.where(problem.scored[:, None] > 0, np.vstack(evidence).T, 0.0)
