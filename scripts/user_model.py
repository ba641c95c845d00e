"""A model as a user would write it, for the benchmarks."""

import choicegym as cg


def preference(p, first, second):
    return p.inverse_temperature * (first.value - second.value)


def learn(p, chosen, other, outcome):
    error = outcome - chosen.value
    chosen.value += p.learning_rate * error
    other.value *= 1 - p.forgetting
    return error


forgetful = cg.Model(
    "forgetful",
    ["learning_rate", cg.Parameter("forgetting", "logit", typical=0.1), "inverse_temperature"],
    state={"value": 0.0},
    preference=preference,
    learn=learn,
)
