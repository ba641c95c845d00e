"""Schedules from the tables in which users write out a run: one row a trial."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from choicegym.envs.schedules import (
    MAX_POSITIONS,
    NONE,
    SIDES,
    Schedules,
    blocks_of,
    join,
    numbered_positions,
    position_names,
)
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.lists import as_list
from choicegym.support.natural_order import natural_order

Table: TypeAlias = Any
"""A DataFrame, or a mapping of columns."""

MAX_OPTIONS = np.iinfo(np.int16).max
COLUMNS = ("options", "outcomes", "means", "best", "block", "forgone_shown")
# A trial table's own columns, which are no conditions of the task.
ABOUT_PLAY = ("participant", "block_index", "trial", "choice", "outcome", "forgone", "rt")


class TableReader:
    """Reads runs, and codes their options and conditions alike.

    With `known`, the codes are those of these schedules, and a label that they lack is refused.
    """

    def __init__(
        self,
        inputs: Sequence[str] = (),
        option_inputs: Sequence[str] = (),
        conditions: Sequence[str] | None = None,
        known: Schedules | None = None,
    ) -> None:
        self._inputs, self._option_inputs = as_list(inputs), as_list(option_inputs)
        self._conditions = None if conditions is None else tuple(as_list(conditions))
        self._known = known
        self._options: dict[str, int] = {}
        self._kinds: dict[tuple[str, ...], int] = {}
        if known is not None:
            self._conditions = tuple(known.blocks)[1:]
            self._options = {label: code for code, label in enumerate(known.options)}
            kinds = zip(*known.blocks.values(), strict=True)
            self._kinds = {kind: code for code, kind in enumerate(kinds)}

    def read(self, tables: Iterable[Table]) -> tuple[Schedules, Ints]:
        """All the trials on one axis, each option its own stimulus; and each run's length."""
        runs = [self._run(table) for table in tables]
        if len({run.positions for run in [*runs, self._known or runs[0]]}) > 1:
            raise ValueError("Every run needs the same positions. Leave unused ones empty.")
        options, trials = natural_order(self._options), join(runs)
        if not 2 <= len(options) <= MAX_OPTIONS:
            raise ValueError(f"A schedule needs 2 to {MAX_OPTIONS:,} options, not {len(options)}.")
        place = {label: code for code, label in enumerate(options)}
        recode = np.array([*(place[label] for label in self._options), NONE], np.int16)
        blocks, part_of = blocks_of(("block", *(self._conditions or ())), list(self._kinds))
        trials = replace(
            trials,
            options=options,
            blocks=blocks,
            offered=recode[trials.offered],
            stimuli=recode[trials.offered],
            best=recode[trials.best],
            part_of=part_of,
        )
        return trials, np.array([len(run) for run in runs])

    def unread(self, table: Table) -> list[str]:
        """The columns that reading passes over."""
        positions = _positions({name: _with_rows(table[name]) for name in table})
        by_position = ("outcome", "mean", *self._option_inputs)
        read = {*COLUMNS, *positions, *self._inputs, *self._option_inputs}
        read |= {f"{position}_{name}" for position in positions for name in by_position}
        return [name for name in table if name not in {*read, *(self._conditions or ())}]

    def _run(self, table: Table) -> Schedules:
        if not hasattr(table, "keys"):
            raise ValueError(f"A run is a DataFrame or a mapping of columns, not {table!r:.60}.")
        table = {name: _with_rows(table[name]) for name in table}
        positions = _positions(table)
        outcomes = _by_position(table, positions, "outcome", "outcomes")
        if not (n_trials := len(outcomes)):
            raise ValueError("The columns of the schedule must be equally long, and not empty.")
        offered = self._offers(table, positions, n_trials)
        filled = offered != NONE

        def numbers(name: str, whole: str) -> Floats:
            return _finite(_by_position(table, positions, name, whole), filled, name)

        best = self._best(table, offered)
        if "best" not in table and ("means" in table or f"{positions[0]}_mean" in table):
            best = _highest(np.where(filled, numbers("mean", "means"), -np.inf), offered)
        every = np.ones(n_trials, bool)
        shown = _numbers(_column(table, "forgone_shown", n_trials, 0), "forgone_shown")
        if not ((shown == 0) | (shown == 1) | np.isnan(shown)).all():
            raise ValueError("The schedule's forgone_shown must be 0 or 1.")
        return Schedules(
            options=(),
            blocks={},
            positions=positions,
            block=self._blocks(table, n_trials),
            offered=offered,
            outcomes=_finite(outcomes, filled, "outcome"),
            best=best,
            stimuli=offered,
            shown=shown == 1,
            inputs={
                name: _finite(_numbers(_column(table, name, n_trials), name), every, name)
                for name in self._inputs
            },
            option_inputs={name: numbers(name, name) for name in self._option_inputs},
        )

    def _offers(self, table: Table, positions: Sequence[str], n_trials: int) -> Ints:
        if "options" in table:
            given = np.asarray(table["options"], object)
            if given.ndim == 2 and len(given) != n_trials:
                raise ValueError("The columns of the schedule must be equally long.")
        else:
            given = np.column_stack([_column(table, name, n_trials) for name in positions])
        codes, labels = _factorize(given)
        known = [self._code(self._options, label, "option") if label else NONE for label in labels]
        offers = np.atleast_2d(np.array(known, np.int32)[codes])
        ordered = np.sort(offers, axis=1)
        repeated = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NONE)).any(axis=1)
        if (bad := repeated | (ordered[:, -1] == NONE)).any():
            found = [labels[code] for code in np.atleast_2d(codes)[bad.argmax()]]
            raise ValueError(
                f"Trial {bad.argmax() + 1} of the schedule offers {found}. A trial needs at least "
                "one option, and its options must differ."
            )
        return np.broadcast_to(offers, (n_trials, len(positions)))

    def _best(self, table: Table, offered: Ints) -> Ints:
        codes, labels = _factorize(_column(table, "best", len(offered), ""))
        if unknown := [label for label in labels if label and label not in self._options]:
            raise ValueError(f"The schedule has best={unknown[0]!r}, but best must be an option.")
        return np.array([self._options.get(label, NONE) for label in labels], np.int32)[codes]

    def _blocks(self, table: Table, n_trials: int) -> Ints:
        if self._conditions is None:
            others = [name for name in self.unread(table) if name not in ABOUT_PLAY]
            self._conditions = tuple(name for name in others if _is_text(table[name]))
        columns = [_column(table, "block", n_trials, "")]
        columns += [_column(table, name, n_trials) for name in self._conditions]
        coded = [_factorize(column) for column in columns]
        codes = np.stack([one for one, _ in coded])
        starts = np.flatnonzero(np.diff(codes, prepend=NONE).any(axis=0))
        levels = [[labels[code] for code in one[starts].tolist()] for one, labels in coded]
        levels[0] = [name or "1" for name in levels[0]]
        in_turn = [name for at, name in enumerate(levels[0]) if not at or name != levels[0][at - 1]]
        if len(set(in_turn)) < len(in_turn):
            raise ValueError("Each block of the schedule must be one unbroken run of trials.")
        kinds = [self._code(self._kinds, kind, "conditions") for kind in zip(*levels, strict=True)]
        return np.repeat(np.array(kinds, np.int32), np.diff(starts, append=n_trials))

    def _code(self, codes: dict[Any, int], label: Any, what: str) -> int:
        if self._known is not None and label not in codes:
            raise ValueError(
                f"A run has the {what} {label!r}, which none of the task's example runs had. "
                "Raise its n_examples, so that they meet every option and condition."
            )
        return codes.setdefault(label, len(codes))


