"""The environment that plays a task, one participant's run an episode."""

from typing import Any

import gymnasium as gym
import numpy as np

from choicegym.envs.episodes import Episodes
from choicegym.envs.observation import BLOCK_START, TIME_LEFT, Observation
from choicegym.envs.rendering import RENDER_MODES, check_render_mode, render
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.task import Task
from choicegym.envs.transitions import (
    PLAYED_KEYS,
    Transitions,
    largest_reward,
    observation_space,
    upcoming_keys,
)
from choicegym.support.arrays import Ints

_CACHED_ROWS = 2**15


class NoTrialError(gym.error.ResetNeeded, RuntimeError):
    """An environment was stepped before its first reset, or after its last trial."""


class ChoiceEnv(gym.Env[Observation, Any]):
    """Plays any task. docs/tasks.md describes the observation and `info`.

    Args:
        text_info: Add the upcoming trial's labels to `info`, as in `info["condition"]`. It is off
            by default because TorchRL cannot read an `info` that holds text.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(self, task: Task, render_mode: str | None = None, text_info: bool = False) -> None:
        self.task = task
        self.text_info = text_info
        self.render_mode = check_render_mode(render_mode)
        self._tabulate(task.examples[:0])
        self._design: dict[str, Any] = {}
        self._width = task.n_positions
        self._actions = {action: action for action in range(self._width)}
        self._upcoming_keys = upcoming_keys(self._width)
        self.observation_space = observation_space(task)
        self.action_space = gym.spaces.Discrete(self._width)
        self._n_started = 0
        self._codes: list[int] = []
        self._trial = self._length = 0
        self._move = self._block = self._previous_block = NONE
        self._participant = np.int64(NONE)

    @property
    def schedules(self) -> Schedules:
        """The whole of this episode, as one row. It holds what the observation hides."""
        return self.present_episodes().runs()

    def present_episodes(self) -> Episodes:
        """This episode, for a recorder."""
        self._require_reset()
        return self._episode._replace(people=self.task.people([int(self._participant)]))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a run. `options={"participant": k}` plays participant k's block order or row."""
        numbers = requested_numbers(self.task, options or {}, 1)
        super().reset(seed=seed)
        if seed is not None:
            self._n_started = 0
        if numbers is None:
            numbers = self.task.next_numbers(1, self._n_started, self.np_random)
            self._n_started += 1
        self._participant = np.int64(numbers[0])
        self._deal(numbers)
        self._length = len(self._codes) - 1
        self._trial = 0
        self._block = NONE
        observation, _, _, _, info = self._arrive(NONE)
        return observation, info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        trial = self._trial
        if trial == self._length:
            self._require_reset()
            raise NoTrialError("The episode is over. Call reset() to start another.")
        try:
            position = self._actions[action]
        except (KeyError, TypeError):
            position = read_action(action, self._width)
        self._trial = trial + 1
        return self._arrive(self._width * self._codes[trial] + position)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_reset()
        # The caller owns the observation that it was given, so make the same one again.
        self._block = self._previous_block
        observation = self._arrive(self._move)[0]
        return render(self.render_mode, observation, self.task.layout, largest_reward(self.task))

    def _tabulate(self, trials: Schedules) -> None:
        self._drawn, self._transitions = trials, Transitions(self.task, trials)
        self._upcoming_rows: dict[int, tuple[Observation, int, dict[str, Any]]] = {}
        self._played_rows: dict[int, tuple[Observation, float, dict[str, Any]]] = {}

    def _deal(self, numbers: Ints) -> None:
        self._episode = episode = self.task.deal(numbers, self.np_random).paid_out()
        if episode.trials is not self._drawn:
            self._tabulate(episode.trials)
        codes = episode.codes[0]
        self._codes = [*(codes[codes != NONE] if codes[-1] == NONE else codes).tolist(), NONE]
        self._design = {name: values[0] for name, values in episode.design.items()}

    def _arrive(self, move: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """What the agent receives on coming to the present trial by `move`."""
        trial, length = self._trial, self._length
        kind = self._codes[trial]
        offer, block, upcoming = self._upcoming_rows.get(kind) or self._describe_kind(kind)
        feedback, reward, played = self._played_rows.get(move) or self._describe_move(move)
        observation = offer + feedback
        observation[TIME_LEFT] = (length - trial) / length
        if block != self._block and block != NONE:
            observation[BLOCK_START] = 1.0
        self._move, self._previous_block, self._block = move, self._block, block
        info = upcoming | played
        info["participant"] = self._participant
        if self._design:
            info |= self._design
        return observation, reward, trial == length, False, info

    def _describe_kind(self, kind: int) -> tuple[Observation, int, dict[str, Any]]:
        record = self._transitions.upcoming[kind]
        # NumPy scalars, since TorchRL reads each value's dtype.
        info = {key: record[key] for key in self._upcoming_keys}
        if self.text_info:
            info |= dict.fromkeys(self.task.blocks, "") | self.task.read_conditions(info)
        row = self._transitions.offers(kind), int(record["whole_block"]), info
        if len(self._upcoming_rows) < _CACHED_ROWS:
            self._upcoming_rows[kind] = row
        return row

    def _describe_move(self, move: int) -> tuple[Observation, float, dict[str, Any]]:
        record = self._transitions.played[move]
        info = {key: record[key] for key in PLAYED_KEYS} | {"move": np.int64(move)}
        reward = float(self._transitions.rewards[move])
        row = self._transitions.feedbacks(move), reward, info
        if len(self._played_rows) < _CACHED_ROWS:
            self._played_rows[move] = row
        return row

    def _require_reset(self) -> None:
        if not self._codes:
            raise NoTrialError("No episode has started. Call reset() first.")


def describe_actions(count: int) -> str:
    return "0 (left) or 1 (right)" if count == 2 else f"a position from 0 to {count - 1}"


def read_action(action: Any, count: int) -> int:
    if type(action) is int and 0 <= action < count:
        return action
    value = np.asarray(action)
    if value.ndim or value.item() not in range(count):
        raise ValueError(f"The action must be {describe_actions(count)}, not {action!r}.")
    return int(value.item())


def requested_numbers(task: Task, options: dict[str, Any], n: int) -> Ints | None:
    """The participants that `reset`'s options ask for, by number or by a replayed person's ID."""
    if unknown := set(options) - {"participant"}:
        raise ValueError(f"reset has no option {sorted(unknown)}. It has 'participant'.")
    if "participant" not in options:
        return None
    asked = np.atleast_1d(options["participant"]).tolist()
    if len(asked) not in (1, n):
        raise ValueError(f"Name one participant, or one for each of {n} runs, not {len(asked)}.")
    number_of = {name: number for number, name in enumerate(task.participants or ())}
    numbers: list[Any] = [number_of.get(one) if isinstance(one, str) else one for one in asked]
    for one, number in zip(asked, numbers, strict=True):
        if type(number) is not int or not 0 <= number < (len(number_of) or 2**62):
            known = f" to {len(number_of) - 1}, or an ID in the replayed table" if number_of else ""
            raise ValueError(f"The participant must be a number from 0{known}, not {one!r}.")
    return np.resize(numbers, n)
