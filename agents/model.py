"""A model: declared parameters and state, and two small functions in plain Python."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, TypeAlias

from choicegym.agents.parameters import STANDARD, Parameter, check_name
from choicegym.support.lists import as_list

# A rule sees parameters, options, the trial and shared state as objects with one attribute for
# each declared name.
Values: TypeAlias = Any
Option: TypeAlias = Any
Trial: TypeAlias = Any
Shared: TypeAlias = Any
Function: TypeAlias = Callable[..., Any]
Fields: TypeAlias = Mapping[str, float | str]

NEEDS = (
    *("two_options", "signed_outcomes", "wins_and_losses"),
    *("small_and_large_outcomes", "magnitudes_within_one", "shown_outcomes"),
)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """A learning rule, written once for agents, simulation and every estimator.

    parameters: `Parameter`s, or the names of standard ones such as "learning_rate".
    state: what is kept about each option, with its value where learning starts: a number, or the
        name of a parameter.
    score(p, option): one option's logit. Choices follow a softmax over the options on offer.
    preference(p, first, second): in place of `score`, for a rule about a pair: the log-odds of
        choosing `first`. The two come in the sorted order of their labels, never by side.
    learn(p, chosen, other, outcome): sets the state of the options on offer. With more than two,
        `other` stands for each unchosen one. It may return the prediction error, or a dict of
        numbers to report.
    idle(p, option, chosen): optional; runs after `learn` for each option that was not on offer.
    needs: what the data must have for the model to make sense; see `NEEDS`.
    option_inputs: what is shown with each option, such as "magnitude". An option also has its
        `position`, from 0, and in `learn`, `shown` and the `outcome` that was shown.
    inputs: columns that describe the whole trial, for any function that takes `trial`.
    shared: state that belongs to no one option, for any function that takes `shared`.
    reset: where learning restarts, if that is part of the model.
    response, timed_response: set by additions such as "+lapse". Given `p`, an option's log-odds
        against the rest and the `choice`, they give its log-probability, or that with its time.
    draw_times: set by "+ddm". From arrays of `p`, and of choices' log-odds, whether they were of
        the first position, and their probabilities, it draws their times with a generator.
    """

    name: str
    parameters: tuple[Parameter, ...]
    state: Fields
    preference: Function | None
    learn: Function
    idle: Function | None
    needs: tuple[str, ...]
    score: Function | None
    option_inputs: tuple[str, ...]
    inputs: tuple[str, ...]
    shared: Fields
    reset: str | None
    response: Function | None
    timed_response: Function | None
    draw_times: Function | None

    # Filled by models/additions.py and diffusion.py, which the package imports.
    ADDITIONS: ClassVar[dict[str, Callable[..., "Model"]]] = {}

    def __init__(
        self,
        name: str,
        parameters: Sequence[Parameter | str],
        state: Fields,
        preference: Function | None = None,
        learn: Function | None = None,
        idle: Function | None = None,
        needs: Sequence[str] = (),
        *,
        score: Function | None = None,
        option_inputs: Sequence[str] = (),
        inputs: Sequence[str] = (),
        shared: Fields | None = None,
        reset: str | None = None,
        response: Function | None = None,
        timed_response: Function | None = None,
        draw_times: Function | None = None,
    ) -> None:
        if (score is None) == (preference is None) or learn is None:
            raise ValueError(f"{name} needs learn=, and one of score= and preference=.")
        for argument, fields in {"state": state, "shared": shared or {}}.items():
            if not isinstance(fields, Mapping):
                raise ValueError(
                    f"{name}: {argument} maps each name to its start, as in {{'value': 0.0}}."
                )
        vars(self).update(
            name=name,
            parameters=tuple(_declared(parameter) for parameter in parameters),
            state=dict(state),
            preference=preference,
            learn=learn,
            idle=idle,
            needs=_names(needs),
            score=score,
            option_inputs=_names(option_inputs),
            inputs=_names(inputs),
            shared=dict(shared or {}),
            reset=reset,
            response=response,
            timed_response=timed_response,
            draw_times=draw_times,
        )
        self._check()

    def _check(self) -> None:
        name, names = self.name, self.parameter_names
        if len(set(names)) < len(names):
            raise ValueError(f"{name} declares a parameter twice: {', '.join(names)}.")
        for field, start in (*self.state.items(), *self.shared.items()):
            check_name(field, "state")
            if not (math.isfinite(start) if isinstance(start, Real) else start in names):
                raise ValueError(
                    f"{name}: {field} must start at a number or a parameter's name, not {start!r}."
                )
        for given in (*self.option_inputs, *self.inputs):
            check_name(given, "input")
            if given in ("choice", "outcome", "forgone"):
                raise ValueError(
                    f"{name}: {given} is not known before the choice, so it cannot be an input. "
                    "`learn` gets the outcome, and `other.outcome` where that was shown."
                )
        if both := set(self.option_inputs) & {*self.state, "position", "shown"}:
            raise ValueError(f"{name}: an option already has {', '.join(both)}; rename the input.")
        if unknown := set(self.needs) - set(NEEDS):
            raise ValueError(f"Unknown needs {sorted(unknown)}. Choose from {', '.join(NEEDS)}.")

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    def check_names(self, names: Collection[Any], *, complete: bool = False) -> None:
        """Refuse names that are not this model's, and if `complete`, names left out."""
        known = ", ".join(self.parameter_names) or "none"
        if unknown := [str(name) for name in names if name not in self.parameter_names]:
            raise ValueError(f"{self.name} has no {', '.join(unknown)}. Its parameters: {known}.")
        if complete and (missing := [name for name in self.parameter_names if name not in names]):
            raise ValueError(f"{self.name} needs a value for {', '.join(missing)}.")

    def check_options(self, count: int) -> None:
        """Refuse a run of learning with more options than the rule is for."""
        if "two_options" in self.needs and count > 2:
            raise ValueError(f"{self.name} is for two options a block, but there are {count}.")

    def start(self, p: Values, fields: Fields | None = None) -> dict[str, Any]:
        """An option's state, or other `fields`, where learning starts."""
        return {
            field: getattr(p, start) if isinstance(start, str) else float(start)
            for field, start in (self.state if fields is None else fields).items()
        }

    def __add__(self, addition: str) -> "Model":
        """The model with a part added, such as "trace" or "lapse"."""
        name, _, argument = addition.strip().removesuffix(")").partition("(")
        if name not in self.ADDITIONS:
            raise ValueError(f"Unknown addition {name!r}. Choose from {', '.join(self.ADDITIONS)}.")
        try:
            return self.ADDITIONS[name](self, *[argument] * bool(argument))
        except TypeError:
            raise ValueError(f"+{name} takes nothing in brackets.") from None

    def __repr__(self) -> str:
        return f"Model({self.name}: {', '.join(self.parameter_names)})"


def _names(given: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(as_list(given)))


def _declared(parameter: Parameter | str) -> Parameter:
    if isinstance(parameter, Parameter):
        return parameter
    if parameter not in STANDARD:
        raise ValueError(
            f"{parameter!r} is not a standard parameter. Declare it, as in "
            f"Parameter({parameter!r}, 'logit'), or choose from {', '.join(STANDARD)}."
        )
    return STANDARD[parameter]
