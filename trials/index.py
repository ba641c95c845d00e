"""The gate through which every analysis takes a trial table: checked, ordered and encoded."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from choicegym.support.arrays import Floats, Ints
from choicegym.trials.codes import factorize
from choicegym.trials.headers import find_column
from choicegym.trials.labels import EMPTY, decode, encode, listing, option_label
from choicegym.trials.ordering import has_values, order_trials
from choicegym.trials.pairs import UNSEEN, infer_pairs, settle_lone_option
from choicegym.trials.schema import (
    COLUMNS,
    REQUIRED,
    Locate,
    TrialTableError,
    by_index_label,
    numbers,
    refuse_rows,
    require_columns,
)


@dataclass(frozen=True, eq=False, repr=False)
class TrialIndex:
    """A trial table in canonical order: by participant, then block, then trial.

    Attributes:
        frame: The table as given, with the standard columns' names in lower case.
        rows: The position in `frame` of each trial.
        participants: The IDs, in natural order.
        options: The option labels, in natural order.
        block_starts: Where each block starts, and last the number of trials.
        block_participant: Each block's position in `participants`.
        left, right, choice: Each trial's positions in `options`, -1 where empty.
        outcome: Each trial's outcome, NaN where there is none or the trial was missed.
        has_sides: False if `left` and `right` were filled in with the first and second option.
    """

    frame: pd.DataFrame
    rows: Ints
    participants: tuple[str, ...]
    options: tuple[str, ...]
    block_starts: Ints
    block_participant: Ints
    left: Ints
    right: Ints
    choice: Ints
    outcome: Floats
    has_sides: bool

    def column(self, name: str) -> pd.Series:
        """A column in canonical order, with a fresh index."""
        values = self.frame[self._find(name)].array
        return pd.Series(values if self._in_order else values.take(self.rows), name=name, copy=True)

    @cached_property
    def best(self) -> Ints:
        """The code of each trial's better option, -1 where there is none or no `best` column."""
        if "best" not in self.frame.columns:
            return np.full(len(self.rows), EMPTY, np.int32)
        (codes,), labels = encode([self.frame["best"]], option_label)
        code_of = {label: code for code, label in enumerate(self.options)}
        best = np.array([*(code_of.get(label, EMPTY) for label in labels), EMPTY], np.int32)[codes]
        problem = f"is not one of the options ({listing(self.options)})."
        unknown = (best == EMPTY) & (codes != EMPTY)
        refuse_rows(unknown, self.frame["best"], problem, by_index_label(self.frame))
        return best[self.rows]

    def by_block(self, columns: Iterable[str]) -> pd.DataFrame:
        """One row a block, of columns that hold one value in each."""
        names = [columns] if isinstance(columns, str) else list(columns)
        firsts = self.rows[self.block_starts[:-1]]
        table = {}
        for name in names:
            found = self._find(name)
            if found == "participant":
                table[name] = decode(self.block_participant, self.participants)
                continue
            if found not in ("block", "block_index"):
                self._refuse_varying(found, "inside a block. It must hold one value in each block.")
            table[name] = pd.Series(self.frame[found].array.take(firsts))
        return pd.DataFrame(table, index=pd.RangeIndex(len(firsts)))

    def fingerprint(self) -> str:
        """A hash of all that a likelihood depends on. Row order and other columns do not count."""
        other = np.where(self.choice == self.left, self.right, self.left)
        other[self.choice == EMPTY] = EMPTY
        digest = hashlib.sha256(json.dumps([self.participants, self.options]).encode())
        for blocks in (self.block_starts, self.block_participant):
            digest.update(blocks.astype("<i8").data)
        for codes in (self.choice, other):
            digest.update(codes.astype("<i4").data)
        # Adding 0 turns -0 into 0, and infinity stands in for NaN, which has many bit patterns.
        outcome = np.where(np.isnan(self.outcome), np.inf, self.outcome + 0.0)
        digest.update(outcome.astype("<f8").data)
        return digest.hexdigest()[:32]

    @cached_property
    def _in_order(self) -> bool:
        return bool((self.rows[1:] > self.rows[:-1]).all())

    def _find(self, name: str) -> str:
        """The reader puts headers in lower case, so `STAI` finds `stai`."""
        found = find_column(self.frame.columns, name) or name
        require_columns(self.frame.columns, [found], "The trial table")
        return found

    def _refuse_varying(self, name: str, problem: str, locate: Locate | None = None) -> None:
        codes = factorize(self.frame[name])[0][self.rows]
        changes = np.concatenate([[False], codes[1:] != codes[:-1]])
        changes[self.block_starts[:-1]] = False
        if changes.any():
            bad = np.zeros(len(codes), bool)
            bad[self.rows[changes]] = True
            locate = locate or by_index_label(self.frame)
            refuse_rows(bad, self.frame[name], f"shows that {name!r} varies {problem}", locate)


