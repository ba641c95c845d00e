"""The likelihood of logged choices at given parameters, in total and trial by trial."""

import numpy as np
import pandas as pd

from choicegym.agents.compiler.kernels import Kernels, NoNumberError, Played
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.given_values import (
    ParameterValues,
    columns_of_values,
    values_by_stretch,
)
from choicegym.fitting.design.stretches import Reset, Stretches
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.needs import check_coding
from choicegym.fitting.likelihood.plain import check_compiled, explain_no_number
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.fitting.likelihood.restarts import read_reset
from choicegym.fitting.likelihood.times import check_times, choices_alone
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.schema import SIDES


def log_likelihood(
    trials: pd.DataFrame,
    model: Model | str,
    parameters: ParameterValues,
    *,
    reset: Reset | None = None,
    times: bool = True,
) -> pd.Series:
    """Each participant's log-likelihood. Missed, forced and masked trials are not scored.

    `parameters` are on the natural scale: a mapping for everyone, whose values may be mappings by
    condition, or a frame by participant (and condition), such as `fit.individuals`. `reset` is as
    in `fit`. With `times=False`, a model of response times scores the choices alone.
    """
    choices, values = _to_score(trials, model, parameters, reset, times)
    return pd.Series(
        total_by_participant(choices, values),
        index=pd.Index(choices.index.participants, name="participant"),
        name="log_likelihood",
    )


def regressors(
    trials: pd.DataFrame,
    model: Model | str,
    parameters: ParameterValues,
    *,
    reset: Reset | None = None,
    times: bool = True,
) -> pd.DataFrame:
    """What the model held on each trial: one row for each row of `trials`, in its order.

    For each field of the state there are `value_left`, `value_right`, `value_chosen` and
    `value_other`, from before the outcome. Without sides in the table, left is the first option.
    With more than two positions they are `value_option_1` and so on, and `value_other` is the mean
    of the unchosen options on offer.
    """
    return trial_by_trial(*_to_score(trials, model, parameters, reset, times))


def _to_score(
    trials: pd.DataFrame,
    model: Model | str,
    parameters: ParameterValues,
    reset: Reset | None,
    times: bool,
) -> tuple[Choices, Floats]:
    choices, values = at_given_values(index_trials(trials), model, parameters, reset)
    choices = choices if times else choices_alone(choices)
    check_times(choices)
    return choices, values


def at_given_values(
    index: TrialIndex, model: Model | str, parameters: ParameterValues, reset: Reset | None
) -> tuple[Choices, Floats]:
    """The choices as `model` meets them, and its values as [stretch, parameter]."""
    model, columns = get_model(model), list(index.frame.columns)
    varying = columns_of_values(model, parameters, columns)
    stretches = Stretches.of(index, varying, read_reset(model, reset))
    choices = Choices(stretches, Kernels(model))
    check_coding(choices)
    values = values_by_stretch(model, parameters, columns, stretches.at)
    check_compiled(choices)
    return choices, values


def total_by_participant(choices: Choices, values: Floats) -> Floats:
    totals = Likelihood.at_values(choices, values)
    for participant in np.flatnonzero(np.isnan(totals)):
        explain_no_number(choices, int(participant), values)
    return totals


def follow(choices: Choices, values: Floats, draws: Floats | None = None) -> Played:
    """Learn from the choices that were really made. With `draws`, also choose one step ahead."""
    index = choices.index
    times = index.rt if choices.kernels.model.timed_response else None
    try:
        return choices.kernels.play(
            choices.offers, values, draws, follow=index.position, times=times, record=draws is None
        )
    except NoNumberError as error:
        explain_no_number(choices, int(index.participant[error.trial]), values)


def trial_by_trial(choices: Choices, values: Floats) -> pd.DataFrame:
    index, model, played = choices.index, choices.kernels.model, follow(choices, values)
    positions = SIDES if len(index.position_names) == 2 else index.position_names
    offered = choices.slots >= 0
    unchosen = offered & (index.position[:, None] != np.arange(len(positions)))
    unchosen[index.position < 0] = False

    columns: dict[str, Floats] = {}
    for field, state in zip(model.state, np.moveaxis(played.state, -1, 0), strict=True):
        columns |= {f"{field}_{name}": state[:, place] for place, name in enumerate(positions)}
        columns[f"{field}_chosen"] = _at(state, index.position)
        with np.errstate(invalid="ignore"):
            columns[f"{field}_other"] = state.sum(axis=1, where=unchosen) / unchosen.sum(axis=1)
    columns |= dict(zip(model.shared, played.shared.T, strict=True)) | played.reports
    for place, name in enumerate(positions[:1] if positions == SIDES else positions):
        columns[f"probability_{name}"] = played.probabilities[:, place]
    if model.timed_response is not None:
        columns["drift"] = played.log_odds(index.position)
    columns["choice_probability"] = _at(played.probabilities, index.position)
    scores = _at(played.log_probabilities, index.position)
    columns["log_likelihood"] = np.where(choices.scored, scores, np.nan)

    place_of_row = np.empty_like(index.rows)
    place_of_row[index.rows] = np.arange(len(index.rows))
    keys = [name for name in ("participant", "block", "trial") if name in index.frame.columns]
    return index.frame[keys].assign(**{name: data[place_of_row] for name, data in columns.items()})


def _at(by_position: Floats, position: Ints) -> Floats:
    return np.where(position < 0, np.nan, by_position[np.arange(len(position)), position])
