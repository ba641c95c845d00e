"""Declared parameters, and those that the built-in models share."""

import keyword
import math
from dataclasses import dataclass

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
    """

    name: str
    link: Link
    typical: float
    spread: float

    def __init__(
        self,
        name: str,
        link: Link | str = "identity",
        *,
        typical: float | None = None,
        spread: float | None = None,
    ) -> None:
        check_name(name, "parameter")
        link = as_link(link)
        typical = float(link.to_natural(0.0)) if typical is None else float(typical)
        spread = DEFAULT_SPREADS[link.kind] if spread is None else float(spread)
        low, high = link.range
        if not low < typical < high:
            raise ValueError(f"{name}: typical must lie between {low} and {high}, not {typical}.")
        if not 0 < spread < math.inf:
            raise ValueError(f"{name}: spread must be positive, not {spread}.")
        vars(self).update(name=name, link=link, typical=typical, spread=spread)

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


STANDARD = {
    parameter.name: parameter
    for parameter in (
        Parameter("inverse_temperature", "log", typical=3.0),
        Parameter("learning_rate", "logit", typical=0.4),
        Parameter("learning_rate_pos", "logit", typical=0.4),
        Parameter("learning_rate_neg", "logit", typical=0.4),
        Parameter("utility_weight", "log", typical=1.0, spread=0.5),
        Parameter("payoff_decay", "logit"),
        Parameter("experience_decay", "logit"),
        Parameter("indecision_point", spread=0.4),
        Parameter("trace_rate", "logit", typical=0.4),
        Parameter("perseveration", spread=1.5),
        Parameter("initial_value"),
        Parameter("lapse", "logit", typical=0.4),
        Parameter("hazard", "logit", typical=0.1),
        Parameter("win_probability", Link("logit", 0.5, 1.0)),
        Parameter("volatility_rate", "logit", typical=0.2),
        Parameter("initial_volatility", "log"),
        Parameter("observation_noise", "log"),
    )
}
