"""The three things that groups and traits change in the sampler's population.

They shift the effects' means, as the formula says. By default they also widen each effect's SD, on
the log scale and by the same terms, which does for the posterior what the jackknife does for EM's
errors. And they change the log-odds of being a guesser.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.guessers import Mixture, standard_terms
from choicegym.fitting.hyperparameters import widened_coefficients
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.support.arrays import Bools, Floats, Ints

MEAN, WIDENING, GUESSING = range(3)
# On the log ratio of SDs between two equal groups, or over 2 SDs of a trait. A ratio of 2 is 0.69.
WIDENING_PRIOR = (0.0, 0.7)


@dataclass(frozen=True)
class Regressions:
    """Coefficient c adds its value times `terms[:, c]` to the `kinds[c]` of `effects[c]`."""

    terms: Floats
    kinds: Ints
    effects: Ints
    priors: Floats
    """[coefficient, (mean, SD)]"""

    @staticmethod
    def of(problem: Problem, priors: Mapping[str, FullPrior]) -> "Regressions":
        own = [priors[effect.parameters[0].name] for effect, _ in problem.coefficients]
        on_means = [
            prior.mu if intercept else (0.0, prior.effect * unit)
            for prior, intercept, unit in zip(
                own, problem.is_intercept, problem.coefficient_units, strict=True
            )
        ]
        widened = widened_coefficients(problem.effects) if problem.structure.robust else []
        mixture, effects = Mixture.of(problem), problem.coefficient_effect
        return Regressions(
            np.hstack(
                [problem.between, standard_terms(problem.between[:, widened]), mixture.terms]
            ),
            np.repeat([MEAN, WIDENING, GUESSING], [len(own), len(widened), mixture.size]),
            np.concatenate([effects, effects[widened], np.zeros(mixture.size, int)]),
            np.array([*on_means, *[WIDENING_PRIOR] * len(widened), *mixture.priors], float),
        )

    def among(self, units: Bools | Ints) -> "Regressions":
        return replace(self, terms=self.terms[units])

    def population(self, coefficients: Floats, factor: Floats) -> Population:
        def of_kind(kind: int) -> Floats | None:
            return coefficients[..., self.kinds == kind] if kind in self.kinds else None

        means = coefficients[..., self.kinds == MEAN]
        return Population(means, factor, guessing=of_kind(GUESSING), widening=of_kind(WIDENING))

    def sd_ratios(self, widening: Floats, size: int) -> Floats:
        """[..., unit, effect]: how many times the population's SD is each unit's."""
        own = self.kinds == WIDENING
        slopes = widening[..., None] * np.eye(size)[self.effects[own]]
        return np.asarray(np.exp(self.terms[:, own] @ slopes))
