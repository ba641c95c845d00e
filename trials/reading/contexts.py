"""Whether the levels of a column that alternate are learned about apart, as two pairs would be."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY

_MOST_TRIALS = 200_000
_FEWEST_SWITCHES = 100
_LEAST_Z = 4.0
_MOST_CARRIED = 1 / 3


def are_learned_apart(index: TrialIndex, level: Ints) -> bool:
    """Whether, after a change of level, choices plainly follow that level's last outcome.

    One learner follows the trial just before more than an earlier one, whatever its level. A
    learner with a pair for each level follows the level's own last trial, and not the one before.

    Args:
        index: Trials with two options.
        level: Each trial's code, in canonical order.
    """
    block = np.repeat(np.arange(len(index.block_participant)), np.diff(index.block_starts))
    trials = pd.DataFrame(
        {"block": block, "level": level, "choice": index.choice, "outcome": index.outcome}
    )
    trials = trials[(level != EMPTY) & ~np.isnan(index.outcome)].iloc[:_MOST_TRIALS]
    own = [trials["block"], trials["level"]]
    # Centring takes out a level's own pull toward one option, and its own size of outcomes.
    centred = trials[["choice", "outcome"]] - trials.groupby(own, observed=True)[
        ["choice", "outcome"]
    ].transform("mean")
    lesson = (trials["choice"] - 0.5) * np.sign(centred["outcome"])
    same, before = (
        lesson.groupby(own, observed=True).shift(),
        lesson.groupby(trials["block"], observed=True).shift(),
    )
    switched = (trials["level"].diff() != 0) & same.notna() & before.notna()
    if switched.sum() < _FEWEST_SWITCHES:
        return False
    same, before = (same * centred["choice"])[switched], (before * centred["choice"])[switched]
    lead = same - before
    plain = lead.mean() > _LEAST_Z * lead.std() / np.sqrt(len(lead))
    return bool(plain and before.mean() < _MOST_CARRIED * same.mean())
