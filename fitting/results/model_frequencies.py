"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

import numpy as np
from scipy.special import digamma, entr, expit, gammainc, gammaincinv, gammaln, softmax

from choicegym.fitting.em.importance import log_mean_exp
from choicegym.support.arrays import Floats

QUADRATURE_POINTS = 2000


def model_frequencies(log_evidence: Floats) -> dict[str, Floats]:
    """From log evidence [participant, model], with a flat Dirichlet prior on the frequencies."""
    models = log_evidence.shape[1]
    counts = np.ones(models)
    for _ in range(10_000):
        assignment = softmax(log_evidence + digamma(counts), axis=1)
        counts, previous = 1 + assignment.sum(axis=0), counts
        if abs(counts - previous).max() < 1e-8:
            break
    # With the counts at their optimum, the expected log frequencies drop out of the free energy.
    free_energy = (assignment * log_evidence).sum() + entr(assignment).sum()
    free_energy += gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(models)
    all_alike = expit(log_mean_exp(log_evidence).sum() - free_energy)
    return {
        "frequency": counts / counts.sum(),
        "protected_exceedance": (1 - all_alike) * _exceedance(counts) + all_alike / models,
    }


def _exceedance(counts: Floats) -> Floats:
    """Dirichlet shares are gamma variables over their sum, so ask which gamma is the largest."""
    shares = (np.arange(QUADRATURE_POINTS) + 0.5) / QUADRATURE_POINTS
    largest = np.array(
        [
            gammainc(np.delete(counts, model)[:, None], gammaincinv(count, shares))
            .prod(axis=0)
            .mean()
            for model, count in enumerate(counts)
        ]
    )
    return np.asarray(largest / largest.sum())
