"""The observation: a flat float32 vector of 3k + 3 numbers, for a task with k stimuli.

| Slots | Meaning |
|---|---|
| 0 to k - 1 | the stimulus on the left, one-hot; all 0 if that side is empty |
| k to 2k - 1 | the stimulus on the right |
| 2k to 3k - 1 | the stimulus chosen on the last trial |
| -3 | the last reward |
| -2 | 1 on the first trial of a block |
| -1 | the share of the run's trials still to play |
"""

from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from choicegym.envs.schedules import NONE
from choicegym.support.arrays import Bools, Ints

Observation: TypeAlias = NDArray[np.float32]

LAST_REWARD = -3
BLOCK_START = -2
TIME_LEFT = -1


def observation_size(n_stimuli: int) -> int:
    return 3 * n_stimuli + 3


def observation_space(n_stimuli: int, largest_reward: float) -> Space[Any]:
    low = np.zeros(observation_size(n_stimuli), np.float32)
    high = np.ones_like(low)
    # Symmetric, so that the space itself does not tell a gain block from a loss block.
    high[LAST_REWARD] = largest_reward
    low[LAST_REWARD] = -high[LAST_REWARD]
    return Box(low, high, dtype=np.float32)


def read_offer(observation: NDArray[Any]) -> tuple[int, int, bool]:
    """The stimuli on the left and right (-1 for an empty side), and whether a block starts."""
    if observation.ndim != 1 or observation.size < 6 or observation.size % 3:
        raise ValueError(
            "Expected one observation of a choicegym environment, a vector of 3k + 3 numbers, "
            f"but got shape {observation.shape}."
        )
    values = observation.tolist()
    n_stimuli = len(values) // 3 - 1
    left, right = values[:n_stimuli], values[n_stimuli : 2 * n_stimuli]
    if left.count(0.0) + right.count(0.0) + (1.0 in left) + (1.0 in right) < 2 * n_stimuli:
        raise ValueError(
            "The observation's stimuli are not one-hot. This agent needs the observation as the "
            "environment gives it, not normalised or otherwise transformed."
        )
    return (
        left.index(1.0) if 1.0 in left else NONE,
        right.index(1.0) if 1.0 in right else NONE,
        values[BLOCK_START] == 1.0,
    )


def read_offers(observations: NDArray[Any], n_stimuli: int) -> tuple[Ints, Ints, Bools]:
    """`read_offer` for each row of a batch."""
    if observations.shape[1:] != (observation_size(n_stimuli),):
        raise ValueError(
            f"Expected observations of {observation_size(n_stimuli)} numbers, but got shape "
            f"{observations.shape}."
        )
    sides = observations[:, : 2 * n_stimuli].reshape(-1, n_stimuli)
    left, right = (sides @ np.arange(1.0, n_stimuli + 1) - 1).astype(np.intp).reshape(-1, 2).T
    return left, right, observations[:, BLOCK_START] == 1
