"""`+ddm`: a model's log-odds as the drift of a Wiener process, which gives a choice and its time.

The process has noise 1, and runs between bounds that are `boundary` apart. In units of that gap,
it starts `distance` from the bound that it reaches, and takes u = time / boundary**2. Its density
has one series that is quick for small u and one for large u (Feller 1968; Navarro & Fuss 2009,
J Math Psychol 53:222). A share of responses are outliers, as in HDDM.
"""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from choicegym.agents.first_passage import draw_passage_times
from choicegym.agents.model import Model, Values
from choicegym.agents.models.additions import extended
from choicegym.agents.parameters import Parameter
from choicegym.support.arrays import Bools, Floats

# A term with a lower exponent adds nothing, and would slow the processor as it underflows.
LEAST_EXPONENT = -80.0
LEAST_TIME = 1e-9


@dataclass(frozen=True)
class Diffusion:
    """What may stand in the brackets of "ddm(bias, outliers=0.02, window=10)".

    Attributes:
        bias: Whether the process starts at a free `start_point`, and not midway.
        outliers: The share of responses that are no diffusion.
        window: The seconds over which those are spread, evenly and over both options.
    """

    bias: bool = False
    outliers: float = 0.05
    window: float = 5.0

    def __str__(self) -> str:
        words = ["bias"] * self.bias + [
            f"{name}={getattr(self, name):.15g}"
            for name in ("outliers", "window")
            if getattr(self, name) != getattr(Diffusion, name)
        ]
        return f"ddm({' '.join(words)})" if words else "ddm"


def _read_settings(text: str) -> Diffusion:
    given: dict[str, Any] = {}
    for word in "=".join(map(str.strip, text.split("="))).replace(",", " ").split():
        name, _, number = word.partition("=")
        try:
            given[name] = True if word == "bias" else float(number)
        except ValueError:
            name = ""
        if word != "bias" and name not in ("outliers", "window"):
            raise ValueError(
                f"+ddm takes bias, outliers=SHARE and window=SECONDS in brackets, not {word!r}."
            )
    settings = Diffusion(**given)
    if not 0 <= settings.outliers < 1:
        raise ValueError(
            f"outliers is a share from 0 to under 1, such as 0.05, not {settings.outliers:g}."
        )
    if not 0.1 <= settings.window <= 600:
        raise ValueError(f"window is from 0.1 to 600 seconds, not {settings.window:g}.")
    return settings


def with_diffusion(model: Model, text: str = "") -> Model:
    """Choices and their times come from a diffusion whose drift is the model's log-odds."""
    if model.timed_response is not None:
        raise ValueError(f"{model.name} already has response times.")
    if model.response is not None:
        raise ValueError(
            f"{model.name} says how often choices are made at random, and so do +ddm's outliers. "
            "Leave out +lapse, and set their share as in +ddm(outliers=0.02)."
        )
    settings = _read_settings(text)
    parameters: list[Parameter | str] = ["boundary", "non_decision_time"]
    return extended(
        model,
        str(settings),
        parameters + ["start_point"] * settings.bias,
        response=partial(_choice_alone, settings),
        timed_response=partial(_choice_and_time, settings),
        draw_times=partial(_draw_times, settings),
    )


def diffusion_named(name: str) -> Diffusion | None:
    """The settings of the `+ddm` in a model's name, which a saved fit has without the model."""
    found = re.search(r"\+ddm(?:\((.*?)\))?(?:\+|$)", name)
    return _read_settings(found[1] or "") if found else None


def _choice_alone(settings: Diffusion, p: Values, drift: float, choice: Any) -> float:
    pull = drift * p.boundary
    if settings.bias:
        distance = 1 - p.start_point if choice.first else p.start_point
        ahead, reach = (0.0, 2 * pull) if pull >= 0 else (2 * pull, -2 * pull)
        exponent = ahead * distance
        factor = (1 - distance) * _mean_decay(reach * (1 - distance)) / _mean_decay(reach)
    else:
        exponent, factor = min(pull, 0.0), 1 / (1 + math.exp(pull if pull <= 0 else -pull))
    return _mixed(settings, exponent, factor, 0.5)


def _mean_decay(x: float) -> float:
    """(1 - exp(-x)) / x, which is 1 where there is no drift."""
    if x < 0.01:
        return 1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5)))
    return (1 - math.exp(-x)) / x


