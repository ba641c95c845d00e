"""Which stimulus stands for which option in an observation."""

import numpy as np

from choicegym.envs.schedules import NONE
from choicegym.support.arrays import Ints

MAX_STIMULI = 1000


def assign_stimuli(
    block: Ints, offered: Ints, at_least: int, rng: np.random.Generator | None
) -> Ints:
    """Give each block's options a stimulus each: at random, or with no `rng` in order.

    `block` numbers each trial's block from 0, and `offered` is by [trial, position]. Random
    stimuli keep a label such as "risky" or "better" from showing through.
    """
    filled = offered != NONE
    span = int(offered.max()) + 1
    keys, place = np.unique(
        (block[:, None] * np.int64(span) + offered)[filled], return_inverse=True
    )
    owner = keys // span
    slot = np.arange(len(keys)) - np.searchsorted(owner, owner)
    n_stimuli = max(int(slot.max()) + 1, at_least)
    if n_stimuli > MAX_STIMULI:
        raise ValueError(f"A block may offer at most {MAX_STIMULI:,} options, not {n_stimuli:,}.")
    if rng is not None:
        slot = rng.random((int(owner[-1]) + 1, n_stimuli)).argsort(axis=1)[owner, slot]
    elif span <= n_stimuli:
        # An option then keeps its stimulus in a block that lacks the ones before it.
        slot = keys % span
    stimuli = np.full(offered.shape, NONE, np.int16)
    stimuli[filled] = slot[place]
    return stimuli
