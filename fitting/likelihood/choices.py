"""A trial table as the arrays that the kernels read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from choicegym.support.arrays import Ints
from choicegym.trials.index import TrialIndex

MOST_OPTIONS_IN_A_BLOCK = 1000
# Up to this many options in a study, each block simply keeps room for them all.
FEW_OPTIONS = 6


@dataclass(frozen=True, eq=False)
class Choices:
    """Options as slots: numbers from 0 within a block, in sorted order, and -1 for none."""

    index: TrialIndex
    left: Ints
    right: Ints
    chosen: Ints
    other: Ints
    slots: int

    @cached_property
    def scored(self) -> Ints:
        """Each block's number of free choices."""
        return np.add.reduceat(self.other >= 0, self.index.block_starts[:-1], dtype=np.int64)


def encode_choices(index: TrialIndex) -> Choices:
    left, right = index.left, index.right
    if len(index.options) > FEW_OPTIONS:
        left, right = ranks_within_blocks(index)
    slots = int(max(left.max(), right.max(), 0)) + 1
    if slots > MOST_OPTIONS_IN_A_BLOCK:
        raise ValueError(
            f"A block offers {slots:,} different options, and the limit is "
            f"{MOST_OPTIONS_IN_A_BLOCK:,}. Do 'left', 'right' and 'choice' name options?"
        )
    left, right = left.astype(np.int16), right.astype(np.int16)
    missed, chose_left = index.choice < 0, index.choice == index.left
    chosen, other = np.where(chose_left, left, right), np.where(chose_left, right, left)
    chosen[missed] = other[missed] = -1
    return Choices(index, left, right, chosen, other, slots)


def ranks_within_blocks(index: TrialIndex) -> tuple[Ints, Ints]:
    """The left and right options, numbered among those that their block offers."""
    options = len(index.options)
    base = options * np.repeat(np.arange(len(index.block_participant)), np.diff(index.block_starts))
    sides = (index.left, index.right)
    offered = np.unique(np.concatenate([(base + side)[side >= 0] for side in sides]))
    first = np.searchsorted(offered, base)
    left, right = (
        np.where(side >= 0, np.searchsorted(offered, base + side) - first, -1) for side in sides
    )
    return left, right
