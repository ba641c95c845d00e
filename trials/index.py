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

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.lists import as_list
from choicegym.trials.codes import factorize
from choicegym.trials.frames import Frame, as_pandas
from choicegym.trials.headers import find_column
from choicegym.trials.labels import EMPTY, decode, encode, listing, option_label
from choicegym.trials.offers import check_offers, position_columns, position_of
from choicegym.trials.ordering import Order, follows_in_time, has_values, order_trials
from choicegym.trials.pairs import UNSEEN, infer_pairs, settle_lone_option
from choicegym.trials.schema import (
    BLOCK_COLUMNS,
    REQUIRED,
    SIDES,
    Locate,
    TrialTableError,
    by_index_label,
    flags,
    is_standard,
    numbers,
    refuse_rows,
    require_columns,
)

_OUTCOME_ADVICE = (
    "If it is a code for a win or a loss, read it with outcomes= (--outcome CODE=VALUE)."
)


@dataclass(frozen=True, eq=False, repr=False)
class TrialIndex:
    """A trial table in canonical order: by participant, then block, then trial.

    Attributes:
        frame: The table as given, with the standard columns' names in lower case.
        rows: The position in `frame` of each trial.
        order: The participants and blocks.
        options: The option labels, in natural order.
        position_names: `("left", "right")`, or `("option_1", "option_2", ...)`.
        offered: By trial and position, a code into `options`, -1 where nothing was offered. It is
            stored position by position (Fortran order), which makes work across positions quick.
        choice: Each trial's code into `options`, -1 if it was missed.
        outcome: Each trial's outcome, NaN where there is none or the trial was missed.
        has_positions: False if the table has only choices, and `offered` was filled in with each
            block's first and second option.
        locate: Names a row of `frame` in messages, where its index label will not do.
    """

    frame: pd.DataFrame
    rows: Ints
    order: Order
    options: tuple[str, ...]
    position_names: tuple[str, ...]
    offered: Ints
    choice: Ints
    outcome: Floats
    has_positions: bool
    locate: Locate | None = None

    @property
    def participants(self) -> tuple[str, ...]:
        """The IDs, in natural order."""
        return self.order.participants

    @property
    def block_starts(self) -> Ints:
        """Where each block starts, and last the number of trials."""
        return self.order.block_starts

    @property
    def block_participant(self) -> Ints:
        """Each block's position in `participants`."""
        return self.order.block_participant

    @cached_property
    def participant_starts(self) -> Ints:
        """Where each participant's trials start, and last the number of trials."""
        everyone = np.arange(len(self.participants) + 1)
        return self.block_starts[np.searchsorted(self.block_participant, everyone)]

    @cached_property
    def participant(self) -> Ints:
        """Each trial's position in `participants`."""
        return np.repeat(self.block_participant, np.diff(self.block_starts))

    @cached_property
    def trial(self) -> Floats:
        """Each trial's number."""
        return self._numbers("trial")

    @property
    def has_sides(self) -> bool:
        """Whether the table says what was on the left and on the right."""
        return self.has_positions and self.position_names == SIDES

    @cached_property
    def position(self) -> Ints:
        """The position of each trial's choice, -1 if it was missed."""
        return position_of(self.offered, self.choice)

    @cached_property
    def on_offer(self) -> Ints:
        """How many options each trial offered. A trial with one is forced."""
        count: Ints = (self.offered != EMPTY).sum(axis=1, dtype=np.int32)
        return count

    @cached_property
    def outcomes(self) -> Floats:
        """By trial and position, what each option would pay, NaN if that is unknown.

        The chosen option's is always `outcome`, so it is NaN on a trial without feedback.
        """
        paid = np.full(self.offered.shape, np.nan, order="F")
        for place, name in enumerate(self.position_names):
            if self._names_positions and f"{name}_outcome" in self.frame.columns:
                paid[:, place] = self._numbers(f"{name}_outcome", _OUTCOME_ADVICE)
        paid[self.offered == EMPTY] = np.nan
        chosen = self.position[:, None] == np.arange(len(self.position_names))
        if "forgone" in self.frame.columns:
            of_a_pair = (self.on_offer == 2) & (self.choice != EMPTY)
            other = of_a_pair[:, None] & (self.offered != EMPTY) & ~chosen
            forgone = self._numbers("forgone", _OUTCOME_ADVICE)
            self._refuse_two_amounts(paid, other, forgone, "forgone")
            np.copyto(paid, forgone[:, None], where=other & np.isnan(paid))
        self._refuse_two_amounts(paid, chosen, self.outcome, "outcome")
        np.copyto(paid, self.outcome[:, None], where=chosen)
        return paid

    @cached_property
    def shown(self) -> Bools:
        """Whether the participant saw what the unchosen options paid."""
        if "forgone_shown" not in self.frame.columns:
            return np.zeros(len(self.rows), bool)
        shown: Bools = flags(self.frame["forgone_shown"], self._locate)[self.rows] == 1
        if shown.any():
            only_own = (~np.isnan(self.outcomes)).sum(axis=1) == 1
            self.refuse(
                shown & only_own & (self.on_offer > 1) & ~np.isnan(self.outcome),
                "forgone_shown",
                "says that unchosen outcomes were shown, and the table has none for this trial. "
                f"Give them in '{self.position_names[0]}_outcome' and so on or, with two options "
                "on offer, in 'forgone'.",
            )
        return shown

    @cached_property
    def scored(self) -> Bools:
        """The column `scored`: False where a trial teaches, but its choice is not to count."""
        if "scored" not in self.frame.columns:
            return np.ones(len(self.rows), bool)
        values = flags(self.frame["scored"], self._locate)[self.rows]
        self.refuse(np.isnan(values) & (self.choice != EMPTY), "scored", "is not 1 or 0.")
        scored: Bools = values != 0
        return scored

    @cached_property
    def rt(self) -> Floats:
        """Each response time in seconds, NaN where there is none."""
        if "rt" not in self.frame.columns:
            return np.full(len(self.rows), np.nan)
        return np.where(self.choice == EMPTY, np.nan, self._numbers("rt"))

    @cached_property
    def order_is_known(self) -> bool:
        """Whether the table shows that each person's blocks were played in the order they have."""
        return bool((self._follows[1:] | (np.diff(self.block_participant) != 0)).all())

    def trial_input(self, name: str) -> Floats:
        """A column of numbers that every answered trial has. A missed trial's may be NaN."""
        return self._input(self._find(name), self.choice != EMPTY)

    def option_input(self, name: str) -> Floats:
        """By trial and position, the columns such as `left_NAME`. NaN where nothing was offered."""
        if not self._names_positions:
            raise TrialTableError(
                f"Each option's {name!r} goes by its position, and the trial table does not say "
                "which option was where. Add 'left' and 'right' columns, or 'option_1', "
                "'option_2' and so on, or read it with options= (--options)."
            )
        values = np.full(self.offered.shape, np.nan, order="F")
        for place, position in enumerate(self.position_names):
            if (there := self.offered[:, place] != EMPTY).any():
                given = self._input(self._find(f"{position}_{name}"), there & (self.choice >= 0))
                np.copyto(values[:, place], given, where=there)
        return values

    def restarts(self, reset: str | Iterable[str]) -> Bools:
        """Whether learning restarts on each trial.

        Args:
            reset: "block", "participant", or columns. Learning restarts wherever one of them
                changes, and with each participant.
        """
        names = as_list(reset)
        by_blocks = any(name in BLOCK_COLUMNS for name in names)
        restarts = np.zeros(len(self.rows), bool)
        restarts[(self.block_starts if by_blocks else self.participant_starts)[:-1]] = True
        columns = [self._find(n) for n in names if n not in ("participant", *BLOCK_COLUMNS)]
        codes = [self._codes(name) for name in columns]
        for name, values in zip(columns, codes, strict=True):
            self.refuse(values == EMPTY, name, "where reset= needs a value on every trial.")
            restarts[1:] |= values[1:] != values[:-1]
        if not by_blocks and len(self.block_participant) > len(self.participants):
            self._refuse_unknown_order(codes)
        return restarts

    def stretches(self, columns: Iterable[str], restarts: Bools) -> Ints:
        """Where each stretch starts, and last the number of trials.

        Inside a stretch there is no restart, no new block and no change in any of `columns`.
        """
        starts = np.append(restarts, True)
        starts[self.block_starts] = True
        for name in map(self._find, as_list(columns)):
            if name not in ("participant", *BLOCK_COLUMNS):
                codes = self._codes(name)
                starts[1:-1] |= codes[1:] != codes[:-1]
        return np.flatnonzero(starts)

    def at(self, columns: Iterable[str], trials: Ints) -> pd.DataFrame:
        """The `columns` at these trials, which are counted in canonical order."""
        table = {}
        for name in as_list(columns):
            if (found := self._find(name)) == "participant":
                who = np.searchsorted(self.participant_starts, trials, side="right") - 1
                table[name] = decode(who, self.participants)
            else:
                table[name] = pd.Series(self.frame[found].array.take(self.rows[trials]))
        return pd.DataFrame(table, index=pd.RangeIndex(len(trials)))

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
        problem = (
            f"is not one of the options ({listing(self.options)}). Give the better option's label "
            'there, or set the column aside with columns={"best": ""} (--column best=).'
        )
        unknown = (best == EMPTY) & (codes != EMPTY)
        refuse_rows(unknown, self.frame["best"], problem, self._locate)
        return best[self.rows]

    def by_block(self, columns: Iterable[str]) -> pd.DataFrame:
        """One row a block, of columns that hold one value in each."""
        names = as_list(columns)
        for name in map(self._find, names):
            if name not in ("participant", *BLOCK_COLUMNS):
                changes = np.diff(self._codes(name), prepend=0) != 0
                changes[self.block_starts[:-1]] = False
                problem = "varies inside a block. It must hold one value in each block."
                self.refuse(changes, name, f"shows that {name!r} {problem}")
        return self.at(names, self.block_starts[:-1])

    def fingerprint(self) -> str:
        """A hash of the choices that a fit scores: who chose what from what, and what it paid.

        Row order, positions and blocks do not count, nor does what only some models read. Fits
        that differ in those, or in where learning restarts, still explain the same choices.
        """
        answered = self.choice != EMPTY
        digest = hashlib.sha256(json.dumps([self.participants, self.options]).encode())
        digest.update(self.participant_starts.astype("<i8").data)
        digest.update(self.choice.astype("<i4").data)
        digest.update(np.packbits(self.scored & answered).data)
        for codes in _largest_first(self.offered):
            if (codes := np.where(answered, codes, EMPTY)).max() != EMPTY:
                digest.update(codes.astype("<i4").data)
        # Adding 0 turns -0 into 0, and infinity stands in for NaN, which has many bit patterns.
        outcome = np.where(np.isnan(self.outcome), np.inf, self.outcome + 0.0)
        digest.update(outcome.astype("<f8").data)
        return digest.hexdigest()[:32]

    def refuse(self, bad: Bools, column: str, problem: str) -> None:
        """Refuse the table if any trial is `bad`, naming its row, the column and its value."""
        if bad.any():
            in_frame = np.zeros(len(bad), bool)
            in_frame[self.rows[bad]] = True
            refuse_rows(in_frame, self.frame[column], problem, self._locate)

    @cached_property
    def _in_order(self) -> bool:
        return bool((self.rows[1:] > self.rows[:-1]).all())

    @cached_property
    def _follows(self) -> Bools:
        """By block, whether it is known to come after the one before."""
        given = has_values(self.frame, "block_index")
        block_index = self._numbers("block_index")[self.block_starts[:-1]] if given else None
        return follows_in_time(self.order, self.trial, block_index)

    @property
    def _locate(self) -> Locate:
        return self.locate or by_index_label(self.frame)

    @property
    def _names_positions(self) -> bool:
        """Whether a column such as `left_outcome` can be matched to an option."""
        return self.has_positions or self.options == SIDES

    def _find(self, name: str) -> str:
        """The reader puts headers in lower case, so `STAI` finds `stai`."""
        found = find_column(self.frame.columns, name) or name
        if found not in self.frame.columns and not is_standard(found):
            raise TrialTableError(
                f"The trial table has no column {found!r}. Its columns are: "
                f"{listing(self.frame.columns, 60)}. If it is a group or a trait, join the table "
                "that has it with participants= (--participants)."
            )
        require_columns(self.frame.columns, [found], "The trial table")
        return found

    def _codes(self, name: str) -> Ints:
        return factorize(self.frame[name])[0][self.rows]

    def _numbers(self, name: str, advice: str = "") -> Floats:
        return numbers(self.frame[name], self._locate, advice)[self.rows]

    def _input(self, name: str, needed: Bools) -> Floats:
        values = self._numbers(name, "A model's inputs are numbers, so code any labels as numbers.")
        self.refuse(needed & np.isnan(values), name, "where the model needs a number.")
        return values

    def _refuse_two_amounts(self, paid: Floats, where: Bools, amount: Floats, name: str) -> None:
        for place, position in enumerate(self.position_names):
            differs = where[:, place] & (np.abs(paid[:, place] - amount) > 1e-6 * np.abs(amount))
            problem = (
                f"differs from '{position}_outcome', which says what the same option paid. Give "
                "both in one unit, or rename the columns that hold something else."
            )
            self.refuse(differs, name, problem)

    def _refuse_unknown_order(self, reset_codes: list[Ints]) -> None:
        """Refuse two blocks that may share what was learned, unless one is known to come first."""
        chain = np.repeat(np.cumsum(~self._follows), np.diff(self.block_starts))
        first_chain = (
            pd.Series(chain)
            .groupby([self.participant, *reset_codes], observed=True)
            .transform("first")
        )
        self.refuse(
            chain != first_chain.to_numpy(),
            "block" if has_values(self.frame, "block") else "block_index",
            "is a block that learning would carry into or out of, and the table does not say "
            "when it was played. Add a 'block_index' column with each block's place in time. If "
            "the blocks' trials alternate, they are conditions: rename the 'block' column.",
        )


