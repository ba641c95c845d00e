"""Learners whose rate follows how uncertain they are.

Each reports that `uncertainty` and its `effective_learning_rate`: the share of a prediction error
by which the chosen value moves. Where a published rule would break down it is held at a limit, and
reports `at_limit`, for which a fit flags the participant.
"""

import math

from choicegym.agents.model import Model, Option, Shared, Values
from choicegym.agents.models.oba2021 import by_value
from choicegym.agents.models.rivals import TWO_OPTIONS, complement

# At a higher rate a value overshoots its outcome. That adds to the next surprise, and runs away.
HIGHEST_RATE = 1.0


def learn_pearce_hall(
    p: Values, chosen: Option, other: Option, outcome: float, *, shared: Shared
) -> dict[str, float]:
    """Pearce & Hall (1980), Psychol Rev 87:532, joined to the delta rule as by Li et al. (2011).

    Surprise is in units of a typical outcome: the mean size of those so far that were not 0.
    """
    if outcome != 0:
        shared.payments += 1
        shared.typical_outcome += (abs(outcome) - shared.typical_outcome) / shared.payments
    error, associability = outcome - chosen.value, chosen.associability
    surprise = abs(error) / shared.typical_outcome if shared.payments else float(error != 0)
    rate = min(p.learning_rate * associability, HIGHEST_RATE)
    chosen.value += rate * error
    chosen.associability += p.associability_rate * (surprise - associability)
    return {
        "prediction_error": error,
        "effective_learning_rate": rate,
        "uncertainty": associability,
        "at_limit": float(p.learning_rate * associability > HIGHEST_RATE),
    }


PEARCE_HALL = Model(
    "pearce_hall",
    ["learning_rate", "associability_rate", "inverse_temperature"],
    {"value": 0.0, "associability": 1.0},
    score=by_value,
    learn=learn_pearce_hall,
    shared={"typical_outcome": 0.0, "payments": 0.0},
)


def value_and_bonus(p: Values, option: Option) -> float:
    bonus = p.exploration_bonus * math.sqrt(option.variance)
    logit: float = p.inverse_temperature * (option.value + bonus)
    return logit


def widen(p: Values, option: Option, chosen: Option) -> None:
    option.variance += p.drift_variance


def learn_kalman(p: Values, chosen: Option, other: Option, outcome: float) -> dict[str, float]:
    """A Kalman filter for each option, as in Daw et al. (2006), Nature 441:876.

    Choices show only how variances stand to each other. So one trial's drift and one outcome's
    noise add up to 1, which keeps the bonus on one scale however fast values drift.
    """
    error, variance = outcome - chosen.value, chosen.variance
    gain = variance / (variance + 1 - p.drift_variance)
    chosen.value += gain * error
    chosen.variance = (1 - gain) * variance + p.drift_variance
    widen(p, other, chosen)
    return {"prediction_error": error, "effective_learning_rate": gain, "uncertainty": variance}


KALMAN = Model(
    "kalman",
    ["drift_variance", "exploration_bonus", "inverse_temperature"],
    {"value": 0.0, "variance": 1.0},
    score=value_and_bonus,
    learn=learn_kalman,
    idle=widen,
)

# The published update can take the third level's precision to 0 or below. Here an outcome leaves
# at least this share of it.
LEAST_PRECISION_KEPT = 0.5
# With more than this log variance a step, each outcome already overturns all that was learned.
HIGHEST_LOG_VOLATILITY = 2.0


def oppose(p: Values, option: Option, chosen: Option) -> None:
    complement(p, option, chosen)
    option.mean = -chosen.mean


def learn_hgf(
    p: Values, chosen: Option, other: Option, outcome: float, *, shared: Shared
) -> dict[str, float]:
    """The binary hierarchical Gaussian filter: Mathys et al. (2011), Front Hum Neurosci 5:39.

    An option's value is its chance of winning. The second level is the log-odds of that, with a
    `mean` and a `variance`, and the third is their log `volatility`. The coupling is 1.
    """
    error: float = float(outcome > 0) - chosen.value
    log_volatility = p.tonic_volatility + shared.volatility
    step_variance = math.exp(min(log_volatility, HIGHEST_LOG_VOLATILITY))
    predicted_variance = shared.variance + step_variance
    shared.variance = 1 / (1 / predicted_variance + chosen.value * (1 - chosen.value))
    step = shared.variance * error

    weight = step_variance / predicted_variance
    volatility_error = (shared.variance + step**2) / predicted_variance - 1
    predicted_precision = 1 / (shared.volatility_variance + math.exp(p.meta_volatility))
    precision = predicted_precision + weight / 2 * (weight + (2 * weight - 1) * volatility_error)
    least = LEAST_PRECISION_KEPT * predicted_precision
    shared.volatility_variance = 1 / max(precision, least)
    shared.volatility += shared.volatility_variance * weight / 2 * volatility_error

    before = chosen.value
    chosen.mean += step
    chosen.value = (1 + math.tanh(chosen.mean / 2)) / 2
    oppose(p, other, chosen)
    return {
        "prediction_error": error,
        "effective_learning_rate": (chosen.value - before) / error if error else 0.0,
        "uncertainty": predicted_variance,
        "volatility_error": volatility_error,
        "at_limit": float(least > precision or log_volatility > HIGHEST_LOG_VOLATILITY),
    }


HGF = Model(
    "hgf",
    ["tonic_volatility", "meta_volatility", "inverse_temperature"],
    {"value": 0.5, "mean": 0.0},
    score=by_value,
    learn=learn_hgf,
    idle=oppose,
    needs=TWO_OPTIONS,
    shared={"variance": 1.0, "volatility": 0.0, "volatility_variance": 1.0},
)
