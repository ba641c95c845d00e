"""Hierarchical Bayes: NUTS from an EM start, run until it passes the verdict or reaches a cap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import pandas as pd

from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.em.iteration import Iteration
from choicegym.fitting.em.jackknife import jackknife
from choicegym.fitting.estimate import Estimate
from choicegym.fitting.hyperparameters import named_draws
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.mcmc.chains import STATISTICS, Run, run_all
from choicegym.fitting.mcmc.convergence import (
    MOST_INDIVIDUAL_R_HAT,
    diagnose,
    shortfalls,
    split_r_hat,
)
from choicegym.fitting.mcmc.packing import pack
from choicegym.fitting.mcmc.regressions import Regressions
from choicegym.fitting.mcmc.twins import find_twins
from choicegym.support.arrays import Floats
from choicegym.support.progress import progress

TARGET_ACCEPTS = (0.8, 0.9, 0.96, 0.99, 0.998)
MOST_DOUBLINGS = 4
MOST_KEPT_NUMBERS = 10**9


@dataclass(frozen=True)
class Sampling:
    chains: int = 4
    draws: int = 1000
    warmup: int = 300
    extend: bool = True

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("draws", 10), ("warmup", 10)):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise ValueError(
                    f"{name} must be a whole number of at least {least}, not {value!r}."
                )


class Chains:
    """The chains of one problem. Each is a list of runs, and each run carries on from the last."""

    def __init__(
        self,
        problem: Problem,
        priors: Mapping[str, FullPrior],
        count: int,
        rng: np.random.Generator,
        regressions: Regressions | None = None,
    ) -> None:
        self.problem, self.rng = problem, rng
        self.regressions = regressions = regressions or Regressions.of(problem, priors)
        start = Iteration(problem, rng, lambda steps: None)
        start.approach()
        self.sites = (start.sites, start.others)
        population, evidence = start.population, start.evidence
        packed, robust = evidence.pack(population), problem.structure.robust
        covariance = evidence.uncertainty(packed)
        self.influence = jackknife(evidence, packed, covariance).moves if robust else None
        errors = np.minimum(np.sqrt(covariance.diagonal()), 0.5 * evidence.scales)
        coefficients, diagonal = len(problem.coefficients), evidence.rows == evidence.columns
        random = evidence.rows[diagonal]
        widths = np.ones(problem.size)
        widths[random] = errors[evidence.entries][diagonal]
        twins = find_twins(*start.search)
        self.shared = pack(problem, regressions, start.sites, twins, priors, widths)

        def apart() -> Floats:
            entries = rng.uniform(-0.3, 0.3, len(diagonal))
            sigmas = np.linalg.norm(population.factor, axis=1) / widths
            entries[diagonal] = sigmas[random] + rng.uniform(-2, 2, len(random))
            centres, spreads = regressions.priors[coefficients:].T
            return np.concatenate(
                [
                    population.coefficients
                    + errors[:coefficients] * rng.uniform(-3, 3, coefficients),
                    centres + spreads * rng.uniform(-0.5, 0.5, len(centres)),
                    entries,
                    rng.standard_normal(len(random) * len(problem.units)),
                ]
            )

        self.positions = [apart() for _ in range(count)]
        self.runs: list[list[Run]] = [[] for _ in range(count)]
        # The posterior has a step wherever a non-decision time passes a fast response.
        self.caution = int(problem.kernels.rule.timed_response is not None)

    def plan(self, draws: int, warmup: int) -> list[Run]:
        """The runs that bring every chain to `draws` draws."""
        missing = draws - sum(run.draws for run in self.runs[0])
        if not missing:
            return []
        for position, runs in zip(self.positions, self.runs, strict=True):
            start = runs[-1].arrays.position if runs else position
            seed = int(self.rng.integers(2**62))
            runs.append(
                Run(self.shared, start, warmup, missing, TARGET_ACCEPTS[self.caution], seed)
            )
        return [runs[-1] for runs in self.runs]

    @property
    def diverged(self) -> bool:
        return any(run.diverged for runs in self.runs for run in runs)

    @property
    def has_smaller_steps(self) -> bool:
        return self.caution + 1 < len(TARGET_ACCEPTS)

    def start_again_with_smaller_steps(self) -> None:
        # Not from where the chains were stopped, since that depends on the threads' timing.
        self.runs = [[] for _ in self.runs]
        self.caution += 1

    def estimate(self) -> tuple[Estimate, pd.DataFrame]:
        def joined(name: str) -> list[Floats]:
            return [
                np.concatenate([getattr(run.arrays, name) for run in runs]) for runs in self.runs
            ]

        population = self.regressions.population(
            np.array(joined("kept_coefficients")), np.array(joined("kept_factors"))
        )
        effects = joined("kept_effects")
        r_hat = split_r_hat(effects).max(axis=0)
        draws = np.concatenate(effects).transpose(2, 0, 1)
        statistics = {
            name: np.array(
                [np.concatenate([r.statistics[name] for r in runs]) for runs in self.runs]
            )
            for name in STATISTICS
        }
        named = named_draws(self.problem.effects, self.problem.free_entries, population)
        diagnostics = diagnose(np.stack(list(named.values()), axis=-1), list(named))
        guessing = sum(run.arrays.guessing_totals for runs in self.runs for run in runs)
        return Estimate(
            draws.mean(axis=1, dtype=float),
            draws=draws,
            population_draws=population,
            guessing=guessing / draws.shape[1] if self.shared.guessers else None,
            influence=self.influence,
            flags={"not converged": ~(r_hat < MOST_INDIVIDUAL_R_HAT)},
            problems=shortfalls(diagnostics, r_hat, int(statistics["diverging"].sum())),
            sampler=statistics,
            sites=self.sites,
        ), diagnostics


def fit_mcmc(
    name: str,
    problems: Sequence[Problem],
    priors: Mapping[str, FullPrior],
    sampling: Sampling,
    rng: np.random.Generator,
    regressions: Sequence[Regressions] = (),
) -> tuple[list[Estimate], pd.DataFrame]:
    """`regressions` are each problem's, where they must be those of another fit."""
    kept_a_draw = sampling.chains * sum((len(p.units) + 2 * p.size) * p.size for p in problems)
    if kept_a_draw * sampling.draws > MOST_KEPT_NUMBERS:
        raise ValueError(
            f"The draws would hold {kept_a_draw * sampling.draws:,} numbers, and the limit is "
            f"{MOST_KEPT_NUMBERS:,}. Ask for fewer chains or draws, or use method='em'."
        )
    most_draws = min(sampling.draws * 2**MOST_DOUBLINGS, MOST_KEPT_NUMBERS // kept_a_draw)
    everything = [
        Chains(problem, priors, sampling.chains, stream, own)
        for problem, stream, own in zip_longest(problems, rng.spawn(len(problems)), regressions)
    ]
    draws, doing = sampling.draws, "sampling"
    while True:
        planned = {chains: chains.plan(draws, sampling.warmup) for chains in everything}
        runs = [run for own in planned.values() for run in own]
        # Draws before a divergence would be thrown away, so none is made after it.
        curable = [chains for chains in everything if sampling.extend and chains.has_smaller_steps]
        total = sum(run.warmup + run.draws for run in runs)
        with progress(f"{name}: {doing}", total, "draws") as advance:
            run_all(runs, advance, [planned[chains] for chains in curable])
        if diverged := [chains for chains in curable if chains.diverged]:
            doing = "sampling with smaller steps"
            for chains in diverged:
                chains.start_again_with_smaller_steps()
            continue
        estimates, diagnostics = zip(*(chains.estimate() for chains in everything), strict=True)
        unsettled = sampling.extend and any(estimate.problems for estimate in estimates)
        if not unsettled or any(c.diverged for c in everything) or 2 * draws > most_draws:
            break
        draws, doing = 2 * draws, "sampling further"
    return list(estimates), pd.concat(diagnostics)
