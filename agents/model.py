"""A model: declared parameters and state, and two small functions in plain Python."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from choicegym.agents.parameters import STANDARD, Parameter, check_name

# A rule sees parameters and options as objects with one attribute for each declared name.
Values: TypeAlias = Any
Option: TypeAlias = Any
Preference: TypeAlias = Callable[[Values, Option, Option], float]
Learn: TypeAlias = Callable[[Values, Option, Option, float], float | None]
Idle: TypeAlias = Callable[[Values, Option, Option], None]

NEEDS = ("two_options", "signed_outcomes", "wins_and_losses", "small_and_large_outcomes")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """A learning rule, written once for agents, simulation and every estimator.

    parameters: `Parameter`s, or the names of standard ones such as "learning_rate".
    state: what is kept about each option, with its value at the start of a block: a number, or the
        name of a parameter.
    preference(p, first, second): the log-odds of choosing `first`. The two offered options come in
        the sorted order of their labels, never by side.
    learn(p, chosen, other, outcome): sets the state of the two offered options, and may return the
        prediction error.
    idle(p, option, chosen): optional; runs after `learn` for each option that was not on offer.
    needs: what the data must have for the model to make sense; see `NEEDS`.
    """

    name: str
    parameters: tuple[Parameter, ...]
    state: Mapping[str, float | str]
    preference: Preference
    learn: Learn
    idle: Idle | None
    needs: tuple[str, ...]

    def __init__(
        self,
        name: str,
        parameters: Sequence[Parameter | str],
        state: Mapping[str, float | str],
        preference: Preference,
        learn: Learn,
        idle: Idle | None = None,
        needs: Sequence[str] = (),
    ) -> None:
        vars(self).update(
            name=name,
            parameters=tuple(_declared(parameter) for parameter in parameters),
            state=dict(state),
            preference=preference,
            learn=learn,
            idle=idle,
            needs=tuple(needs),
        )
        names = self.parameter_names
        if len(set(names)) < len(names):
            raise ValueError(f"{name} declares a parameter twice: {', '.join(names)}.")
        for field, start in self.state.items():
            check_name(field, "state")
            if not (start in names if isinstance(start, str) else math.isfinite(start)):
                raise ValueError(
                    f"{name}: {field} must start at a number or a parameter's name, not {start!r}."
                )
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
        """Refuse a block with more options than the rule is for."""
        if "two_options" in self.needs and count > 2:
            raise ValueError(f"{self.name} is for two options a block, but there are {count}.")

    def start(self, p: Values) -> dict[str, Any]:
        """An option's state at the start of a block."""
        return {
            field: getattr(p, start) if isinstance(start, str) else float(start)
            for field, start in self.state.items()
        }

    def __add__(self, extension: str) -> "Model":
        """The model with "trace" or "initial_value" added."""
        from choicegym.agents.models.extensions import extend

        return extend(self, extension)

    def __repr__(self) -> str:
        return f"Model({self.name}: {', '.join(self.parameter_names)})"


def _declared(parameter: Parameter | str) -> Parameter:
    if isinstance(parameter, Parameter):
        return parameter
    if parameter not in STANDARD:
        raise ValueError(
            f"{parameter!r} is not a standard parameter. Declare it, as in "
            f"Parameter({parameter!r}, 'logit'), or choose from {', '.join(STANDARD)}."
        )
    return STANDARD[parameter]