def _choice_and_time(settings: Diffusion, p: Values, drift: float, choice: Any) -> float:
    time, speed = choice.rt - p.non_decision_time, 1 / p.boundary**2
    if time <= 0 and not settings.outliers:
        return -math.inf
    time = _at_least(time, LEAST_TIME)
    if settings.bias:
        distance, exponent, factor = _from_anywhere(time * speed, p.start_point, choice.first)
    else:
        distance, exponent, factor = _from_midway(time * speed)
    exponent += drift * (distance * p.boundary - 0.5 * drift * time)
    return _mixed(settings, exponent, factor * speed, 0.5 / settings.window)


def _at_least(x: float, least: float) -> float:
    """As `max`, but never a constant, so that what follows is compiled once for both branches."""
    return x if x > least else x - x + least


def _mixed(settings: Diffusion, exponent: float, factor: float, of_outlier: float) -> float:
    """The logarithm of `factor * exp(exponent)`, mixed with an outlier's probability or density."""
    if not settings.outliers:
        return exponent + math.log(factor)
    own = factor * math.exp(_at_least(exponent, LEAST_EXPONENT))
    return math.log((1 - settings.outliers) * own + settings.outliers * of_outlier)


def _from_midway(u: float) -> tuple[float, float, float]:
    """The distance, and the density without drift as an exponent and a factor.

    Both series are 1 - 3q + 5q**3 - 7q**6..., and they have the same q at u = 1 / 2pi. There the
    first term left out is 3e-16.
    """
    if u < 1 / (2 * math.pi):
        rate = 1 / u
        decay, exponent, scale = -rate, -0.125 * rate, rate * math.sqrt(rate * (0.125 / math.pi))
    else:
        decay, exponent, scale = -4 * math.pi**2 * u, -0.5 * math.pi**2 * u, math.pi
    q = math.exp(_at_least(decay, LEAST_EXPONENT))
    return 0.5, exponent, scale * (1 + q * (5 * q * q - 3))


def _from_anywhere(u: float, start: float, first: bool) -> tuple[float, float, float]:
    """As `_from_midway`, for a `start` that is this share of the way to the first position's bound.

    It has five terms of the series for small u, and four of the other, so the error is under 1e-8.
    """
    w = 1 - start if first else start
    if u < 0.5:
        rate = 1 / u
        near = math.exp(_at_least(-4 * w * rate, LEAST_EXPONENT))
        far = math.exp(_at_least(-2 * (1 - w) * rate, LEAST_EXPONENT))
        images = w - 2 + near * (w + 2 + far**3 * (w - 4 + near**2 * (w + 4)))
        return w, -0.5 * w * w * rate, (w + far * images) * rate * math.sqrt(rate * (0.5 / math.pi))
    sine, cosine = _sine_and_cosine(start)
    twice = 2 * cosine * (1 - 2 * first)
    exponent = -0.5 * math.pi**2 * u
    q = math.exp(_at_least(exponent, LEAST_EXPONENT / 4))
    # Each sin(k pi w) is sin(pi w) times a polynomial in the cosine.
    waves = 2 * twice + q**5 * (3 * (twice**2 - 1) + q**7 * 4 * twice * (twice**2 - 2))
    return w, exponent, math.pi * sine * (1 + q**3 * waves)


def _sine_and_cosine(share: float) -> tuple[float, float]:
    """Of pi times a share, by Taylor's series about a half, since rules have no trigonometry."""
    angle = math.pi * (0.5 - share)
    sine = cosine = 1.0
    for n in range(18, 0, -2):
        sine = 1 - angle**2 * (1 / (n * (n - 1))) * sine
        cosine = 1 - angle**2 * (1 / (n * (n + 1))) * cosine
    return sine, angle * cosine


def _draw_times(
    settings: Diffusion,
    p: Values,
    drift: Floats,
    first: Bools,
    probability: Floats,
    rng: np.random.Generator,
) -> Floats:
    if not np.isfinite(drift).all():
        raise ValueError("A diffusion's drift must be finite, and the model's log-odds are not.")
    start = p.start_point if settings.bias else 0.5
    distance, pull = np.where(first, 1 - start, start), np.abs(drift) * p.boundary
    outlying = rng.random(len(drift)) * probability < settings.outliers / 2
    units = np.zeros(len(drift))
    units[~outlying] = draw_passage_times(distance[~outlying], pull[~outlying], rng)
    times: Floats = p.non_decision_time + p.boundary**2 * units
    times[outlying] = settings.window * (1 - rng.random(np.count_nonzero(outlying)))
    return times


Model.ADDITIONS.update(ddm=with_diffusion)