def index_trials(frame: pd.DataFrame, *, locate: Locate | None = None) -> TrialIndex:
    """Check a trial table and encode it. The frame is left as it is.

    Args:
        frame: One row a trial, in any order.
        locate: Names the row at a position, for messages. By default, its index label does.

    Raises:
        TrialTableError: The table is ambiguous or inconsistent.
    """
    frame = _in_lower_case(frame)
    _check_shape(frame)
    locate = locate or by_index_label(frame)
    order = order_trials(frame, locate)
    rows = np.arange(len(frame), dtype=np.int64) if order.rows is None else order.rows

    def ordered(values: NDArray[Any]) -> NDArray[Any]:
        return values if order.rows is None else values[rows]

    has_sides = has_values(frame, "left") or has_values(frame, "right")
    left: Ints
    right: Ints
    if has_sides:
        require_columns(frame.columns, ["left", "right"], "The trial table")
        codes, options = encode([frame["left"], frame["right"], frame["choice"]], option_label)
        _check_offers(frame, codes, locate)
        left, right, choice = (ordered(column).astype(np.int32) for column in codes)
    else:
        shown = [frame[name] for name in ("choice", "best") if name in frame.columns]
        codes, options = encode(shown, option_label)
        seen = [ordered(column) for column in codes]
        seen, options = settle_lone_option(seen, options, len(order.participants))
        pairs = infer_pairs(seen, options, order, lambda trial: locate(int(rows[trial])))
        if pairs[1].max() == len(options):
            options = (*options, UNSEEN)
        left, right = (np.repeat(side, np.diff(order.block_starts)) for side in pairs)
        choice = seen[0].astype(np.int32)

    advice = "If it is a code for a win or a loss, read it with outcomes= (--outcome CODE=VALUE)."
    outcome = np.where(choice == EMPTY, np.nan, ordered(numbers(frame["outcome"], locate, advice)))
    index = TrialIndex(
        frame=frame,
        rows=rows,
        participants=order.participants,
        options=options,
        block_starts=order.block_starts,
        block_participant=order.block_participant,
        left=left,
        right=right,
        choice=choice,
        outcome=outcome,
        has_sides=has_sides,
    )
    if not (has_values(frame, "block") or has_values(frame, "block_index")):
        for name in ("condition", "domain"):
            if name in frame.columns:
                problem = (
                    "within a participant, and there is no 'block' column to say where learning "
                    f"restarts. Add one, or map one with --column block={name}."
                )
                index._refuse_varying(name, problem, locate)
    return index


def _in_lower_case(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with `Block` as `block`, and so on. Passing over it would join the blocks."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    names = {name: str(name).strip().lower() for name in frame.columns}
    changes = {old: new for old, new in names.items() if new in COLUMNS and new not in names}
    return frame.rename(columns=changes) if changes else frame


def _check_shape(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise TrialTableError(
            f"Trials must be a DataFrame, not {type(frame).__name__}. Read files with read_trials, "
            "and take a simulated cohort's .trials."
        )
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise TrialTableError(f"The trial table has more than one column {listing(repeated)}.")
    require_columns(frame.columns, REQUIRED, "The trial table")
    if frame.empty:
        raise TrialTableError("The trial table has no rows.")


def _check_offers(frame: pd.DataFrame, codes: list[Ints], locate: Locate) -> None:
    left, right, choice = codes
    refuse_rows(
        (choice != EMPTY) & (choice != left) & (choice != right),
        frame["choice"],
        "was not offered in 'left' or 'right'. If it is a side or a key, read it with sides= "
        "(--sides); if it marks a missed trial, with missed= (--missed).",
        locate,
    )
    refuse_rows(
        (left == right) & (left != EMPTY),
        frame["right"],
        "is offered on both sides. Give two stimuli two labels; for a forced trial, leave one "
        "side empty.",
        locate,
    )
