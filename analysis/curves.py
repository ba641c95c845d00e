"""A measure over the course of a block, averaged over participants."""

import pandas as pd

from choicegym.analysis.grouping import By, names_in
from choicegym.analysis.measures import indexed
from choicegym.analysis.roles import Roles
from choicegym.analysis.scoring import Scorer
from choicegym.trials.index import TrialIndex


def learning_curve(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    measure: str = "accuracy",
    along: str = "trial",
    roles: Roles = None,
    win_above: float | None = None,
    bin_size: int = 10,
) -> pd.DataFrame:
    """One row for each level of `by` and step `along`: `mean`, `sem` and `participants`.

    `along` is `trial` (the place in the block), `trial_bin`, `presentation` (of a trial type), or
    any column. Steps on which no trial counts are left out. The rest is as for `measures`.
    """
    grouping = [*names_in(by), _step(along)]
    scorer = Scorer(
        indexed(trials), grouping, only=measure, roles=roles, win_above=win_above, bin_size=bin_size
    )
    return _counted(_summary(scorer), along)


def choice_curve(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    option: object = None,
    along: str = "trial",
    bin_size: int = 10,
) -> pd.DataFrame:
    """How often `option`, by default the first, is chosen when offered, as a `learning_curve`.

    If the table names better options, `best` is the share of trials on which it was that one.
    """
    grouping = [*names_in(by), _step(along)]
    scorer = Scorer(indexed(trials), grouping, only="choice_rate", option=option, bin_size=bin_size)
    design, curve = scorer.design, _summary(scorer)
    curve["measure"] = f"Choices of {design.index.options[design.option]}"
    if design.has_best.any():
        is_best = scorer.means(design.offers(design.option), design.best == design.option)
        curve["best"] = scorer.average(is_best[:, None])[:, 0]
    return _counted(curve, along)


def reversal_curve(
    trials: pd.DataFrame | TrialIndex,
    by: By = None,
    *,
    measure: str = "accuracy",
    before: int = 5,
    after: int = 10,
    win_above: float | None = None,
) -> pd.DataFrame:
    """A `learning_curve` along `since_reversal`, which is 0 on the first trial after one.

    It spans `before` trials before a reversal and `after` trials from it on. A trial within reach
    of two reversals counts once, with the nearer.
    """
    if before < 0 or after < 1:
        raise ValueError(f"`before` must be 0 or more and `after` 1 or more: {before}, {after}.")
    grouping = [*names_in(by), "since_reversal"]
    scorer = Scorer(indexed(trials), grouping, only=measure, win_above=win_above, before=before)
    curve = _summary(scorer)
    curve = curve[curve["since_reversal"] < after].astype({"since_reversal": int})
    return _counted(curve, "since_reversal")


def _step(along: str) -> str:
    # Trial numbers that run on through the blocks would not line up between block orders.
    return "block_trial" if along == "trial" else along


def _summary(scorer: Scorer) -> pd.DataFrame:
    scores = scorer.score()
    return scorer.levels.to_frame(index=False).assign(
        measure=scorer.names[0],
        mean=scorer.average(scores)[:, 0],
        sem=scorer.standard_error(scores)[:, 0],
        participants=scorer.participants(scores)[:, 0].astype(int),
    )


def _counted(curve: pd.DataFrame, along: str) -> pd.DataFrame:
    curve = curve[curve["participants"] > 0]
    return curve.rename(columns={_step(along): along}).reset_index(drop=True)
