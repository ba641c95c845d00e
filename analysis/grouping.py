"""Trials sorted into cells by the table's own columns, or by ones derived from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from choicegym.analysis.roles import ROLES
from choicegym.analysis.trial_design import TrialDesign
from choicegym.support.arrays import Floats, Ints
from choicegym.support.pandas_versions import STR
from choicegym.trials.headers import find_column
from choicegym.trials.labels import EMPTY, listing, natural_key
from choicegym.trials.schema import CONDITION_COLUMNS

By: TypeAlias = str | Sequence[str] | None

DERIVED = (
    *("half", "trial_type", "block_trial", "trial_bin", "presentation"),
    *("since_reversal", "until_reversal"),
)
# A condition that changes on more than this share of trials is interleaved, and not a phase.
_INTERLEAVED = 0.2

# Labels whose own order is not the alphabet's.
_CUSTOMARY = ("low", "medium", "high", "LVLN", "LVHN", "HVLN", "HVHN", "test", "retest")
_RISK_TYPES = ("0 v 10", "0 v risky", "0 v 20", "10 v 20", "risky v 20", "risky v 10", "0 v 0")
_RANK = {label: rank for rank, label in enumerate((*_CUSTOMARY, *_RISK_TYPES))}


class Factor(NamedTuple):
    """Each trial's position in `levels`, EMPTY where it has none."""

    codes: Ints
    levels: pd.Index


def names_in(by: By) -> list[str]:
    return [by] if isinstance(by, str) else list(dict.fromkeys(() if by is None else by))


class Factors:
    """A design's columns as factors. A column of the table wins over a derived one."""

    def __init__(self, design: TrialDesign, *, bin_size: int = 10) -> None:
        if bin_size < 1 or bin_size != int(bin_size):
            raise ValueError(f"bin_size must be a whole number of trials, not {bin_size}.")
        self._design, self._index = design, design.index
        self._bin_size = bin_size

    def __getitem__(self, name: str) -> Factor:
        index = self._index
        if name == "participant":
            return Factor(index.participant, pd.Index(index.participants))
        if (column := find_column(index.frame.columns, name)) is not None:
            codes, levels = pd.factorize(index.frame[column])
            return _sorted(codes[index.rows], pd.Index(levels))
        if name in DERIVED:
            derived: Factor = getattr(self, f"_{name}")()
            return derived
        raise ValueError(
            f"Cannot group by {name!r}. The table's columns are {listing(index.frame.columns, 60)}"
            f", and these can be derived: {listing(DERIVED)}."
        )

    @cached_property
    def _place(self) -> Floats:
        """Each trial's place in its block, from 0, whether numbers restart or run on."""
        trial, starts = self._design.trial, self._index.block_starts
        first, last = trial[starts[:-1]], trial[starts[1:] - 1]
        # A block that starts a little late has lost its first rows.
        restarts = first - first.min() <= (last - first) / 2
        place: Floats = trial - np.repeat(np.where(restarts, first.min(), first), np.diff(starts))
        return place

    def _block_trial(self) -> Factor:
        return _numeric(self._place + 1)

    def _trial_bin(self) -> Factor:
        return _numeric(np.floor(self._place / self._bin_size) + 1)

    def _half(self) -> Factor:
        starts = self._index.block_starts
        second = self._place > np.repeat(self._place[starts[1:] - 1] / 2, np.diff(starts))
        return Factor(second.astype(np.int8), pd.Index(["first", "second"]))

    @cached_property
    def sets(self) -> tuple[Ints, Ints]:
        """Each trial's set of options, whatever their positions, and the options of each set."""
        offered, n = self._index.offered, len(self._index.options) + 1
        if offered.shape[1] == 2:  # Sorting a million pairs takes many times as long.
            first, *others = offered.min(axis=1), offered.max(axis=1)
        else:
            first, *others = np.sort(offered, axis=1).T
        codes = first.astype(np.int64) + 1
        for options in others:
            codes, keys = pd.factorize(codes * n + options + 1)
        examples = np.empty(len(keys), np.intp)
        examples[codes] = np.arange(len(codes))
        return codes, np.sort(offered[examples], axis=1)

    def _trial_type(self) -> Factor:
        codes, sets = self.sets
        roles = self._design.roles
        labels = [_type_label([roles[code] for code in one if code != EMPTY]) for one in sets]
        merged, levels = pd.factorize(pd.Series(labels, dtype=STR))
        return _sorted(merged[codes], pd.Index(levels))

    def _series(self, codes: Ints) -> Ints:
        """A label shared by the trials of one block that share a code."""
        lengths = np.diff(self._index.block_starts)
        return np.repeat(np.arange(len(lengths)), lengths) * (int(codes.max()) + 2) + codes

    def _presentation(self) -> Factor:
        series = pd.Series(self._series(self["trial_type"].codes))
        return _numeric(
            series.groupby(series, sort=False, observed=True).cumcount().to_numpy(float) + 1
        )

    def _since_reversal(self) -> Factor:
        """0 on the first trial with a new better option."""
        return self._from_reversal(-1)

    def _until_reversal(self) -> Factor:
        """-1 on the last trial before the better option changes."""
        return self._from_reversal(0)

    def _from_reversal(self, which: int) -> Factor:
        """Each trial's number less that of the next reversal (0) or the latest (-1)."""
        rows, label, reversals = self._reversals(self.sets[0])
        if len(reversals) > _INTERLEAVED / 2 * len(rows) and (contexts := self._interleaved()):
            # A cue may decide which option is better, and then its change is no reversal.
            sets = Factor(self.sets[0], pd.RangeIndex(len(self.sets[1])))
            codes = cross({"offer": sets, **contexts}, len(sets.codes)).codes
            rows, label, reversals = self._reversals(codes)
        if "best" not in self._index.frame:
            raise ValueError("A reversal is a change in the column 'best', which the table lacks.")
        if not len(reversals):
            raise ValueError(
                "There is no reversal: 'best' never changes for a set of options in a block."
            )
        trial, passed = self._design.trial[rows], np.diff(reversals, prepend=0, append=len(rows))
        nearest = np.repeat(np.arange(len(reversals) + 1) + which, passed)
        when, where = np.append(trial[reversals], np.nan), np.append(label[reversals], -2)
        offset = np.full(len(self._design.trial), np.nan)
        offset[rows] = np.where(where[nearest] == label, trial - when[nearest], np.nan)
        return _numeric(offset)

    def _reversals(self, codes: Ints) -> tuple[Ints, Ints, Ints]:
        """The trials with a better option, series by series; their series; and where it changes."""
        series, rows = self._series(codes), np.flatnonzero(self._design.has_best)
        rows = rows[np.argsort(series[rows], kind="stable")]
        best, label = self._design.best[rows], series[rows]
        return rows, label, np.flatnonzero((best[1:] != best[:-1]) & (label[1:] == label[:-1])) + 1

    def _interleaved(self) -> dict[str, Factor]:
        factors = {name: self[name] for name in CONDITION_COLUMNS if name in self._index.frame}
        changes = {name: (np.diff(factor.codes) != 0).mean() for name, factor in factors.items()}
        return {name: factors[name] for name in factors if changes[name] > _INTERLEAVED}


