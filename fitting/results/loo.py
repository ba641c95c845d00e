"""Leave-one-participant-out cross-validation, by Pareto-smoothed importance sampling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit, softmax

from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.em.importance import log_mean_exp
from choicegym.fitting.em.many_priors import log_evidences
from choicegym.fitting.estimate import Estimate
from choicegym.fitting.guessers import Mixture, weigh
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.mcmc.regressions import Regressions
from choicegym.fitting.mcmc.sampling import Sampling, fit_mcmc
from choicegym.fitting.results.fit_data import FitData
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.progress import progress

FORMS = ("integrated", "hbayesdm")
COLUMNS = ["elpd", "pareto_k", "error"]
MOST_PARETO_K = 0.7
# Everyone gets the first number of draws. A term that is still unsure gets the second if that
# should settle it, and otherwise the third.
FIRST_DRAWS, MORE_DRAWS, MOST_DRAWS = 500, 1500, 8000
UNSURE_ERROR, UNSURE_PARETO_K = 0.025, 0.5
# In a small study one unusual person moves the population, and a refit is quick.
REFIT_ERROR, MOST_REFITS, MOST_CHOICES_TO_REFIT = 0.05, 2, 10_000
ROWS_AT_ONCE, MOST_PEOPLE_AT_ONCE = 8000, 16


def leave_one_out(fit: FitData, form: str) -> pd.DataFrame:
    if fit.method != "mcmc":
        raise ValueError(f"LOO needs method='mcmc', and {fit.name} was fitted by {fit.method!r}.")
    if form not in FORMS:
        raise ValueError(f"The form of LOO is {' or '.join(map(repr, FORMS))}, not {form!r}.")
    refitted = np.zeros(len(fit.participants), bool)
    if not fit.record.hyperparameters:
        found = _pareto_smoothed(fit.participants[["log_likelihood"]].to_numpy())
    elif form == "hbayesdm":
        found = _pareto_smoothed(_Terms(fit).conditional())
    else:
        terms, everyone = _Terms(fit), np.arange(len(fit.participants))
        found = _pareto_smoothed(terms.integrated(everyone, FIRST_DRAWS))
        in_reach = found[:, 2] * np.sqrt(FIRST_DRAWS / MORE_DRAWS) < UNSURE_ERROR
        nearly = everyone[_is_unsure(found) & in_reach]
        found[nearly] = _pareto_smoothed(terms.integrated(nearly, MORE_DRAWS))
        unsure = everyone[_is_unsure(found)]
        values = terms.integrated(unsure, MOST_DRAWS)
        found[unsure] = _pareto_smoothed(values)
        small = len(everyone) > 2 and fit.participants["choices"].sum() <= MOST_CHOICES_TO_REFIT
        for place in np.argsort(-found[unsure, 2])[: MOST_REFITS * small]:
            person = unsure[place]
            if found[person, 2] > REFIT_ERROR and (without := terms.refitted(person)) is not None:
                found[person, [0, 2]], refitted[person] = _bridged(values[place], without), True
    return pd.DataFrame(found, fit.participants.index, COLUMNS).assign(refitted=refitted)


def _is_unsure(found: Floats) -> Bools:
    return (found[:, 2] > UNSURE_ERROR) | (found[:, 1] > UNSURE_PARETO_K)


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


def _bridged(with_them: Floats, without: Floats) -> tuple[float, float]:
    """A term and its error, from its log-likelihood under both posteriors (Meng & Wong 1996)."""
    elpd = float(log_mean_exp(without))
    for _ in range(50):
        up, down = expit(without - elpd), expit(elpd - with_them)
        elpd += float(np.log(up.mean() / down.mean()))
    return elpd, float(np.sqrt(sum(x.var() / x.mean() ** 2 / len(x) for x in (up, down))))


class _Terms:
    """Participants' log-likelihoods at posterior draws, as [participant, draw]."""

    def __init__(self, fit: FitData) -> None:
        self.fit, self.rng = fit, np.random.default_rng(fit.record.seed)
        self.problems = [self._problem(part.stretches, part.effect_numbers) for part in fit.parts]
        self.priors = {name: FullPrior(**prior) for name, prior in fit.record.priors.items()}

    def _problem(self, stretches: Ints, effect_numbers: Ints) -> Problem:
        fit = self.fit
        return Problem(fit.design, fit.choices, stretches, effect_numbers)

    def conditional(self) -> Floats:
        """At each participant's own draws."""
        totals = np.zeros((len(self.fit.participants), 1))
        for problem, part in zip(self.problems, self.fit.parts, strict=True):
            draws, origins = part.estimate.draws, np.zeros_like(part.estimate.effects)
            assert draws is not None
            totals = totals + np.zeros(draws.shape[1])
            trying = problem.around(problem.units, origins, np.eye(problem.size), draws)
            assert part.estimate.population_draws
            guessing = _flat(part.estimate.population_draws.guessing)
            totals[part.participants] += Mixture.of(problem).weigh(trying.T, guessing)[0].T
        return totals

    def integrated(self, people: Ints, draws: int, estimates: Sequence[Estimate] = ()) -> Floats:
        """With their effects integrated out, at evenly spaced draws of the population."""
        totals = np.zeros((len(people), 1))
        own = [part.estimate for part in self.fit.parts]
        for problem, full, estimate in zip(self.problems, own, estimates or own, strict=True):
            present = np.isin(people, problem.participants)
            if present.any():
                assert estimate.population_draws
                units = np.searchsorted(problem.participants, people[present])
                values = self._evidence(problem, full, estimate.population_draws, units, draws)
                totals = totals + np.zeros(values.shape[1])
                totals[present] += values
        return totals

    def refitted(self, person: int) -> Floats | None:
        """One participant's row under the posterior without them, if that fit converges."""
        fit, owners = self.fit, self.fit.design.stretches.participant
        kept = [part.stretches[owners[part.stretches] != person] for part in fit.parts]
        if not all(map(len, kept)):
            return None
        problems = [
            self._problem(b, part.effect_numbers) for b, part in zip(kept, fit.parts, strict=True)
        ]
        terms = [
            Regressions.of(p, self.priors).among(p.participants != person) for p in self.problems
        ]
        estimates, _ = fit_mcmc(
            fit.name, problems, self.priors, Sampling(chains=2), self.rng, terms
        )
        if any(estimate.problems for estimate in estimates):
            return None
        return np.asarray(self.integrated(np.array([person]), MOST_DRAWS, estimates)[0])

    def _evidence(
        self, problem: Problem, full: Estimate, population: Population, units: Ints, draws: int
    ) -> Floats:
        assert full.sites
        size, count = problem.size, len(units)
        # Noise in the integrals biases LOO by its variance, which grows with the number of effects.
        points = (128 if size <= 4 else 512) * (2 if draws == MOST_DRAWS else 1)
        coefficients = population.coefficients.reshape(-1, len(problem.coefficients))
        factors = population.factor.reshape(-1, size, size)
        picks = np.unique(np.linspace(0, len(factors) - 1, draws).astype(int))
        coefficients, factors = coefficients[picks], factors[picks]
        guessing, widening = _flat(population.guessing), _flat(population.widening)
        regressions, evidence = Regressions.of(problem, self.priors), []
        at_once = min(MOST_PEOPLE_AT_ONCE, max(1, ROWS_AT_ONCE // len(picks)))
        with progress("Leaving each participant out", count, "participants") as advance:
            for some in np.array_split(units, -(-count // at_once)):
                origins = problem.between[some] @ (coefficients[..., None] * problem.membership)
                own = np.repeat(factors[None], len(some), axis=0)
                if widening is not None:
                    ratios = regressions.among(some).sd_ratios(widening[picks], size)
                    own *= ratios.swapaxes(0, 1)[..., None]
                priors = origins.swapaxes(0, 1), own
                evidence.append(log_evidences(problem, some, *priors, full.sites, points, self.rng))
                advance(len(some))
        mixture = Mixture.of(problem)
        log_odds = mixture.log_odds(None if guessing is None else guessing[picks])
        overall = weigh(np.vstack(evidence).T, mixture.chance[units], log_odds[..., units])[0]
        return np.where(problem.scored[units, None] > 0, overall.T, 0.0)


def _flat(draws: Floats | None) -> Floats | None:
    return None if draws is None else draws.reshape(-1, draws.shape[-1])
