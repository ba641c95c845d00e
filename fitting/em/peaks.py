"""Other peaks of the evidence, which one participant can make in a small sample.

A narrow population explains someone far from it as a guesser, or by a poor mode nearby, and then
has no cause to widen. A wide one takes them in, and has no cause to narrow. EM converges on either
as quickly as on any peak, so it must be started again on the other side.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from choicegym.fitting.em.population_step import SiteEvidence
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.modes import Surface, with_eigenvalues
from choicegym.support.arrays import Floats

WIDENING, POINTS = 3.0, 256
# A far mode is this many posterior SDs away, and gives its owner this much more log evidence.
FAR, WORTH_A_START = 5.0, 3.0
# A random point this far below a person's known mode, in log density, is not worth climbing from.
HOPELESS = 6.0
# The logistic's slope is at most 1/4, so odds that raise themselves by less have one fixed point.
SELF_FULFILLING = 4.0
UNDERSTATED = 2.0
# A rival is at most this much lower in log evidence, and at least this many standard errors away.
CLOSE, DISTINCT = 2.0, 0.5


@dataclass(frozen=True)
class Start:
    population: Population
    effects: Floats | None = None
    """[unit, effect]: where to seek the first modes. By default, at the best of some draws."""


@dataclass(frozen=True)
class Peak:
    """Where a run of EM ended, and each unit's log evidence there."""

    evidence: SiteEvidence
    population: Population
    heights: Floats


@dataclass(frozen=True)
class Rival:
    covariance: Floats
    """What the chance that the other peak is the right one adds to the coefficients' errors."""
    note: str


def rival_starts(
    evidence: SiteEvidence, population: Population, rng: np.random.Generator
) -> list[Start]:
    """Starts that may lead to another peak. Most samples have none."""
    starts = _with_far_modes(evidence, population, rng), _without_doubter(evidence, population)
    return [start for start in starts if start]


def _with_far_modes(
    evidence: SiteEvidence, population: Population, rng: np.random.Generator
) -> Start | None:
    """A wide population, if it would explain somebody far better by quite other parameters."""
    problem, origins = evidence.problem, evidence.problem.means(population.coefficients)
    square = np.outer(problem.effect_scales, problem.effect_scales)
    shares = WIDENING**2 * population.factor @ population.factor.T / square
    wide = np.linalg.cholesky(square * with_eigenvalues(shares, lambda x: x.clip(1, WIDENING**2)))
    # An effect that is the same for everyone stays nearly so.
    wide *= np.where(problem.free_entries.diagonal(), 1, 0.01)[:, None]
    surface = Surface(problem, origins, wide)
    known, covariance = evidence.sites.posterior(origins, wide)
    whiten = np.linalg.cholesky(np.linalg.inv(covariance))

    points = rng.standard_normal((POINTS, problem.size))
    far = np.linalg.norm((points - known[:, None]) @ whiten, axis=-1) > FAR
    heights = np.where(far, surface.heights(problem.units, points), -np.inf)
    there = surface.heights(problem.units, known[:, None])[:, 0]
    units = np.flatnonzero(heights.max(axis=1) > there - HOPELESS)
    if not len(units):
        return None
    modes = surface.climb(units, points[heights[units].argmax(axis=1)], tolerance=0.1)
    moved = modes.position - known[units]
    apart = np.einsum("ni,nij,nj->n", moved, modes.precision, moved) > FAR**2
    now = evidence.mixture.weigh(evidence.fitted(population).log_evidence, population.guessing)[0]
    gain = modes.height + np.linalg.slogdet(modes.covariance)[1] / 2 - now[units]
    if not (better := apart & (gain > WORTH_A_START)).any():
        return None
    known[units[better]] = modes.position[better]
    return Start(replace(population, factor=wide * problem.free_entries), origins + known @ wide.T)


def _without_doubter(evidence: SiteEvidence, population: Population) -> Start | None:
    """The population without someone who seems to try only because they have stretched it."""
    if not evidence.mixture.size:
        return None
    packed, trying = evidence.pack(population), evidence.trying(population)
    slopes = evidence.unit_slopes(population, evidence.fitted(population))
    # By one Newton step, what each unit's log-odds of trying would lose without them.
    loss = (slopes @ evidence.uncertainty(packed) * slopes).sum(axis=1)
    loss *= (trying > 0.5) & (trying < expit(UNDERSTATED * loss))
    if loss[unit := loss.argmax()] < SELF_FULFILLING:
        return None
    without = copy(evidence)
    without.heights = evidence.heights - 1e3 * (evidence.problem.units == unit)
    for _ in range(2):
        packed = without.maximise(packed)[0]
    narrower = evidence.unpack(packed)
    return Start(narrower) if evidence.trying(narrower)[unit] < 0.25 else None


def find_rival(best: Peak, others: list[Peak]) -> Rival | None:
    """The highest of the `others` that is distinct from the `best`, if it is nearly as high."""
    problem, here = best.evidence.problem, best.population.coefficients
    covariance = best.evidence.uncertainty(best.evidence.pack(best.population))
    for other in sorted(others, key=lambda peak: -peak.heights.sum()):
        gaps, step = other.heights - best.heights, other.population.coefficients - here
        apart = abs(step) / np.sqrt(covariance.diagonal()[: len(here)])
        if gaps.sum() < -CLOSE or apart.max() < DISTINCT:
            continue
        place, unit = int(apart.argmax()), int(abs(gaps).argmax())
        owner, column = problem.coefficients[place]
        term = f"{owner.name}: {column.label}" if column.factors else f"mu of {owner.name}"
        who = problem.choices.index.participants[problem.participants[unit]]
        tries = [peak.evidence.trying(peak.population)[unit] > 0.5 for peak in (best, other)]
        cause = "who is a guesser at one and not at the other" if tries[0] != tries[1] else ""
        note = (
            f"The evidence has two peaks of nearly one height. At the other, {term} is "
            f"{here[place] + step[place]:.2f} and not {here[place]:.2f}, and the errors of means "
            f"and effects allow for that. The peaks differ most for participant {who!r}"
            f"{', ' * bool(cause)}{cause}."
        )
        return Rival(expit(gaps.sum()) * np.outer(step, step), note)
    return None
