"""Reference agents, which mark out what is possible on a task."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from choicegym.agents.reference.base import ReferenceAgent, UnsuitedError
from choicegym.agents.reference.observers import ideal_observer
from choicegym.envs.arguments import whole_number
from choicegym.envs.schedules import NONE
from choicegym.envs.tasks.catalogue import Task, task_or_bandit
from choicegym.support.arrays import Bools, Floats, Ints, Seed


class Random(ReferenceAgent):
    name = "random"

    def probabilities(self, observation: Any) -> Floats:
        """The probability of each action, for one observation or a batch."""
        offered = self._see(observation) != NONE
        shares = offered / np.maximum(offered.sum(axis=1, keepdims=True), 1)
        return np.asarray(shares if self.task and np.ndim(observation) == 2 else shares[0])

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        return np.zeros(offered.shape)


class Oracle(ReferenceAgent):
    """Reads the better option from `info`. It does not know what either will pay this time."""

    name = "oracle"

    def __init__(self, task: Task | int, seed: Seed = None) -> None:
        if isinstance(task, int) or (task.examples.best == NONE).all():
            raise UnsuitedError("The oracle needs trials that name the better option, in 'best'.")
        super().__init__(task, seed)

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        if info is None:
            raise ValueError("The oracle reads the hidden state: call act(observation, info).")
        best = np.atleast_1d(info["best_action"])
        return np.asarray(best[:, None] == np.arange(offered.shape[1]), float)


class _Bandit(ReferenceAgent):
    """A textbook algorithm. It sees rewards scaled to run from 0 to 1, and restarts each block."""

    def __init__(self, task: Task | int, seed: Seed, rewards: tuple[float, float] | None) -> None:
        # A range that comes from a sample of trials may be overstepped.
        self._clips = rewards is None and isinstance(task, Task) and not task.bounded
        if rewards is None and isinstance(task, Task):
            rewards = task.outcome_range
        self._low, self._high = rewards or (0.0, 1.0)
        if not self._low < self._high:
            raise UnsuitedError(f"{self.name} needs rewards that vary, not {rewards}.")
        super().__init__(task, seed)

    def _scaled(self, paid: Floats) -> tuple[Bools, Floats]:
        """Which options' outcomes each run saw, and those outcomes."""
        seen = ~np.isnan(paid)
        scaled = np.where(seen, (paid - self._low) / (self._high - self._low), 0)
        # Shown outcomes come in single precision.
        if not self._clips and not (np.abs(scaled - 0.5) <= 0.5 + 1e-6).all():
            raise ValueError(
                f"{self.name} expects rewards from {self._low:g} to {self._high:g}. Give the "
                "bandit's own range, as in rewards=(-1, 1)."
            )
        return seen, scaled.clip(0, 1)


class Thompson(_Bandit):
    """Draws each option's mean from a beta posterior. `discount` below 1 fades old trials."""

    name = "thompson"

    def __init__(
        self,
        task: Task | int,
        seed: Seed = None,
        *,
        discount: float = 1.0,
        rewards: tuple[float, float] | None = None,
    ) -> None:
        if not 0 < discount <= 1:
            raise ValueError(f"discount must be above 0 and at most 1, not {discount}.")
        self._discount, self._settings = discount, {"discount": discount, "rewards": rewards}
        super().__init__(task, seed, rewards)

    def _allocate(self, n_runs: int) -> None:
        self._successes, self._failures = np.zeros((2, n_runs, self.n_options))

    def _start_block(self, runs: Bools) -> None:
        self._successes[runs] = self._failures[runs] = 0

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        cells = self._runs, offered.T
        return self.rng.beta(1 + self._successes[cells], 1 + self._failures[cells]).T

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        seen, scaled = self._scaled(paid)
        self._successes = self._discount * self._successes + scaled
        self._failures = self._discount * self._failures + (seen - scaled)


class SlidingWindowUcb(_Bandit):
    """Takes the higher mean + sqrt(exploration · ln(trials) / choices), over recent trials.

    The `window` is by default 10 trials for each option, or 10 in all with complete feedback.
    """

    name = "ucb"

    def __init__(
        self,
        task: Task | int,
        seed: Seed = None,
        *,
        window: int | None = None,
        exploration: float = 0.5,
        rewards: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(task, seed, rewards)
        if not 0 <= exploration < np.inf:
            raise ValueError(f"exploration must be 0 or more, not {exploration}.")
        usual = 10 if self.task and self.task.layout.complete_feedback else 10 * self.n_options
        self._window = whole_number("window", usual if window is None else window)
        self._exploration = exploration
        self._settings = {"window": window, "exploration": exploration, "rewards": rewards}

    def _allocate(self, n_runs: int) -> None:
        self._recent = np.zeros((self._window, 2, n_runs, self.n_options))
        self._totals = np.zeros(self._recent.shape[1:])
        self._step = 0

    def _start_block(self, runs: Bools) -> None:
        self._recent[:, :, runs] = self._totals[:, runs] = 0

    def _merits(self, offered: Ints, info: Mapping[str, Any] | None) -> Floats:
        counts, sums = self._totals
        spread = self._exploration * np.log(counts.sum(axis=1, keepdims=True).clip(1))
        bounds = sums / counts.clip(1) + np.sqrt(spread / counts.clip(1))
        # An option that the window has not seen comes first.
        bounds = np.where(counts == 0, bounds.max() + 1, bounds)
        return np.asarray(bounds[self._runs[:, None], offered])

    def _learn(self, chosen: Ints, paid: Floats) -> None:
        newest, place = np.stack(self._scaled(paid)), self._step % self._window
        self._totals += newest - self._recent[place]
        self._recent[place] = newest
        self._step += 1


REFERENCE_AGENTS: Mapping[str, Callable[..., ReferenceAgent]] = {
    "random": Random,
    "oracle": Oracle,
    "ideal_observer": ideal_observer,
    "thompson": Thompson,
    "ucb": SlidingWindowUcb,
}


def reference_agent(name: str, env: Any, *, seed: Seed = None, **settings: Any) -> ReferenceAgent:
    """One of "random", "oracle", "ideal_observer", "thompson" and "ucb", for a task or environment.

    "random", "thompson" and "ucb" also play any Gymnasium environment with 2 to 20 actions.
    """
    if name not in REFERENCE_AGENTS:
        raise ValueError(f"The reference agents are {', '.join(REFERENCE_AGENTS)}, not {name!r}.")
    return REFERENCE_AGENTS[name](task_or_bandit(env), seed, **settings)
