"""EM's M-step: the population that best explains the participants' sites.

Plain EM moves the population to the moments of the posteriors, which takes hundreds of iterations
when an SD is near 0. Maximising the evidence of the normal sites has the same fixed point, and
reaches it in a few.
"""

import numpy as np

from choicegym.fitting.em.sites import Sites, times
from choicegym.fitting.likelihood.problem import Population, Problem
from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats, Ints


class SiteEvidence:
    """The log evidence of sites, as a function of a population in the form of `pack`."""

    def __init__(
        self,
        problem: Problem,
        current: Population,
        factor: Floats,
        mean: Floats,
        covariance: Floats,
    ) -> None:
        """`mean` and `covariance` are of v, where the E-step's prior had the Cholesky `factor`."""
        self.problem = problem
        self.rows, self.columns = np.nonzero(problem.free_entries)
        self.scales = np.concatenate([problem.coefficient_scales, problem.effect_scales[self.rows]])
        self.sites = Sites.behind(problem.means(current.coefficients), factor, mean, covariance)
        # Sites drop the part of a posterior that is wider than the prior. Its pull towards a
        # larger covariance comes back as a scatter term with the same slope at `current`.
        inverse = np.linalg.inv(factor)
        wider = with_eigenvalues(covariance, lambda x: np.maximum(x - 1, 0))
        self.excess = inverse.T @ wider @ inverse
        self.base = factor @ factor.T
        reach = self.base + current.factor @ current.factor.T
        self.scatter = reach @ self.excess.sum(axis=0) @ reach

    def pack(self, population: Population) -> Floats:
        return np.concatenate([population.coefficients, population.factor[self.rows, self.columns]])

    def unpack(self, packed: Floats) -> Population:
        """Works on many packed populations at once too."""
        count, size = len(self.problem.coefficients), self.problem.size
        factor = np.zeros((*packed.shape[:-1], size, size))
        factor[..., self.rows, self.columns] = packed[..., count:]
        return Population(packed[..., :count], factor)

    def evaluate(self, packed: Floats) -> tuple[float, Floats, Floats]:
        """The log evidence up to a constant, its gradient, and its negative Hessian."""
        problem, sites, population = self.problem, self.sites, self.unpack(packed)
        factor, origins = population.factor, problem.means(population.coefficients)
        mean, covariance = sites.posterior(origins, factor)
        centre = origins + mean @ factor.T
        residual = sites.pull - times(sites.precision, centre)
        reached = sites.precision @ factor
        weight = sites.precision - reached @ covariance @ reached.swapaxes(1, 2)
        outer = np.linalg.inv(self.base + factor @ factor.T)
        pushed = outer @ self.scatter @ outer
        value = (
            ((sites.pull + residual) * centre).sum()
            - (mean**2).sum()
            + np.linalg.slogdet(covariance)[1].sum()
            - (outer * self.scatter).sum()
        ) / 2

        between, effect = problem.between, problem.coefficient_effect
        squares = residual[:, :, None] * residual[:, None, :]
        slope = (squares - weight).sum(axis=0) + pushed  # twice the slope in the covariance
        gradient = np.concatenate(
            [(between * residual[:, effect]).sum(axis=0), (slope @ factor)[self.rows, self.columns]]
        )

        # Entry (i, j) of the factor changes the covariance by e_i l_j' + l_j e_i', l_j its column.
        i, j = self.rows, self.columns
        first = np.concatenate([weight, outer[None]])
        second = np.concatenate([weight - 2 * squares, -2 * pushed[None]])
        first_l, second_l = first @ factor, second @ factor
        crossed = _paired(first_l, second_l.swapaxes(1, 2), i, j, j, i)
        factor_block = (
            -_paired(first, factor.T @ second_l, i, i, j, j)
            - _paired(factor.T @ first_l, second, j, j, i, i)
            - crossed
            - crossed.T
        ) / 2 - slope[np.ix_(i, i)] * (j[:, None] == j)
        moved = (
            weight[:, :, i] * (residual @ factor)[:, None, j]
            + first_l[:-1, :, j] * residual[:, None, i]
        )
        mixed = np.einsum("nc,nca->ca", between, moved[:, effect])
        return (
            float(value),
            gradient,
            np.block([[self._coefficient_block(weight), mixed], [mixed.T, factor_block]]),
        )

    def _coefficient_block(self, weight: Floats) -> Floats:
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

        def pulled(packed: Floats) -> tuple[float, Floats, Floats]:
            value, gradient, information = self.evaluate(packed)
            moved = packed - start
            return value - pull @ moved**2 / 2, gradient - pull * moved, information + np.diag(pull)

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
            promised = max(promised, step @ gradient / 2)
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

    def uncertainty(self, packed: Floats) -> Floats:
        """The covariance of the estimate: the inverse of the observed information."""
        information = self.evaluate(packed)[2]
        count = len(self.problem.coefficients)
        information[:count, :count] -= self._coefficient_block(self.excess)
        square = np.outer(self.scales, self.scales)
        inverse = with_eigenvalues(information * square, lambda x: 1 / np.maximum(abs(x), 1e-2))
        return np.asarray(inverse * square)


def _paired(first: Floats, second: Floats, p: Ints, q: Ints, r: Ints, s: Ints) -> Floats:
    """[a, b]: the sum over units of first[p[a], q[b]] * second[r[a], s[b]]."""
    return np.asarray(np.einsum("nab,nab->ab", first[:, p[:, None], q], second[:, r[:, None], s]))