def _type_label(roles: list[str]) -> str | None:
    if set(roles) <= set(ROLES):
        roles = [ROLES[role][0] for role in sorted(roles, key=list(ROLES).index)]
    return f"{roles[0]} forced" if len(roles) == 1 else " v ".join(roles) or None


def _numeric(values: Floats | Ints) -> Factor:
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes, pd.Index(levels.astype(np.int64) if (levels % 1 == 0).all() else levels))


def _sorted(codes: Ints, levels: pd.Index) -> Factor:
    if levels.dtype == object or isinstance(levels.dtype, pd.StringDtype):
        keys = [(_RANK.get(str(level), len(_RANK)), natural_key(str(level))) for level in levels]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)
    else:
        order = levels.argsort()
    return Factor(np.append(np.argsort(order), EMPTY)[codes], levels[order])


def cross(factors: dict[str, Factor], size: int) -> Factor:
    """The combinations of `factors` that occur, in order. An empty value is a level, the last."""
    cell: Ints = np.zeros(size, np.intp)
    columns: list[Ints] = []
    count = 1
    for codes, levels in factors.values():
        n = len(levels) + 1
        key = cell * n + np.where(codes == EMPTY, n - 1, codes.astype(np.intp, copy=False))
        if count * n <= 4 * size:
            occurs = np.bincount(key, minlength=count * n) > 0
            cell, keys = (np.cumsum(occurs) - 1)[key], np.flatnonzero(occurs)
        else:
            cell, keys = pd.factorize(key.astype(np.int64, copy=False), sort=True)
        parent, level = np.divmod(keys, n)
        columns = [*(column[parent] for column in columns), np.where(level == n - 1, EMPTY, level)]
        count = len(keys)
    if not factors:
        return Factor(cell, pd.RangeIndex(1))
    labels = [factor.levels for factor in factors.values()]
    index = pd.MultiIndex(labels, columns, names=list(factors))  # type: ignore[arg-type]
    return Factor(cell, index if len(factors) > 1 else index.get_level_values(0))
