"""hBayesDM's names for the built-in rules, which behave as hBayesDM's models do.

Its `prl_*` models learn from the sign of the outcome. Only its `*_multipleB` ones ever restart.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from choicegym.agents.model import Function, Model, Option, Values
from choicegym.agents.models.mccoy2025 import EWA, FU, FU_RP, FU_RP_IP, RP, learn_fu
from choicegym.agents.models.oba2021 import RW


def _from_sign(learn: Function, p: Values, chosen: Option, other: Option, outcome: float) -> Any:
    return learn(p, chosen, other, float(outcome > 0) - float(outcome < 0))


def _prl(name: str, model: Model) -> Model:
    reset = "block" if name.endswith("_multipleB") else "participant"
    return replace(model, name=f"prl_{name}", learn=partial(_from_sign, model.learn), reset=reset)


_FU_IP = replace(FU_RP_IP, parameters=(FU.parameters[0], *FU_RP_IP.parameters[2:]), learn=learn_fu)

MODELS = (
    replace(RW, name="bandit2arm_delta", reset="participant"),
    _prl("ewa", EWA),
    _prl("fictitious", _FU_IP),
    _prl("fictitious_multipleB", _FU_IP),
    _prl("fictitious_rp", FU_RP_IP),
    _prl("fictitious_rp_woa", FU_RP),
    _prl("fictitious_woa", FU),
    _prl("rp", RP),
    _prl("rp_multipleB", RP),
)
