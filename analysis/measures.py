"""Behavioural measures of a trial table, by participant or trial by trial."""

import numpy as np
import pandas as pd

from choicegym.analysis.grouping import By, Factors, names_in
from choicegym.analysis.indicators import MEASURES
from choicegym.analysis.roles import Roles
from choicegym.analysis.scoring import Scorer, indexed
from choicegym.support.pandas_versions import snapshot
from choicegym.trials.index import TrialIndex

_INDICATORS = ("accuracy", "win_stay", "lose_shift", "risky_choice")


def measures(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    only: By = None,
    roles: Roles = None,
    win_above: float | None = None,
    option: object = None,
    bin_size: int = 10,
) -> pd.DataFrame:
    """Each participant's measures, one column each; NaN where no trial counts.

    Args:
        trials: The trial table.
        by: Further index levels: any of its columns, or `half`, `trial_type`, `block_trial`,
            `trial_bin`, `presentation`, `since_reversal` or `until_reversal`.
        only: The measures wanted. By default, those that apply among `accuracy`, `win_stay`,
            `lose_shift`, `risky_choice`, `reflection_effect`, `reward`, `regret`, `rt` and
            `missed`. There is also `choice_rate`.
        roles: Option labels mapped to `zero_a`, `zero_b`, `sure10`, `sure20` and `risky`.
        win_above: Outcomes above this are wins, and those below it losses. By default the sign
            decides, and 0 is a loss among gains and a win among losses.
        option: The option whose `choice_rate` is wanted. By default, the first.
        bin_size: The number of trials in a `trial_bin`.
    """
    scorer = Scorer(
        trials,
        by,
        only=only,
        roles=roles,
        win_above=win_above,
        option=option,
        bin_size=bin_size,
    )
    return scorer.table(scorer.score())


def trial_indicators(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    roles: Roles = None,
    win_above: float | None = None,
    bin_size: int = 10,
) -> pd.DataFrame:
    """The table with the 0/1 values behind each rate, for logistic models.

    The new columns are those that apply of `accuracy`, `win_stay`, `lose_shift` and
    `risky_choice`, NaN where the trial does not count, and any derived columns named in `by`.
    Rows keep their order.
    """
    index = indexed(trials)
    scorer = Scorer(index, roles=roles, win_above=win_above)
    play, factors = scorer.play(), Factors(scorer.design, bin_size=bin_size)
    position = np.empty_like(index.rows)
    position[index.rows] = np.arange(len(position))
    table = snapshot(index.frame)
    for name in names_in(by):
        if name not in table:
            codes, levels = factors[name]
            table[name] = pd.Series(levels).reindex(codes[position]).array
    for name in _INDICATORS:
        if name in scorer.names:
            table[name] = np.where(*MEASURES[name].score(play), np.nan)[position]
    return table
