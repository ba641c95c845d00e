"""Slips of the hand that leave a table valid but change what it means."""

import re

import numpy as np
import pandas as pd

from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import encode, listing, option_label
from choicegym.trials.pairs import MISS_CODE, UNSEEN
from choicegym.trials.reading.choices import SIDE_WORDS, response_key
from choicegym.trials.schema import Locate, TrialTableError, refuse_rows

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_MOST_CHECKED = 20
_RESPONSES = [set(SIDE_WORDS), *map(set, ("lr", "fj", "dk", "sk", "sl", "al", "ei", "qp", "zm"))]
_STIMULUS = re.compile("stim|im(a)?g|pic|opt|symbol|shape|cue|card|fractal")


def refuse_slips(index: TrialIndex, locate: Locate) -> None:
    """Refuse a table, whose labels are categorical, with a total row or a mistyped label."""
    refuse_total_row(index.frame["participant"], locate)
    _refuse_split_participants(index.frame, locate)
    if "block" in index.frame.columns:
        _refuse_stray_blocks(index, locate)
    if not index.has_positions:
        _refuse_miss_as_option(index, locate)


def refuse_unmapped_sides(index: TrialIndex) -> None:
    """Refuse choices that are sides or keys, beside columns in which stimuli change sides."""
    frame = index.frame
    chosen = {response_key(label) for label in index.options if label != UNSEEN}
    if not any(chosen <= responses for responses in _RESPONSES):
        return
    for left in frame.columns:
        right = left.replace("left", "right")
        if left == right or right not in frame.columns:
            continue
        # Numbers on each side are more often payoffs or probabilities.
        if frame[left].dtype != "str" and not _STIMULUS.search(left):
            continue
        (on_left, on_right), shown = encode([frame[left], frame[right]], option_label)
        both = (on_left >= 0) & (on_right >= 0)
        differ = both.any() and (on_left != on_right)[both].all()
        named = {label.casefold() for label in shown}
        if differ and np.isin(on_left[both], on_right[both]).any() and not chosen <= named:
            raise TrialTableError(
                f"Column 'choice' holds {listing(sorted(chosen))}, which may be sides or keys, "
                f"while the options in {left!r} and {right!r} change sides. Map those with "
                f'columns={{"left": "{left}", "right": "{right}"}} (--column left={left} --column '
                f"right={right}), and name any keys with sides= (--sides). If the choices are "
                'options as they are, say so with columns={"left": ""} (--column left=).'
            )


def _refuse_miss_as_option(index: TrialIndex, locate: Locate) -> None:
    """Refuse a code for a miss that would pass for the second option of one who never varies."""
    if len(index.options) > 3:
        return
    one_and_two = {"1", "2"} <= set(index.options)
    for label in index.options:
        if MISS_CODE.fullmatch(label) or (one_and_two and label in ("0", "-1")):
            problem = (
                "looks like a code for a missed trial. Declare it with missed= (--missed). If it "
                "is an option, add 'left' and 'right' columns with the options offered."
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
            rarest = column[rows].astype("str").value_counts().index[-1]
            problem = f"looks like one participant spelled in several ways: {listing(ids)}."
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
