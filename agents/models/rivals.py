"""Rivals that neither paper fits: two heuristics, and two learners that track change."""

import math

from choicegym.agents.model import Model, Option, Values
from choicegym.agents.models.oba2021 import by_value


def indifferent(p: Values, option: Option) -> float:
    return 0.0


def learn_nothing(p: Values, chosen: Option, other: Option, outcome: float) -> None:
    return None


RANDOM = Model("random", [], {}, score=indifferent, learn=learn_nothing)


def stay_or_shift(p: Values, first: Option, second: Option) -> float:
    """Follow the rule, but on a share `lapse` of trials choose at random."""
    log_odds: float = math.log((2 - p.lapse) / max(p.lapse, 1e-300)) * (first.pull - second.pull)
    return log_odds


def learn_wsls(p: Values, chosen: Option, other: Option, outcome: float) -> None:
    chosen.pull = 1.0 if outcome > 0 else -1.0
    other.pull = 0.0


def drop_pull(p: Values, option: Option, chosen: Option) -> None:
    option.pull = 0.0


WSLS = Model(
    "wsls", ["lapse"], {"pull": 0.0}, stay_or_shift, learn_wsls, drop_pull, ["wins_and_losses"]
)


def complement(p: Values, option: Option, chosen: Option) -> None:
    option.value = 1 - chosen.value


def learn_bayes(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    """A two-state observer. An option's value is the probability that it is now the better one."""
    won = 1.0 if outcome > 0 else 0.0
    if_better = p.win_probability if won else 1 - p.win_probability
    expected = chosen.value * p.win_probability + (1 - chosen.value) * (1 - p.win_probability)
    belief = chosen.value * if_better / (expected if won else 1 - expected)
    chosen.value = belief * (1 - p.hazard) + (1 - belief) * p.hazard
    complement(p, other, chosen)
    error: float = won - expected
    return error


TWO_OPTIONS = ["two_options", "wins_and_losses"]

BAYES = Model(
    "bayes",
    ["hazard", "win_probability", "inverse_temperature"],
    {"value": 0.5},
    score=by_value,
    learn=learn_bayes,
    idle=complement,
    needs=TWO_OPTIONS,
)


def mirror(p: Values, option: Option, chosen: Option) -> None:
    complement(p, option, chosen)
    option.mean = -chosen.mean
    option.variance = chosen.variance
    option.volatility = chosen.volatility


def learn_vkf(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    """The binary volatile Kalman filter: Piray & Daw (2020), PLoS Comput Biol 16:e1007963.

    Equations 14 to 19. An option's mean is its log-odds of winning, and its value the probability.
    """
    error: float = (1.0 if outcome > 0 else 0.0) - chosen.value
    predicted_variance = chosen.variance + chosen.volatility
    gain = predicted_variance / (predicted_variance + p.observation_noise)
    step = math.sqrt(predicted_variance) * error
    variance = (1 - gain) * predicted_variance
    autocovariance = (1 - gain) * chosen.variance
    squared_change = step**2 + variance + chosen.variance - 2 * autocovariance
    chosen.volatility += p.volatility_rate * (squared_change - chosen.volatility)
    chosen.variance = variance
    chosen.mean += step
    chosen.value = (1 + math.tanh(chosen.mean / 2)) / 2
    mirror(p, other, chosen)
    return error


VKF = Model(
    "vkf",
    ["volatility_rate", "initial_volatility", "observation_noise", "inverse_temperature"],
    {
        "value": 0.5,
        "mean": 0.0,
        "variance": "observation_noise",
        "volatility": "initial_volatility",
    },
    score=by_value,
    learn=learn_vkf,
    idle=mirror,
    needs=TWO_OPTIONS,
)
