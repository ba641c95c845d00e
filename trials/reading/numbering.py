"""Trial numbers, for a log that has none or that counts something else."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Ints
from choicegym.support.pandas_versions import STR
from choicegym.trials.gaps import Gaps
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import relabel
from choicegym.trials.reading.cells import NumberReader, matches
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import BLOCK_COLUMNS

_FEWEST_EXPLAINED = 0.9


def in_row_order(frame: pd.DataFrame, raw: RawTable) -> Ints:
    """Each row's number within its file, participant and block."""
    groups = [frame[name] for name in ("participant", *BLOCK_COLUMNS) if name in frame]
    rows = frame.groupby(
        [pd.Series(raw.file_numbers()), *groups], dropna=False, observed=True
    ).cumcount()
    return rows.to_numpy() + 1


def without_gaps(index: TrialIndex) -> Ints:
    """For each row, a number in the same order as `trial`, with none skipped.

    Numbers that run on from block to block still do, since they give the blocks' order.
    """
    numbered = pd.DataFrame({"who": index.participant, "trial": index.trial})
    restarting = np.isin(index.participant, index.participant[numbered.duplicated()])
    block = np.repeat(np.arange(len(index.block_participant)), np.diff(index.block_starts))
    ranks = numbered.groupby(["who", np.where(restarting, block, -1)], observed=True)[
        "trial"
    ].rank()
    numbers = np.empty(len(ranks), np.int64)
    numbers[index.rows] = ranks.to_numpy()
    return numbers


def counts_screens(index: TrialIndex, gaps: Gaps, filtered_out: RawTable) -> bool:
    """Whether the skipped numbers are those of filtered rows on which nothing was learned.

    jsPsych's `trial_index` also counts fixations and feedback, for one.
    """
    frame = filtered_out.frame
    if frame.empty or "trial" not in frame.columns:
        return False

    def filled(names: tuple[str, ...]) -> Bools:
        found = [~matches(frame[name], [""]) for name in frame.columns if name.endswith(names)]
        return np.logical_or.reduce(found) if found else np.ones(len(frame), bool)

    taught = filled(("choice", "accuracy")) & filled(("outcome",))
    numbers = NumberReader(filtered_out.locate, ".").parse(frame["trial"])[0]
    rows = pd.DataFrame({"who": relabel(frame["participant"]), "trial": numbers})
    kept = pd.DataFrame({"who": index.column("participant").astype(STR), "trial": index.trial})
    span = (
        kept.groupby("who", observed=True)["trial"]
        .agg(["min", "max"])
        .reindex(rows["who"])
        .to_numpy()
    )
    inside = (numbers > span[:, 0]) & (numbers < span[:, 1])
    skipped = inside & ~pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(kept))
    # A trial that was filtered out, such as a fast one, must stay known as absent.
    explained = len(rows[skipped].drop_duplicates())
    return not (skipped & taught).any() and explained >= _FEWEST_EXPLAINED * gaps.absent
