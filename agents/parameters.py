"""Declared parameters, and those that the built-in models share."""

import keyword
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from choicegym.agents.links import Link, as_link

DEFAULT_SPREADS = {"identity": 1.0, "log": 0.8, "logit": 1.2, "hbayesdm": 0.7}


@dataclass(frozen=True, init=False)
class Parameter:
    """A free parameter of a model.

    `typical` is a plausible value on the natural scale. `spread` says how far from it, on the link
    scale, a population's mean may well lie. Together they set the default priors, the starting
    points of a fit, and the default population of a simulation.

    `outcome_power` says how the parameter follows the outcomes' unit: 1 for an amount, such as a
    start value, and -1 for an inverse temperature. `typical`, `spread` and any bounds are then for
    outcomes of size 1. With "infer" the power is worked out from the rule, and that is the default
    if neither `typical` nor `spread` is given. Otherwise they are taken to be in the data's units.
    """

    name: str
    link: Link
    typical: float
    spread: float
    outcome_power: float | Literal["infer"]

    def __init__(
        self,
        name: str,
        link: Link | str = "identity",
        *,
        typical: float | None = None,
        spread: float | None = None,
        outcome_power: float | Literal["infer"] | None = None,
    ) -> None:
        check_name(name, "parameter")
        link = as_link(link)
        if outcome_power is None:
            outcome_power = "infer" if typical is spread is None else 0.0
        if outcome_power != "infer" and not isinstance(outcome_power, int | float):
            raise ValueError(
                f"{name}: outcome_power is a number or 'infer', not {outcome_power!r}."
            )
        typical = float(link.to_natural(0.0)) if typical is None else float(typical)
        spread = DEFAULT_SPREADS[link.kind] if spread is None else float(spread)
        low, high = link.range
        if not low < typical < high:
            raise ValueError(f"{name}: typical must lie between {low} and {high}, not {typical}.")
        if not 0 < spread < math.inf:
            raise ValueError(f"{name}: spread must be positive, not {spread}.")
        vars(self).update(
            name=name, link=link, typical=typical, spread=spread, outcome_power=outcome_power
        )

    @property
    def centre(self) -> float:
        """The typical value on the link scale."""
        return float(self.link.to_linked(self.typical))

    def with_link(self, link: Link | str) -> "Parameter":
        """The same parameter on another link, with about the same plausible range."""
        link = as_link(link)
        if link == self.link:
            return self
        step = 1e-4 * np.array([-1.0, 1.0])
        below, above = link.to_linked(self.link.to_natural(self.centre + step))
        if not np.isfinite([below, above]).all():
            return Parameter(self.name, link)
        spread = self.spread * float(above - below) / 2e-4
        return Parameter(self.name, link, typical=self.typical, spread=spread)

    def times(self, factor: float) -> "Parameter":
        """The parameter in a unit in which its values are `factor` times as large."""
        link, spread = self.link, self.spread * (factor if self.link.kind == "identity" else 1)
        if link.bounded:
            link = Link(link.kind, link.low * factor, link.high * factor)
        return Parameter(self.name, link, typical=self.typical * factor, spread=spread)

    def check(self, values: ArrayLike) -> None:
        """Refuse natural-scale values that the parameter cannot take."""
        try:
            numbers = np.atleast_1d(np.asarray(values, dtype=float))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self.name} must be a number: {error}") from error
        low, high = self.link.range
        wrong = ~(np.isfinite(numbers) & (numbers >= low) & (numbers <= high))
        if wrong.any():
            raise ValueError(
                f"{self.name} must be a finite number from {low:g} to {high:g}, "
                f"not {numbers[wrong][0]:g}."
            )


def check_name(name: str, role: str) -> None:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"The {role} name {name!r} must be a Python name, such as learning_rate.")


def _standard(name: str, link: Link | str = "identity", **plausible: Any) -> Parameter:
    return Parameter(name, link, outcome_power="infer", **plausible)


STANDARD = {
    parameter.name: parameter
    for parameter in (
        _standard("inverse_temperature", "log", typical=3.0),
        _standard("learning_rate", "logit", typical=0.4),
        _standard("learning_rate_pos", "logit", typical=0.4),
        _standard("learning_rate_neg", "logit", typical=0.4),
        _standard("learning_rate_confirming", "logit", typical=0.4),
        _standard("learning_rate_disconfirming", "logit", typical=0.4),
        _standard("utility_weight", "log", typical=1.0, spread=0.5),
        _standard("payoff_decay", "logit"),
        _standard("experience_decay", "logit"),
        _standard("indecision_point", spread=0.4),
        _standard("probability_weight", "logit"),
        _standard("probability_slope", "log"),
        _standard("trace_rate", "logit", typical=0.4),
        _standard("perseveration", spread=1.5),
        _standard("initial_value"),
        _standard("side_bias", spread=0.5),
        _standard("forgetting", "logit", typical=0.15),
        _standard("lapse", "logit", typical=0.4),
        _standard("hazard", "logit", typical=0.1),
        _standard("win_probability", Link("logit", 0.5, 1.0)),
        _standard("volatility_rate", "logit", typical=0.2),
        _standard("initial_volatility", "log"),
        _standard("observation_noise", "log"),
        _standard("associability_rate", "logit", typical=0.3),
        _standard("drift_variance", "logit", typical=0.25, spread=1.5),
        _standard("exploration_bonus", spread=0.5),
        Parameter("tonic_volatility", typical=-2.0, spread=1.5),
        Parameter("meta_volatility", typical=-5.0, spread=2.0),
        Parameter("boundary", "log", typical=1.6, spread=0.5),
        Parameter("non_decision_time", "log", typical=0.35, spread=0.6),
        Parameter("start_point", Link("logit", 0.01, 0.99), typical=0.5, spread=0.4),
    )
}
