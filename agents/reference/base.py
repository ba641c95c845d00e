"""What the reference agents share: they play one run, or all the runs of a vector environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from choicegym.envs.observation import read_offers
from choicegym.envs.sampling import agent_stream
from choicegym.envs.schedules import NONE
from choicegym.envs.task import Task
from choicegym.support.arrays import Bools, Floats, Ints, Seed


class UnsuitedError(ValueError):
    """An agent cannot play this task."""


class ReferenceAgent(ABC):
    """Chooses by `act` and learns by `update`, from one observation or from a batch of them.

    With no task, the options are the two actions of someone else's bandit, in one run.
    """

    name: str
    _tie = 1e-12
    """Smaller advantages are ties."""
    _settings: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, task: Task | None, seed: Seed = None) -> None:
        self.task = task
        self.n_options = task.n_stimuli if task else 2
        self.rng = agent_stream(seed)
        self.reset()

    def reset(self, seed: Seed = None) -> None:
        """Forget everything learned. With a seed, restart the random choices too."""
        if seed is not None:
            self.rng = agent_stream(seed)
        self._runs: Ints = np.arange(0)
        self._prepared = False

    def for_task(self, task: Task) -> "ReferenceAgent":
        """A new agent of this kind and with these settings, for another task."""
        return type(self)(task, **self._settings)

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """An action, or an array of them for a batch. Ties are broken at random."""
        left, right = self._see(observation)
        advantage = self._advantage(left, right, info)
        coin = self.rng.random(len(left)) < 0.5
        actions = np.where(np.abs(advantage) < self._tie, coin, advantage < 0).astype(np.int64)
        return actions if self.task and np.ndim(observation) == 2 else int(actions[0])

    def update(
        self, observation: Any, action: Any, reward: Any, info: Mapping[str, Any] | None = None
    ) -> None:
        """Learn from `reward`, earned by `action` on seeing `observation`."""
        left, right = self._see(observation)
        took_right = ((np.atleast_1d(action) == 1) | (left == NONE)) & (right != NONE)
        chosen, other = np.where(took_right, right, left), np.where(took_right, left, right)
        if (chosen != NONE).any():
            self._learn(chosen, other, np.atleast_1d(np.asarray(reward, float)))
        self._prepared = False

    def _see(self, observation: Any) -> tuple[Ints, Ints]:
        if self.task is None:
            left, right, starts = np.array([0]), np.array([1]), np.array([False])
        else:
            left, right, starts = read_offers(np.atleast_2d(observation), self.n_options)
        if not len(self._runs):
            self._runs, starts = np.arange(len(left)), np.ones(len(left), bool)
            self._allocate(len(left))
        if len(left) != len(self._runs):
            raise ValueError(f"{self.name} is playing {len(self._runs)} runs. Call reset() first.")
        # Between episodes, a vector environment that resets itself offers nothing for one step.
        if not self._prepared and (left != right).any():
            self._prepared = True
            if starts.any():
                self._start_block(starts)
            self._meet(left, right)
        return left, right

    @abstractmethod
    def _advantage(self, left: Ints, right: Ints, info: Mapping[str, Any] | None) -> Floats:
        """Positive in the runs that should take the left option."""

    def _allocate(self, n_runs: int) -> None:
        return None

    def _start_block(self, runs: Bools) -> None:
        return None

    def _meet(self, left: Ints, right: Ints) -> None:
        """Learn from the offer itself, once a trial."""
        return None

    def _learn(self, chosen: Ints, other: Ints, reward: Floats) -> None:
        """`chosen` is -1 in a run that is over, and `other` on a forced trial too."""
        return None

    def __repr__(self) -> str:
        return f"ReferenceAgent({self.name})"
