"""Learning more from news that confirms a choice.

Palminteri, Lefebvre, Kilford & Blakemore (2017), PLoS Comput Biol 13:e1005684.
"""

from choicegym.agents.model import Model, Option, Values
from choicegym.agents.models.oba2021 import VALUE, by_value


def rate(p: Values, confirms: bool) -> float:
    chosen: float = p.learning_rate_confirming if confirms else p.learning_rate_disconfirming
    return chosen


def learn_confirmation(p: Values, chosen: Option, other: Option, outcome: float) -> float:
    error: float = outcome - chosen.value
    chosen.value += rate(p, error > 0) * error
    if other.shown:
        forgone_error = other.outcome - other.value
        other.value += rate(p, forgone_error < 0) * forgone_error
    return error


CONFIRMATION = Model(
    "confirmation",
    ["learning_rate_confirming", "learning_rate_disconfirming", "inverse_temperature"],
    VALUE,
    score=by_value,
    learn=learn_confirmation,
    needs=["shown_outcomes"],
)
