"""Slips of the hand that leave a table valid but change what it means."""

import numpy as np
import pandas as pd

from choicegym.support.pandas_versions import STR
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import listing
from choicegym.trials.pairs import MISS_CODE
from choicegym.trials.schema import Locate, TrialTableError, refuse_rows

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_MOST_CHECKED = 20


def refuse_slips(index: TrialIndex, locate: Locate) -> None:
    """Refuse a table, whose labels are categorical, with a total row or a mistyped label."""
    refuse_total_row(index.frame["participant"], locate)
    _refuse_split_participants(index.frame, locate)
    if "block" in index.frame.columns:
        _refuse_blocks_of_one_trial(index)
        _refuse_stray_blocks(index, locate)
    if not index.has_positions:
        _refuse_miss_as_option(index, locate)


def _refuse_blocks_of_one_trial(index: TrialIndex) -> None:
    """Refuse a `block` that numbers the trials, as E-Prime's often does."""
    if len(index.block_participant) == len(index.rows) >= 3 * len(index.participants):
        raise TrialTableError(
            "Every block has one trial, so nothing could be learned in it. If the column 'block' "
            'numbers the trials, use columns={"trial": "block"} (--column trial=block), with your '
            'name for it. If it is something else, set it aside with columns={"block": ""} '
            "(--column block=)."
        )


def _refuse_miss_as_option(index: TrialIndex, locate: Locate) -> None:
    """Refuse a code for a miss that would pass for the second option of one who never varies."""
    if len(index.options) > 3:
        return
    one_and_two = {"1", "2"} <= set(index.options)
    for label in index.options:
        if MISS_CODE.fullmatch(label) or (one_and_two and label in ("0", "-1")):
            problem = (
                "looks like a code for a missed trial. If nothing was chosen, declare it with "
                "missed= (--missed). If it is an option, name all that are on offer with options= "
                "(--options), or give each trial's in 'left' and 'right'."
            )
            choice = index.frame["choice"]
            refuse_rows((choice == label).to_numpy(), choice, problem, locate)


def refuse_total_row(ids: pd.Series, locate: Locate) -> None:
    """Refuse a spreadsheet's row of totals, which would pass for a participant."""
    for label in ids.cat.categories[ids.cat.categories.str.lower().isin(_TOTALS)]:
        if (rows := (ids == label).to_numpy()).sum() == 1:
            refuse_rows(rows, ids, "looks like a row of totals. Remove the row.", locate)


def _refuse_split_participants(frame: pd.DataFrame, locate: Locate) -> None:
    """Refuse IDs such as P1 and p1 that share no trial, and so look like one person."""
    column = frame["participant"]
    folded = column.cat.categories.str.lower()
    keys = [name for name in ("block", "block_index", "trial") if name in frame.columns]
    for spelling in folded[folded.duplicated()].unique()[:_MOST_CHECKED]:
        ids = column.cat.categories[folded == spelling]
        rows = column.isin(ids)
        if not frame.loc[rows, keys].duplicated().any():
            rarest = column[rows].astype(STR).value_counts().index[-1]
            problem = f"looks like one participant spelled in several ways: {listing(ids)}. "
            problem += "Give one person one spelling, and two people IDs that differ by more."
            refuse_rows((column == rarest).to_numpy(), column, problem, locate)


def _refuse_stray_blocks(index: TrialIndex, locate: Locate) -> None:
    """Refuse a block label that occurs once, on a trial that another block lacks."""
    frame = index.frame
    alone = index.rows[index.block_starts[:-1][np.diff(index.block_starts) == 1]]
    for row in alone[:_MOST_CHECKED]:
        participant, block, trial = frame[["participant", "block", "trial"]].iloc[row]
        labelled = (frame["block"] == block).to_numpy()
        own = frame[frame["participant"] == participant]
        next_in, also_in = (set(own["block"][own["trial"] == n]) for n in (trial + 1, trial))
        if labelled.sum() == 1 and next_in - also_in:
            problem = (
                f"labels only this trial, which is missing from block {min(next_in - also_in)!r}. "
                "Correct the label."
            )
            refuse_rows(labelled, frame["block"], problem, locate)
