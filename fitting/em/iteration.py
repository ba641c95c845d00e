"""Hierarchical maximum likelihood: `laplace-em` (Huys et al. 2011), and `em`, its correction."""

from collections.abc import Callable
from functools import partial

import numpy as np

from choicegym.fitting.em.importance import POINTS, Integrals, Sample, integrate, random_shifts
from choicegym.fitting.em.peaks import Peak, Rival, Start, find_rival, rival_starts
from choicegym.fitting.em.population_step import Posteriors, SiteEvidence
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.em.uncertainty import add_uncertainty
from choicegym.fitting.estimate import Estimate
from choicegym.fitting.guessers import Mixture
from choicegym.fitting.hyperparameters import count_extras
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.modes import Modes, Surface, with_eigenvalues
from choicegym.support.arrays import Floats, Ints

MOST_ITERATIONS = 60
# Converged when the M-step promises less than this in log evidence: an estimate is then within
# about a tenth of a standard error of the fixed point.
GAIN_TOLERANCE = 0.005
# Correlations and guessers add many weak directions, each with a little gain left to give.
TOLERANCE_OF_AN_EXTRA = 0.25
LONGEST_SHARE = 16
CREEPING = 0.2
NEAR_A_BOUND = 0.04
STARTS, STARTS_FOR_SAMPLING = 4, 12
# Someone's effective share of points under which modes are sought again, and the gain in log
# density for which EM then goes on.
AWKWARD, BETTER_MODE = 0.25, 1.0
# Needing more iterations than this is a sign of weak data, whose evidence may have several peaks.
EASY_ITERATIONS, MORE_WITH_EXTRAS = 10, 2
RESTARTS = 3
# Rival peaks were seen in small samples. In a large one, restarts mostly repeat a slow ridge.
MOST_UNITS_TO_RESTART = 200
EVIDENCE_ERROR = 0.005
MOST_EVIDENCE_ERROR = 0.3
EVIDENCE_REPLICATES = (8, 32, 128)
# With few effects these mostly suffice. An error told from so few must be half the usual limit.
FEW_EFFECTS, FEWEST_REPLICATES = 5, 4


