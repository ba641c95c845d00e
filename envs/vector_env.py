"""Many runs of a task at once, as one Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from choicegym.envs.arguments import whole_number
from choicegym.envs.choice_env import ChoiceEnv, NoTrialError, requested_numbers
from choicegym.envs.observation import BLOCK_START, TIME_LEFT, Observation
from choicegym.envs.rendering import check_render_mode, render
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.task import BlockTask, Task
from choicegym.envs.transitions import PLAYED_KEYS, UPCOMING_KEYS, Transitions
from choicegym.support.arrays import Bools, Floats, Ints

Info: TypeAlias = dict[str, Any]

_MASK_KEYS = tuple(f"_{key}" for key in (*UPCOMING_KEYS, *PLAYED_KEYS, "move", "participant"))
_MAX_TABULATED = 4096


class ChoiceVectorEnv(gym.vector.VectorEnv[Observation, Any, NDArray[Any]]):
    """Plays any task in `num_envs` runs, each as `ChoiceEnv` would.

    Args:
        autoreset_mode: An `AutoresetMode`, or "next_step", "same_step" or "disabled".
    """

    metadata = ChoiceEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        task: Task,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        self.task = task
        self.num_envs = whole_number("num_envs", num_envs)
        self.autoreset_mode = _read_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = check_render_mode(render_mode)
        self._transitions = tables = Transitions(task)
        self.single_observation_space = tables.observation_space
        self.single_action_space = gym.spaces.Discrete(2)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        # While all runs are on the same trial, one lookup in this table gives their observations.
        self._tabulated: Observation | None = None
        if len(tables.offers) * len(tables.feedbacks) <= _MAX_TABULATED:
            every = tables.offers[:, None] + tables.feedbacks
            self._tabulated = every.reshape(-1, every.shape[-1])
        self._first_row = tables.upcoming["offer"].astype(np.intp) * len(tables.feedbacks)
        self._feedback = tables.played["feedback"].astype(np.intp)

        self._n_started = 0
        self._runs = np.arange(num_envs)
        self._codes: Ints = np.empty((0, task.n_trials), np.intp)
        self._participants = np.zeros(num_envs, np.int64)
        self._lengths = np.zeros(num_envs, np.intp)
        self._trials = np.zeros(num_envs, np.intp)
        self._common_trial: int | None = None
        """Stands in for `_trials` while every run of a block task is on the same trial."""
        self._block_length = task.trials_per_block if isinstance(task, BlockTask) else 0
        self._kinds = self._moves = np.full(num_envs, NONE, np.intp)
        self._finished: Bools | None = None

    @property
    def schedules(self) -> Schedules:
        """The whole of each run's episode. It holds what the observations hide."""
        self._require_reset()
        return self.task.expand(self._codes)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start every run, or those in `options["reset_mask"]`.

        `options["participant"]` names the participant to play, for all runs or for each.
        """
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must hold {self.num_envs} booleans.")
        numbers = requested_numbers(self.task, options, self.num_envs)
        if not mask.all():
            self._require_reset()
        elif seed is not None:
            self._n_started = 0
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
        else:
            self.np_random = np.random.default_rng(seed)
        self._start(mask, None if numbers is None else numbers[mask])
        return self._observe()

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, Info]:
        self._require_reset()
        sides = self._read_actions(actions)
        waiting = self._finished
        if waiting is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise NoTrialError(
                f"Runs {np.flatnonzero(waiting)[:5].tolist()} are over. Call "
                "reset(options={'reset_mask': terminated}) before the next step."
            )
        self._moves = self._kinds + self._kinds
        self._moves += sides
        if self._common_trial is None:
            self._trials += 1
        else:
            self._common_trial += 1
        if waiting is not None:
            self._start(waiting)
        rewards = self._transitions.rewards.take(self._moves)
        observations, info = self._observe()

        finished = self._finished
        terminated = np.zeros(self.num_envs, bool) if finished is None else finished.copy()
        if finished is not None and self.autoreset_mode is AutoresetMode.SAME_STEP:
            observations, info = self._restart(finished, observations, info)
        return observations, rewards, terminated, np.zeros(self.num_envs, bool), info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._require_reset()
        largest = self._transitions.largest_reward
        return tuple(render(self.render_mode, one, largest) for one in self._observe()[0])

    def _start(self, mask: Bools, numbers: Ints | None = None) -> None:
        n = int(np.count_nonzero(mask))
        if numbers is None:
            numbers = self.task.next_numbers(n, self._n_started, self.np_random)
            self._n_started += n
        codes = self.task.draw(numbers, self.np_random)
        if n == self.num_envs:
            self._codes = codes
            self._common_trial = 0 if self._block_length else None
        elif n:
            self._codes[mask] = codes
            if self._common_trial is not None:
                self._trials[:] = self._common_trial
                self._common_trial = None
        self._participants[mask] = numbers
        self._lengths[mask] = self.task.lengths(numbers)
        self._trials[mask] = 0
        self._moves = np.where(mask, NONE, self._moves)

    def _restart(self, mask: Bools, final: Observation, info: Info) -> tuple[Observation, Info]:
        """Start finished runs within the step, and put their last words where Gymnasium does."""
        final_obs = np.full(self.num_envs, None, object)
        final_obs[mask] = np.fromiter(final[mask], object)
        final_info = info | dict.fromkeys(_MASK_KEYS, mask.copy())
        self._start(mask)
        observations, info = self._observe()
        info |= {"final_obs": final_obs, "final_info": final_info}
        return observations, info | dict.fromkeys(("_final_obs", "_final_info"), mask.copy())

    def _observe(self) -> tuple[Observation, Info]:
        """Look up each run's present trial, and give what the agent receives on coming to it."""
        tables, trial = self._transitions, self._common_trial
        if trial is None:
            finished = self._trials == self._lengths
            self._finished = finished if finished.any() else None
            places = self._runs * self.task.n_trials + self._trials
            self._kinds = self._codes.take(places, mode="clip").astype(np.intp, copy=False)
            self._kinds[finished] = NONE
        elif trial < self.task.n_trials:
            self._finished = None
            self._kinds = self._codes[:, trial].astype(np.intp)
        else:
            self._finished = np.ones(self.num_envs, bool)
            self._kinds = np.full(self.num_envs, NONE, np.intp)
        upcoming, played = tables.upcoming.take(self._kinds), tables.played.take(self._moves)

        info: Info = dict.fromkeys(_MASK_KEYS, self._runs >= 0)
        for key in UPCOMING_KEYS:
            info[key] = upcoming[key]
        for key in PLAYED_KEYS:
            info[key] = played[key]
        info["move"] = self._moves.copy()
        info["participant"] = self._participants.copy()

        if trial is not None and self._tabulated is not None:
            length = self.task.n_trials
            self._tabulated[:, TIME_LEFT] = (length - trial) / length
            self._tabulated[:, BLOCK_START] = trial % self._block_length == 0 and trial < length
            rows = self._first_row.take(self._kinds)
            rows += self._feedback.take(self._moves)
            return self._tabulated.take(rows, axis=0), info

        observations = tables.offers.take(upcoming["offer"], axis=0)
        observations += tables.feedbacks.take(played["feedback"], axis=0)
        trials = self._trials if trial is None else trial
        observations[:, TIME_LEFT] = (self._lengths - trials) / self._lengths
        block, before = upcoming["block_code"], tables.upcoming["block_code"][self._moves >> 1]
        observations[:, BLOCK_START] = (block != before) & (block != NONE)
        return observations, info

    def _read_actions(self, actions: Any) -> Ints:
        sides = np.asarray(actions)
        if sides.shape != (self.num_envs,):
            raise ValueError(f"Expected {self.num_envs} actions, but got shape {sides.shape}.")
        if sides.dtype.kind == "i" and 0 <= np.bitwise_or.reduce(sides) <= 1:
            return sides
        if not (valid := np.isin(sides, (0, 1))).all():
            wrong = sides[~valid].tolist()[0]
            raise ValueError(f"Each action must be 0 (left) or 1 (right), not {wrong!r}.")
        return sides.astype(np.intp)

    def _require_reset(self) -> None:
        if not len(self._codes):
            raise NoTrialError("No episode has started. Call reset() first.")


def _read_mode(mode: AutoresetMode | str) -> AutoresetMode:
    name = mode.value if isinstance(mode, AutoresetMode) else str(mode)
    for known in AutoresetMode:
        if name.replace("_", "").replace("-", "").lower() == known.value.lower():
            return known
    raise ValueError(
        f"autoreset_mode must be 'next_step', 'same_step' or 'disabled', not {mode!r}."
    )
