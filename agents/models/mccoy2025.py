"""The reversal-task models of McCoy & Lawson (2025), PLoS Comput Biol 21:e1013646.

Their first model is `rw`, which is in oba2021.py.
"""

from choicegym.agents.model import Model, Option, Values
from choicegym.agents.models.oba2021 import BOTH_RATES, VALUE, by_value


def learn_rp(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    """Reward-punish: the outcome picks the rate, not the prediction error."""
    error: float = outcome - chosen.value
    rate = p.learning_rate_pos if outcome > 0 else p.learning_rate_neg
    chosen.value += rate * error
    return error


def learn_ewa(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    """Experience-weighted attraction."""
    error: float = outcome - chosen.value
    experience = p.experience_decay * chosen.experience + 1
    chosen.value = (p.payoff_decay * chosen.experience * chosen.value + outcome) / experience
    chosen.experience = experience
    return error


def update_both(chosen: Option, other: Option, outcome: float, rate: float) -> float:
    """Fictitious update: the other option is taken to have paid the opposite."""
    error: float = outcome - chosen.value
    chosen.value += rate * error
    other.value += rate * (-outcome - other.value)
    return error


def learn_fu(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    return update_both(chosen, other, outcome, p.learning_rate)


def learn_fu_rp(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    rate = p.learning_rate_pos if outcome - chosen.value >= 0 else p.learning_rate_neg
    return update_both(chosen, other, outcome, rate)


def softmax_with_indecision(p: Values, first: Option, second: Option) -> float:
    log_odds: float = p.inverse_temperature * (first.value - second.value - p.indecision_point)
    return log_odds


SIGNED = ["signed_outcomes"]

RP = Model("rp", [*BOTH_RATES, "inverse_temperature"], VALUE, score=by_value, learn=learn_rp)
EWA = Model(
    "ewa",
    ["payoff_decay", "experience_decay", "inverse_temperature"],
    {"value": 0.0, "experience": 0.0},
    score=by_value,
    learn=learn_ewa,
)
FU = Model(
    "fu",
    ["learning_rate", "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_fu,
    needs=SIGNED,
)
FU_RP = Model(
    "fu_rp",
    [*BOTH_RATES, "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_fu_rp,
    needs=SIGNED,
)
FU_RP_IP = Model(
    "fu_rp_ip",
    [*BOTH_RATES, "indecision_point", "inverse_temperature"],
    VALUE,
    softmax_with_indecision,
    learn_fu_rp,
    needs=SIGNED,
)
