"""What an estimator finds for one problem."""

from dataclasses import dataclass, field

from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood.problem import Population
from choicegym.support.arrays import Bools, Floats, Ints

POPULATION_DRAWS = 4000


@dataclass
class Estimate:
    effects: Floats
    """[unit, effect]: modes, or posterior means."""
    covariance: Floats | None = None
    """[unit, effect, effect], where individuals are summarised by a normal distribution."""
    draws: Floats | None = None
    """[unit, draw, effect], where they are summarised by draws."""
    added_covariance: Floats | None = None
    """For EM: what uncertainty about the population adds to either."""
    informed: Bools | None = None
    """For `mle`, [unit, effect]: False where no choice bears on it, so there is no estimate."""
    interval_ends: Floats | None = None
    """[unit, side, effect], where individuals are summarised by profile intervals."""
    medians: Floats | None = None
    """For `mle` and `map`, [effect]: the median of the estimates, which assume no population."""
    median_draws: Floats | None = None
    """[chain, draw, effect]: its uncertainty."""
    population: Population | None = None
    """The point estimate, where there is one."""
    population_draws: Population | None = None
    """With leading axes [chain, draw]."""
    coefficient_errors: Floats | None = None
    degrees_of_freedom: Floats | None = None
    log_evidence: Floats | None = None
    log_evidence_error: Floats | None = None
    guessing: Floats | None = None
    """[unit]: the probability that the unit guesses. Their effects are those if they try."""
    influence: Floats | None = None
    """[unit, coefficient]: how far each unit moves the estimate, which pairs separate levels."""
    flags: dict[str, Bools] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why the result should not be trusted. Empty if it converged."""
    notes: list[str] = field(default_factory=list)
    iterations: int = 0
    sampler: dict[str, Floats] = field(default_factory=dict)
    """[chain, draw] statistics of MCMC."""
    sites: tuple[Sites, Sites] | None = None
    """MCMC's stand-ins for the likelihoods, which leave-one-out uses as proposals."""


@dataclass(frozen=True)
class Part:
    """An estimate, and where its stretches, units and effects are in the whole design."""

    stretches: Ints
    participants: Ints
    effect_numbers: Ints
    estimate: Estimate