def index_trials(frame: Frame, *, locate: Locate | None = None) -> TrialIndex:
    """Check a trial table and encode it. The frame is left as it is.

    Args:
        frame: One row a trial, in any order.
        locate: Names the row at a position, for messages. By default, its index label does.

    Raises:
        TrialTableError: The table is ambiguous or inconsistent.
    """
    frame = _in_lower_case(as_pandas(frame))
    _check_shape(frame)
    where = locate or by_index_label(frame)
    names = position_columns(frame)
    payoffs = [f"{name}_outcome" for name in names]
    if "outcome" in frame.columns or not names or not set(payoffs) <= set(frame.columns):
        require_columns(frame.columns, ["outcome"], "The trial table")
    order = order_trials(frame, where)
    rows = np.arange(len(frame), dtype=np.int64) if order.rows is None else order.rows

    def ordered(values: NDArray[Any]) -> NDArray[Any]:
        return values if order.rows is None else values[rows]

    if names:
        (*columns, chosen), options = encode([frame[n] for n in (*names, "choice")], option_label)
        check_offers(frame, names, columns, chosen, where)
        if "outcome" not in frame.columns:
            paid = [numbers(frame[name], where, _OUTCOME_ADVICE) for name in payoffs]
            taken = [(codes == chosen) & (chosen != EMPTY) for codes in columns]
            frame = frame.assign(outcome=np.select(taken, paid, np.nan))
    outcome = ordered(numbers(frame["outcome"], where, _OUTCOME_ADVICE))
    if names:
        offered = np.array([ordered(codes) for codes in columns], np.int32)
        choice = ordered(chosen).astype(np.int32)
    else:
        codes, options = encode([frame[n] for n in ("choice", "best") if n in frame], option_label)
        seen = [ordered(column) for column in codes]
        seen, options = settle_lone_option(seen, options, len(order.participants))
        pairs = infer_pairs(seen, outcome, options, order, lambda trial: where(int(rows[trial])))
        if pairs[1].max() == len(options):
            options = (*options, UNSEEN)
        offered = np.repeat(np.array(pairs, np.int32), np.diff(order.block_starts), axis=1)
        choice = seen[0].astype(np.int32)

    return TrialIndex(
        frame=frame,
        rows=rows,
        order=order,
        options=options,
        position_names=names or SIDES,
        offered=offered.T,
        choice=choice,
        outcome=np.where(choice == EMPTY, np.nan, outcome),
        has_positions=bool(names),
        locate=locate,
    )


def _largest_first(offered: Ints) -> Iterable[Ints]:
    """Each trial's codes in falling order, one array for each rank."""
    if offered.shape[1] == 2:  # Sorting a million pairs takes many times as long.
        return offered.max(axis=1), offered.min(axis=1)
    return np.sort(offered, axis=1).T[::-1]


def _in_lower_case(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with `Block` as `block`, and so on. Passing over it would join the blocks."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    names = {name: str(name).strip().lower() for name in frame.columns}
    changes = {old: new for old, new in names.items() if is_standard(new) and new not in names}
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
    require_columns(
        frame.columns, [name for name in REQUIRED if name != "outcome"], "The trial table"
    )
    if frame.empty:
        raise TrialTableError("The trial table has no rows.")
