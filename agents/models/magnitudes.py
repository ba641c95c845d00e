"""Two ways to weigh a learned chance against an amount that is shown.

Behrens, Woolrich, Walton & Rushworth (2007), Nat Neurosci 10:1214, multiply the two. Gagne, Zika,
Dayan & Bishop (2020), eLife 9:e61387, found that adding them fits better. An option's value is its
chance of the good outcome, and its magnitude is negative where it is a loss.
"""

from choicegym.agents.model import Model, Option, Values
from choicegym.agents.models.rivals import TWO_OPTIONS, complement


def learn_chance(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    error: float = float(outcome > 0) - chosen.value
    chosen.value += p.learning_rate * error
    complement(p, other, chosen)
    return error


def weighted_sum(p: Values, option: Option) -> float:
    weight = p.probability_weight
    logit: float = p.inverse_temperature * (weight * option.value + (1 - weight) * option.magnitude)
    return logit


def expected_amount(p: Values, option: Option) -> float:
    good = min(max(p.probability_slope * (option.value - 0.5) + 0.5, 0.0), 1.0)
    chance = good if option.magnitude >= 0 else 1 - good
    logit: float = p.inverse_temperature * (option.magnitude * chance)
    return logit


ADDITIVE = Model(
    "additive",
    ["learning_rate", "probability_weight", "inverse_temperature"],
    {"value": 0.5},
    score=weighted_sum,
    learn=learn_chance,
    idle=complement,
    needs=[*TWO_OPTIONS, "magnitudes_within_one"],
    option_inputs=["magnitude"],
)
MULTIPLICATIVE = Model(
    "multiplicative",
    ["learning_rate", "probability_slope", "inverse_temperature"],
    {"value": 0.5},
    score=expected_amount,
    learn=learn_chance,
    idle=complement,
    needs=TWO_OPTIONS,
    option_inputs=["magnitude"],
)
