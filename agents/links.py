"""Links between a parameter's natural scale and the real line, where populations are normal."""

import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from choicegym.support.arrays import Floats

KINDS = ("identity", "log", "logit", "hbayesdm")
# hBayesDM's link is Stan's Phi_approx: the logistic of this odd cubic.
CUBIC, LINEAR = 0.07056, 1.5976


@dataclass(frozen=True)
class Link:
    """`identity`, `log`, or `logit` or `hbayesdm` between `low` and `high`."""

    kind: str
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"Unknown link {self.kind!r}. The links are {', '.join(KINDS)}.")
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"A link needs finite low < high, not {self.low} and {self.high}.")
        if not self.bounded and (self.low, self.high) != (0, 1):
            raise ValueError(f"The {self.kind} link takes no bounds. Use 'logit' with bounds.")

    def __str__(self) -> str:
        plain = (self.low, self.high) == (0, 1)
        return self.kind if plain else f"{self.kind}({self.low:.15g}, {self.high:.15g})"

    @property
    def bounded(self) -> bool:
        return self.kind in ("logit", "hbayesdm")

    @property
    def range(self) -> tuple[float, float]:
        """The least and greatest natural values."""
        if self.bounded:
            return self.low, self.high
        return (0.0 if self.kind == "log" else -math.inf), math.inf

    def to_natural(self, linked: ArrayLike) -> Floats:
        x = np.asarray(linked, dtype=float)
        if self.kind == "identity":
            return x
        if self.kind == "hbayesdm":
            x = x * (CUBIC * x * x + LINEAR)
        with np.errstate(over="ignore"):
            if self.kind == "log":
                return np.asarray(np.exp(x))
            return np.asarray(self.low + (self.high - self.low) / (1 + np.exp(-x)))

    def to_linked(self, natural: ArrayLike) -> Floats:
        x = np.asarray(natural, dtype=float)
        if self.kind == "identity":
            return x
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.kind == "log":
                return np.asarray(np.log(x))
            logit = np.asarray(np.log(x - self.low) - np.log(self.high - x))
        if self.kind == "logit":
            return logit
        scale = 2 * math.sqrt(LINEAR / (3 * CUBIC))
        return np.asarray(scale * np.sinh(np.arcsinh(3 * logit / (LINEAR * scale)) / 3))


def as_link(link: Link | str) -> Link:
    """A link, or its text: "log", "logit", "logit(0, 10)"."""
    if isinstance(link, Link):
        return link
    bounded = re.fullmatch(r"(\w+)\((.+),(.+)\)", link)
    return Link(bounded[1], float(bounded[2]), float(bounded[3])) if bounded else Link(link)
