"""A participant's other explanations, added to their density: a second mode, and guessing.

A guesser's choices do not depend on their effects, so any distribution of z will do for them. With
the standard normal (a pseudo-prior; Carlin & Chib 1995), guessing lies at z = 0 as trying does, and
the sampler has no valley to cross between the two.
"""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import Any

import numpy as np

from choicegym.agents.compiler.jit import inner
from choicegym.agents.compiler.lanes import Lanes, as_lanes, decay, exp, log, select
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.fitting.mcmc.density_effects import EFFECTS, GUESSES, SCORE, SHARE, SLOPE, Z
from choicegym.fitting.mcmc.regressions import GUESSING
from choicegym.support.arrays import Floats


@inner
def _log_expit(x: Any) -> Any:
    return select(x > 0.0, 0.0, x) - log(1.0 + decay(x))


@inner
def join_twins(a: Arrays, batch: int, twinned: int, floats: Floats) -> None:
    """Give both twins in the first `twinned` lanes the sum of their densities; see twins.py."""
    v, divides, size = as_lanes(floats), as_lanes(a.divides), floats.shape[1]
    log_odds = divides[batch, size]
    for i in range(size):
        log_odds += divides[batch, i] * v[EFFECTS, i]
    v[SCORE, 0] += _log_expit(log_odds)
    for i in range(size):
        v[SLOPE, i] += divides[batch, i] / (1.0 + exp(log_odds))
    for lane in range(twinned):
        if lane % 2 == 0:
            both = np.logaddexp(floats[SCORE, 0, lane], floats[SCORE, 0, lane + 1])
        floats[SHARE, 0, lane] = np.exp(floats[SCORE, 0, lane] - both)
        floats[SCORE, 0, lane] = both


@inner
def add_guessing(a: Arrays, batch: int, v: Lanes) -> None:
    prior_odds = v[GUESSING, 0]
    log_odds = prior_odds + as_lanes(a.chance)[batch] - v[SCORE, 0]
    for i in range(v.shape[1]):
        log_odds -= 0.5 * v[Z, i] * v[Z, i]
    trying, expected_to_try = _log_expit(0.0 - log_odds), _log_expit(0.0 - prior_odds)
    v[SCORE, 0] += expected_to_try - trying
    v[SHARE, 0] *= exp(trying)
    v[GUESSES, 0] = 1.0 - exp(trying)
    v[SLOPE + GUESSING, 0] = as_lanes(a.weights)[batch] * (exp(expected_to_try) - exp(trying))
