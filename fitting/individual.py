"""Each participant alone: `mle`, and `map` with a fixed prior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from choicegym.agents.parameters import Parameter
from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.estimate import POPULATION_DRAWS, Estimate
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.modes import Surface, with_eigenvalues
from choicegym.support.arrays import Floats

STARTS = 10
# A bounded parameter stops this share of its range from each end.
EDGE = 1e-4
# An unbounded one stops this many spreads from its typical value.
REACH = 8.0


def _limits(parameter: Parameter) -> Floats:
    low, high = parameter.link.range
    if parameter.link.bounded:
        return parameter.link.to_linked([low + EDGE * (high - low), high - EDGE * (high - low)])
    return np.array([parameter.centre + side * REACH * parameter.spread for side in (-1, 1)])


def fit_individuals(
    problem: Problem,
    priors: Mapping[str, FullPrior] | None,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Estimate:
    parameters = [effect.parameters[0] for effect in problem.effects]
    limits = np.array([_limits(parameter) for parameter in parameters]).T
    if priors is None:
        centre, spread = np.array([(p.centre, 1.5 * p.spread) for p in parameters]).T
    else:
        chosen = [priors[parameter.name] for parameter in parameters]
        centre, spread = np.array([(p.mu[0], p.individual_spread) for p in chosen]).T
    low, high = (limits - centre) / spread
    origins = np.tile(centre, (len(problem.units), 1))
    bounds = (low, high) if priors is None else None
    surface = Surface(problem, origins, np.diag(spread), bounds, advance)
    best, _ = surface.search(surface.starts(STARTS, rng), tolerance=1e-7, most_steps=200)
    if not np.isfinite(best.height).all():
        raise ValueError(f"{problem.kernels.model.name}'s likelihood is never a finite number.")

    # The likelihood levels off towards a bound, so a search stops short of one that is as good.
    at_bound: Any = np.zeros(best.position.shape, bool)
    if priors is None:
        ends = np.repeat(best.position[:, None], 2 * problem.size, axis=1)
        for place in range(problem.size):
            ends[:, 2 * place : 2 * place + 2, place] = low[place], high[place]
        heights = problem.around(problem.units, origins, surface.factor, ends)
        at_bound = (heights > best.height[:, None] - 0.01).reshape(-1, problem.size, 2).any(axis=2)
    flags = {
        f"{effect.label} at a bound": at_bound[:, place] & problem.informed[:, place]
        for place, effect in enumerate(problem.effects)
    }
    covariance = with_eigenvalues(best.precision, lambda x: 1 / np.maximum(x, 1e-6))
    estimate = Estimate(
        centre + best.position * spread,
        covariance=covariance * np.outer(spread, spread),
        informed=problem.informed if priors is None else None,
        flags=flags | {"not converged": ~best.converged},
    )
    if not best.converged.all():
        count = (~best.converged).sum()
        estimate.problems.append(f"The search did not settle for {count} participants.")
    _describe_sample(estimate, problem, rng)
    return estimate


def _describe_sample(estimate: Estimate, problem: Problem, rng: np.random.Generator) -> None:
    """Without a hierarchy, the population is just the mean and SD of the estimates."""
    sample = np.ma.masked_array(estimate.effects, ~problem.informed)
    people, mean = sample.count(axis=0), sample.mean(axis=0).filled()
    sd, freedom = sample.std(axis=0, ddof=1).filled(np.nan), np.maximum(people - 1, 1)
    estimate.population = Population(mean, np.diag(sd))
    estimate.coefficient_errors, estimate.degrees_of_freedom = sd / np.sqrt(people), freedom
    shape = (1, POPULATION_DRAWS, problem.size)
    spreads = sd * np.sqrt(freedom / rng.chisquare(freedom, shape))
    estimate.population_draws = Population(
        mean + spreads / np.sqrt(people) * rng.standard_normal(shape),
        spreads[..., None] * np.eye(problem.size),
    )
