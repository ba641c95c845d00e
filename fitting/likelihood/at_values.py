"""The likelihood of logged choices at given parameters, in total and trial by trial."""

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels
from choicegym.agents.links import Link
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.given_values import ParameterValues, block_values
from choicegym.fitting.likelihood.choices import Choices, encode_choices
from choicegym.fitting.likelihood.needs import check_coding
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.support.arrays import Floats
from choicegym.trials.index import index_trials
from choicegym.trials.labels import listing


def log_likelihood(
    trials: pd.DataFrame, model: Model | str, parameters: ParameterValues
) -> pd.Series:
    """Each participant's log-likelihood. Missed and forced trials are not scored.

    `parameters` are on the natural scale: a mapping for everyone, whose values may be mappings by
    condition, or a frame by participant (and condition), such as `fit.individuals`.
    """
    choices, kernels, values = _prepare(trials, model, parameters)
    return pd.Series(
        total_by_participant(choices, kernels, values),
        index=pd.Index(choices.index.participants, name="participant"),
        name="log_likelihood",
    )


def regressors(
    trials: pd.DataFrame, model: Model | str, parameters: ParameterValues
) -> pd.DataFrame:
    """What the model held on each trial: one row for each row of `trials`, in its order.

    For each field of the state there are `value_left`, `value_right`, `value_chosen` and
    `value_other`, from before the outcome. Without sides in the table, left is the first option.
    """
    return trial_by_trial(*_prepare(trials, model, parameters))


def _prepare(
    trials: pd.DataFrame, model: Model | str, parameters: ParameterValues
) -> tuple[Choices, Kernels, Floats]:
    model, index = get_model(model), index_trials(trials)
    check_coding(model, index)
    values = block_values(model, parameters, list(index.frame.columns), index.by_block)
    return encode_choices(index), Kernels(model), values


def total_by_participant(choices: Choices, kernels: Kernels, values: Floats) -> Floats:
    blocks, count = values.shape
    likelihood = Likelihood(
        choices,
        kernels,
        np.arange(blocks),
        [Link("identity")] * count,
        np.empty((blocks, count, 0)),
        values,
    )
    totals = likelihood.at(np.empty((len(likelihood.units), 0)))
    if np.isnan(totals).any():
        who = (choices.index.participants[unit] for unit in np.flatnonzero(np.isnan(totals)))
        raise ValueError(f"{kernels.model.name}'s preference is not a number for {listing(who)}.")
    return totals


def follow(choices: Choices, kernels: Kernels, values: Floats) -> Floats:
    """The kernel's record of the choices that were really made, in the index's order."""
    index = choices.index
    draws = np.where(index.choice == index.left, -1.0, 2.0)
    draws[index.choice < 0] = np.nan
    offers, payoffs = (choices.left, choices.right), (index.outcome, index.outcome)
    return kernels.play(index.block_starts, values, offers, payoffs, draws, record=True)[1]


def trial_by_trial(choices: Choices, kernels: Kernels, values: Floats) -> pd.DataFrame:
    index, record = choices.index, follow(choices, kernels, values)
    missed, chose_left = index.choice < 0, index.choice == index.left

    def pick(if_left: Floats, if_right: Floats) -> Floats:
        return np.where(missed, np.nan, np.where(chose_left, if_left, if_right))

    log_left, log_right = -np.logaddexp(0, -record[:, 0]), -np.logaddexp(0, record[:, 0])
    log_left[(index.left < 0) & (index.right < 0)] = np.nan
    columns: dict[str, Floats] = {}
    for place, field in enumerate(kernels.model.state, 2):
        left = np.where(index.left < 0, np.nan, record[:, place])
        right = np.where(index.right < 0, np.nan, record[:, place + kernels.fields])
        sides = {
            "left": left,
            "right": right,
            "chosen": pick(left, right),
            "other": pick(right, left),
        }
        columns |= {f"{field}_{side}": state for side, state in sides.items()}
    if kernels.rule.error is not None:
        columns["prediction_error"] = record[:, 1]
    columns["probability_left"] = np.exp(log_left)
    columns["choice_probability"] = np.exp(pick(log_left, log_right))
    columns["log_likelihood"] = np.where(choices.other < 0, np.nan, pick(log_left, log_right))

    place_of_row = np.empty_like(index.rows)
    place_of_row[index.rows] = np.arange(len(index.rows))
    keys = [name for name in ("participant", "block", "trial") if name in index.frame.columns]
    return index.frame[keys].assign(**{name: data[place_of_row] for name, data in columns.items()})
