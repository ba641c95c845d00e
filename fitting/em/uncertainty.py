"""How sure an EM estimate is, from the curvature of the evidence around it."""

import numpy as np

from choicegym.fitting.em.population_step import SiteEvidence
from choicegym.fitting.estimate import POPULATION_DRAWS, Estimate
from choicegym.fitting.hyperparameters import sigmas
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats

# A standard error of this many spreads leaves every plausible value open.
VAGUE = 2.0
# An SD under this share of a spread is 0 in effect.
COLLAPSED = 0.02


def add_uncertainty(
    estimate: Estimate, evidence: SiteEvidence, population: Population, rng: np.random.Generator
) -> None:
    problem, packed = evidence.problem, evidence.pack(population)
    covariance = evidence.uncertainty(packed)
    count, effect = len(problem.coefficients), problem.coefficient_effect
    # As in a t test: maximum likelihood understates the spread, and the spread is an estimate.
    people = problem.informed.sum(axis=0)[effect]
    freedom = np.maximum(people - problem.membership.sum(axis=0)[effect], 1)
    inflation = np.sqrt(people / freedom)
    estimate.coefficient_errors = np.sqrt(covariance.diagonal()[:count]) * inflation
    estimate.degrees_of_freedom = freedom

    root = np.linalg.cholesky(covariance)
    noise = rng.standard_normal((POPULATION_DRAWS // 2, len(packed))) @ root.T
    least = freedom.min()
    noise[:, :count] *= inflation * np.sqrt(least / rng.chisquare(least, (len(noise), 1)))
    estimate.population_draws = evidence.unpack(packed + np.vstack([noise, -noise])[None])
    estimate.added_covariance = _added_covariance(evidence, packed, root)

    for place in np.flatnonzero(estimate.coefficient_errors > VAGUE * problem.coefficient_scales):
        owner, column = problem.coefficients[place]
        term = f"{owner.name}: {column.label}" if column.factors else owner.name
        estimate.notes.append(f"The data do not identify {term}.")
    for owner, share in zip(
        problem.effects, sigmas(population) / problem.effect_scales, strict=True
    ):
        if share < COLLAPSED and not owner.column.factors:
            estimate.notes.append(
                f"The data show no differences between participants in {owner.name}, so its "
                "estimates do not tell them apart."
            )


def _added_covariance(evidence: SiteEvidence, packed: Floats, root: Floats) -> Floats:
    """What not knowing the population adds to each participant's posterior covariance.

    The population moves a standard error each way along each axis of its uncertainty.
    """

    def posterior(population: Population) -> tuple[Floats, Floats]:
        origins, factor = evidence.problem.means(population.coefficients), population.factor
        mean, covariance = evidence.sites.posterior(origins, factor)
        return origins + mean @ factor.T, factor @ covariance @ factor.T

    centre, spread = posterior(evidence.unpack(packed))
    added = np.zeros_like(spread)
    for step in np.vstack([root.T, -root.T]):
        mean, covariance = posterior(evidence.unpack(packed + step))
        added += (
            (mean - centre)[:, :, None] * (mean - centre)[:, None, :] + covariance - spread
        ) / 2
    return with_eigenvalues(added, lambda x: np.maximum(x, 0))
