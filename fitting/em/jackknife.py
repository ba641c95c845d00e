"""Errors of the coefficients that hold when groups, or a trait's high scorers, vary more.

Each participant is left out by one Newton step, with their leverage allowed for (HC3; MacKinnon &
White 1985). An error that rests on few people is itself unsure, so its degrees of freedom are
Satterthwaite's, from how unequally people bear on it (after Bell & McCaffrey 2002).
"""

from dataclasses import dataclass, replace

import numpy as np

from choicegym.fitting.em.population_step import SiteEvidence
from choicegym.fitting.em.sites import times
from choicegym.support.arrays import Floats

# Someone alone in a group has a leverage of 1, and no residual to scale up.
MOST_LEVERAGE = 0.999


@dataclass(frozen=True)
class Jackknife:
    moves: Floats
    """[unit, coefficient], scaled so that `moves.T @ moves` is the coefficients' covariance."""
    degrees_of_freedom: Floats


def jackknife(evidence: SiteEvidence, packed: Floats, covariance: Floats) -> Jackknife:
    """`covariance` is the inverse of the information at `packed`."""
    problem, mixture, population = evidence.problem, evidence.mixture, evidence.unpack(packed)
    fitted, count = evidence.fitted(population), len(problem.coefficients)
    trying = mixture.weigh(fitted.log_evidence, population.guessing)[1]
    weight = trying[:, None, None] * fitted.weight
    information = evidence.coefficient_information(weight)
    inverse = np.linalg.inv(information + np.diag(1e-2 / problem.coefficient_scales**2))
    design = problem.between[:, :, None] * problem.membership  # [unit, coefficient, effect]
    influence = inverse @ design
    leverage = weight @ design.swapaxes(1, 2) @ influence
    left_out = np.linalg.inv(np.eye(problem.size) - MOST_LEVERAGE * leverage)

    slopes = evidence.scores(population, fitted)
    scaled = replace(fitted, residual=times(left_out, fitted.residual))
    slopes[:, :count] = evidence.scores(population, scaled)[:, :count]
    moves = slopes @ covariance[:, :count] * np.sqrt(1 - 1 / len(slopes))

    # The variance of each move if the model held, which is each person's say in the error.
    say = ((influence @ weight) * influence).sum(axis=2).clip(1e-100)
    return Jackknife(moves, say.sum(axis=0) ** 2 / (say**2).sum(axis=0))
