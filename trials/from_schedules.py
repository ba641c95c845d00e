"""Turn play on a set of schedules into a trial table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from choicegym.envs.schedules import NONE, Schedules
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.pandas_versions import STR, USUAL_TEXT


def trial_table(
    schedules: Schedules,
    actions: Ints | Bools,
    participants: Sequence[str],
    times: Floats | None = None,
    *,
    complete_feedback: bool = False,
) -> pd.DataFrame:
    """One row for each trial that is not padding, by participant and then in the order played.

    An action is a position, and an empty one takes the next option on offer. The table has
    `forgone_shown` if any trial showed that, or with `complete_feedback`; and `rt` with `times`.
    """
    shape = schedules.block.shape
    if np.shape(actions) != shape or len(participants) != shape[0]:
        raise ValueError(
            f"Schedules of shape {shape} need choices of that shape and {shape[0]} participants, "
            f"not {np.shape(actions)} and {len(participants)}."
        )
    lengths = schedules.lengths
    played = None if lengths.sum() == schedules.block.size else schedules.block != NONE

    def rows(array: Any) -> Any:
        return (
            array.reshape(schedules.block.size, *array.shape[2:])
            if played is None
            else array[played]
        )

    trials, positions = schedules.map(rows), schedules.positions
    block, empty = trials.block, trials.offered == NONE
    chosen = trials.taken(rows(np.asarray(actions)))
    chosen += np.arange(0, empty.size, len(positions))

    def by_position(name: str, values: Floats) -> dict[str, Floats]:
        return {
            f"{position}_{name}": np.where(empty[:, place], np.nan, values[:, place])
            for place, position in enumerate(positions)
        }

    if len(positions) == 2:
        unchosen = {"forgone": trials.outcomes.take(chosen ^ 1)}
        unchosen["forgone"][empty[:, 0] | empty[:, 1]] = np.nan
    else:
        unchosen = by_position("outcome", trials.outcomes)
    shown: dict[str, Any] = {name: values.copy() for name, values in trials.inputs.items()}
    for name, values in trials.option_inputs.items():
        shown |= by_position(name, values)
    if complete_feedback or trials.shown.any():
        shown["forgone_shown"] = trials.shown.astype(np.int64)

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
        **{name: _text(trials.options, trials.offered[:, at]) for at, name in enumerate(positions)},
        "choice": _text(trials.options, trials.offered.take(chosen)),
        "outcome": trials.outcomes.take(chosen),
        **unchosen,
        "best": _text(trials.options, trials.best),
    }
    if times is not None:
        columns["rt"] = rows(times)
    design = {name: values.copy() for name, values in trials.design.items()}
    return pd.DataFrame(columns | shown | conditions | design, copy=False)


def episode_names(count: int, digits: int) -> list[str]:
    return [f"episode{number + 1:0{digits}}" for number in range(count)]


def _text(labels: Sequence[str], codes: Ints) -> Any:
    missing = codes == NONE
    indices = pa.array(np.ascontiguousarray(codes), mask=missing if missing.any() else None)
    text = pd.array(pa.array(labels, pa.large_string()).take(indices), dtype=STR)
    return text.astype(USUAL_TEXT, copy=False)
