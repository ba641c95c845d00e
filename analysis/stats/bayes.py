"""Bayes factors for repeated-measures designs."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from choicegym.analysis.stats.cells import Incomplete, read_cells
from choicegym.analysis.stats.columns import Names
from choicegym.analysis.stats.evidence import Evidence, Scales, Strata
from choicegym.analysis.stats.integration import REPLICATES, SobolNormals, integrate
from choicegym.support.arrays import Seed
from choicegym.support.progress import progress
from choicegym.trials.terms import Term

MAX_MODELS = 500
R_SQUARED_DRAWS = 8000


def bayes_factors(
    data: pd.DataFrame,
    measure: str,
    within: Names,
    *,
    between: Names = None,
    covariate: Names = None,
    participant: str = "participant",
    random_slopes: bool = True,
    scale_fixed: float = 0.5,
    scale_random: float = 1.0,
    scale_covariate: float = 2**0.5 / 4,
    seed: Seed = 0,
    incomplete: Incomplete = "raise",
) -> pd.DataFrame:
    """Compare every model made of `rm_anova`'s terms that respects marginality, best first.

    Every model, `"null"` included, gives each participant a random intercept, and a random slope
    for each within term but the highest, which is the error. `random_slopes=False` leaves only the
    intercept, which overstates the evidence for an effect that varies between people.

    `bf10` is against the null, with relative Monte Carlo standard error `error`. `probability`
    gives the models equal prior odds, and `bf_model` is a model's posterior odds over its prior
    odds. `r_squared` is the posterior mean, random effects included, with its 95% interval.
    """
    if not all(0 < scale < np.inf for scale in (scale_fixed, scale_random, scale_covariate)):
        raise ValueError("Prior scales must be positive.")
    cells = read_cells(data, measure, within, between, covariate, participant, incomplete)
    terms = cells.terms()
    models = list(islice(_models(terms), MAX_MODELS + 1))
    if len(models) > MAX_MODELS:
        raise ValueError(f"This design has over {MAX_MODELS} models. Leave out a factor.")
    strata = Strata(cells, random_slopes)
    scales = Scales(scale_fixed, scale_random, scale_covariate)
    rng = np.random.default_rng(seed)
    normals = SobolNormals(len(strata.repeats) + len(terms), rng)
    narrowest = np.sqrt(2 / strata.freedom[:-1].max())
    estimates, r_squared = [], []
    with progress("Bayes factors", len(models), "models") as advance:
        for model in models:
            evidence = Evidence(strata, model, scales)
            sample = integrate(evidence.log_density, evidence.start(), narrowest, normals)
            estimates.append(sample.log_integrals)
            r_squared.append(evidence.r_squared(sample.resample(R_SQUARED_DRAWS, rng), rng))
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
                "r_squared": np.mean(r_squared, axis=1),
                "r_squared_low": np.quantile(r_squared, 0.025, axis=1),
                "r_squared_high": np.quantile(r_squared, 0.975, axis=1),
            }
        )
    return cells.annotate(table.sort_values("log_bf10", ascending=False, ignore_index=True))


def _models(terms: Sequence[Term], chosen: tuple[Term, ...] = ()) -> Iterator[tuple[Term, ...]]:
    """The sets of terms in which each interaction has its parts, from the empty set."""
    yield chosen
    for index, term in enumerate(terms):
        if len(term) == 1 or all(part in chosen for part in combinations(term, len(term) - 1)):
            yield from _models(terms[index + 1 :], (*chosen, term))
