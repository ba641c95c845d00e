"""A measure over the course of a block, averaged over participants."""

import numpy as np
import pandas as pd

from choicegym.analysis.grouping import By, names_in
from choicegym.analysis.roles import Roles
from choicegym.analysis.scoring import Scorer, indexed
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
    any column. Steps on which no trial counts are left out. Where trials offer more than two
    options, `chance` is what guessing would score. The rest is as for `measures`.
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
        counted = design.offers(design.option) & design.index.scored
        is_best = scorer.means(counted, design.best == design.option)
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

    It spans `before` trials before a reversal and `after` trials from it on. Each step averages
    every run that lasts so long, so a trial within reach of two reversals counts for both.
    """
    if before < 0 or after < 1:
        raise ValueError(f"`before` must be 0 or more and `after` 1 or more: {before}, {after}.")
    index, keys, sides = indexed(trials), names_in(by), []
    for step in ("until_reversal", "since_reversal"):
        side = _summary(Scorer(index, [*keys, step], only=measure, win_above=win_above))
        sides.append(side.rename(columns={step: "since_reversal"}))
    curve = pd.concat(sides, ignore_index=True)
    curve = curve[curve["since_reversal"].between(-before, after - 1)]
    if keys:
        # Each level's two sides go together, and the levels keep their order.
        level = curve.groupby(keys, sort=False, dropna=False, observed=True).ngroup()
        curve = curve.iloc[level.argsort(kind="stable")]
    return _counted(curve.astype({"since_reversal": int}), "since_reversal")


def _step(along: str) -> str:
    # Trial numbers that run on through the blocks would not line up between block orders.
    return "block_trial" if along == "trial" else along


def _summary(scorer: Scorer) -> pd.DataFrame:
    scores = scorer.score()
    curve = scorer.levels.to_frame(index=False).assign(
        measure=scorer.names[0],
        mean=scorer.average(scores)[:, 0],
        sem=scorer.standard_error(scores)[:, 0],
        participants=scorer.participants(scores)[:, 0].astype(int),
    )
    if scorer.design.beyond_pairs and not np.isnan(chance := scorer.chance()).all():
        curve["chance"] = scorer.average(chance)[:, 0]
    return curve


def _counted(curve: pd.DataFrame, along: str) -> pd.DataFrame:
    curve = curve[curve["participants"] > 0]
    return curve.rename(columns={_step(along): along}).reset_index(drop=True)
