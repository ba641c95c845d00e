"""Parts that can be added to any model, as in `hybrid+trace`."""

from dataclasses import replace

from choicegym.agents.model import Model, Option, Values
from choicegym.agents.parameters import STANDARD


def with_trace(model: Model) -> Model:
    """A pull towards options chosen lately, whatever they paid (Katahira 2018)."""
    if "trace" in model.state:
        raise ValueError(f"{model.name} already has a trace.")
    base_preference, base_learn = model.preference, model.learn

    def preference(p: Values, first: Option, second: Option) -> float:
        habit: float = p.perseveration * (first.trace - second.trace)
        return base_preference(p, first, second) + habit

    def learn(p: Values, chosen: Option, other: Option, outcome: float) -> float | None:
        chosen.trace += p.trace_rate * (1 - chosen.trace)
        other.trace -= p.trace_rate * other.trace
        return base_learn(p, chosen, other, outcome)

    return replace(
        model,
        name=f"{model.name}+trace",
        parameters=(*model.parameters, STANDARD["trace_rate"], STANDARD["perseveration"]),
        state={**model.state, "trace": 0.0},
        preference=preference,
        learn=learn,
    )


def with_initial_value(model: Model) -> Model:
    """Values start at a free parameter instead of 0."""
    if model.state.get("value") != 0:
        raise ValueError(f"{model.name} has no value that starts at 0, so none can be freed.")
    return replace(
        model,
        name=f"{model.name}+initial_value",
        parameters=(*model.parameters, STANDARD["initial_value"]),
        state={**model.state, "value": "initial_value"},
    )


def with_sign_of_outcome(model: Model, name: str) -> Model:
    """The model learning from +1, 0 or -1, as hBayesDM's `prl_*` models do."""
    base_learn = model.learn

    def learn(p: Values, chosen: Option, other: Option, outcome: float) -> float | None:
        return base_learn(p, chosen, other, float(outcome > 0) - float(outcome < 0))

    return replace(model, name=name, learn=learn)


EXTENSIONS = {"trace": with_trace, "initial_value": with_initial_value}


def extend(model: Model, extension: str) -> Model:
    if extension not in EXTENSIONS:
        raise ValueError(f"Unknown addition {extension!r}. Choose from {', '.join(EXTENSIONS)}.")
    return EXTENSIONS[extension](model)