def split_runs(table: Table) -> tuple[list[Table], tuple[str, ...] | None]:
    """A run for each `participant`, and their IDs. Without that column the table is one run."""
    if "participant" not in table:
        return [table], None
    codes, people = _factorize(np.asarray(table["participant"], object))
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    # One list of options, like a single value, holds for every trial.
    columns = {
        name: np.asarray(table[name], object)
        for name in table
        if np.ndim(table[name]) > (name == "options")
    }
    if any(len(column) != len(codes) for column in columns.values()):
        raise ValueError("The columns of the schedule must be equally long.")
    whole = {name: table[name] for name in table}
    runs = [whole | {name: column[mine] for name, column in columns.items()} for mine in rows]
    return runs, tuple(people)


def _with_rows(column: Any) -> Any:
    """A column with a list in each cell as [trial, position], with short lists left empty."""
    flat = isinstance(column, list | tuple) or getattr(column, "ndim", 0) == 1
    if not (flat and isinstance(next(iter(column), None), list | tuple | np.ndarray)):
        return column
    return np.array(list(zip_longest(*column)), object).T


def _positions(table: Table) -> tuple[str, ...]:
    if "options" in table:
        positions = position_names((0, *np.asarray(table["options"], object).shape)[-1])
    elif "left" in table or "right" in table:
        positions = SIDES
    else:
        numbered = numbered_positions(MAX_POSITIONS + 1)
        last = max((at for at, name in enumerate(numbered, 1) if name in table), default=0)
        positions = numbered[:last]
    if not 2 <= len(positions) <= MAX_POSITIONS:
        raise ValueError(
            f"A schedule offers 2 to {MAX_POSITIONS} options at once: in 'left' and 'right', in "
            f"'option_1', 'option_2' and so on, or in 'options'. It has {list(table)}."
        )
    return positions


