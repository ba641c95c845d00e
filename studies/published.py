"""What the two papers report about their human participants.

We have neither paper's trials, so these summaries are all that can be said of those people. Rates
are shares from 0 to 1, and names are those of `measures`, `by=` and the models.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Publication:
    citation: str
    doi: str
    task: Literal["risk", "reversal"]
    n: int | None
    """None where a finding spans several samples."""

    def __str__(self) -> str:
        return self.citation if self.n is None else f"{self.citation}, n = {self.n}"


@dataclass(frozen=True)
class Mean:
    """A mean and standard deviation over participants, in the conditions `where`."""

    study: Publication
    name: str
    mean: float
    sd: float
    where: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Correlation:
    """Pearson's r over participants, in the conditions `where`."""

    study: Publication
    x: str
    y: str
    r: float
    where: Mapping[str, str]


@dataclass(frozen=True)
class PairedTest:
    """A paired t test of `measure` at `factor`'s `level` less its `reference`."""

    study: Publication
    measure: str
    factor: str
    level: str
    reference: str
    t: float
    df: int


@dataclass(frozen=True)
class LowerBound:
    """The participants' mean is above `bound` in every combination of the groupings `by`."""

    study: Publication
    measure: str
    bound: float
    by: tuple[str, ...]


@dataclass(frozen=True)
class Direction:
    """The sign of `measure` at `factor` high less low. 0: the paper found no effect."""

    study: Publication
    measure: str
    factor: str
    sign: Literal[-1, 0, 1]
    where: Mapping[str, str] = field(default_factory=dict)


OBA = Publication("Oba, Katahira & Ohira (2021)", "10.1038/s41598-021-00358-8", "risk", 51)
MCCOY = Publication("McCoy & Lawson (2025)", "10.1371/journal.pcbi.1013646", "reversal", None)
MCCOY_1 = Publication(f"{MCCOY.citation}, Experiment 1", MCCOY.doi, "reversal", 80)
MCCOY_2 = Publication(f"{MCCOY.citation}, Experiment 2", MCCOY.doi, "reversal", 152)

_GAIN, _LOSS = {"domain": "gain"}, {"domain": "loss"}

RISKY_CHOICE = {
    "gain": Mean(OBA, "risky_choice", 0.365, 0.233, _GAIN),
    "loss": Mean(OBA, "risky_choice", 0.488, 0.262, _LOSS),
}
REFLECTION_TEST = PairedTest(OBA, "risky_choice", "domain", "loss", "gain", t=2.406, df=50)
BETTER_OPTION_RATE = LowerBound(OBA, "accuracy", 0.7, ("domain", "trial_type"))
INVERSE_TEMPERATURE = {
    "gain": Mean(OBA, "inverse_temperature", 3.512, 1.196, _GAIN),
    "loss": Mean(OBA, "inverse_temperature", 3.115, 0.876, _LOSS),
}
"""Of the `hybrid` model, with the inverse temperature unconstrained (an identity link)."""
RISKY_CHOICE_CORRELATIONS = (
    Correlation(OBA, "rate_contrast", "risky_choice", 0.478, _GAIN),
    Correlation(OBA, "rate_contrast", "risky_choice", 0.517, _LOSS),
    Correlation(OBA, "utility_weight", "risky_choice", 0.688, _GAIN),
    Correlation(OBA, "utility_weight", "risky_choice", -0.681, _LOSS),
)
"""`rate_contrast` is the `hybrid` model's (pos - neg) / (pos + neg) of its learning rates."""

ACCURACY = Mean(MCCOY_1, "accuracy", 0.6224, 0.0843)
STAI_TRAIT = Mean(MCCOY_1, "stai_trait", 50.75, 10.21)
DIRECTIONS = (
    Direction(MCCOY, "accuracy", "noise", -1),
    Direction(MCCOY, "win_stay", "noise", -1),
    Direction(MCCOY, "lose_shift", "noise", 1),
    Direction(MCCOY, "win_stay", "volatility", 1, {"noise": "low"}),
    Direction(MCCOY, "win_stay", "volatility", 0, {"noise": "high"}),
)
