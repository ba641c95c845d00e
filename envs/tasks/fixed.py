"""A task that plays given schedules: one that a user wrote, or those that people met."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from choicegym.envs.schedules import NONE, TRIAL_FIELDS, Schedules
from choicegym.envs.task import Task
from choicegym.support.arrays import Floats, Ints
from choicegym.support.natural_order import natural_order

MAX_STIMULI = 1000
MAX_OPTIONS = np.iinfo(np.int16).max


class FixedTask(Task):
    """Participant k meets row k of `schedules`, and the rows repeat once all are used.

    Args:
        schedules: The runs.
        like: The task that they come from, which gives the name, the unit, and an observation of
            the same size where the schedules fit in it.
        participants: A name for each row.
    """

    def __init__(
        self,
        schedules: Schedules,
        *,
        like: Task | None = None,
        participants: Sequence[str] | None = None,
    ) -> None:
        played = schedules.block != NONE
        if played.ndim != 2 or not played.size or not played[:, 0].all():
            raise ValueError("A schedule needs arrays of [participants, trials], and some trials.")
        if (played[:, 1:] > played[:, :-1]).any():
            raise ValueError("A schedule may be padded only at the end of a run.")
        if len(schedules.options) > MAX_OPTIONS:
            raise ValueError(f"A schedule may name at most {MAX_OPTIONS:,} options.")
        if participants is not None and len(participants) != len(schedules):
            raise ValueError(f"{len(participants)} names were given for {len(schedules)} runs.")
        self.schedules = schedules
        self.participants = None if participants is None else tuple(participants)
        self.name = "replay" if like is None else like.name
        self.unit = 1.0 if like is None else like.unit
        self.n_orders, self.n_trials = played.shape
        self._lengths = schedules.lengths
        self._codes = np.where(played, played.cumsum().reshape(played.shape) - 1, NONE)
        # The last kind is padding, so that code -1 stands for it.
        arrays: dict[str, Any] = {
            name: np.append(getattr(schedules, name)[played], np.int8(_padding(name)))
            for name in TRIAL_FIELDS
        }
        self.kinds = replace(schedules, **arrays)
        shown = 1 + int(max(self.kinds.left_stimulus.max(), self.kinds.right_stimulus.max()))
        self.n_stimuli = max(shown, 2 if like is None else like.n_stimuli)

    def draw(self, numbers: Ints, rng: np.random.Generator) -> Ints:
        return self._codes[numbers % self.n_orders]

    def lengths(self, numbers: Ints) -> Ints:
        return self._lengths[numbers % self.n_orders]

    def next_numbers(self, n: int, n_started: int, rng: np.random.Generator) -> Ints:
        return np.arange(n_started, n_started + n) % self.n_orders


def _padding(field: str) -> int:
    return 0 if field.endswith("outcome") else NONE


def pad_runs(trials: Schedules, lengths: Ints) -> Schedules:
    """Cut one flat sequence of trials into runs of these lengths, a row each."""
    played = np.arange(lengths.max()) < lengths[:, None]
    arrays: dict[str, Any] = {}
    for name in TRIAL_FIELDS:
        values = getattr(trials, name)
        arrays[name] = np.full(played.shape, _padding(name), values.dtype)
        arrays[name][played] = values
    return replace(trials, **arrays)


def assign_stimuli(
    block: Ints, left: Ints, right: Ints, like: Task | None, rng: np.random.Generator | None
) -> tuple[Ints, Ints]:
    """Give each block's options slots of the observation: at random, or with no `rng` in order.

    `block` numbers each trial's block from 0. Random slots keep a label such as "risky" or
    "better" from showing through.
    """
    options = np.stack([left, right])
    offered = options != NONE
    span = int(options.max()) + 1
    keys, position = np.unique((block * np.int64(span) + options)[offered], return_inverse=True)
    owner = keys // span
    slot = np.arange(len(keys)) - np.searchsorted(owner, owner)
    n_stimuli = max(int(slot.max()) + 1, 2 if like is None else like.n_stimuli)
    if n_stimuli > MAX_STIMULI:
        raise ValueError(f"A block may offer at most {MAX_STIMULI:,} options, not {n_stimuli:,}.")
    if rng is not None:
        slot = rng.random((int(owner[-1]) + 1, n_stimuli)).argsort(axis=1)[owner, slot]
    elif span <= n_stimuli:
        # An option then keeps its slot in a block that lacks the ones before it.
        slot = keys % span
    stimuli = np.full(options.shape, NONE, np.int16)
    stimuli[offered] = slot[position]
    return stimuli[0], stimuli[1]


def read_schedule(table: Mapping[str, Any], like: Task) -> Schedules:
    """One run, from columns of a DataFrame or a mapping.

    It needs left, right, left_outcome and right_outcome, and may have best and block.
    """
    needed = ["left", "right", "left_outcome", "right_outcome"]
    if missing := [name for name in needed if name not in table]:
        raise ValueError(f"The schedule has no column {missing}. It has {list(table)}.")
    columns = {name: list(table[name]) for name in (*needed, "best", "block") if name in table}
    n_trials = len(columns["left"])
    if not n_trials or any(len(values) != n_trials for values in columns.values()):
        raise ValueError("The columns of the schedule must be equally long, and not empty.")
    text = {
        name: [_label(value) for value in columns.get(name, [None] * n_trials)]
        for name in ("left", "right", "best", "block")
    }
    options = natural_order(filter(None, text["left"] + text["right"]))
    code_of = {label: code for code, label in enumerate(options)}
    for trial, (first, second, better) in enumerate(
        zip(text["left"], text["right"], text["best"], strict=True), start=1
    ):
        if first == second or (better and better not in code_of):
            raise ValueError(
                f"Trial {trial} of the schedule has left={first!r}, right={second!r} and "
                f"best={better!r}. The sides must differ, and best must be an option."
            )
    left, right, best = (
        np.array([code_of.get(label, NONE) for label in text[name]])
        for name in ("left", "right", "best")
    )
    labels = np.array([label or "1" for label in text["block"]])
    block = np.append(0, np.cumsum(labels[1:] != labels[:-1]))
    names = tuple(labels[np.flatnonzero(np.diff(block, prepend=-1))].tolist())
    if len(set(names)) < len(names):
        raise ValueError("Each block of the schedule must be one unbroken run of trials.")
    blocks = {"block": names}
    if set(names) <= set(like.blocks["block"]):
        places = [like.blocks["block"].index(name) for name in names]
        blocks = {name: tuple(values[i] for i in places) for name, values in like.blocks.items()}
    rng = None if like.name == "reversal" else np.random.default_rng(0)
    outcomes = _outcomes(columns, "left_outcome", left), _outcomes(columns, "right_outcome", right)
    stimuli = assign_stimuli(block, left, right, like, rng)
    return Schedules(options, blocks, block, left, right, *outcomes, best, *stimuli)[None]


def _label(value: Any) -> str:
    # pandas holds whole numbers as floats in a column with gaps, and has several empty values.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    empty = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")
    return "" if empty else str(value).strip()


def _outcomes(columns: Mapping[str, list[Any]], name: str, option: Ints) -> Floats:
    try:
        outcomes = np.where(option == NONE, 0.0, np.array(columns[name], float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The schedule's {name} must hold numbers: {error}") from error
    if not np.isfinite(outcomes).all():
        trial = np.flatnonzero(~np.isfinite(outcomes))[0] + 1
        raise ValueError(f"Trial {trial} of the schedule has no finite {name}.")
    return outcomes
