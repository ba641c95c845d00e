"""The likelihood of held-out choices under a fit, in total and choice by choice.

For a new person it is their evidence. For a known one it is a ratio of two: that of all their
choices, over that of the choices which were fitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from choicegym.agents.compiler.lanes import WIDTH
from choicegym.fitting.design.effects import columns_of
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.estimate import Part
from choicegym.fitting.guessers import Mixture, weigh
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.needs import check_coding
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.likelihood.times import check_times, choices_alone
from choicegym.fitting.prediction.applied_design import AppliedDesign
from choicegym.fitting.prediction.filtering import Filter
from choicegym.fitting.prediction.new_trials import NewTrials
from choicegym.fitting.prediction.posteriors import (
    Prior,
    find_sites,
    log_evidence,
    tempered,
    weighted_draws,
)
from choicegym.fitting.results.fit_data import FitData
from choicegym.fitting.timed_guessers import guessing_evidence
from choicegym.support.arrays import Bools, Floats, Ints, runs
from choicegym.support.progress import progress
from choicegym.trials.labels import EMPTY, listing

# By the most effects that they serve.
DRAWS = {2: 512, 4: 1024, 6: 2048, np.inf: 4096}
DRAWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class _Share:
    """One part of a fit, on the new trials: scoring all choices, and only those it had seen."""

    whole: Problem
    given: Problem | None
    prior: Prior
    log_odds: Floats


class HeldOut:
    def __init__(self, new: NewTrials, fit: FitData, *, times: bool) -> None:
        self.new, self.fitted_choices, self.parts = new, fit.choices, fit.parts
        self.hierarchical = fit.record.method not in ("mle", "map")
        stretches = Stretches.of(new.index, columns_of(fit.design.structure), fit.record.reset)
        self.design = AppliedDesign(fit.design, stretches)
        choices = Choices(stretches, fit.kernels)
        choices = choices if times else choices_alone(choices)
        check_coding(choices)
        check_times(choices)
        self.kernels, self.rng = choices.kernels, np.random.default_rng(0)

    def log_likelihood(self) -> pd.Series:
        index = self.new.index
        totals = np.zeros(len(index.participants))
        for share in self._shares():
            for problem, sign in ((share.whole, 1), (share.given, -1)):
                if problem is not None:
                    trying = log_evidence(problem, share.prior, self.rng)
                    overall = weigh(trying, guessing_evidence(problem), share.log_odds)[0]
                    totals[problem.participants] += sign * overall
        totals[np.bincount(index.participant, self.new.wanted) == 0] = 0
        self._refuse_no_number(np.flatnonzero(np.isnan(totals)))
        people = pd.Index(index.participants, name="participant")
        return pd.Series(totals, people, name="log_likelihood")

    def probabilities(self) -> Floats:
        """[row of the caller's table, position]. NaN where no choice is predicted."""
        index, wanted = self.new.index, self.new.wanted
        choices = self._scoring(wanted)
        trying, guessing_odds = Filter(choices), np.full(len(wanted), -np.inf)
        shares = list(self._shares())
        total = sum(len(share.whole.units) for share in shares)
        unit = "people" if len(shares) == 1 else "people's levels"
        with progress("Predicting", total, unit) as advance:
            for share in shares:
                later = Problem(
                    self.design, choices, share.whole.stretches, share.whole.effect_numbers
                )
                odds = share.log_odds + (0 if share.given is None else share.given.chance)
                for units, effects, log_weights, earlier in self._draws(share):
                    trying.run(later, units, effects, softmax(log_weights, axis=1))
                    odds[units] -= earlier
                    advance(len(units))
                self._follow_odds(later, trying.probabilities, odds, guessing_odds)
        chance = (index.offered != EMPTY) / np.maximum(index.on_offer, 1)[:, None]
        guessing = expit(guessing_odds)[:, None]
        mixed = expit(-guessing_odds)[:, None] * trying.probabilities + guessing * chance
        self._refuse_no_number(np.unique(index.participant[wanted & np.isnan(mixed).any(axis=1)]))
        by_row: Floats = np.empty_like(mixed)
        by_row[index.rows] = mixed
        return by_row[: len(self.new.asked)]

    def by_choice(self) -> pd.DataFrame:
        index, asked, found = self.new.index, self.new.asked, self.probabilities()
        position = np.empty_like(index.position)
        position[index.rows] = index.position
        chosen = found[np.arange(len(found)), position[: len(found)]]
        columns = {
            f"probability_{name}": found[:, at] for at, name in enumerate(index.position_names)
        }
        keys = [name for name in ("participant", "block", "trial") if name in asked.columns]
        with np.errstate(divide="ignore"):
            return asked[keys].assign(
                **columns, choice_probability=chosen, log_likelihood=np.log(chosen)
            )

    def _scoring(self, scored: Bools) -> Choices:
        choices = Choices(self.design.stretches, self.kernels)
        choices.scored = scored
        return choices

    def _shares(self) -> Iterator[_Share]:
        design, new = self.design, self.new
        whole, given = self._scoring(new.given | new.wanted), self._scoring(new.given)
        for part in self.parts:
            numbers, inside = part.effect_numbers, np.ones(len(design.stretches), bool)
            if len(self.parts) > 1:
                inside = np.any([design.effects[number].stretches for number in numbers], axis=0)
                if (np.diff(inside) & ~design.stretches.restarts[1:]).any():
                    raise ValueError(
                        f"Learning runs on here from one level of {listing(design.split_columns)} "
                        "into another, which it never did in the trials that were fitted."
                    )
            if not len(stretches := np.flatnonzero(inside)):
                continue
            problem = Problem(design, whole, stretches, numbers)
            fitted = Problem(design.fitted, self.fitted_choices, part.stretches, numbers)
            prior = (
                Prior.of(problem, fitted, part.estimate)
                if self.hierarchical and problem.size
                else self._own_estimates(problem, part)
            )
            earlier = Problem(design, given, stretches, numbers) if new.given.any() else None
            yield _Share(
                problem, earlier, prior, Mixture.of(problem, fitted).log_odds(prior.guessing)
            )

    def _own_estimates(self, problem: Problem, part: Part) -> Prior:
        """Without a population, each known person is taken at their own estimates."""
        count, size, estimate = len(problem.units), problem.size, part.estimate
        if not size:
            return Prior(np.empty((count, 0)), np.empty((count, 0, 0)))
        names = np.array(self.new.index.participants)[problem.participants]
        theirs = np.array(self.design.fitted.index.participants)[part.participants]
        places = pd.Index(theirs).get_indexer(pd.Index(names))
        lacking = (places < 0) | ~self.new.known[problem.participants]
        if estimate.informed is not None:
            lacking |= (problem.informed & ~estimate.informed[places]).any(axis=1)
        if lacking.any():
            raise ValueError(
                "This fit estimated each participant alone, so it has no population from which to "
                f"predict {listing(names[lacking].tolist(), 4)}. Use method='em' or 'mcmc'."
            )
        return Prior(np.nan_to_num(estimate.effects[places]), np.zeros((count, size, size)))

    def _draws(self, share: _Share) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """Some units at a time: their draws, log weights after the fitted choices, and evidence."""
        whole, given, prior = share.whole, share.given, share.prior
        if not prior.factors.any():
            effects = np.repeat(prior.origins[:, None], WIDTH, axis=1)
            earlier = np.zeros(len(effects)) if given is None else given.at(prior.origins)
            yield whole.units, effects, np.zeros(effects.shape[:2]), earlier
            return
        # The draws must cover the posterior at every stage from the first choice to the last.
        last, other = find_sites(whole, prior, self.rng)
        first = tempered(last, 0.1) if given is None else find_sites(given, prior, self.rng)[0]
        stages = [last, last, other, first, tempered(first, 0.5), tempered(first, 0)]
        stages += [tempered(last, 0.6), tempered(last, 0.3)]
        count = next(draws for most, draws in DRAWS.items() if whole.size <= most)
        for units in np.array_split(whole.units, 1 + len(whole.units) * count // DRAWS_AT_ONCE):
            effects, log_weights = weighted_draws(prior, units, stages, count, self.rng)
            earlier = np.zeros(len(units))
            if given is not None:
                origins = np.zeros((len(units), whole.size))
                earlier -= np.logaddexp.reduce(log_weights, axis=1)
                log_weights += np.fmax(
                    given.around(units, origins, np.eye(whole.size), effects), -np.inf
                )
                earlier += np.logaddexp.reduce(log_weights, axis=1)
            yield units, effects, log_weights, earlier

    def _follow_odds(self, later: Problem, trying: Floats, odds: Floats, by_trial: Floats) -> None:
        """Fill in the log-odds of guessing before each trial, from each unit's before the first."""
        index, stretches = self.new.index, self.design.stretches
        stretch, place = runs(stretches.lengths[later.stretches])
        trials = stretches.starts[later.stretches][stretch] + place
        trials = trials[self.new.wanted[trials]]
        chosen = np.maximum(trying[trials, index.position[trials]], np.finfo(float).tiny)
        steps, who = pd.Series(-np.log(chosen * index.on_offer[trials])), index.participant[trials]
        before = (steps.groupby(who, observed=True).cumsum() - steps).to_numpy()
        by_trial[trials] = odds[np.searchsorted(later.participants, who)] + before

    def _refuse_no_number(self, people: Ints) -> None:
        if len(people):
            names = [self.new.index.participants[number] for number in people]
            raise ValueError(
                f"{self.kernels.model.name}'s likelihood is not a number for {listing(names, 4)} "
                "at any parameters tried."
            )
