"""What the reference agents share: they play one run, or all the runs of a vector environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from choicegym.envs.observation import BLOCK_START
from choicegym.envs.sampling import agent_stream
from choicegym.envs.schedules import NONE, positions_taken
from choicegym.envs.task import Task
from choicegym.support.arrays import Bools, Floats, Ints, Seed


class UnsuitedError(ValueError):
    """An agent cannot play this task."""


class ReferenceAgent(ABC):
    """Chooses by `act` and learns by `update`, from one observation or from a batch of them.

    In place of a task it takes the number of actions of someone else's bandit, and plays one run.
    """

    name: str
    _tie = 1e-12
    """Smaller advantages are ties."""
    _settings: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, task: Task | int, seed: Seed = None) -> None:
        self.task = task if isinstance(task, Task) else None
        self.n_options = task.n_stimuli if isinstance(task, Task) else task
        self.rng = agent_stream(seed)
        self.reset()

    def reset(self, seed: Seed = None) -> None:
        """Forget everything learned. With a seed, restart the random choices too."""
        if seed is not None:
            self.rng = agent_stream(seed)
        self._runs: Ints = np.arange(0)
        self._prepared = False
        self._unlearned: tuple[Ints, Floats] | None = None
        """With complete feedback, a trial that waits for the next observation's outcomes."""

    def for_task(self, task: Task) -> "ReferenceAgent":
        """A new agent of this kind and with these settings, for another task."""
        return type(self)(task, **self._settings)

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """An action, or an array of them for a batch. Ties are broken at random."""
        offered = self._see(observation)
        merits = np.where(offered == NONE, -np.inf, self._merits(offered, info))
        tied = (merits >= merits.max(axis=1, keepdims=True) - self._tie).cumsum(axis=1)
        actions = (tied < (1 - self.rng.random((len(tied), 1))) * tied[:, -1:]).sum(axis=1)
        return actions if self.task and np.ndim(observation) == 2 else int(actions[0])

    def update(
        self, observation: Any, action: Any, reward: Any, info: Mapping[str, Any] | None = None
    ) -> None:
        """Learn from `reward`, earned by `action` on seeing `observation`."""
        offered = self._see(observation)
        chosen = offered[self._runs, positions_taken(offered, np.atleast_1d(action))]
        if (chosen != NONE).any():
            paid = np.full((len(chosen), self.n_options), np.nan)
            paid[self._runs, chosen] = np.where(chosen == NONE, np.nan, reward)
            if self.task and self.task.layout.complete_feedback:
                self._unlearned = chosen, paid
            else:
                self._learn(chosen, paid)
        self._prepared = False

    def _see(self, observation: Any) -> Ints:
        """The stimuli on offer, as [run, position]."""
        offered: Ints
        if self.task is None:
            offered, starts = np.arange(self.n_options)[None], np.array([False])
        else:
            seen = np.atleast_2d(observation)
            offered, starts = self.task.layout.offers(seen), seen[:, BLOCK_START] == 1
        if not len(self._runs):
            self._runs, starts = np.arange(len(offered)), np.ones(len(offered), bool)
            self._allocate(len(offered))
        if len(offered) != len(self._runs):
            raise ValueError(f"{self.name} is playing {len(self._runs)} runs. Call reset() first.")
        if self.task and self._unlearned:
            (chosen, paid), self._unlearned = self._unlearned, None
            self._learn(
                chosen, np.where(np.isnan(paid), self.task.layout.last_outcomes(seen), paid)
            )
        # Between episodes, a vector environment that resets itself offers nothing for one step.
        if not self._prepared and (offered != NONE).any():
            self._prepared = True
            if starts.any():
                self._start_block(starts)
            self._meet(offered, self.task.layout.read_option_inputs(seen) if self.task else {})
        return offered

    @abstractmethod
    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        """[run, position]. Each run takes its highest."""

    def _allocate(self, n_runs: int) -> None:
        return None

    def _start_block(self, runs: Bools) -> None:
        return None

    def _meet(self, offered: Ints, option_inputs: Mapping[str, Floats]) -> None:
        """Learn from the offer itself, once a trial."""
        return None

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        """`paid` is [run, stimulus], NaN where unseen. `chosen` is -1 in a run that is over."""
        return None

    def __repr__(self) -> str:
        return f"ReferenceAgent({self.name})"
