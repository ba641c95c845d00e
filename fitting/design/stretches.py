"""Stretches: consecutive trials over which a participant's parameters hold still."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.index import TrialIndex

Reset: TypeAlias = str | Sequence[str]
"""Where learning restarts: "block", "participant", or wherever any of some columns changes."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """`starts` ends with the number of trials. `restarts` says where learning starts afresh.

    The stretches from one restart to the next are a run of learning.
    """

    index: TrialIndex
    starts: Ints
    restarts: Bools

    @staticmethod
    def of(index: TrialIndex, columns: Iterable[str] = (), reset: Reset = "block") -> "Stretches":
        """Split the trials at each block, each restart, and each change in any of `columns`."""
        restarts = index.restarts(reset)
        starts = index.stretches(columns, restarts)
        return Stretches(index, starts, restarts[starts[:-1]])

    def __len__(self) -> int:
        return len(self.restarts)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def participant(self) -> Ints:
        return np.searchsorted(self.index.participant_starts, self.starts[:-1], side="right") - 1

    @cached_property
    def run(self) -> Ints:
        return np.cumsum(self.restarts) - 1

    @cached_property
    def share_of_block(self) -> Floats:
        """Weights with which every block counts once, however many stretches it has."""
        blocks = self.index.block_starts
        block = np.searchsorted(blocks, self.starts[:-1], side="right") - 1
        return np.asarray(self.lengths / np.diff(blocks)[block])

    def at(self, columns: Iterable[str]) -> pd.DataFrame:
        """One row a stretch."""
        return self.index.at(columns, self.starts[:-1])

    def totals(self, by_trial: Any) -> Ints:
        return np.add.reduceat(by_trial, self.starts[:-1], dtype=np.int64)
