"""What each participant is offered on each trial, and what each side would pay."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from choicegym.support.arrays import Bools, Floats, Ints

NONE = -1
"""The code of an empty side, of no better option, and of the block of a padding trial."""

Blocks: TypeAlias = Mapping[str, tuple[str, ...]]

TRIAL_FIELDS = (
    "block",
    "left",
    "right",
    "left_outcome",
    "right_outcome",
    "best",
    "left_stimulus",
    "right_stimulus",
)


@dataclass(frozen=True, eq=False)
class Schedules:
    """Arrays of shape [participants, trials], and the labels that their codes stand for.

    A block is a run of consecutive trials with one `block` code. Runs shorter than the longest
    are padded at the end with `block` -1. Codes may be as narrow as int8.
    """

    options: tuple[str, ...]
    """Labels in natural order. `left`, `right` and `best` index it."""
    blocks: Blocks
    """Column name -> its value in each kind of block. It always has "block"."""
    block: Ints
    left: Ints
    right: Ints
    left_outcome: Floats
    """In model units; 0 on an empty side."""
    right_outcome: Floats
    best: Ints
    left_stimulus: Ints
    """The slot of the observation that shows the left option."""
    right_stimulus: Ints

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, index: Any) -> Self:
        """Index every array alike: `schedules[:10]` holds the first ten participants."""
        return replace(self, **{name: getattr(self, name)[index] for name in TRIAL_FIELDS})

    @property
    def lengths(self) -> Ints:
        """Each participant's number of trials."""
        return np.asarray(np.count_nonzero(self.block != NONE, axis=1))

    @property
    def block_starts(self) -> Bools:
        """True on the first trial of each block."""
        starts: Bools = self.block != NONE
        starts[:, 1:] &= self.block[:, 1:] != self.block[:, :-1]
        return starts
