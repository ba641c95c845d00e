"""The observation: a flat float32 vector. With k stimuli and two positions it has 3k + 3 numbers.

| Slots | Meaning |
|---|---|
| k for each position | the stimulus there, one-hot; all 0 if the position is empty |
| k | the stimulus chosen on the last trial |
| 1 for each option input and position | what is shown with that option, such as its magnitude |
| 1 for each trial input | what is shown with the trial |
| 2k, with complete feedback | the stimuli whose outcomes the last trial showed; those outcomes |
| -3 | the last reward |
| -2 | 1 on the first trial of a block |
| -1 | the share of the run's trials still to play |
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from choicegym.envs.schedules import NONE
from choicegym.support.arrays import Ints

Observation: TypeAlias = NDArray[np.float32]

LAST_REWARD = -3
BLOCK_START = -2
TIME_LEFT = -1


class Slots(NamedTuple):
    offer: slice
    chosen: slice
    option_inputs: slice
    inputs: slice
    shown: slice
    outcomes: slice


@dataclass(frozen=True)
class Layout:
    """Where a task's observation holds each thing. It reads one observation, or a batch."""

    n_stimuli: int
    n_positions: int = 2
    option_inputs: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    complete_feedback: bool = False

    @cached_property
    def slots(self) -> Slots:
        k, width = self.n_stimuli, self.n_positions
        feedback = k * self.complete_feedback
        sizes = k * width, k, width * len(self.option_inputs), len(self.inputs), feedback, feedback
        return Slots(*(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))))

    @cached_property
    def size(self) -> int:
        return int(self.slots.outcomes.stop) + 3

    def space(self, largest_reward: float, largest_input: float) -> Space[Any]:
        slots = self.slots
        low, high = np.zeros(self.size, np.float32), np.ones(self.size, np.float32)
        for part, bound in (
            (LAST_REWARD, largest_reward),
            (slots.outcomes, largest_reward),
            (slots.option_inputs, largest_input),
            (slots.inputs, largest_input),
        ):
            # Symmetric, so that the space itself does not tell a gain block from a loss block.
            low[part], high[part] = -bound, bound
        return Box(low, high, dtype=np.float32)

    def offer(self, observation: NDArray[Any]) -> list[int]:
        """The stimulus at each position of one observation, -1 where it is empty."""
        self._check(observation, 1)
        values, k, stimuli = observation.tolist(), self.n_stimuli, []
        for start in range(0, k * self.n_positions, k):
            slots = values[start : start + k]
            stimuli.append(slots.index(1.0) if 1.0 in slots else NONE)
            if slots.count(0.0) + (stimuli[-1] != NONE) < k:
                raise ValueError(
                    "The observation's stimuli are not one-hot. This agent needs the observation "
                    "as the environment gives it, not normalised or otherwise transformed."
                )
        return stimuli

    def offers(self, observations: NDArray[Any]) -> Ints:
        """`offer` for a batch, as [run, position]."""
        self._check(observations, 2)
        one_hot = observations[:, self.slots.offer].reshape(-1, self.n_stimuli)
        stimuli = one_hot @ np.arange(1.0, self.n_stimuli + 1) - 1
        return np.asarray(stimuli.astype(np.intp).reshape(-1, self.n_positions))

    def last_choice(self, observation: NDArray[Any]) -> int:
        slots = observation[self.slots.chosen]
        return int(slots.argmax()) if slots.any() else NONE

    def read_inputs(self, observation: NDArray[Any]) -> dict[str, Any]:
        """By name, the number shown with the trial."""
        values = observation[..., self.slots.inputs]
        return {name: values[..., at] for at, name in enumerate(self.inputs)}

    def read_option_inputs(self, observation: NDArray[Any]) -> dict[str, Any]:
        """By name, the number shown at each position."""
        values, width = observation[..., self.slots.option_inputs], self.n_positions
        return {
            name: values[..., at * width : (at + 1) * width]
            for at, name in enumerate(self.option_inputs)
        }

    def last_outcomes(self, observation: NDArray[Any]) -> Observation:
        """With complete feedback, what each stimulus was shown to pay on the last trial, or NaN."""
        shown = observation[..., self.slots.shown] == 1
        return np.where(shown, observation[..., self.slots.outcomes], np.float32("nan"))

    def _check(self, observation: NDArray[Any], n_axes: int) -> None:
        if observation.shape[n_axes - 1 :] != (self.size,):
            raise ValueError(
                f"Expected {'one observation' if n_axes == 1 else 'observations'} of "
                f"{self.size} numbers, but got shape {observation.shape}."
            )


def read_offer(observation: NDArray[Any]) -> tuple[int, int, bool]:
    """The stimuli on the left and right (-1 for an empty side), and whether a block starts.

    It reads the vector of 3k + 3 numbers. `task.layout` reads that of any task.
    """
    if observation.ndim != 1 or observation.size < 6 or observation.size % 3:
        raise ValueError(
            "Expected one observation of a choicegym environment, a vector of 3k + 3 numbers, "
            f"but got shape {observation.shape}. task.layout reads other observations."
        )
    left, right = Layout(observation.size // 3 - 1).offer(observation)
    return left, right, bool(observation[BLOCK_START] == 1)
