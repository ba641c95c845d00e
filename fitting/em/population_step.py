"""EM's M-step: the population that best explains the participants' sites.

Plain EM moves the population to the moments of the posteriors, which takes hundreds of iterations
when an SD is near 0. Maximising the evidence of the normal sites has the same fixed point, and
reaches it in a few. By default three weak penalties join the evidence. They keep the share of
guessers off 0, correlations off ±1, and the mean of a parameter at its bound finite.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from choicegym.fitting.design.priors import LKJ_CONCENTRATION
from choicegym.fitting.em.sites import Sites, times
from choicegym.fitting.guessers import Mixture
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats, Ints

# The penalty is LKJ's log density, for the covariance plus this share of each spread, squared.
# That leaves it smooth where an SD is 0.
SMOOTHING = 0.1
# The SD of the normal penalty on a bounded parameter's mean: for a learning rate, 6 logits.
BOUNDED_SPREADS = 5.0
# With a free entry for every so many of the factor's, one matrix product beats picking them out.
DENSE_RATIO = 8


@dataclass(frozen=True)
class Posteriors:
    """What an E-step finds, by unit, under a prior with the Cholesky `factor`.

    `mean` and `covariance` are of v, and `log_evidence` is that of someone who tries.
    """

    factor: Floats
    mean: Floats
    covariance: Floats
    log_evidence: Floats


@dataclass(frozen=True)
class Fitted:
    """How each unit's site meets a population.

    `residual` and `weight` are the slope and the curvature of its `log_evidence` in the unit's
    expected effects. `pushed` is the scatter's part in the slope in the covariance.
    """

    log_evidence: Floats
    residual: Floats
    weight: Floats
    pushed: Floats
    outer: Floats

    @property
    def squares(self) -> Floats:
        return np.asarray(self.residual[:, :, None] * self.residual[:, None, :])

    @property
    def slope(self) -> Floats:
        """Twice the slope in the covariance."""
        return self.squares - self.weight + self.pushed


class SiteEvidence:
    """The log evidence of sites, as a function of a population in the form of `pack`."""

    def __init__(
        self, problem: Problem, mixture: Mixture, current: Population, found: Posteriors
    ) -> None:
        self.problem, self.mixture = problem, mixture
        self.axes = _axes(problem)
        self.rows, self.columns = np.nonzero(problem.free_entries)
        count = len(problem.coefficients)
        self.entries = slice(count, count + len(self.rows))
        self.scales = np.concatenate(
            [problem.coefficient_scales, problem.effect_scales[self.rows], mixture.priors[:, 1]]
        )
        links = [effect.parameters[0].link for effect, _ in problem.coefficients]
        self.bounded = problem.is_intercept & [link.bounded for link in links]
        factor, origins = found.factor, problem.means(current.coefficients)
        self.sites = Sites.behind(origins, factor, found.mean, found.covariance)
        # Sites drop the part of a posterior that is wider than the prior. Its pull towards a
        # larger covariance comes back as a scatter term with the same slope at `current`.
        inverse = np.linalg.inv(factor)
        wider = with_eigenvalues(found.covariance, lambda x: np.maximum(x - 1, 0))
        self.excess = inverse.T @ wider @ inverse
        self.base = factor @ factor.T
        reach = self.base + current.factor @ current.factor.T
        self.scatter = reach @ self.excess @ reach
        # A site has no height of its own, and weighing it against guessing takes one.
        self.heights = np.zeros(len(origins))
        there = self.fitted(Population(current.coefficients, factor))
        self.heights = found.log_evidence - there.log_evidence

    def pack(self, population: Population) -> Floats:
        guessing = self.mixture.priors[:, 0] if population.guessing is None else population.guessing
        entries = population.factor[self.rows, self.columns]
        return np.concatenate([population.coefficients, entries, guessing])

    def unpack(self, packed: Floats) -> Population:
        """Works on many packed populations at once too."""
        factor = np.zeros((*packed.shape[:-1], self.problem.size, self.problem.size))
        factor[..., self.rows, self.columns] = packed[..., self.entries]
        guessing = packed[..., self.entries.stop :] if self.mixture.size else None
        return Population(packed[..., : self.entries.start], factor, guessing)

    def fitted(self, population: Population) -> Fitted:
        sites, factor = self.sites, population.factor
        origins = self.problem.means(population.coefficients)
        mean, covariance = sites.posterior(origins, factor)
        centre = origins + mean @ factor.T
        residual = sites.pull - times(sites.precision, centre)
        reached = sites.precision @ factor
        outer = np.linalg.inv(self.base + factor @ factor.T)
        twice = (
            ((sites.pull + residual) * centre - mean**2).sum(axis=1)
            + np.linalg.slogdet(covariance)[1]
            - np.einsum("ij,nij->n", outer, self.scatter)
        )
        weight = sites.precision - reached @ covariance @ reached.swapaxes(1, 2)
        return Fitted(
            self.heights + twice / 2, residual, weight, outer @ self.scatter @ outer, outer
        )

    def unit_slopes(self, population: Population, fitted: Fitted) -> Floats:
        """[unit, packed]: the slope of the log-odds that each unit tries, given their choices."""
        problem = self.problem
        return np.hstack(
            [
                problem.between * fitted.residual[:, problem.coefficient_effect],
                (fitted.slope @ population.factor)[:, self.rows, self.columns],
                -self.mixture.terms,
            ]
        )

    def evaluate(
        self, packed: Floats, fitted: Fitted | None = None
    ) -> tuple[float, Floats, Floats]:
        """The penalised log evidence up to a constant, its gradient, and its negative Hessian."""
        problem, mixture, population = self.problem, self.mixture, self.unpack(packed)
        factor, fitted = population.factor, fitted or self.fitted(population)
        evidence, trying = mixture.weigh(fitted.log_evidence, population.guessing)
        slopes, shares = self.unit_slopes(population, fitted), trying[:, None, None]
        penalty, weights, counts = self._correlation_penalty(factor)
        counted = counts[:, None, None] * weights
        gradient = trying @ slopes
        gradient[self.entries] -= (counted.sum(axis=0) @ factor)[self.rows, self.columns]

        information = -(slopes.T * (trying * (1 - trying))) @ slopes
        weight, pushed = shares * fitted.weight, (shares * fitted.pushed).sum(axis=0)
        means, entries = slice(self.entries.start), self.entries
        information[means, means] += self.coefficient_information(weight)
        information[entries, entries] += self._factor_information(
            factor,
            np.concatenate([weight, fitted.outer[None], counted]),
            np.concatenate([fitted.weight - 2 * fitted.squares, -2 * pushed[None], weights]),
            (shares * fitted.slope).sum(axis=0) - counted.sum(axis=0),
        )
        # [coefficient, i, j]: how the slope in a coefficient falls with entry (i, j) of the factor.
        effect, between = problem.coefficient_effect, problem.between[:, :, None]
        first, second = between * weight[:, effect], between * (weight @ factor)[:, effect]
        mixed = first.transpose(1, 2, 0) @ (fitted.residual @ factor)
        mixed += fitted.residual.T @ second.swapaxes(0, 1)
        information[means, entries] += mixed[:, self.rows, self.columns]
        information[entries, means] = information[means, entries].T

        if problem.structure.robust:
            places = np.flatnonzero(self.bounded)
            reach = BOUNDED_SPREADS * self.scales[places]
            away = (packed[places] - problem.typical_population().coefficients[places]) / reach
            penalty -= float(away @ away) / 2
            gradient[places] -= away / reach
            information[places, places] += reach**-2.0
        if mixture.size:
            rest, (centre, spread) = slice(entries.stop, None), mixture.priors.T
            share, standard = (
                expit(mixture.log_odds(packed[rest])),
                (packed[rest] - centre) / spread,
            )
            penalty -= standard @ standard / 2
            gradient[rest] += (1 - share) @ mixture.terms - standard / spread
            information[rest, rest] += (mixture.terms.T * (share * (1 - share))) @ mixture.terms
            information[rest, rest] += np.diag(spread**-2.0)
        return float(evidence.sum() + penalty), gradient, information

    def _correlation_penalty(self, factor: Floats) -> tuple[float, Floats, Floats]:
        """The penalty; and the weights and counts of sites without residuals that add up to it."""
        size = len(factor)
        if not (self.rows != self.columns).any():
            return 0.0, np.empty((0, size, size)), np.empty(0)
        covariance = factor @ factor.T + np.diag((SMOOTHING * self.problem.effect_scales) ** 2)
        axes, strength = self.axes, LKJ_CONCENTRATION - 1
        variances = ((axes @ covariance) * axes).sum(axis=1)
        each = axes[:, :, None] * axes[:, None, :] / variances[:, None, None]
        weights = np.concatenate([each, np.linalg.inv(covariance)[None]])
        penalty = strength * (np.linalg.slogdet(covariance)[1] - np.log(variances).sum())
        return float(penalty), weights, 2 * strength * np.append(np.ones(size), -1)

    def _factor_information(
        self, factor: Floats, first: Floats, second: Floats, slope: Floats
    ) -> Floats:
        """Entry (i, j) of the factor changes the covariance by e_i l_j' + l_j e_i', l_j its column.

        For two such changes A and B, the information is the sum of -tr(A first B second) / 2.
        """
        i, j, size = self.rows, self.columns, len(factor)

        def paired(left: Floats, right: Floats, at_left: Ints, at_right: Ints) -> Floats:
            """The sum over units of the two matrices' entries at these flat places."""
            left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
            if size**2 < DENSE_RATIO * len(i):
                return np.asarray((left.T @ right)[at_left, at_right])
            return np.asarray(np.einsum("nab,nab->ab", left[:, at_left], right[:, at_right]))

        first_l, second_l, a, b = first @ factor, second @ factor, i[:, None], j[:, None]
        crossed = paired(first_l, second_l, a * size + j, i * size + b)
        straight = sum(
            paired(left, factor.T @ right, a * size + i, b * size + j)
            for left, right in ((first, second_l), (second, first_l))
        )
        return np.asarray(-(straight + crossed + crossed.T) / 2 - slope[a, i] * (b == j))

    def coefficient_information(self, weight: Floats) -> Floats:
        between, effect = self.problem.between, self.problem.coefficient_effect
        return np.asarray(
            np.einsum("nc,nd,ncd->cd", between, between, weight[:, effect][:, :, effect])
        )

    def maximise(self, start: Floats) -> tuple[Floats, float]:
        """A better population, and how much better.

        Sites hold only near where they were made, and flat ones promise gains without end. So the
        search is pulled towards `start`, and kept within reach of it.
        """
        pull, reach = 2 / self.scales**2, 1.5 * self.scales
        # The share of guessers has a prior, and needs no other pull.
        pull[self.entries.stop :] = 0
        at_start = self.evaluate(start)
        bend = np.diag(pull) + self._missing_information(start, at_start[2])

        def pulled(packed: Floats) -> tuple[float, Floats, Floats]:
            moved = packed - start
            value, gradient, information = self.evaluate(packed) if moved.any() else at_start
            back = bend @ moved
            return value - float(moved @ back) / 2, gradient - back, information + bend

        packed = start.copy()
        value, gradient, information = pulled(packed)
        baseline = value
        # An SD of 0 is always a stationary point, so leave it if a larger one is better.
        stuck = (information.diagonal() < 0) & (abs(packed) < 0.02 * self.scales)
        if stuck.any():
            packed[stuck] = 0.02 * self.scales[stuck]
            value, gradient, information = pulled(packed)
        square, promised = np.outer(self.scales, self.scales), 0.0
        for _ in range(12):
            inverse = with_eigenvalues(information * square, lambda x: 1 / np.maximum(abs(x), 2))
            step = (inverse * square) @ gradient
            promised = max(promised, float(step @ gradient) / 2)
            room = 1 - (abs(packed - start) / reach).max()
            if room < 0.1 or step @ gradient < max(1e-5, 0.02 * (value - baseline)):
                break
            step *= min(1, room / (abs(step) / reach).max())
            for _ in range(12):
                if (tried := pulled(packed + step))[0] >= value:
                    break
                step /= 3
            else:
                break
            packed += step
            value, gradient, information = tried
        return packed, max(value - baseline, promised)

    def scores(self, population: Population, fitted: Fitted) -> Floats:
        """[unit, packed]: the slope of each unit's log evidence."""
        mixture = self.mixture
        trying = mixture.weigh(fitted.log_evidence, population.guessing)[1]
        scores = trying[:, None] * self.unit_slopes(population, fitted)
        expected = expit(-mixture.log_odds(population.guessing))
        scores[:, self.entries.stop :] += expected[:, None] * mixture.terms
        return np.asarray(scores)

    def _missing_information(self, packed: Floats, information: Floats) -> Floats:
        """What the sites' curvature in the covariance and the guessers' share plainly lacks.

        A flat site promises ever more from a wider population, where the true likelihood levels
        off. Many of them can cancel the curvature along a ridge. The units' slopes are exact, and
        their scatter estimates the same information, so that sets a floor.
        """
        missing, count = np.zeros_like(information), self.entries.start
        if not self.problem.structure.robust:
            return missing
        population, square = self.unpack(packed), np.outer(self.scales, self.scales)
        scores = self.scores(population, self.fitted(population)) * self.scales
        scores -= scores.mean(axis=0)

        def beyond_the_means(matrix: Floats) -> Floats:
            own, mixed = matrix[:count, :count] + 1e-2 * np.eye(count), matrix[:count, count:]
            return np.asarray(matrix[count:, count:] - mixed.T @ np.linalg.solve(own, mixed))

        # By chance alone the scatter is up to this many times too large (Marchenko & Pastur 1967).
        excess = (1 + np.sqrt(len(packed) / len(scores))) ** 2
        scatter = beyond_the_means(scores.T @ scores) / excess
        lacking = scatter - beyond_the_means(information * square)
        root = with_eigenvalues(scatter, lambda x: np.sqrt(x.clip(0) + 1))
        standard = np.linalg.solve(root, np.linalg.solve(root, lacking).T)
        missing[count:, count:] = root @ with_eigenvalues(standard, lambda x: x.clip(0)) @ root
        return np.asarray(missing / square)

    def trying(self, population: Population) -> Floats:
        """The probability that each unit tries."""
        return self.mixture.weigh(self.fitted(population).log_evidence, population.guessing)[1]

    def uncertainty(self, packed: Floats) -> Floats:
        """The covariance of the estimate: the inverse of the observed information."""
        information, count = self.evaluate(packed)[2], self.entries.start
        excess = self.trying(self.unpack(packed))[:, None, None] * self.excess
        information[:count, :count] -= self.coefficient_information(excess)
        information += self._missing_information(packed, information)
        square = np.outer(self.scales, self.scales)
        inverse = with_eigenvalues(information * square, lambda x: 1 / np.maximum(abs(x), 1e-2))
        return np.asarray(inverse * square)


def _axes(problem: Problem) -> Floats:
    """[axis, effect]: what the penalty takes to be uncorrelated, until the data say otherwise.

    For one parameter's levels that is their mean and their differences, as in a formula, since a
    person's levels may well be nearly the same.
    """
    axes, kinds = np.eye(problem.size), [(e.parameters, e.column.key) for e in problem.effects]
    for kind in kinds:
        own = np.ix_(*[[place for place, other in enumerate(kinds) if other == kind]] * 2)
        if problem.free_entries[own][np.tril_indices(own[0].size)].all():
            axes[own] = helmert(own[0].size, full=True)
    return axes
