"""Bayes factors for repeated-measures designs, under the priors of Rouder et al. (2012).

Each term's effects are normal with variance g·σ², and g is inverse gamma. Given the g's the
evidence has a closed form. Every participant has every cell, so their intercepts integrate out to
one weight on the between-participant sums of squares, and the cost does not grow with the sample.
What remains, an integral over the g's, is done by randomised quasi-Monte Carlo.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, islice

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import logsumexp
from scipy.stats import qmc

from choicegym.analysis.stats.cells import Cells, Incomplete, read_cells
from choicegym.analysis.stats.columns import Names
from choicegym.support.arrays import Floats, Seed
from choicegym.support.progress import progress
from choicegym.trials.terms import Term

MAX_MODELS = 500
REPLICATES = 8
DRAWS_PER_REPLICATE = 1024

# The proposal for each log g is a histogram on these edges, about its prior's scale.
_EDGES = np.r_[np.arange(-60, 80) / 10, np.arange(8, 40, 0.5)]


def bayes_factors(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    scale_fixed: float = 0.5,
    scale_random: float = 1.0,
    scale_covariate: float = 2**0.5 / 4,
    seed: Seed = 0,
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """Compare every model made of `rm_anova`'s terms that respects marginality, best first.

    All models have a random intercept for each participant, and `"null"` has nothing else. `bf10`
    is against the null, with relative Monte Carlo standard error `error`. `probability` gives the
    models equal prior odds, and `bf_model` is a model's posterior odds over its prior odds.
    """
    if not all(0 < scale < np.inf for scale in (scale_fixed, scale_random, scale_covariate)):
        raise ValueError("Prior scales must be positive.")
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    terms = cells.terms()
    models = list(islice(_models(terms), MAX_MODELS + 1))
    if len(models) > MAX_MODELS:
        raise ValueError(f"This design has over {MAX_MODELS} models. Leave out a factor.")
    sums = _SumsOfSquares(cells)
    rng = np.random.default_rng(seed)
    sobol = (qmc.Sobol(len(terms) + 1, seed=rng) for _ in range(REPLICATES))
    uniforms = np.concatenate([sequence.random(DRAWS_PER_REPLICATE) for sequence in sobol])
    estimates = []
    with progress("Bayes factors", len(models)) as advance:
        for model in models:
            evidence = _Evidence(sums, model, scale_fixed, scale_random, scale_covariate)
            estimates.append(evidence.integrate(uniforms))
            advance(1)

    replicates = np.array(estimates)
    log_evidence = logsumexp(replicates, axis=1) - np.log(REPLICATES)
    # Models share their draws, so the error is that of each replicate's own ratio.
    relative = np.exp(replicates - log_evidence[:, None])
    error = (relative - relative[0]).std(axis=1, ddof=1) / np.sqrt(REPLICATES)
    log_bf = log_evidence - log_evidence[0]
    rivals = logsumexp(np.where(np.eye(len(models)), -np.inf, log_bf), axis=1)
    with np.errstate(over="ignore"):
        table = pd.DataFrame(
            {
                "model": [" + ".join(map(":".join, model)) or "null" for model in models],
                "bf10": np.exp(log_bf),
                "log_bf10": log_bf,
                "error": error,
                "bf_against_best": np.exp(log_bf - log_bf.max()),
                "probability": np.exp(log_bf - logsumexp(log_bf)),
                "bf_model": np.exp(log_bf - rivals) * (len(models) - 1),
            }
        )
    return cells.annotate(table.sort_values("log_bf10", ascending=False, ignore_index=True))


def _models(terms: Sequence[Term], chosen: tuple[Term, ...] = ()) -> Iterator[tuple[Term, ...]]:
    """The sets of terms in which each interaction has its parts, from the empty set."""
    yield chosen
    for index, term in enumerate(terms):
        if len(term) == 1 or all(part in chosen for part in combinations(term, len(term) - 1)):
            yield from _models(terms[index + 1 :], (*chosen, term))


def _cross(first: Floats, second: Floats) -> Floats:
    crossed = first[..., :, None] * second[..., None, :]
    return crossed.reshape(*crossed.shape[:2], -1)


class _SumsOfSquares:
    """Cross-products of every term's columns and, last, the scores: within and between people."""

    def __init__(self, cells: Cells) -> None:
        self.participants, self.cells = cells.scores.shape
        self.covariates = set(cells.covariates)
        # Each variable's coding, as participants × cells × columns.
        coded = {name: values[:, None, None] for name, values in cells.covariates.items()}
        for factors, numbers in (
            (cells.within, np.arange(self.cells)[None, :]),
            (cells.between, cells.group[:, None]),
        ):
            for name, levels in reversed(factors.items()):
                numbers, level = np.divmod(numbers, len(levels))
                coded[name] = helmert(len(levels)).T[level]
        ones: Floats = np.ones((self.participants, self.cells, 1))
        blocks = [reduce(_cross, (coded[name] for name in term), ones) for term in cells.terms()]
        ends = np.cumsum([block.shape[2] for block in blocks])
        self.columns = dict(zip(cells.terms(), np.split(np.arange(ends[-1]), ends), strict=False))

        values = np.dstack([*blocks, cells.scores / cells.scores.std()])
        values -= values.mean(axis=(0, 1))
        means = values.mean(axis=1)
        deviations = (values - means[:, None]).reshape(-1, values.shape[2])
        self.within = deviations.T @ deviations
        self.between = self.cells * means.T @ means
        fitted = np.linalg.lstsq(deviations[:, :-1], deviations[:, -1])[0]
        if np.mean((deviations[:, -1] - deviations[:, :-1] @ fitted) ** 2) < 1e-10:
            raise ValueError("The scores have no error variance within participants.")


