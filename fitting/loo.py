"""Leave-one-participant-out cross-validation, by Pareto-smoothed importance sampling."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import softmax

from choicegym.fitting.estimate import Estimate
from choicegym.fitting.importance import integrate, log_mean_exp, random_shifts
from choicegym.fitting.problem import Problem
from choicegym.support.arrays import Floats, Ints
from choicegym.support.progress import progress

if TYPE_CHECKING:
    from choicegym.fitting.result import Fit

FORMS = ("integrated", "hbayesdm")
MOST_PARETO_K = 0.7
COLUMNS = ["elpd", "pareto_k", "error"]
# Everyone gets the first number of draws, and those whose term is still unsure the second.
FIRST_DRAWS, MOST_DRAWS = 500, 8000
MOST_ERROR = 0.025
ROWS_AT_ONCE = 8000


def leave_one_out(fit: "Fit", form: str) -> pd.DataFrame:
    if fit.method != "mcmc":
        raise ValueError(f"LOO needs method='mcmc', and {fit.name} was fitted by {fit.method!r}.")
    if form not in FORMS:
        raise ValueError(f"The form of LOO is {' or '.join(map(repr, FORMS))}, not {form!r}.")
    if not fit.record.hyperparameters:
        return (
            fit.participants[["log_likelihood"]]
            .set_axis(["elpd"], axis=1)
            .assign(pareto_k=0.0, error=0.0)
        )
    problems = [
        Problem(fit.design, fit.choices, fit.kernels, part.blocks, part.effect_numbers)
        for part in fit.parts
    ]
    rng, everyone = np.random.default_rng(fit.record.seed), np.arange(len(fit.participants))

    def smoothed(people: Ints, draws: int, points: int) -> Floats:
        totals = np.zeros((len(people), 1))
        for problem, part in zip(problems, fit.parts, strict=True):
            present = np.isin(people, problem.participants)
            units = np.searchsorted(problem.participants, people[present])
            if form == "hbayesdm":
                values = _conditional(problem, part.estimate)
            elif present.any():
                values = _integrated(problem, part.estimate, units, draws, points, rng)
            else:
                continue
            totals = totals + np.zeros(values.shape[1])
            totals[present] += values
        return _pareto_smoothed(totals)

    # Noise in the integrals biases LOO by its variance, which grows with the number of effects.
    points = 128 if max(problem.size for problem in problems) <= 4 else 512
    found = smoothed(everyone, FIRST_DRAWS, points)
    unsure = everyone[(found[:, 2] > MOST_ERROR) | (found[:, 1] > 0.5)]
    if form == "integrated" and len(unsure):
        found[unsure] = smoothed(unsure, MOST_DRAWS, 2 * points)
    return pd.DataFrame(found, index=fit.participants.index, columns=COLUMNS)


def _pareto_smoothed(log_likelihoods: Floats) -> Floats:
    """`COLUMNS` for each row of draws."""
    found = np.zeros((len(log_likelihoods), len(COLUMNS)))
    found[:, 0] = log_likelihoods[:, 0]
    # Someone who made no choice has the same likelihood at every draw, and nothing to smooth.
    varies = np.ptp(log_likelihoods, axis=1) > 0
    if varies.any():
        values = log_likelihoods[varies]
        weights, shapes = array_stats.psislw(values, axis=-1)
        errors = np.sqrt(softmax(weights, axis=1).var(axis=1) * values.shape[1])
        elpd = log_mean_exp(weights + values) - log_mean_exp(weights)
        found[varies] = np.column_stack([elpd, shapes, errors])
    return found


def _conditional(problem: Problem, estimate: Estimate) -> Floats:
    """[unit, draw]: each unit's log-likelihood at its own draws."""
    assert estimate.draws is not None
    origins = np.zeros_like(estimate.effects)
    return problem.around(problem.units, origins, np.eye(problem.size), estimate.draws)


def _integrated(
    problem: Problem,
    estimate: Estimate,
    units: Ints,
    draws: int,
    points: int,
    rng: np.random.Generator,
) -> Floats:
    """[unit, draw]: the units' log evidence at evenly spaced draws of the population."""
    assert estimate.population_draws and estimate.sites
    size, count = problem.size, len(units)
    coefficients = estimate.population_draws.coefficients.reshape(-1, len(problem.coefficients))
    factors = estimate.population_draws.factor.reshape(-1, size, size)
    picks = np.unique(np.linspace(0, len(factors) - 1, draws).astype(int))
    batches = min(len(picks), 1 + len(picks) * len(problem.units) // ROWS_AT_ONCE)
    evidence = []
    with progress("Leaving each participant out", len(picks)) as advance:
        for some in np.array_split(picks, batches):
            found = integrate(
                problem,
                np.tile(units, len(some)),
                problem.means(coefficients[some])[:, units].reshape(-1, size),
                np.repeat(factors[some], count, axis=0),
                estimate.sites,
                random_shifts(rng, len(some) * count, 1, size),
                points=points,
            )
            evidence.append(found.log_evidence.reshape(len(some), count))
            advance(len(some))
    return np.where(problem.scored[units, None] > 0, np.vstack(evidence).T, 0.0)
