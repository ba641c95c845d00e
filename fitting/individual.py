"""Each participant alone: `mle`, and `map` with a fixed prior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from choicegym.agents.parameters import Parameter
from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.estimate import POPULATION_DRAWS, Estimate
from choicegym.fitting.jumps import hop, jumping_effects
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.modes import Modes, Surface, with_eigenvalues
from choicegym.fitting.profiles import profile_ends
from choicegym.support.arrays import Floats
from choicegym.trials.labels import listing

STARTS, MOST_STEPS = 10, 200
ROUGH_TOLERANCE, TOLERANCE = 1e-3, 1e-7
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
    ends = surface.climb(
        np.repeat(problem.units, STARTS),
        surface.starts(STARTS, rng).reshape(-1, problem.size),
        ROUGH_TOLERANCE,
        MOST_STEPS,
    )
    # Only each unit's best climb is worth finishing.
    best = surface.climb(
        problem.units, _highest(ends, len(problem.units)).position, TOLERANCE, MOST_STEPS
    )
    if not np.isfinite(best.height).all():
        raise ValueError(f"{problem.kernels.model.name}'s likelihood is never a finite number.")
    jumping = jumping_effects(surface, best.position)
    if jumping.any():
        ends = _search_over_jumps(surface, ends, rng)
        best = _highest(ends, len(problem.units))

    # The likelihood levels off towards a bound, so a search stops short of one that is as good.
    at_bound: Any = np.zeros(best.position.shape, bool)
    if priors is None:
        edges = np.repeat(best.position[:, None], 2 * problem.size, axis=1)
        for place in range(problem.size):
            edges[:, 2 * place : 2 * place + 2, place] = low[place], high[place]
        heights = problem.around(problem.units, origins, surface.factor, edges)
        at_bound = (heights > best.height[:, None] - 0.01).reshape(-1, problem.size, 2).any(axis=2)
    flags = {
        f"{effect.label} at a bound": at_bound[:, place] & problem.informed[:, place]
        for place, effect in enumerate(problem.effects)
    }
    estimate = Estimate(
        centre + best.position * spread,
        informed=problem.informed if priors is None else None,
        flags=flags | {"not converged": ~best.converged},
    )
    if priors is None or jumping.any():
        others = ends.position.reshape(len(problem.units), -1, problem.size)
        found = profile_ends(surface, best, others, bool(jumping.any()), rng)
        estimate.interval_ends = centre + found * spread
    else:
        covariance = with_eigenvalues(best.precision, lambda x: 1 / np.maximum(x, 1e-6))
        estimate.covariance = covariance * np.outer(spread, spread)
    if jumping.any():
        names = listing(e.label for e, jumps in zip(problem.effects, jumping, strict=True) if jumps)
        estimate.notes.append(
            f"The likelihood jumps as {names} changes, so each maximum was found by random search, "
            "and a very narrow peak may be higher still."
        )
    if not best.converged.all():
        count = (~best.converged).sum()
        estimate.problems.append(f"The search did not settle for {count} participants.")
    _describe_sample(estimate, problem, rng)
    _describe_medians(estimate, problem, limits, rng)
    return estimate


def _highest(ends: Modes, count: int) -> Modes:
    """Each of `count` units' best row, where each has the same number of rows."""
    heights = ends.height.reshape(count, -1)
    return ends[np.arange(count) * heights.shape[1] + heights.argmax(axis=1)]


def _search_over_jumps(surface: Surface, ends: Modes, rng: np.random.Generator) -> Modes:
    """Hop on from where each climb ended. Those ends' precisions mean nothing, and are kept."""
    units = np.repeat(surface.likelihood.units, STARTS)
    position, height, settled = hop(surface, units, ends.position, rng)
    return Modes(position, height, ends.precision, settled)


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


def _describe_medians(
    estimate: Estimate, problem: Problem, limits: Floats, rng: np.random.Generator
) -> None:
    """Estimates at a bound drag a mean on the link scale far from the median, so it stands apart.

    Its draws assume no distribution: the number of people below the true median is binomial.
    """
    estimate.medians = np.empty(problem.size)
    estimate.median_draws = np.empty((1, POPULATION_DRAWS, problem.size))
    for place, effect in enumerate(problem.effects):
        link, sample = (
            effect.parameters[0].link,
            estimate.effects[problem.informed[:, place], place],
        )
        estimate.medians[place] = link.to_linked(np.median(link.to_natural(sample)))
        steps = np.sort([*sample, *limits[:, place]])
        ranks = rng.binomial(len(sample), 0.5, POPULATION_DRAWS) + rng.random(POPULATION_DRAWS)
        estimate.median_draws[0, :, place] = np.interp(ranks, np.arange(len(steps)), steps)
