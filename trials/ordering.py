"""The canonical order of trials: by participant, then block, then trial.

Blocks follow `block_index`; without it, trial numbers that run on from block to block; and
without those, their labels.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.labels import EMPTY, encode, identifier
from choicegym.trials.schema import BLOCK_COLUMNS, Locate, TrialTableError, numbers, refuse_rows


class Order(NamedTuple):
    """Where each trial and block falls."""

    rows: Ints | None
    """Positions in the frame, or None if it is in order already."""
    participants: tuple[str, ...]
    block_starts: Ints
    block_participant: Ints
    block_label: Ints
    """Each block's position in `labels`."""
    labels: tuple[str, ...]


def has_values(frame: pd.DataFrame, name: str) -> bool:
    """Whether the column is there and not wholly empty."""
    if name not in frame.columns:
        return False
    return bool(frame[name].iloc[:100].notna().any() or frame[name].notna().any())


def order_trials(frame: pd.DataFrame, locate: Locate) -> Order:
    """Sort the trials, refusing a table that does not give each its own place."""
    participant, participants = _filled_codes(frame["participant"], locate)
    trial = _filled_numbers(frame["trial"], locate)
    block_column = next((c for c in BLOCK_COLUMNS if has_values(frame, c)), None)
    label: Ints = np.zeros(len(frame), np.int8)
    labels: tuple[str, ...] = ("",)
    if block_column:
        label, labels = _filled_codes(frame[block_column], locate)
    n_labels = len(labels)

    # A run is a stretch of rows from one block. Most tables have one run a block.
    continues = (participant[1:] == participant[:-1]) & (label[1:] == label[:-1])
    run_starts = np.flatnonzero(np.concatenate([[True], ~continues]))
    run_lengths = np.diff(run_starts, append=len(frame))
    run_keys = participant[run_starts].astype(np.int64) * n_labels + label[run_starts]
    run_block, block_keys = pd.factorize(run_keys)
    block_participant, block_label = np.divmod(block_keys, n_labels)

    place = np.zeros(len(block_keys))
    if has_values(frame, "block_index"):
        given = _filled_numbers(frame["block_index"], locate)
        place[run_block] = given[run_starts]
        refuse_rows(
            given != np.repeat(place[run_block], run_lengths),
            frame["block_index"],
            "differs from another row of the same block. Give each block its own label.",
            locate,
        )
    elif len(block_keys) > len(participants):
        first, last = np.full(len(block_keys), np.inf), np.full(len(block_keys), -np.inf)
        np.minimum.at(first, run_block, np.minimum.reduceat(trial, run_starts).astype(float))
        np.maximum.at(last, run_block, np.maximum.reduceat(trial, run_starts).astype(float))
        place = np.where(_runs_on(block_participant, first, last), first, 0)
    blocks = np.lexsort((block_label, place, block_participant))
    run_rank = np.argsort(blocks)[run_block]

    rows = None
    if (np.diff(run_rank) < 0).any() or (continues & (trial[1:] <= trial[:-1])).any():
        trial_rank, trials = pd.factorize(trial, sort=True)
        key = np.repeat(run_rank, run_lengths) * len(trials) + trial_rank
        rows = np.argsort(key)
        key = key[rows]
        _refuse_repeats(frame, rows, key[1:] == key[:-1], block_column, locate)
    sizes = np.bincount(run_rank, weights=run_lengths).astype(np.int64)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    return Order(rows, participants, starts, block_participant[blocks], block_label[blocks], labels)


def follows_in_time(order: Order, trial: Floats, block_index: Floats | None) -> Bools:
    """Whether the table shows that each block came after the one that sorts before it.

    Args:
        order: The blocks.
        trial: The trial numbers, in canonical order.
        block_index: Each block's, if the table has them.
    """
    who, starts = order.block_participant, order.block_starts
    if block_index is not None:
        known = np.diff(block_index) > 0
    else:
        # Blocks that overlap, though no trial number repeats, were played in alternation.
        numbered = pd.DataFrame({"who": np.repeat(who, np.diff(starts)), "trial": trial})
        restarting = np.isin(who, numbered["who"][numbered.duplicated()])
        stems = np.array([re.sub("[0-9]+", "0", label) for label in order.labels])
        stem = stems[order.block_label]
        runs_on = _runs_on(who, trial[starts[:-1]], trial[starts[1:] - 1])
        known = runs_on[1:] | (restarting[1:] & (stem[1:] == stem[:-1]))
    return np.concatenate([[False], known & (who[1:] == who[:-1])])


def _runs_on(participant: Ints, first: Floats, last: Floats) -> Bools:
    """For each block, whether no two of its participant's blocks overlap in their trial numbers."""
    by_start = np.lexsort((first, participant))
    who = participant[by_start]
    overlaps = (who[1:] == who[:-1]) & (first[by_start][1:] <= last[by_start][:-1])
    return ~np.isin(participant, who[1:][overlaps])


def _filled_codes(column: pd.Series, locate: Locate) -> tuple[Ints, tuple[str, ...]]:
    (codes,), labels = encode([column])
    problem = "where every trial needs a label."
    if column.name == "participant" and column.dtype != "category":
        problem += " (pandas.read_csv takes the ID NA for empty; read_trials keeps it.)"
    refuse_rows(codes == EMPTY, column, problem, locate)
    return codes, labels


def _filled_numbers(column: pd.Series, locate: Locate) -> Floats | Ints:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        return column.to_numpy()
    values = numbers(column, locate)
    refuse_rows(np.isnan(values), column, "where every trial needs a number.", locate)
    return values


def _refuse_repeats(
    frame: pd.DataFrame, rows: Ints, repeats: Bools, block_column: str | None, locate: Locate
) -> None:
    if not repeats.any():
        return
    at = int(repeats.argmax())
    first, second = sorted(int(row) for row in rows[at : at + 2])
    names = ["participant", *([block_column] if block_column else []), "trial"]
    trial = ", ".join(f"{name} {identifier(frame[name].iloc[first])}" for name in names)
    advice = (
        "If blocks of two sessions share a label, map a column that tells them apart to 'block'."
        if block_column
        else "If trial numbers restart in each block, add a 'block' column, or map one with "
        "--column block=YOURS. With a file for each block, take it from their names, as in "
        'from_filename="*_{block}" (--from-filename).'
    ) + (
        " If a trial has several rows, keep the one with the response, by keep= (--keep). If each "
        "pair or condition counts its own trials, and the rows are in order of time, use "
        'columns={"trial": ""} with row_order=True (--column trial= --row-order). If two people '
        "share an ID, give each their own. Remove a row only if it is a copy."
    )
    raise TrialTableError(
        f"The same trial appears twice ({trial}): {locate(first)} and {locate(second)}. "
        f"Repeated rows in all: {int(repeats.sum()):,}. {advice}"
    )
