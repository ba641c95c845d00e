"""Normal stand-ins for participants' likelihoods."""

from dataclasses import dataclass

import numpy as np

from choicegym.fitting.modes import with_eigenvalues
from choicegym.support.arrays import Floats, Ints


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...ij,...j->...i", matrices, vectors))


@dataclass(frozen=True)
class Sites:
    """By unit, a log-likelihood of `pull @ effects - effects @ precision @ effects / 2`."""

    pull: Floats
    precision: Floats

    def __getitem__(self, units: Ints) -> "Sites":
        return Sites(self.pull[units], self.precision[units])

    @staticmethod
    def behind(origins: Floats, factor: Floats, mean: Floats, covariance: Floats) -> "Sites":
        """The sites that turn a prior into a posterior with this mean and covariance of v.

        Where the posterior is wider than the prior, as between two modes, the site is flat.
        """
        inverse = np.linalg.inv(factor)
        sharpness = with_eigenvalues(covariance, lambda x: 1 / np.clip(x, 1e-12, 1))
        precision = inverse.T @ (sharpness - np.eye(len(factor))) @ inverse
        return Sites(times(sharpness, mean) @ inverse + times(precision, origins), precision)

    def posterior(self, origins: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """The mean and covariance of v ~ Normal(0, I), where effects = origins + factor @ v."""
        across = factor.swapaxes(-1, -2)
        covariance = np.linalg.inv(np.eye(factor.shape[-1]) + across @ self.precision @ factor)
        mean = times(covariance, times(across, self.pull - times(self.precision, origins)))
        return mean, covariance
