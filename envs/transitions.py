"""What a step gives, worked out once for every trial and action. Both kinds of environment use it.

A move is `2 * kind + action`, where `kind` indexes the task's distinct trials. Code -1 stands for
no move (after a reset) and for no trial (after the last), so each table ends with a row for it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.observation import LAST_REWARD, observation_size, observation_space
from choicegym.envs.schedules import NONE
from choicegym.envs.task import Task
from choicegym.support.arrays import Ints

UPCOMING_KEYS = ("block_code", "left_option", "right_option", "best_action")
PLAYED_KEYS = ("choice", "correct", "amount", "regret")

# Records of 16 bytes, which NumPy gathers about as fast as single numbers.
_UPCOMING = np.dtype(
    [
        ("offer", "i4"),
        ("block_code", "i4"),
        ("left_option", "i2"),
        ("right_option", "i2"),
        ("best_action", "i2"),
        ("", "i2"),
    ]
)
_PLAYED = np.dtype(
    [("feedback", "i4"), ("amount", "f4"), ("regret", "f4"), ("choice", "i2"), ("correct", "i2")]
)


class Transitions:
    """An observation is `offers[upcoming["offer"]] + feedbacks[played["feedback"]]`, plus the
    block-start flag and the time left."""

    def __init__(self, task: Task) -> None:
        kinds, n_stimuli = task.kinds, task.n_stimuli
        size = observation_size(n_stimuli)

        self.upcoming = np.full(len(kinds) + 1, NONE, _UPCOMING)
        has_best = kinds.best != NONE
        best_action = np.select(
            [~has_best, kinds.best == kinds.left, kinds.best == kinds.right], [NONE, 0, 1], NONE
        )
        self.upcoming["block_code"][:-1] = kinds.block
        self.upcoming["left_option"][:-1] = kinds.left
        self.upcoming["right_option"][:-1] = kinds.right
        self.upcoming["best_action"][:-1] = best_action
        (left, right), self.upcoming["offer"] = _distinct(
            np.append(kinds.left_stimulus, NONE), np.append(kinds.right_stimulus, NONE)
        )
        self.offers = np.zeros((len(left), size), np.float32)
        self.offers[:, :n_stimuli] = left[:, None] == np.arange(n_stimuli)
        self.offers[:, n_stimuli : 2 * n_stimuli] = right[:, None] == np.arange(n_stimuli)

        # On a forced trial either action takes the one option offered.
        takes_right = np.stack([kinds.left == NONE, kinds.right != NONE], axis=1)

        def taken(on_left: NDArray[Any], on_right: NDArray[Any], idle: int) -> NDArray[Any]:
            return np.append(np.where(takes_right, on_right[:, None], on_left[:, None]), idle)

        self.rewards = taken(kinds.left_outcome, kinds.right_outcome, 0).astype(np.float64)
        self.played = np.zeros(len(self.rewards), _PLAYED)
        self.played["choice"] = taken(kinds.left, kinds.right, NONE)
        self.played["amount"] = self.rewards * task.unit
        judged = (best_action != NONE) & (kinds.left != NONE) & (kinds.right != NONE)
        self.played["correct"] = taken(
            np.where(judged, best_action == 0, NONE), np.where(judged, best_action == 1, NONE), NONE
        )
        gap = kinds.right_outcome - kinds.left_outcome
        self.played["regret"] = taken(
            np.where(judged & (best_action == 1), gap, 0),
            np.where(judged & (best_action == 0), 0 - gap, 0),
            0,
        )
        (chosen, reward), self.played["feedback"] = _distinct(
            taken(kinds.left_stimulus, kinds.right_stimulus, NONE), self.rewards
        )
        self.feedbacks = np.zeros((len(chosen), size), np.float32)
        self.feedbacks[:, 2 * n_stimuli : 3 * n_stimuli] = chosen[:, None] == np.arange(n_stimuli)
        self.feedbacks[:, LAST_REWARD] = reward
        self.largest_reward = float(np.abs(reward).max()) or 1.0
        self.observation_space = observation_space(n_stimuli, self.largest_reward)


def _distinct(
    first: NDArray[Any], second: NDArray[Any]
) -> tuple[tuple[NDArray[Any], NDArray[Any]], Ints]:
    """The distinct pairs, and each input pair's position among them."""
    pairs, positions = np.unique(first + 1j * second, return_inverse=True)
    return (pairs.real, pairs.imag), positions