def _column(table: Table, name: str, n_trials: int | None, default: Any = None) -> Any:
    if name not in table and default is None:
        raise ValueError(f"The schedule has no column {name!r}. It has {list(table)}.")
    column = np.asarray(table.get(name, default), object)
    if not column.ndim and n_trials:
        return np.broadcast_to(column, n_trials)
    if column.ndim != 1 or n_trials not in (None, len(column)):
        raise ValueError(f"The columns of the schedule must be equally long, and {name!r} is not.")
    return column


def _by_position(table: Table, positions: Sequence[str], name: str, whole: str) -> Floats:
    """[trial, position], from one such array or from a column for each position."""
    if whole in table or "options" in table:
        values = _numbers(table.get(whole, ()), whole)
        if values.shape[1:] != (len(positions),):
            raise ValueError(
                f"The schedule needs {whole!r} as an array of [trials, {len(positions)} options], "
                f"not of shape {values.shape}."
            )
        return values
    names = [f"{position}_{name}" for position in positions]
    n_trials = len(_column(table, positions[0], None))
    return np.column_stack([_numbers(_column(table, one, n_trials), one) for one in names])


def _numbers(values: Any, name: str) -> Floats:
    array = np.asarray(values)
    try:
        if array.dtype != object:
            return array.astype(float)
        codes, cells = _distinct(array)
        return np.array([float(cell) if _label(cell) else np.nan for cell in cells])[codes]
    except (TypeError, ValueError) as error:
        raise ValueError(f"The schedule's {name} must hold numbers: {error}") from error


def _finite(values: Floats, needed: Bools, name: str) -> Floats:
    if values.shape != needed.shape:
        raise ValueError(f"The columns of the schedule must be equally long, and {name!r} is not.")
    values = np.where(needed, values, 0.0)
    # Observations are float32.
    if (bad := ~(np.abs(values) <= np.finfo(np.float32).max)).any():
        raise ValueError(f"Trial {np.nonzero(bad)[0][0] + 1} of the schedule has no finite {name}.")
    return values


def _highest(means: Floats, offered: Ints) -> Ints:
    """The option with the highest mean, unless it is tied."""
    rows, top = np.arange(len(means)), means.argmax(axis=1)
    tied = np.count_nonzero(means >= means[rows, top][:, None] - 1e-12, axis=1) > 1
    return np.where(tied, NONE, offered[rows, top])


def _distinct(array: Any) -> tuple[Ints, list[Any]]:
    if array.size and not any(array.strides):
        return np.zeros(array.shape, np.intp), [array.flat[0]]
    seen: dict[Any, int] = {}
    codes = [seen.setdefault(cell, len(seen)) for cell in array.ravel().tolist()]
    return np.array(codes, np.intp).reshape(array.shape), list(seen)


def _factorize(array: Any) -> tuple[Ints, list[str]]:
    codes, cells = _distinct(array)
    merged, labels = _distinct(np.array([_label(cell) for cell in cells], object))
    return merged[codes], labels


def _is_text(column: Any) -> bool:
    cells = np.asarray(column, object)
    return cells.ndim <= 1 and any(_label(x) and not isinstance(x, Real) for x in cells.flat)


def _label(value: Any) -> str:
    # pandas holds whole numbers as floats in a column with gaps, and has several empty values.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    empty = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")
    return "" if empty else str(value).strip()
