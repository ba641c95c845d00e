"""The risk-task models of Oba, Katahira & Ohira (2021), Sci Rep 11:20853, equations 1 to 4."""

from choicegym.agents.model import Model, Option, Values


def by_value(p: Values, option: Option) -> float:
    logit: float = p.inverse_temperature * option.value
    return logit


def learn_rw(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    error: float = outcome - chosen.value
    chosen.value += p.learning_rate * error
    return error


def learn_asymmetric(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    error: float = outcome - chosen.value
    rate = p.learning_rate_pos if error > 0 else p.learning_rate_neg
    chosen.value += rate * error
    return error


def subjective(p: Values, outcome: float) -> float:
    """Outcomes larger than one unit (10 yen) are weighted by kappa."""
    return p.utility_weight * outcome if abs(outcome) > 1 else outcome


def learn_utility(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    return learn_rw(p, chosen, other, subjective(p, outcome))


def learn_hybrid(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    return learn_asymmetric(p, chosen, other, subjective(p, outcome))


VALUE = {"value": 0.0}
BOTH_RATES = ["learning_rate_pos", "learning_rate_neg"]

RW = Model("rw", ["learning_rate", "inverse_temperature"], VALUE, score=by_value, learn=learn_rw)
ASYMMETRIC = Model(
    "asymmetric",
    [*BOTH_RATES, "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_asymmetric,
)
UTILITY = Model(
    "utility",
    ["learning_rate", "utility_weight", "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_utility,
    needs=["small_and_large_outcomes"],
)
HYBRID = Model(
    "hybrid",
    [*BOTH_RATES, "utility_weight", "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_hybrid,
    needs=["small_and_large_outcomes"],
)
