"""Parts that can be added to any model, as in `hybrid+trace`.

Each wraps the model's own functions with `partial`, so that the result can be pickled.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from choicegym.agents.compiler.recorder import UntraceableError
from choicegym.agents.compiler.symbols import is_same_symbol
from choicegym.agents.model import Function, Model, Option, Values
from choicegym.agents.parameters import STANDARD, Parameter
from choicegym.agents.rule_calls import with_context


def extended(model: Model, name: str, parameters: list[Parameter | str], **changes: Any) -> Model:
    if name in model.name.split("+"):
        raise ValueError(f"{model.name} already has +{name}.")
    every = (*model.parameters, *parameters)
    return replace(model, name=f"{model.name}+{name}", parameters=every, **changes)  # type: ignore[arg-type]


def _around(wrapper: Function, model: Model, name: str, *settings: Any) -> Function:
    return partial(wrapper, with_context(name, getattr(model, name)), *settings)


def _joining_the_logit(model: Model, term: Function) -> dict[str, Any]:
    """The changes that add `term(p, option)` to each option's logit."""
    if model.score is None:
        return {"preference": _around(_preference_with, model, "preference", term)}
    return {"score": _around(_score_with, model, "score", term)}


def _score_with(base: Function, term: Function, p: Values, option: Option, **context: Any) -> Any:
    return base(p, option, **context) + term(p, option)


def _preference_with(
    base: Function, term: Function, p: Values, first: Option, second: Option, **context: Any
) -> Any:
    return base(p, first, second, **context) + (term(p, first) - term(p, second))


def with_trace(model: Model) -> Model:
    """A pull towards options chosen lately, whatever they paid (Katahira 2018)."""
    if "trace" in model.state:
        raise ValueError(f"{model.name} already has a trace.")
    return extended(
        model,
        "trace",
        ["trace_rate", "perseveration"],
        state={**model.state, "trace": 0.0},
        learn=_around(_learn_trace, model, "learn"),
        **_joining_the_logit(model, _habit),
    )


def _habit(p: Values, option: Option) -> Any:
    return p.perseveration * option.trace


def _learn_trace(
    base: Function, p: Values, chosen: Option, other: Option, outcome: float, **context: Any
) -> Any:
    chosen.trace += p.trace_rate * (1 - chosen.trace)
    other.trace -= p.trace_rate * other.trace
    return base(p, chosen, other, outcome, **context)


def with_initial_value(model: Model) -> Model:
    """Values start at a free parameter instead of a fixed number."""
    start = model.state.get("value")
    if start is None or isinstance(start, str):
        raise ValueError(f"{model.name} has no state named value with a fixed start to free.")
    if start and "two_options" in model.needs:
        raise ValueError(f"{model.name}'s two values add up to 1, so both must start at {start}.")
    free = Parameter("initial_value", typical=start, spread=max(1, abs(start)))
    state = {**model.state, "value": "initial_value"}
    return extended(model, "initial_value", [free if start else "initial_value"], state=state)


def with_side_bias(model: Model) -> Model:
    """A pull towards whatever is in the first position."""
    return extended(model, "side_bias", ["side_bias"], **_joining_the_logit(model, _side_bias))


def _side_bias(p: Values, option: Option) -> Any:
    return p.side_bias * float(option.position == 0)


def with_lapse(model: Model) -> Model:
    """On a share of trials, the choice is made at random."""
    if model.response is not None:
        raise ValueError(f"{model.name} already says how often choices are made at random.")
    rare = replace(STANDARD["lapse"], typical=0.05)
    return extended(model, "lapse", [rare], response=_lapsing)


def _lapsing(p: Values, log_odds: float, choice: Any) -> float:
    followed = 1 / (1 + math.exp(min(-log_odds, 700.0)))
    return math.log((1 - p.lapse) * followed + p.lapse / choice.offered)


def with_forgetting(model: Model) -> Model:
    """Each value that did not learn on a trial moves back towards its start."""
    if "value" not in model.state:
        raise ValueError(f"{model.name} has no state named value to forget.")
    start = model.state["value"]
    # "+initial_value" may yet free the start.
    if isinstance(start, str):
        start_at = start, 0.0
    else:
        start_at = "" if "initial_value" in model.parameter_names else "initial_value", start
    idle = model.idle and with_context("idle", model.idle)
    return extended(
        model,
        "forgetting",
        ["forgetting"],
        learn=_around(_learn_or_forget, model, "learn", start_at),
        idle=partial(_rest_or_forget, idle, start_at),
    )


class _Watched:
    """An option that notes whether its value is set."""

    def __init__(self, option: Option) -> None:
        vars(self).update(_option=option, _before=option.value, _learned=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._option, name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)["_learned"] |= name == "value"
        setattr(self._option, name, value)

    def _forget_unless_learned(self, p: Values, start: tuple[str, float]) -> None:
        """`start` is the parameter that values start at, and the number if there is none."""
        if not self._learned:
            self.value += p.forgetting * (getattr(p, *start) - self.value)
        elif is_same_symbol(self.value, self._before):
            raise UntraceableError(
                "it sometimes sets `value` to what it was, and +forgetting cannot tell whether "
                "that is learning. Set it under an `if`, only where it learns"
            )


def _learn_or_forget(
    base: Function,
    start: tuple[str, float],
    p: Values,
    chosen: Option,
    other: Option,
    outcome: float,
    **context: Any,
) -> Any:
    watched = _Watched(chosen), _Watched(other)
    reported = base(p, *watched, outcome, **context)
    for option in watched:
        option._forget_unless_learned(p, start)
    return reported


def _rest_or_forget(
    base: Function | None,
    start: tuple[str, float],
    p: Values,
    option: Option,
    chosen: Option,
    **context: Any,
) -> None:
    watched = _Watched(option)
    if base is not None:
        base(p, watched, chosen, **context)
    watched._forget_unless_learned(p, start)


Model.ADDITIONS.update(
    trace=with_trace,
    initial_value=with_initial_value,
    lapse=with_lapse,
    side_bias=with_side_bias,
    forgetting=with_forgetting,
)