class _Evidence:
    """One model's integrand over log g: participants first, then factorial terms, then covariates.

    All terms with a covariate share one g, under Zellner's prior.
    """

    def __init__(
        self,
        sums: _SumsOfSquares,
        model: Sequence[Term],
        scale_fixed: float,
        scale_random: float,
        scale_covariate: float,
    ) -> None:
        self.sums = sums
        groups = [sums.columns[term] for term in model if not sums.covariates & set(term)]
        scales = [scale_random] + [scale_fixed] * len(groups)
        if slopes := [sums.columns[term] for term in model if sums.covariates & set(term)]:
            groups.append(np.concatenate(slopes))
            scales.append(scale_covariate)
        self.log_prior_scale = 2 * np.log(scales)
        self.sizes = np.array([len(group) for group in groups])
        used = np.concatenate([*groups, [-1]])
        self.within = sums.within[np.ix_(used, used)]
        self.between = sums.between[np.ix_(used, used)]
        if slopes:
            # Rotated to unit covariance, the slopes have a diagonal prior like the rest.
            block = slice(-1 - self.sizes[-1], -1)
            covariance = (self.within + self.between)[block, block]
            covariance = covariance / (sums.participants * sums.cells)
            rotation = np.eye(len(used))
            rotation[block, block] = np.linalg.inv(np.linalg.cholesky(covariance))
            self.within = rotation @ self.within @ rotation.T
            self.between = rotation @ self.between @ rotation.T

    def log_density(self, points: Floats) -> Floats:
        """Log of prior × likelihood, at rows of log(g / scale²)."""
        participants, cells = self.sums.participants, self.sums.cells
        log_g = points + self.log_prior_scale
        weight = 1 / (1 + cells * np.exp(log_g[:, 0]))
        log_variances = np.repeat(log_g[:, 1:], self.sizes.astype(int), axis=1)
        matrices = weight[:, None, None] * self.between
        matrices += self.within
        effects = np.arange(log_variances.shape[1])
        matrices[:, effects, effects] += np.exp(-log_variances)
        # The last pivot is the root of the residual sum of squares; the rest give the determinant.
        log_pivots = np.log(np.linalg.cholesky(matrices).diagonal(axis1=1, axis2=2))
        log_density: Floats = (
            (participants - 1) / 2 * np.log(weight)
            - log_variances.sum(axis=1) / 2
            - log_pivots[:, :-1].sum(axis=1)
            - (participants * cells - 1) * log_pivots[:, -1]
            - (points + np.exp(-points) + np.log(2 * np.pi)).sum(axis=1) / 2
        )
        return log_density

    def integrate(self, uniforms: Floats) -> Floats:
        """Each replicate's log evidence, up to a constant that all models share.

        The g's are nearly independent, so each is drawn from the integrand's own profile along
        its axis, through the medians of the others.
        """
        dimensions = len(self.log_prior_scale)
        middles, widths = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
        centre = np.zeros(dimensions)
        masses = np.empty((dimensions, len(middles)))
        for axis in [*range(dimensions)] * 2:
            line = np.tile(centre, (len(middles), 1))
            line[:, axis] = middles
            profile = self.log_density(line)
            # Flattened a little, so that the proposal's tails are the heavier.
            mass = np.exp(0.85 * (profile - profile.max())) * widths
            masses[axis] = mass / mass.sum()
            centre[axis] = middles[np.searchsorted(masses[axis].cumsum(), 0.5)]

        points = np.empty((len(uniforms), dimensions))
        log_proposal = np.zeros(len(uniforms))
        for axis, mass in enumerate(masses):
            below = mass.cumsum() - mass
            bins = np.searchsorted(below, uniforms[:, axis], side="right") - 1
            density = mass[bins] / widths[bins]
            points[:, axis] = _EDGES[bins] + (uniforms[:, axis] - below[bins]) / density
            log_proposal += np.log(density)
        log_target = [self.log_density(part) for part in np.split(points, REPLICATES)]
        log_weights = np.array(log_target) - log_proposal.reshape(REPLICATES, -1)
        estimates: Floats = logsumexp(log_weights, axis=1) - np.log(DRAWS_PER_REPLICATE)
        return estimates
