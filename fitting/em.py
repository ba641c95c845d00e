"""Hierarchical maximum likelihood: `laplace-em` (Huys et al. 2011), and `em`, its correction."""

from collections.abc import Callable
from functools import partial

import numpy as np

from choicegym.fitting.estimate import POPULATION_DRAWS, Estimate
from choicegym.fitting.importance import Integrals, integrate, random_shifts
from choicegym.fitting.modes import Modes, Surface, with_eigenvalues
from choicegym.fitting.population_step import SiteEvidence
from choicegym.fitting.problem import Population, Problem
from choicegym.fitting.sites import Sites
from choicegym.support.arrays import Floats, Ints

MOST_ITERATIONS = 60
# Converged when the M-step promises less than this in log evidence: an estimate is then within
# about a tenth of a standard error of the fixed point.
GAIN_TOLERANCE = 0.005
STARTS = 4
# A standard error of this many spreads leaves every plausible value open.
VAGUE = 2.0
EVIDENCE_ERROR = 0.005
EVIDENCE_REPLICATES = (8, 32, 128)


class Iteration:
    """The state of EM. `sites` stand for the whole likelihoods, and `others` for other modes."""

    def __init__(self, problem: Problem, rng: np.random.Generator, advance: Callable[[int], None]):
        self.problem, self.rng, self.advance = problem, rng, advance
        self.population = problem.typical_population()
        self.floors = 0.25 * problem.effect_scales
        self.count = 0
        surface = self._surface()
        self._climb(surface, surface.starts(1, rng)[:, 0])
        self.others = self.sites

    def _surface(self, narrowing: float = 1.0) -> Surface:
        """The population, widened where it is so narrow that posteriors say nothing of the data."""
        factor, square = self.population.factor, np.outer(self.floors, self.floors) * narrowing**2
        widened = square * with_eigenvalues(factor @ factor.T / square, lambda x: np.maximum(x, 1))
        origins = self.problem.means(self.population.coefficients)
        return Surface(self.problem, origins, np.linalg.cholesky(widened))

    def _take(self, factor: Floats, mean: Floats, covariance: Floats) -> None:
        self.evidence = SiteEvidence(self.problem, self.population, factor, mean, covariance)
        self.sites = self.evidence.sites
        informed = np.maximum(self.problem.informed.sum(axis=0), 1)
        precision = np.einsum("nii->i", self.sites.precision) / informed
        self.floors = np.minimum(0.25 * self.problem.effect_scales, 0.5 / np.sqrt(precision + 1e-9))

    def _take_modes(self, surface: Surface, modes: Modes) -> None:
        if not np.isfinite(modes.height).all():
            raise ValueError(
                f"{self.problem.kernels.model.name}'s likelihood is not a finite number for "
                f"{(~np.isfinite(modes.height)).sum()} participants at any parameters tried."
            )
        self._take(surface.factor, modes.position, modes.covariance)

    def _climb(self, surface: Surface, starts: Floats, tolerance: float = 1e-2) -> None:
        self._take_modes(surface, surface.climb(self.problem.units, starts, tolerance))

    def _expected(self, surface: Surface) -> Floats:
        return self.sites.posterior(surface.origins, surface.factor)[0]

    def find_modes(self, narrowing: float = 1.0) -> None:
        """Search from several starts, and keep each participant's two best modes."""
        surface = self._surface(narrowing)
        starts = surface.starts(STARTS - 1, self.rng)
        starts = np.concatenate([self._expected(surface)[:, None], starts], axis=1)
        best, other = surface.search(starts, tolerance=1e-2)
        self._take_modes(surface, best)
        self.search = surface, best, other
        self.others = Sites.behind(
            surface.origins, surface.factor, other.position, other.covariance
        )

    def laplace_step(self, tolerance: float = 1e-2) -> None:
        # Modes carry no sampling noise, so they need far less widening.
        surface = self._surface(narrowing=0.2)
        self._climb(surface, self._expected(surface), tolerance)

    def sampled_step(self, shifts: Ints) -> None:
        surface = self._surface()
        found = self.integrate(self.problem.units, surface.factor, shifts)
        # Where few draws carry the weight, their covariance collapses. Lean on the last one.
        trust = (1 - 1 / (1 + (found.effective_size / (2 * self.problem.size)) ** 2))[:, None, None]
        before = self.sites.posterior(surface.origins, surface.factor)[1]
        self._take(surface.factor, found.mean, trust * found.covariance + (1 - trust) * before)

    def integrate(self, units: Ints, factor: Floats, shifts: Ints, keep: int = 0) -> Integrals:
        origins = self.problem.means(self.population.coefficients)[units]
        sites = (self.sites, self.others)
        return integrate(self.problem, units, origins, factor, sites, shifts, keep=keep)

    def run(self, expectation: Callable[[], None], most: int, tolerance: float) -> bool:
        """Alternate E- and M-steps, with shorter steps while they swing. True on convergence."""
        share, last_step = 1.0, 0.0
        for _ in range(most):
            expectation()
            start = self.evidence.pack(self.population)
            better, gain = self.evidence.maximise(start)
            step = (better - start) / self.evidence.scales
            share = share * 0.6 if np.sum(step * last_step) < 0 else min(1.0, share * 1.2)
            self.population, last_step = (
                self.evidence.unpack(start + share * (better - start)),
                step,
            )
            self.count += 1
            self.advance(1)
            if gain * share**2 < tolerance:
                return True
        return False

    def approach(self) -> None:
        """Come near the estimate, which is all that a sampler needs of EM."""
        self._start()
        self._run_sampled(1, most=6, tolerance=0.1)

    def converge(self) -> bool:
        self._start()
        return any(
            self._run_sampled(effort, MOST_ITERATIONS // 2, GAIN_TOLERANCE) for effort in (1, 4)
        )

    def converge_on_modes(self) -> bool:
        self._start()
        for _ in range(2):
            self.find_modes(narrowing=0.2)
            converged = self.run(
                partial(self.laplace_step, 1e-5), MOST_ITERATIONS, GAIN_TOLERANCE / 10
            )
        return converged

    def _start(self) -> None:
        self.run(self.laplace_step, 2, GAIN_TOLERANCE)
        self.find_modes()

    def _run_sampled(self, effort: int, most: int, tolerance: float) -> bool:
        units, size = len(self.problem.units), self.problem.size
        replicates = effort * (1 + size // 3 + (units < 30))
        # With the same shifts each time, the iteration is deterministic and can settle.
        shifts = random_shifts(self.rng, units, replicates, size)
        return self.run(partial(self.sampled_step, shifts), most, tolerance)

    def final_integrals(self, keep: int) -> tuple[Floats, Floats, Floats]:
        """Each unit's log evidence, its error, and draws of effects. Hard units get more points."""
        problem, factor = self.problem, self.population.factor
        evidence, error = np.empty((2, len(problem.units)))
        draws = np.empty((len(problem.units), keep, problem.size), np.float32)
        units = problem.units
        for replicates in EVIDENCE_REPLICATES:
            shifts = random_shifts(self.rng, len(units), replicates, problem.size)
            found = self.integrate(units, factor, shifts, keep)
            evidence[units], error[units], draws[units] = (
                found.log_evidence,
                found.error,
                found.draws,
            )
            units = units[found.error > EVIDENCE_ERROR * np.sqrt(problem.size)]
            self.advance(1)
            if not len(units):
                break
        draws = draws @ factor.T.astype(np.float32)
        draws += problem.means(self.population.coefficients)[:, None]
        return evidence, error, draws


def fit_em(
    problem: Problem, rng: np.random.Generator, advance: Callable[[int], None], *, sampled: bool
) -> Estimate:
    state = Iteration(problem, rng, advance)
    converged = state.converge() if sampled else state.converge_on_modes()
    population, sites = state.population, state.sites
    keep = int(np.clip(4e6 // (len(problem.units) * problem.size), 200, 1000))
    if not sampled:
        # The evidence is integrated properly even where the estimates are Laplace's.
        evidence_of_sites = state.evidence
        state.sampled_step(random_shifts(rng, len(problem.units), 1, problem.size))
        state.evidence = evidence_of_sites
    log_evidence, error, draws = state.final_integrals(keep if sampled else 0)
    estimate = Estimate(
        draws.mean(axis=1, dtype=float) if sampled else np.empty(0),
        population=population,
        log_evidence=log_evidence,
        log_evidence_error=error,
        iterations=state.count,
    )
    if sampled:
        estimate.draws = draws
    else:
        origins, factor = problem.means(population.coefficients), population.factor
        mean, covariance = sites.posterior(origins, factor)
        estimate.effects, estimate.covariance = (
            origins + mean @ factor.T,
            factor @ covariance @ factor.T,
        )
    if not converged:
        estimate.problems.append(f"EM was still moving after {state.count} iterations.")
    _add_uncertainty(estimate, state.evidence, population, rng)
    return estimate


def _add_uncertainty(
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
    for place in np.flatnonzero(estimate.coefficient_errors > VAGUE * problem.coefficient_scales):
        owner, column = problem.coefficients[place]
        term = f"{owner.name}: {column.label}" if column.factors else owner.name
        estimate.notes.append(f"The data do not identify {term}.")

    noise = (
        rng.standard_normal((POPULATION_DRAWS // 2, len(packed))) @ np.linalg.cholesky(covariance).T
    )
    least = freedom.min()
    noise[:, :count] *= inflation * np.sqrt(least / rng.chisquare(least, (len(noise), 1)))
    estimate.population_draws = evidence.unpack(packed + np.vstack([noise, -noise])[None])
