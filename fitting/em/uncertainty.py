"""How sure an EM estimate is: from the evidence's curvature, and from leaving people out."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, ndtr

from choicegym.fitting.em.curvature import exact_covariance
from choicegym.fitting.em.jackknife import jackknife
from choicegym.fitting.em.peaks import Rival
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
# Leaving people out moves nothing that the data do not identify, so the jackknife's variance is
# kept to at least this share of the curvature's.
LEAST_VARIANCE = 0.8
MOST_AXES = 12


def add_uncertainty(
    estimate: Estimate,
    evidence: SiteEvidence,
    population: Population,
    rng: np.random.Generator,
    rival: Rival | None,
) -> None:
    problem, packed = evidence.problem, evidence.pack(population)
    if estimate.draws is None:
        covariance = evidence.uncertainty(packed)
    else:
        covariance = exact_covariance(evidence, population, estimate.draws)
    count, effect = len(problem.coefficients), problem.coefficient_effect
    # As in a t test: maximum likelihood understates the spread, and the spread is an estimate.
    people = np.maximum(evidence.trying(population) @ problem.informed, 2)[effect]
    freedom = np.maximum(people - problem.membership.sum(axis=0)[effect], 1)
    inflation = np.sqrt(people / freedom)
    spread = covariance[:count, :count] * np.outer(inflation, inflation)
    if problem.structure.robust:
        found = jackknife(evidence, packed, covariance)
        estimate.influence = found.moves
        left_out = found.moves.T @ found.moves
        lacking = np.sqrt(np.maximum(LEAST_VARIANCE - left_out.diagonal() / spread.diagonal(), 0))
        spread = left_out + spread * np.outer(lacking, lacking)
        freedom = np.clip(found.degrees_of_freedom, 1, freedom)
    if rival:
        spread = spread + rival.covariance
        estimate.notes.append(rival.note)
    estimate.coefficient_errors, estimate.degrees_of_freedom = np.sqrt(spread.diagonal()), freedom

    root = np.linalg.cholesky(covariance)
    noise = rng.standard_normal((POPULATION_DRAWS // 2, len(packed))) @ root.T
    noise[:, :count] = _t_draws(spread, freedom, len(noise), rng)
    draws = evidence.unpack(packed + np.vstack([noise, -noise])[None])
    estimate.population_draws = replace(draws, factor=_with_normal_sds(draws, population))
    estimate.added_covariance = _added_covariance(evidence, packed, root, rng)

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


def _t_draws(covariance: Floats, freedom: Floats, count: int, rng: np.random.Generator) -> Floats:
    """[draw, coefficient]: each with its own degrees of freedom, and their tails in step."""
    scales = np.sqrt(covariance.diagonal())
    root = with_eigenvalues(covariance / np.outer(scales, scales), lambda x: np.sqrt(x.clip(0)))
    # The chi-squared quantile is slow, and smooth enough to interpolate.
    grid, scores = np.linspace(-4, 4, 65), rng.standard_normal(count)
    logs = np.log(freedom[:, None] / chdtri(freedom[:, None], ndtr(grid))) / 2
    stretch = np.exp([np.interp(scores, grid, row) for row in logs]).T
    return np.asarray(rng.standard_normal((count, len(scales))) @ root * scales * stretch)


def _with_normal_sds(draws: Population, point: Population) -> Floats:
    """The drawn factors, with each SD normal around its estimate and cut off at 0.

    An SD is the length of a row, which noise in any direction would only ever add to.
    """
    along = point.factor / np.maximum(sigmas(point), 1e-300)[:, None]
    wanted = np.maximum((draws.factor * along).sum(axis=-1), 1e-12)
    return np.asarray(draws.factor * (wanted / np.maximum(sigmas(draws), 1e-300))[..., None])


def _added_covariance(
    evidence: SiteEvidence, packed: Floats, root: Floats, rng: np.random.Generator
) -> Floats:
    """What not knowing the population adds to each participant's posterior covariance.

    The population moves a standard error each way along each axis of its uncertainty. Where there
    are many axes, it moves along several at once, with random signs.
    """

    def posterior(population: Population) -> tuple[Floats, Floats]:
        origins, factor = evidence.problem.means(population.coefficients), population.factor
        mean, covariance = evidence.sites.posterior(origins, factor)
        return origins + mean @ factor.T, factor @ covariance @ factor.T

    axes = (root * rng.choice([-1, 1], len(root))).T
    steps = np.array([axes[k::MOST_AXES].sum(axis=0) for k in range(min(len(axes), MOST_AXES))])
    centre, spread = posterior(evidence.unpack(packed))
    added = np.zeros_like(spread)
    for step in np.vstack([steps, -steps]):
        mean, covariance = posterior(evidence.unpack(packed + step))
        added += (
            (mean - centre)[:, :, None] * (mean - centre)[:, None, :] + covariance - spread
        ) / 2
    return with_eigenvalues(added, lambda x: np.maximum(x, 0))
