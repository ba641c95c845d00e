"""Turn play on a set of schedules into a trial table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from choicegym.envs.schedules import NONE, Schedules
from choicegym.support.arrays import Bools, Ints


def trial_table(
    schedules: Schedules, chose_right: Bools, participants: Sequence[str]
) -> pd.DataFrame:
    """One row for each trial that is not padding, by participant and then in the order played.

    On a forced trial the one option offered is chosen, whatever `chose_right` says.
    """
    shape = schedules.block.shape
    if np.shape(chose_right) != shape or len(participants) != shape[0]:
        raise ValueError(
            f"Schedules of shape {shape} need choices of that shape and {shape[0]} participants, "
            f"not {np.shape(chose_right)} and {len(participants)}."
        )
    lengths = schedules.lengths
    played = None if lengths.sum() == schedules.block.size else schedules.block != NONE

    def rows(array: Any) -> Any:
        return array.ravel() if played is None else array[played]

    left, right, block = rows(schedules.left), rows(schedules.right), rows(schedules.block)
    left_outcome, right_outcome = rows(schedules.left_outcome), rows(schedules.right_outcome)
    took_right = (rows(np.asarray(chose_right, bool)) | (left == NONE)) & (right != NONE)
    forgone = np.where(took_right, left_outcome, right_outcome)
    forgone[(left == NONE) | (right == NONE)] = np.nan

    starts = np.flatnonzero(rows(schedules.block_starts))
    sizes = np.diff(starts, append=len(block))
    owner = np.searchsorted(np.cumsum(lengths), starts, side="right")
    place = np.arange(1, len(starts) + 1) - np.searchsorted(owner, owner)
    trial = np.arange(1, len(block) + 1)
    trial -= np.repeat(starts, sizes)

    # Arrow's arrays are immutable, so columns with the same labels share one.
    by_labels = {labels: _text(labels, block) for labels in set(schedules.blocks.values())}
    conditions = {name: by_labels[labels].copy() for name, labels in schedules.blocks.items()}
    columns = {
        "participant": _text(participants, np.repeat(owner.astype(np.int32), sizes)),
        "block": conditions.pop("block"),
        "block_index": np.repeat(place, sizes),
        "trial": trial,
        "left": _text(schedules.options, left),
        "right": _text(schedules.options, right),
        "choice": _text(schedules.options, left + (right - left) * took_right),
        "outcome": np.where(took_right, right_outcome, left_outcome),
        "forgone": forgone,
        "best": _text(schedules.options, rows(schedules.best)),
    }
    return pd.DataFrame(columns | conditions, copy=False)


def _text(labels: Sequence[str], codes: Ints) -> Any:
    missing = codes == NONE
    indices = pa.array(codes, mask=missing if missing.any() else None)
    return pd.array(pa.array(labels, pa.large_string()).take(indices), dtype="str")
