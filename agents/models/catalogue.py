"""The built-in models by name."""

from choicegym.agents.model import Model
from choicegym.agents.models import (
    confirmation,
    hbayesdm,
    magnitudes,
    mccoy2025,
    oba2021,
    rivals,
    uncertainty,
)

MODELS = {
    model.name: model
    for model in (
        oba2021.RW,
        oba2021.ASYMMETRIC,
        oba2021.UTILITY,
        oba2021.HYBRID,
        mccoy2025.RP,
        mccoy2025.EWA,
        mccoy2025.FU,
        mccoy2025.FU_RP,
        mccoy2025.FU_RP_IP,
        rivals.RANDOM,
        rivals.WSLS,
        rivals.BAYES,
        rivals.VKF,
        magnitudes.ADDITIVE,
        magnitudes.MULTIPLICATIVE,
        confirmation.CONFIRMATION,
        uncertainty.PEARCE_HALL,
        uncertainty.KALMAN,
        uncertainty.HGF,
    )
}

HBAYESDM_MODELS = {model.name: model for model in hbayesdm.MODELS}
_BY_LOWER_CASE = {name.lower(): model for name, model in (MODELS | HBAYESDM_MODELS).items()}


def get_model(model: Model | str) -> Model:
    """A model by name, with any additions: "rw", "hybrid+trace", "rw+initial_value+trace"."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise TypeError(f"A model is a name or a choicegym.Model, not {type(model).__name__}.")
    name, *additions = (part.strip() for part in model.lower().split("+"))
    found = _BY_LOWER_CASE.get(name)
    if found is None:
        raise ValueError(
            f"Unknown model {name!r}. The models are {', '.join(MODELS)}, and by hBayesDM's "
            f"names {', '.join(HBAYESDM_MODELS)}."
        )
    for addition in additions:
        found += addition
    return found
