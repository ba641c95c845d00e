"""What each participant is offered on each trial, and what each option would pay."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from choicegym.support.arrays import Bools, Floats, Ints

NONE = -1
"""The code of an empty position, of no better option, and of the block of a padding trial."""
MAX_POSITIONS = 20
SIDES = ("left", "right")

Blocks: TypeAlias = Mapping[str, tuple[str, ...]]

_FIELDS = ("block", "offered", "outcomes", "best", "stimuli", "shown")
_GROUPS = ("inputs", "option_inputs", "design")


def numbered_positions(count: int) -> tuple[str, ...]:
    return tuple(f"option_{number}" for number in range(1, count + 1))


def position_names(count: int) -> tuple[str, ...]:
    return SIDES if count == 2 else numbered_positions(count)


@dataclass(frozen=True, eq=False)
class Schedules:
    """Arrays by [participant, trial], or by [participant, trial, position], and their labels.

    Runs shorter than the longest are padded at the end with `block` -1. Indexing can leave out
    the participants' axis. Codes may be as narrow as int8.
    """

    options: tuple[str, ...]
    """Labels in natural order. `offered` and `best` index it."""
    blocks: Blocks
    """Column name -> its value in each kind of block. It always has "block"."""
    positions: tuple[str, ...]
    """What a trial table calls each position: "left" and "right", or "option_1" and so on."""
    block: Ints
    """Each trial's kind of block, and so its conditions."""
    offered: Ints
    """The option at each position."""
    outcomes: Floats
    """What each position would pay, in model units; 0 where it is empty."""
    best: Ints
    stimuli: Ints
    """The stimulus that stands for each position's option in the observation."""
    shown: Bools
    """Whether the feedback shows what the unchosen options paid."""
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    """Numbers shown with each trial."""
    option_inputs: Mapping[str, Floats] = field(default_factory=dict)
    """Numbers shown with each position; 0 where it is empty."""
    design: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The values that `design=` drew for the run, repeated on each of its trials."""
    part_of: tuple[int, ...] | None = None
    """Where conditions change inside a block: the number of each kind's block."""

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, index: Any) -> Self:
        """Index every array alike: `schedules[:10]` holds the first ten participants."""
        if isinstance(index, np.ndarray) and index.dtype.kind in "iu":
            # Several times as fast as indexing, for arrays with a short last axis.
            return self.map(lambda array: array.take(index, axis=0))
        return self.map(lambda array: array[index])

    def map(self, function: Callable[..., NDArray[Any]], *others: "Schedules") -> Self:
        """Replace each array by `function` of it, and of its counterparts in `others`."""
        every = (self, *others)
        arrays: dict[str, Any] = {
            name: function(*(getattr(one, name) for one in every)) for name in _FIELDS
        }
        for group in _GROUPS:
            arrays[group] = {
                name: function(*(getattr(one, group)[name] for one in every))
                for name in getattr(self, group)
            }
        return replace(self, **arrays)

    def arrays(self) -> list[NDArray[Any]]:
        fixed = [getattr(self, name) for name in _FIELDS]
        return [*fixed, *(array for group in _GROUPS for array in getattr(self, group).values())]

    def put(self, index: Any, source: "Schedules") -> None:
        """Overwrite these trials with `source`, which has the same labels."""
        for array, values in zip(self.arrays(), source.arrays(), strict=True):
            array[index] = values

    def blank(self, *shape: int) -> Self:
        """Padding in this shape, with these labels and types."""
        axes = self.block.ndim
        return self.map(
            lambda array: np.full(
                shape + array.shape[axes:], NONE if array.dtype.kind == "i" else 0, array.dtype
            )
        )

    def with_design(self, values: Mapping[str, NDArray[Any]]) -> Self:
        """These runs with the values drawn for each."""
        shape = self.block.shape
        design = {name: np.broadcast_to(each[:, None], shape) for name, each in values.items()}
        return replace(self, design=design)

    def flat(self) -> Self:
        """Every trial, padding included, on one axis."""
        axes, size = self.block.ndim, self.block.size
        return self.map(lambda array: array.reshape(size, *array.shape[axes:]))

    @property
    def labels(self) -> tuple[Any, ...]:
        """Schedules with equal labels can be joined, since their codes mean the same."""
        names = (tuple(getattr(self, group)) for group in _GROUPS)
        return self.options, tuple(self.blocks.items()), self.positions, self.part_of, *names

    @cached_property
    def digest(self) -> bytes:
        """Equal for equal schedules. It is worked out once, so it does not follow `put`."""
        content = b"".join(array.tobytes() for array in self.arrays())
        return hashlib.sha256(repr(self.labels).encode() + content).digest()

    @property
    def lengths(self) -> Ints:
        """Each participant's number of trials."""
        return np.asarray(np.count_nonzero(self.block != NONE, axis=-1))

    @property
    def whole_block(self) -> Ints:
        """A code that changes from one block to the next, and never inside one."""
        if self.part_of is None:
            return self.block
        return np.array([*self.part_of, NONE], np.int32)[self.block]

    @property
    def block_starts(self) -> Bools:
        """True on the first trial of each block."""
        return self.starts_of(self.whole_block)

    def starts_of(self, codes: Ints) -> Bools:
        """True on each run's first trial, and where `codes` change."""
        starts: Bools = self.block != NONE
        starts[..., 1:] &= codes[..., 1:] != codes[..., :-1]
        return starts

    def taken(self, actions: Ints) -> Ints:
        return positions_taken(self.offered, actions)


def positions_taken(offered: Ints, actions: Ints) -> Ints:
    """The position that each action takes: its own, or if that is empty the next one offered."""
    positions = np.array(np.broadcast_to(actions, offered.shape[:-1]), np.intp)
    empty, width = offered == NONE, offered.shape[-1]
    if empty.any():
        redirected = np.take_along_axis(empty, positions[..., None], -1)[..., 0]
        onward = (positions[redirected][:, None] + np.arange(width)) % width
        steps = np.take_along_axis(empty[redirected], onward, -1).argmin(axis=-1)
        positions[redirected] = (positions[redirected] + steps) % width
    return positions


def blocks_of(
    columns: Sequence[str], kinds: Sequence[tuple[str, ...]]
) -> tuple[Blocks, tuple[int, ...] | None]:
    """`blocks` and `part_of`, from each kind's value in each column. "block" comes first."""
    blocks = dict(zip(columns, zip(*kinds, strict=True), strict=True))
    number = {name: code for code, name in enumerate(dict.fromkeys(blocks["block"]))}
    divided = len(number) < len(kinds)
    return blocks, tuple(number[name] for name in blocks["block"]) if divided else None


def join(parts: Sequence[Schedules]) -> Schedules:
    """Schedules with the same labels, one after another along the first axis."""
    return parts[0].map(lambda *arrays: np.concatenate(arrays), *parts[1:])


def stack_runs(parts: Sequence[Schedules]) -> Schedules:
    """`join` for runs of any lengths."""
    if len({part.block.shape[1] for part in parts}) == 1:
        return join(parts)
    trials = join([part[part.block != NONE] for part in parts])
    return pad_runs(trials, np.concatenate([part.lengths for part in parts]))


def pad_runs(trials: Schedules, lengths: Ints) -> Schedules:
    """Cut one flat sequence of trials into runs of these lengths, a row each."""
    played = np.arange(lengths.max(initial=0)) < lengths[:, None]
    if played.all():
        return trials.map(lambda array: array.reshape(*played.shape, *array.shape[1:]))
    runs = trials.blank(*played.shape)
    runs.put(played, trials)
    return runs
