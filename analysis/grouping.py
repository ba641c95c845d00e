"""Trials sorted into cells by the table's own columns, or by ones derived from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from choicegym.analysis.indicators import Design
from choicegym.analysis.roles import ROLES
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.headers import find_column
from choicegym.trials.labels import EMPTY, listing, natural_key

By: TypeAlias = str | Sequence[str] | None

DERIVED = ("half", "trial_type", "block_trial", "trial_bin", "presentation", "since_reversal")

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

    def __init__(self, design: Design, *, bin_size: int = 10, before: int = 0) -> None:
        if bin_size < 1 or bin_size != int(bin_size):
            raise ValueError(f"bin_size must be a whole number of trials, not {bin_size}.")
        self._design, self._index = design, design.index
        self._bin_size, self._before = bin_size, before

    def __getitem__(self, name: str) -> Factor:
        index = self._index
        if name == "participant":
            codes = self._design.per_trial(index.block_participant)
            return Factor(codes, pd.Index(index.participants))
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
    def _pairs(self) -> tuple[Ints, Ints]:
        """Each trial's pair of options, whatever their sides, and the options of each pair."""
        left, right, n = self._index.left, self._index.right, len(self._index.options) + 1
        lower, upper = np.minimum(left, right).astype(np.int64), np.maximum(left, right)
        codes, keys = pd.factorize((lower + 1) * n + upper + 1)
        return codes, np.column_stack(np.divmod(keys, n)) - 1

    def _trial_type(self) -> Factor:
        codes, pairs = self._pairs
        roles = self._design.roles
        labels = [_type_label([roles[code] for code in pair if code != EMPTY]) for pair in pairs]
        merged, levels = pd.factorize(pd.Series(labels, dtype="str"))
        return _sorted(merged[codes], pd.Index(levels))

    def _series(self, codes: Ints) -> pd.Series:
        """A label shared by the trials of one block that share a code."""
        block = self._design.per_trial(np.arange(len(self._index.block_participant)))
        return pd.Series(block * (int(codes.max()) + 2) + codes)

    def _presentation(self) -> Factor:
        series = self._series(self["trial_type"].codes)
        return _numeric(series.groupby(series, sort=False).cumcount().to_numpy(float) + 1)

    def _since_reversal(self) -> Factor:
        """0 on the first trial with a new better option, and negative just `before` the next."""
        design, series = self._design, self._series(self._pairs[0])
        rows = np.flatnonzero(design.has_best)
        rows = rows[np.argsort(series.to_numpy()[rows], kind="stable")]
        best, trial, label = design.best[rows], design.trial[rows], series.to_numpy()[rows]
        reversals = np.flatnonzero((best[1:] != best[:-1]) & (label[1:] == label[:-1])) + 1
        if not len(reversals):
            raise ValueError("There is no reversal: 'best' never changes for a pair in a block.")
        upcoming = np.repeat(
            np.arange(len(reversals) + 1), np.diff(reversals, prepend=0, append=len(rows))
        )
        when, where = np.append(trial[reversals], np.nan), np.append(label[reversals], -2)
        since = np.where(where[upcoming - 1] == label, trial - when[upcoming - 1], np.nan)
        until = np.where(where[upcoming] == label, trial - when[upcoming], np.nan)
        offset = np.full(len(design.trial), np.nan)
        offset[rows] = np.where((until >= -self._before) & ~(since < -until), until, since)
        return _numeric(offset)


def _type_label(roles: list[str]) -> str | None:
    if set(roles) <= set(ROLES):
        roles = [ROLES[role][0] for role in sorted(roles, key=list(ROLES).index)]
    return f"{roles[0]} forced" if len(roles) == 1 else " v ".join(roles) or None


def _numeric(values: Floats | Ints) -> Factor:
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes, pd.Index(levels.astype(np.int64) if (levels % 1 == 0).all() else levels))


def _sorted(codes: Ints, levels: pd.Index) -> Factor:
    if levels.dtype in ("str", "string", "object"):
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
