"""Priors on a population, and the links that they are stated on."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from choicegym.agents.links import Link
from choicegym.agents.model import Model
from choicegym.agents.parameters import STANDARD, Parameter

SIGMA_FAMILIES = ("half-normal", "half-cauchy")
LKJ_CONCENTRATION = 2.0
SAMPLED_LINKS = {
    # Above -3, an HGF's likelihood narrows to a thin, curved ridge, on which NUTS stalls.
    STANDARD["meta_volatility"]: Link("logit", -10.0, -3.0),
    # Towards no drift, a Kalman filter's has a far plateau, which chains seldom enter or leave.
    STANDARD["drift_variance"]: Link("logit", 0.01, 1.0),
}


@dataclass(frozen=True)
class Prior:
    """One parameter's prior, on its link scale. What is left out keeps its default.

    mu: the mean and SD of a normal prior on the population mean.
    sigma: the scale of the prior on the population SD, and on the SD of each random slope.
    effect: the SD of a normal prior, centred on 0, on a difference between two levels. For a
        covariate it applies to a change of two SDs.
    """

    mu: tuple[float, float] | None = None
    sigma: float | None = None
    effect: float | None = None
    sigma_family: Literal["half-normal", "half-cauchy"] | None = None


@dataclass(frozen=True)
class FullPrior:
    mu: tuple[float, float]
    sigma: float
    effect: float
    sigma_family: str

    def __post_init__(self) -> None:
        if np.shape(self.mu) != (2,):
            raise ValueError(f"A prior's mu is a mean and an SD, such as (0, 1), not {self.mu!r}.")
        mean, spread = self.mu
        scales = (spread, self.sigma, self.effect)
        if not math.isfinite(mean) or not all(0 < scale < math.inf for scale in scales):
            raise ValueError(f"A prior needs a finite mean and positive scales, not {self}.")
        if self.sigma_family not in SIGMA_FAMILIES:
            raise ValueError(f"sigma_family is {' or '.join(SIGMA_FAMILIES)}.")

    @property
    def individual_spread(self) -> float:
        """The SD of `map`'s prior: that of one participant, before the population is known."""
        return math.hypot(self.mu[1], self.sigma)


Priors: TypeAlias = Literal["hbayesdm"] | Mapping[str, Prior | Mapping[str, Any]]


def resolve(
    model: Model, priors: Priors | None, links: Mapping[str, Link | str] | None
) -> tuple[list[Parameter], dict[str, FullPrior]]:
    """The parameters on the links that the fit uses, and each one's prior."""
    if isinstance(priors, str) and priors.lower() != "hbayesdm":
        raise ValueError(f"priors is 'hbayesdm' or a mapping by parameter, not {priors!r}.")
    links, changes = dict(links or {}), {} if isinstance(priors, str) else dict(priors or {})
    model.check_names([*links, *changes])
    parameters, resolved = [], {}
    for parameter in model.parameters:
        name = parameter.name
        twin = _hbayesdm(model, parameter) if isinstance(priors, str) else None
        if twin and name in links:
            raise ValueError(f"priors='hbayesdm' sets {name}'s link, so links= cannot.")
        parameter = parameter.with_link(twin[0] if twin else links.get(name, parameter.link))
        spread = parameter.spread
        prior = FullPrior((parameter.centre, spread), spread, spread, "half-normal")
        change = twin[1] if twin else changes.get(name, {})
        if not isinstance(change, Prior | Mapping):
            raise ValueError(
                f"{name}'s prior must be like Prior(mu=(0, 1), sigma=1), not {change!r}."
            )
        given = vars(change if isinstance(change, Prior) else Prior(**change))
        resolved[name] = replace(prior, **{k: v for k, v in given.items() if v is not None})
        parameters.append(parameter)
    return parameters, resolved


def sampled_links(model: Model, settled: Collection[str]) -> dict[str, Link]:
    """The ranges that are part of `mcmc`'s default prior, but for `settled` parameters."""
    free = (parameter for parameter in model.parameters if parameter.name not in settled)
    return {p.name: SAMPLED_LINKS[p] for p in free if p in SAMPLED_LINKS}


def describe_ranges(links: Mapping[str, Link]) -> list[str]:
    return [
        f"The prior keeps {name} from {link.low:g} to {link.high:g}, where the sampler can move. "
        "If estimates crowd an end of that, use method='em', which has no such range."
        for name, link in links.items()
    ]


def _hbayesdm(model: Model, parameter: Parameter) -> tuple[Link, Prior] | None:
    """hBayesDM 1.0.2's link and prior, for the kinds of parameter that it has."""
    if parameter.name == "indecision_point":
        return Link("identity"), Prior((0, 1), 1.0, sigma_family="half-cauchy")
    if parameter.name == "inverse_temperature":
        bound = 5 if model.name.split("+")[0] in ("rw", "bandit2arm_delta") else 10
        return Link("hbayesdm", 0, bound), Prior((0, 1), 0.2)
    if parameter.link.bounded:
        return Link("hbayesdm", *parameter.link.range), Prior((0, 1), 0.2)
    return None
