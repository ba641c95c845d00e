"""Maximum likelihood for a binomial mixed model, by the Laplace approximation.

A participant's random effects are `factor @ u`, with `u` standard normal and `factor` lower
triangular. The factor is unconstrained, so a variance of zero is an ordinary point and not a bound.
All participants are solved at once, and the gradient is exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from choicegym.support.arrays import Floats, Ints
from choicegym.support.progress import progress

MAX_ITERATIONS = 1000


@dataclass(frozen=True)
class Optimum:
    coefficients: Floats
    standard_errors: Floats
    random_covariance: Floats
    log_likelihood: float
    singular: bool
    problem: str | None


class MixedModelLikelihood:
    """Rows are sorted by `person`, which counts from 0."""

    def __init__(
        self, fixed: Floats, random: Floats, person: Ints, successes: Floats, trials: Floats
    ) -> None:
        self.fixed, self.random, self.person = fixed, random, person
        self.successes, self.trials = successes, trials
        self.starts = np.flatnonzero(np.diff(person, prepend=-1))
        self.size = random.shape[1]
        self.lower = np.tril_indices(self.size)
        self.modes: Floats = np.zeros((len(self.starts), self.size))

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats]:
        coefficients, entries = np.split(parameters, [self.fixed.shape[1]])
        factor = np.zeros((self.size, self.size))
        factor[self.lower] = entries
        return coefficients, factor

    def _by_person(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def _joint(self, offset: Floats, loadings: Floats, modes: Floats) -> tuple[Floats, Floats]:
        """Each participant's log density of data and `u`, and each row's probability."""
        logit = offset + np.einsum("ri,ri->r", loadings, modes[self.person])
        rows = self.successes * logit - self.trials * np.logaddexp(0, logit)
        return self._by_person(rows) - (modes**2).sum(axis=1) / 2, expit(logit)

    def _find_modes(self, offset: Floats, loadings: Floats) -> tuple[Floats, Floats, Floats]:
        """Newton's method from the last modes. Returns density, probabilities and precision."""
        outer = loadings[:, :, None] * loadings[:, None, :]
        joint, p = self._joint(offset, loadings, self.modes)
        for _ in range(100):
            weights = self.trials * p * (1 - p)
            precision = self._by_person(outer * weights[:, None, None]) + np.eye(self.size)
            slope = self._by_person(loadings * (self.successes - self.trials * p)[:, None])
            step = np.linalg.solve(precision, (slope - self.modes)[..., None])[..., 0]
            if np.abs(step).max() < 1e-10:
                break
            floor = joint - 1e-10 * (1 + np.abs(joint))
            for _ in range(40):
                joint, p = self._joint(offset, loadings, self.modes + step)
                if not (overshot := joint < floor).any():
                    break
                step[overshot] /= 2
            self.modes = self.modes + step
        return joint, p, precision

    def loss(self, parameters: Floats) -> tuple[float, Floats]:
        """The negative log-likelihood and its gradient."""
        coefficients, factor = self.unpack(parameters)
        loadings = self.random @ factor
        joint, p, precision = self._find_modes(self.fixed @ coefficients, loadings)
        log_likelihood = joint.sum() - np.linalg.slogdet(precision)[1].sum() / 2

        # The determinant depends on the parameters directly, and through the modes' shift.
        covariance = np.linalg.inv(precision)
        residual, weights = self.successes - self.trials * p, self.trials * p * (1 - p)
        solved = np.einsum("rij,rj->ri", covariance[self.person], loadings)
        tilt = weights * (p - 0.5) * np.einsum("ri,ri->r", solved, loadings)
        shift = self._by_person(solved * tilt[:, None])[self.person]
        by_logit = residual + tilt - weights * np.einsum("ri,ri->r", loadings, shift)
        by_loading = (
            by_logit[:, None] * self.modes[self.person]
            + residual[:, None] * shift
            - weights[:, None] * solved
        )
        gradient = np.r_[self.fixed.T @ by_logit, (self.random.T @ by_loading)[self.lower]]
        return -float(log_likelihood), -gradient

    def hessian(self, parameters: Floats) -> Floats:
        steps = 1e-5 * np.eye(len(parameters))
        rows = np.array(
            [self.loss(parameters + h)[1] - self.loss(parameters - h)[1] for h in steps]
        )
        return (rows + rows.T) / 4e-5


def maximise(
    fixed: Floats, random: Floats, person: Ints, successes: Floats, trials: Floats
) -> Optimum:
    # With columns of unit size, the start and the thresholds below suit covariates in any unit.
    fixed_scale, random_scale = (np.sqrt(np.mean(x**2, axis=0)) for x in (fixed, random))
    likelihood = MixedModelLikelihood(
        fixed / fixed_scale, random / random_scale, person, successes, trials
    )
    count = fixed.shape[1]
    start = np.r_[np.zeros(count), 0.3 * np.eye(likelihood.size)[likelihood.lower]]
    options = {
        "gtol": 1e-6,
        "maxiter": MAX_ITERATIONS,
        "hess_inv0": np.eye(len(start)) / len(likelihood.starts),
    }
    with progress("Mixed model") as advance:
        result = minimize(  # type: ignore[call-overload]
            likelihood.loss,
            start,
            jac=True,
            method="BFGS",
            options=options,
            callback=lambda _: advance(1),
        )
    coefficients, factor = likelihood.unpack(result.x)
    curvatures, directions = np.linalg.eigh(likelihood.hessian(result.x))
    # A singular factor can turn without changing the model: those directions are flat.
    covariance = directions / np.maximum(np.abs(curvatures), 1e-6) @ directions.T
    errors = np.sqrt(covariance.diagonal()[:count])

    problem = None
    if errors.max() > 30 or np.abs(factor).max() > 8:
        problem = (
            "The estimates run off towards infinity, as when the response never varies in some "
            "condition or within participants (separation)."
        )
    elif result.jac @ covariance @ result.jac > 1e-4 or curvatures[0] < -1e-2:
        problem = "The optimiser stopped short of a maximum."
    unscaled = factor / random_scale[:, None]
    return Optimum(
        coefficients / fixed_scale,
        errors / fixed_scale,
        unscaled @ unscaled.T,
        -float(result.fun),
        bool(np.linalg.svd(factor, compute_uv=False)[-1] < 1e-4),
        problem,
    )
