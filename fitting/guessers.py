"""People who guess, as part of the hierarchy.

A participant either tries, and then follows the model, or guesses on every trial. The log-odds of
being a guesser follow the design's groups and traits, so that guessers who gather in one group, or
at one end of a scale, are not taken for an effect on a parameter.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.timed_guessers import guessing_evidence
from choicegym.support.arrays import Floats

# Normal priors on the log-odds, which keep them finite where nobody guesses. The typical share is
# 5%, and 89% of shares lie between 0.5% and 35%. A slope is per unit of `standard_terms`.
SHARE_PRIOR = (-3.0, 1.5)
SLOPE_PRIOR = (0.0, 2.0)
# A trait's few far scorers count as this many SDs out, so that they do not set a slope alone.
FARTHEST_SCORE = 3.0


@dataclass(frozen=True)
class Mixture:
    """`terms` [unit, term] are 1 and then groups and traits. Without guessers there are none."""

    terms: Floats
    chance: Floats

    @staticmethod
    def of(problem: Problem, fitted: Problem | None = None) -> "Mixture":
        """For new people, `fitted` says which terms there are, and how they are scaled."""
        if not (problem.structure.guessers and problem.size):
            return Mixture(np.empty((len(problem.units), 0)), problem.chance)
        fitted = fitted or problem
        own, theirs = (np.column_stack([p.between, *_groups(p, fitted)]) for p in (problem, fitted))
        scores, kept = standard_terms(theirs), list[int]()
        for place in range(scores.shape[1]):
            more = np.column_stack([np.ones(len(scores)), scores[:, [*kept, place]]])
            kept += [place] * int(np.linalg.matrix_rank(more) == more.shape[1])
        terms = np.column_stack([np.ones(len(own)), standard_terms(own, theirs)[:, kept]])
        return Mixture(terms, guessing_evidence(problem))

    @property
    def size(self) -> int:
        return int(self.terms.shape[1])

    @property
    def priors(self) -> Floats:
        """[term, (mean, SD)]"""
        return np.array([SHARE_PRIOR, *[SLOPE_PRIOR] * self.size][: self.size]).reshape(-1, 2)

    def log_odds(self, guessing: Floats | None) -> Floats:
        """[..., unit]: of being a guesser, before a person's choices are seen."""
        if guessing is None or not self.size:
            return np.full(len(self.terms), -np.inf)
        return np.asarray(guessing @ self.terms.T)

    def weigh(self, trying: Floats, guessing: Floats | None) -> tuple[Floats, Floats]:
        """From each unit's log evidence if they try: that overall, and the chance that they try."""
        return weigh(trying, self.chance, self.log_odds(guessing))


def weigh(trying: Floats, chance: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
    guessing = chance + log_odds
    return np.logaddexp(trying, guessing) + log_expit(-log_odds), expit(trying - guessing)


def standard_terms(columns: Floats, fitted: Floats | None = None) -> Floats:
    """Centred and scaled so that two equal groups, or 2 SDs of a trait, lie 1 apart."""
    fitted = columns if fitted is None else fitted
    scores = (columns - fitted.mean(axis=0)) / np.maximum(fitted.std(axis=0), 1e-9)
    return np.asarray(scores.clip(-FARTHEST_SCORE, FARTHEST_SCORE) / 2)


def _groups(problem: Problem, fitted: Problem) -> list[Floats]:
    """Who is in each level of a split that nobody `fitted` is in two levels of."""
    groups = []
    for column in problem.structure.split_columns:
        levels = np.array([effect.level.get(column, "") for effect in problem.effects])
        members, theirs = (
            [some.informed[:, levels == at].any(axis=1) for at in np.unique(levels) if at]
            for some in (problem, fitted)
        )
        if theirs and np.sum(theirs, axis=0).max() == 1:
            groups += [inside.astype(float) for inside in members]
    return groups
