"""Trials to predict, joined to what a fit has seen of the same people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.units import typical_size, warn_of_another_unit
from choicegym.support.arrays import Bools, Ints
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, decode, listing
from choicegym.trials.ordering import has_values
from choicegym.trials.reading.participants import join_participants
from choicegym.trials.schema import BLOCK_COLUMNS


@dataclass(frozen=True)
class NewTrials:
    """Arrays are by trial of `index`, which also holds the earlier trials of known people.

    Attributes:
        asked: The caller's table, whose rows come first in `index.frame`.
        given: The choices that the fit scored.
        wanted: The choices to predict.
    """

    asked: pd.DataFrame
    index: TrialIndex
    given: Bools
    wanted: Bools
    known: Bools
    """By participant."""


def new_trials(
    trials: pd.DataFrame, fitted: TrialIndex, participants: Any = None, *, known: bool = True
) -> NewTrials:
    if participants is not None:
        trials = join_participants(trials, participants)
    new = _with_fitted_pair(index_trials(trials), fitted)
    if np.nansum(abs(new.outcome)):
        sizes = typical_size(fitted.outcome), typical_size(new.outcome)
        warn_of_another_unit(*sizes, "rescale them", stacklevel=4)
    is_known = np.isin(new.participants, fitted.participants) & known
    if not is_known.any():
        return NewTrials(new.frame, new, np.zeros(len(new.rows), bool), free_choices(new), is_known)

    _require_same_layout(new, fitted)
    theirs = np.flatnonzero(np.isin(fitted.participants, new.participants)[fitted.participant])
    twin = _keys(new).get_indexer(_keys(fitted)[theirs])
    _refuse_other_choices(new, twin[twin >= 0], fitted, theirs[twin >= 0])
    was_scored = free_choices(fitted)[theirs]
    given = np.zeros(len(new.rows), bool)
    given[new.rows[twin[twin >= 0]]] = was_scored[twin >= 0]
    wanted = np.zeros(len(new.rows), bool)
    wanted[new.rows] = free_choices(new)
    wanted &= ~given
    if not wanted.any() and given.any():
        raise ValueError(
            "The fit has seen every one of these choices, so none is left to predict. For a "
            "held-out score use cross_validate. To score them as if they were new people's, which "
            "gives the fit's own log evidence, pass known=False."
        )
    history = _with_fitted_pair(fitted, fitted).frame if new.has_positions else fitted.frame
    earlier = history.iloc[fitted.rows[theirs[twin < 0]]]
    index = index_trials(_joined(new, earlier, fitted.participant[theirs[twin < 0]], fitted))
    given = np.append(given, was_scored[twin < 0])[index.rows]
    wanted = np.append(wanted, np.zeros(len(earlier), bool))[index.rows]
    return NewTrials(new.frame, index, given, wanted, is_known)


def free_choices(index: TrialIndex) -> Bools:
    """The trials that count: answered, not forced and not masked."""
    return np.asarray((index.choice != EMPTY) & (index.on_offer > 1) & index.scored)


def _with_fitted_pair(new: TrialIndex, fitted: TrialIndex) -> TrialIndex:
    """A table of choices alone may never name an option, if a few people always took the other."""
    labels = {new.options[code] for code in np.unique(new.choice) if code != EMPTY}
    pair = fitted.options
    if new.has_positions or fitted.has_positions or len(pair) != 2 or not labels <= set(pair):
        return new
    return index_trials(new.frame.assign(left=pair[0], right=pair[1]))


def _require_same_layout(new: TrialIndex, fitted: TrialIndex) -> None:
    for name in BLOCK_COLUMNS:
        if has_values(new.frame, name) != has_values(fitted.frame, name):
            raise ValueError(
                f"Only one of these trials and the fitted ones has {name!r}, so a person's later "
                "trials cannot be placed after their earlier ones. Give both the same columns. If "
                "these are other people with the same IDs, pass known=False."
            )


def _keys(index: TrialIndex) -> pd.MultiIndex:
    blocks = np.repeat(index.order.block_label, np.diff(index.block_starts))
    people = decode(index.participant, index.participants)
    return pd.MultiIndex.from_arrays([people, decode(blocks, index.order.labels), index.trial])


def _refuse_other_choices(new: TrialIndex, ours: Ints, fitted: TrialIndex, theirs: Ints) -> None:
    chosen = [np.array([*i.options, ""])[i.choice[at]] for i, at in ((new, ours), (fitted, theirs))]
    same = np.isclose(new.outcome[ours], fitted.outcome[theirs], equal_nan=True)
    if (differs := (chosen[0] != chosen[1]) | ~same).any():
        who = [new.participants[number] for number in np.unique(new.participant[ours[differs]])]
        raise ValueError(
            f"The fit has other choices or outcomes for the same participant, block and trial "
            f"({listing(who, 4)}). If these are other people with the same IDs, pass known=False. "
            "If they are later trials of the same people, give them later blocks or trial numbers."
        )


def _joined(new: TrialIndex, earlier: pd.DataFrame, who: Ints, fitted: TrialIndex) -> pd.DataFrame:
    """The new rows and then the earlier ones. A known person keeps their groups and traits."""
    owners = np.empty(len(new.rows), object)
    owners[new.rows] = np.array(new.participants, object)[new.participant]
    later = new.frame.assign(participant=owners)
    everyone = np.array(fitted.participants, object)
    lacking = fitted.frame.columns.difference(later.columns)
    by_person = (
        fitted.frame[lacking].iloc[fitted.rows].groupby(everyone[fitted.participant], observed=True)
    )
    traits = by_person.first().loc[:, by_person.nunique(dropna=False).max() == 1]
    later = later.join(traits, on="participant")
    joined = pd.concat([later, earlier.assign(participant=everyone[who])], ignore_index=True)
    if "forgone_shown" in joined:
        joined["forgone_shown"] = joined["forgone_shown"].fillna(0)
    return joined.drop(columns="scored", errors="ignore")
