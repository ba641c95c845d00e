"""Puts a study's conditions and options in the papers' terms."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from choicegym.analysis.roles import ROLES, Roles, assign_roles
from choicegym.analysis.valence import domain_signs
from choicegym.envs.tasks.reversal import CONDITIONS
from choicegym.support.lists import listing
from choicegym.support.pandas_versions import STR
from choicegym.trials.index import index_trials
from choicegym.trials.offers import option_columns

DOMAINS = ("gain", "loss")
FACTORS = ("volatility", "noise")


def as_risk_study(trials: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """With options named by role, and a `domain` of gain or loss on every trial."""
    index = index_trials(trials)
    names = dict(zip(index.options, assign_roles(index.options, roles), strict=True))
    if not {"risky", "sure10"} <= set(names.values()):
        raise ValueError(
            f"The analysis needs to know which option is risky and which is sure10, and the "
            f"options are {listing(index.options)}. Map yours to {listing(ROLES)} with "
            f"roles={{{index.options[0]!r}: 'risky', ...}} (--role {index.options[0]}=risky)."
        )
    signs = np.empty(len(trials), int)
    signs[index.rows] = domain_signs(index)
    if (signs == 0).any():
        raise ValueError(
            "Each block must be of gains or of losses, and that is unclear for participant "
            f"{listing(trials['participant'][signs == 0].unique())}. Map a column that says "
            "'gain' or 'loss' with --column domain=YOURS."
        )
    options = {c: trials[c].replace(names) for c in option_columns(trials) if roles}
    return trials.assign(**options, domain=np.where(signs > 0, *DOMAINS))


def as_reversal_study(trials: pd.DataFrame) -> pd.DataFrame:
    """With `condition`, `volatility` and `noise`, from whichever of them or `block` names them."""
    found = {}
    if all(factor in trials for factor in FACTORS):
        initials = [trials[f].astype(STR).str.strip().str.upper() for f in FACTORS]
        volatility, noise = (level.map({"LOW": "L", "HIGH": "H"}).astype(STR) for level in initials)
        found["volatility and noise"] = volatility + "V" + noise + "N"
    for column in ("condition", "block"):
        if column in trials:
            found[column] = trials[column].astype(STR).str.strip().str.upper()
    known = {name: labels for name, labels in found.items() if labels.isin(list(CONDITIONS)).all()}
    if not known:
        raise ValueError(
            f"The analysis needs every trial's condition: a column condition with "
            f"{listing(CONDITIONS)}, or columns volatility and noise with low and high. "
            f"{_described(trials)} Map yours with --column condition=YOURS."
        )
    condition, *others = known.values()
    if any((condition != other).any() for other in others):
        raise ValueError(
            f"The columns {' and '.join(known)} disagree about some trials' condition."
        )
    levels: Mapping[str, Mapping[str, str]] = {
        factor: {name: pair[place] for name, pair in CONDITIONS.items()}
        for place, factor in enumerate(FACTORS)
    }
    return trials.assign(condition=condition, **{f: condition.map(levels[f]) for f in FACTORS})


def _described(trials: pd.DataFrame) -> str:
    present = [column for column in ("condition", *FACTORS, "block") if column in trials]
    values = [f"{c} has {listing(trials[c].astype(STR).fillna('empty').unique())}" for c in present]
    return f"Here {'; '.join(values)}." if values else "There are no such columns."
