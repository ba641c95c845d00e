"""A Bayesian repeated-measures ANOVA's evidence and R², under the priors of Rouder et al. (2012).

Each term's effects are normal with variance g·σ², and g is inverse gamma. Given the g's, the
evidence has a closed form.

Every participant has every cell, so their scores split into orthogonal *strata*: their mean, and
their own contrasts for each within term. A random intercept or slope adds variance to one stratum
alone, which becomes σ²·(1 + repeats·g), where `repeats` counts the cells that share one level of
the term. So it integrates out to a *weight*, 1 / (1 + repeats·g), on that stratum's sums of
squares, and the cost does not grow with the sample. The strata with no random effect are the error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import helmert

from choicegym.analysis.stats.cells import Cells
from choicegym.support.arrays import Floats
from choicegym.trials.terms import Term, subsets


@dataclass(frozen=True)
class Scales:
    """Of the priors on standardised effects."""

    fixed: float
    random: float
    covariate: float


def _cross(first: Floats, second: Floats) -> Floats:
    crossed = first[..., :, None] * second[..., None, :]
    return crossed.reshape(*crossed.shape[:2], -1)


def _residual(products: Floats) -> float:
    """The sum of squares that least squares leaves of the last column."""
    fitted = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-10)[0]
    return float(products[-1, -1] - products[-1, :-1] @ fitted)


class Strata:
    """Sums of squares in each stratum that has a random effect, and last, in the error.

    Attributes:
        products: [stratum, column, column], of every term's `columns` and, last, the scores.
        freedom: Each stratum's degrees of freedom.
        repeats: For each but the error, the cells that share one level of its term.
    """

    def __init__(self, cells: Cells, random_slopes: bool) -> None:
        participants, size = cells.scores.shape
        self.covariates = set(cells.covariates)
        # Each variable's coding, as participants × cells × columns.
        coded = {name: values[:, None, None] for name, values in cells.covariates.items()}
        for factors, numbers in (
            (cells.within, np.arange(size)[None, :]),
            (cells.between, cells.group[:, None]),
        ):
            for name, levels in reversed(factors.items()):
                numbers, level = np.divmod(numbers, len(levels))
                coded[name] = helmert(len(levels)).T[level]

        def code(term: Term, rows: int) -> Floats:
            ones: Floats = np.ones((rows, size, 1))
            return reduce(_cross, (coded[name] for name in term), ones)

        blocks = [code(term, participants) for term in cells.terms()]
        ends = np.cumsum([block.shape[2] for block in blocks])
        self.columns = dict(zip(cells.terms(), np.split(np.arange(ends[-1]), ends), strict=False))
        values = np.dstack([*blocks, cells.scores / cells.scores.std()])
        values -= values.mean(axis=(0, 1))

        # With one score a cell, a slope for the highest within term would be the error itself.
        within = list(subsets(list(cells.within)))
        random = within[:-1] if random_slopes else within[:1]
        self.repeats = np.array([size / math.prod(len(cells.within[n]) for n in t) for t in random])
        bases = [code(term, 1)[0] for term in within]
        bases = [*bases[: len(random)], np.hstack(bases[len(random) :])]
        parts = [(basis / np.linalg.norm(basis, axis=0)).T @ values for basis in bases]
        self.products = np.array([np.tensordot(part, part, ((0, 1), (0, 1))) for part in parts])
        self.freedom = np.array([participants * basis.shape[1] for basis in bases])
        self.freedom[0] -= 1  # the grand mean
        if _residual(self.products[-1]) < 1e-10 * cells.scores.size:
            raise ValueError("The scores have no error variance within participants.")


class Evidence:
    """One model, at points of log(g / scale²): random effects, factorial terms, then covariates.

    All terms with a covariate share one g, under Zellner's prior.
    """

    def __init__(self, strata: Strata, model: Sequence[Term], scales: Scales) -> None:
        self.repeats, self.freedom = strata.repeats, strata.freedom
        groups = [strata.columns[term] for term in model if not strata.covariates & set(term)]
        each = [scales.random] * len(self.repeats) + [scales.fixed] * len(groups)
        if slopes := [strata.columns[term] for term in model if strata.covariates & set(term)]:
            groups.append(np.concatenate(slopes))
            each.append(scales.covariate)
        self.log_prior_scale = 2 * np.log(each)
        self.sizes = np.array([len(group) for group in groups], dtype=int)
        used = np.concatenate([*groups, [-1]])
        self.products = strata.products[:, used[:, None], used]
        if slopes:
            # Rotated to unit covariance, the slopes have a diagonal prior like the rest.
            block = slice(-1 - self.sizes[-1], -1)
            covariance = self.products.sum(axis=0)[block, block] / (self.freedom.sum() + 1)
            rotation = np.eye(len(used))
            rotation[block, block] = np.linalg.inv(np.linalg.cholesky(covariance))
            self.products = rotation @ self.products @ rotation.T

    def start(self) -> Floats:
        """The random effects' g's by moments, and the rest at their priors' scales."""
        squares = np.array([_residual(products) for products in self.products]) / self.freedom
        g = np.maximum(squares[:-1] / squares[-1] - 1, 0.1) / self.repeats
        return np.append(np.log(g) - self.log_prior_scale[: len(g)], np.zeros(len(self.sizes)))

    def _given(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Each point's weights, its effects' log g's, and the Cholesky factor of its products.

        The factor's last pivot is the root of the residual sum of squares. The rest of it is the
        factor of the effects' posterior precision.
        """
        random, fixed = np.hsplit(points + self.log_prior_scale, [len(self.repeats)])
        weights = np.column_stack([1 / (1 + self.repeats * np.exp(random)), np.ones(len(points))])
        log_g = np.repeat(fixed, self.sizes, axis=1)
        matrices = np.tensordot(weights, self.products, 1)
        effects = np.arange(log_g.shape[1])
        matrices[:, effects, effects] += np.exp(-log_g)
        return weights, log_g, np.linalg.cholesky(matrices)

    def log_density(self, points: Floats) -> Floats:
        """Log of prior × likelihood, up to a constant that all models share."""
        weights, log_g, factors = self._given(points)
        log_pivots = np.log(factors.diagonal(axis1=1, axis2=2))
        log_density: Floats = (
            np.log(weights) @ self.freedom / 2
            - log_g.sum(axis=1) / 2
            - log_pivots[:, :-1].sum(axis=1)
            - self.freedom.sum() * log_pivots[:, -1]
            - (points + np.exp(-points) + np.log(2 * np.pi)).sum(axis=1) / 2
        )
        return log_density

    def r_squared(self, points: Floats, rng: np.random.Generator) -> Floats:
        """A posterior draw at each point of var(fitted) / (var(fitted) + var(residual)).

        The fitted scores include the random effects (Gelman et al. 2019).
        """
        weights, log_g, factors = self._given(points)
        sigma = factors[:, -1, -1:] / np.sqrt(rng.chisquare(self.freedom.sum(), (len(points), 1)))
        targets = factors[:, -1, :-1] + sigma * rng.standard_normal(log_g.shape)
        effects = np.linalg.solve(factors[:, :-1, :-1].swapaxes(1, 2), targets[..., None])[..., 0]

        # In each stratum the fixed effects leave a vector `left` of the scores. Given that, the
        # residual is normal about weight·left. It is drawn in three parts: along `left`, along the
        # rest of the scores, and in all other directions, where only its length matters.
        combination = np.column_stack([-effects, np.ones(len(points))])
        with_left = (combination @ self.products).swapaxes(0, 1)
        left = np.sqrt(np.maximum((with_left * combination[:, None]).sum(axis=2), 1e-20))
        total = self.products[:, -1, -1]
        scores_along = with_left[..., -1] / left
        scores_across = np.sqrt(np.maximum(total - scores_along**2, 0))
        sd = sigma * np.sqrt(1 - weights)
        along = weights * left + sd * rng.standard_normal(left.shape)
        across = sd * rng.standard_normal(left.shape) * (self.freedom > 1)
        others = sd**2 * rng.gamma(np.maximum(self.freedom - 2, 0) / 2, 2, left.shape)
        residual = (along**2 + across**2 + others).sum(axis=1)
        fitted = ((scores_along - along) ** 2 + (scores_across - across) ** 2 + others).sum(axis=1)
        return np.asarray(fitted / (fitted + residual))