class Iteration:
    """The state of EM. `sites` stand for the whole likelihoods, and `others` for other modes."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        advance: Callable[[int], None],
        start: Start | None = None,
    ) -> None:
        self.problem, self.rng, self.advance = problem, rng, advance
        self.mixture = Mixture.of(problem)
        self.leniency = 1 + TOLERANCE_OF_AN_EXTRA * count_extras(problem)
        start = start or Start(problem.typical_population())
        self.population = start.population
        self.floors = 0.25 * problem.effect_scales
        self.count = self.hard_count = 0
        surface = self._surface()
        if start.effects is None:
            self._climb(surface, surface.starts(1, rng)[:, 0])
        else:
            self._climb(
                surface, (start.effects - surface.origins) @ np.linalg.inv(surface.factor).T
            )
        self.others = self.sites
        self.start_sample(1)

    def _surface(self, narrowing: float = 1.0) -> Surface:
        """The population, widened where it is so narrow that posteriors say nothing of the data."""
        factor, square = self.population.factor, np.outer(self.floors, self.floors) * narrowing**2
        widened = square * with_eigenvalues(factor @ factor.T / square, lambda x: np.maximum(x, 1))
        origins = self.problem.means(self.population.coefficients)
        return Surface(self.problem, origins, np.linalg.cholesky(widened))

    def _take(self, found: Posteriors) -> None:
        self.evidence = SiteEvidence(self.problem, self.mixture, self.population, found)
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
        covariance = modes.covariance
        laplace = modes.height + np.linalg.slogdet(covariance)[1] / 2
        self._take(Posteriors(surface.factor, modes.position, covariance, laplace))

    def _climb(self, surface: Surface, starts: Floats, tolerance: float = 1e-2) -> None:
        self._take_modes(surface, surface.climb(self.problem.units, starts, tolerance))

    def _expected(self, surface: Surface) -> Floats:
        return self.sites.posterior(surface.origins, surface.factor)[0]

    def find_modes(self, narrowing: float = 1.0, count: int = STARTS) -> None:
        """Search from several starts, and keep each participant's two best modes."""
        surface = self._surface(narrowing)
        starts = surface.starts(count - 1, self.rng)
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

    def start_sample(self, replicates: int) -> None:
        self.sample = Sample(len(self.problem.units), replicates, self.problem.size, self.rng)

    def sampled_step(self) -> None:
        surface, shifts = self._surface(), self.sample.shifts(self.sample.replicates)
        found = self.integrate(self.problem.units, surface.factor, shifts, sample=self.sample)
        self.least_efficiency = found.effective_size.min() / (shifts.shape[1] * POINTS)
        # Where few draws carry the weight, their covariance collapses. Lean on the last one.
        trust = (1 - 1 / (1 + (found.effective_size / (2 * self.problem.size)) ** 2))[:, None, None]
        before = self.sites.posterior(surface.origins, surface.factor)[1]
        covariance = trust * found.covariance + (1 - trust) * before
        self._take(Posteriors(surface.factor, found.mean, covariance, found.log_evidence))

    def integrate(
        self, units: Ints, factor: Floats, shifts: Ints, keep: int = 0, sample: Sample | None = None
    ) -> Integrals:
        origins = self.problem.means(self.population.coefficients)[units]
        sites = (self.sites, self.others)
        return integrate(
            self.problem, units, origins, factor, sites, shifts, keep=keep, sample=sample
        )

    def run(self, expectation: Callable[[], None], most: int, tolerance: float) -> bool:
        """Alternate E- and M-steps. True on convergence.

        Steps shorten while they swing back and forth, and lengthen while they creep along a ridge.
        """
        share, last_step = 1.0, np.zeros(1)
        tolerance *= self.leniency
        for _ in range(most):
            expectation()
            start, scales = self.evidence.pack(self.population), self.evidence.scales
            better, gain = self.evidence.maximise(start)
            step = (better - start) / scales
            carried_on = np.sum(step * last_step) / (np.sum(last_step**2) + 1e-300)
            if carried_on < 0:
                share = 0.6 * min(share, 2)
            elif carried_on > 0.6:
                share = min(2 * share, LONGEST_SHARE, max(1, 0.5 / (abs(step).max() + 1e-9)))
            else:
                share = min(share * 1.2, max(share, 1))
            # What is not creeping has arrived, and a long step would throw it off again.
            creeping = (step * last_step > 0) & (abs(step) > CREEPING * abs(step).max())
            moved = np.where(creeping, share, min(share, 1)) * step * scales
            self.population, last_step = self.evidence.unpack(start + moved), step
            self.count += 1
            self.hard_count += not self._is_at_a_bound()
            self.advance(1)
            if gain * share**2 < tolerance:
                return True
        return False

    def _is_at_a_bound(self) -> bool:
        """Then slow progress says nothing of rival peaks: the link's scale has no end."""
        for place in np.flatnonzero(self.evidence.bounded):
            link = self.problem.coefficients[place][0].parameters[0].link
            median = link.to_natural(self.population.coefficients[place])
            if min(median - link.low, link.high - median) < NEAR_A_BOUND * (link.high - link.low):
                return True
        return False

    def approach(self) -> None:
        """Come near the estimate, which is all that a sampler needs of EM."""
        self._start()
        self._run_sampled(1, most=6, tolerance=0.1)
        if self.problem.structure.robust:
            # The modes were sought before any correlation had formed, and it can make new ones.
            self.find_modes(count=STARTS_FOR_SAMPLING)
            self._run_sampled(1, most=6, tolerance=0.1)

    def converge(self) -> bool:
        self._start()
        converged = self._settle()
        if self._takes_better_modes():
            # These iterations are no sign of weak data.
            hard_count, converged = self.hard_count, self._settle()
            self.hard_count = hard_count
        return converged

    def _settle(self) -> bool:
        return any(
            self._run_sampled(effort, MOST_ITERATIONS // 2, GAIN_TOLERANCE) for effort in (1, 4)
        )

    def _takes_better_modes(self) -> bool:
        """Search again if any posterior is far from normal. The first search was made under an
        early population, which can hide someone's best mode."""
        if self.least_efficiency > AWKWARD:
            return False
        surface, settled = self._surface(), (self.evidence, self.sites, self.floors)
        centres = [
            s.posterior(surface.origins, surface.factor)[0] for s in (self.sites, self.others)
        ]
        known = surface.search(np.stack(centres, axis=1), tolerance=1e-2)[0]
        self.find_modes(count=STARTS if self.problem.size <= FEW_EFFECTS else STARTS_FOR_SAMPLING)
        better, at_modes = self.search[1].height > known.height + BETTER_MODE, self.sites
        self.evidence, own, self.floors = settled
        self.sites = Sites(
            np.where(better[:, None], at_modes.pull, own.pull),
            np.where(better[:, None, None], at_modes.precision, own.precision),
        )
        return bool(better.any())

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
        self.start_sample(effort * (1 + size // 3 + (units < 30)))
        return self.run(self.sampled_step, most, tolerance)

    def peak(self, shifts: Ints) -> Peak:
        found = self.integrate(self.problem.units, self.population.factor, shifts)
        heights = self.mixture.weigh(found.log_evidence, self.population.guessing)[0]
        return Peak(self.evidence, self.population, heights)

    def final_integrals(self, keep: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Each unit's log evidence, its error, the probability that they try, and draws of their
        effects if they do. Hard units get more points."""
        problem, factor = self.problem, self.population.factor
        evidence, error = np.empty((2, len(problem.units)))
        draws = np.empty((len(problem.units), keep, problem.size), np.float32)
        units = problem.units
        is_easy = problem.size <= FEW_EFFECTS and self.sample.replicates < FEWEST_REPLICATES
        few = [FEWEST_REPLICATES] * is_easy
        self.sample.stop_repeating()
        for stage, replicates in enumerate([*few, *EVIDENCE_REPLICATES]):
            if stage:
                shifts = random_shifts(self.rng, len(units), replicates, problem.size)
                found = self.integrate(units, factor, shifts, keep)
            else:
                shifts = self.sample.shifts(replicates)
                found = self.integrate(units, factor, shifts, keep, self.sample)
            evidence[units], error[units], draws[units] = (
                found.log_evidence,
                found.error,
                found.draws,
            )
            overall, trying = self.mixture.weigh(evidence, self.population.guessing)
            limit = EVIDENCE_ERROR * np.sqrt(problem.size) / (2 if replicates in few else 1)
            units = units[trying[units] * found.error > limit]
            self.advance(1)
            if not len(units):
                break
        draws = draws @ factor.T.astype(np.float32)
        draws += problem.means(self.population.coefficients)[:, None]
        return overall, trying * error, trying, draws


def _best_of_restarts(
    first: Iteration, converged: bool
) -> tuple[Iteration, bool, list[str], Rival | None]:
    """The run with the most evidence, whether it converged, notes, and any peak nearly as high."""
    problem, rng, typical = first.problem, first.rng, first.problem.typical_population()
    is_hard = first.hard_count > EASY_ITERATIONS + MORE_WITH_EXTRAS * problem.structure.robust
    starts = rival_starts(first.evidence, first.population, rng.spawn(1)[0])
    for _ in range(RESTARTS if is_hard else 0):
        moved = problem.coefficient_scales * rng.standard_normal(len(problem.coefficients))
        factor = typical.factor * rng.uniform(0.1, 2, problem.size)
        starts.append(Start(Population(typical.coefficients + moved, factor)))
    if not starts:
        return first, converged, [], None
    states = (Iteration(problem, rng, first.advance, start) for start in starts)
    runs = [(first, converged), *((state, state.converge()) for state in states)]
    shifts = random_shifts(rng, len(problem.units), 8, problem.size)
    peaks = [state.peak(shifts) for state, _ in runs]
    heights = np.array([peak.heights.sum() for peak in peaks])
    # Among runs that are as good as the best, one that has settled is the better answer.
    best = int((heights + 0.2 * np.array([settled for _, settled in runs])).argmax())
    notes = []
    if is_hard and np.sort(heights)[-2] < heights.max() - 1:
        notes.append(
            f"Only one of {len(runs)} starts reached this estimate, so the evidence has several "
            "peaks. With data this weak, prefer method='mcmc'."
        )
    rival = find_rival(peaks[best], [p for p, run in zip(peaks, runs, strict=True) if run[1]])
    return *runs[best], notes, rival


def fit_em(
    problem: Problem, rng: np.random.Generator, advance: Callable[[int], None], *, sampled: bool
) -> Estimate:
    state, notes = Iteration(problem, rng, advance), list[str]()
    converged = state.converge() if sampled else state.converge_on_modes()
    rival = None
    if sampled and len(problem.units) <= MOST_UNITS_TO_RESTART:
        state, converged, notes, rival = _best_of_restarts(state, converged)
    population, evidence = state.population, state.evidence
    origins, factor = problem.means(population.coefficients), population.factor
    mean, covariance = state.sites.posterior(origins, factor)
    estimate = Estimate(
        origins + mean @ factor.T, population=population, notes=notes, iterations=state.count
    )
    if sampled:
        keep = int(np.clip(4e6 // (len(problem.units) * problem.size), 200, 1000))
        estimate.log_evidence, error, trying, estimate.draws = state.final_integrals(keep)
    else:
        # The evidence is integrated properly even where the estimates are Laplace's.
        estimate.covariance = factor @ covariance @ factor.T
        state.sampled_step()
        estimate.log_evidence, error, trying, _ = state.final_integrals(0)
    estimate.log_evidence_error = error
    estimate.guessing = 1 - trying if state.mixture.size else None
    if not converged:
        estimate.problems.append(f"EM was still moving after {state.count} iterations.")
    if count := int((~(error < MOST_EVIDENCE_ERROR)).sum()):
        estimate.problems.append(f"The evidence could not be integrated for {count} participants.")
    add_uncertainty(estimate, evidence, population, rng, rival)
    return estimate
