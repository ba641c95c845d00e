"""Many runs of a task at once, as one Gymnasium vector environment."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from choicegym.envs.arguments import whole_number
from choicegym.envs.choice_env import ChoiceEnv, NoTrialError, describe_actions, requested_numbers
from choicegym.envs.episodes import Episodes, join_episodes
from choicegym.envs.observation import BLOCK_START, TIME_LEFT, Observation
from choicegym.envs.rendering import check_render_mode, render
from choicegym.envs.schedules import NONE, Schedules, join
from choicegym.envs.task import Task
from choicegym.envs.transitions import (
    PLAYED_KEYS,
    Transitions,
    largest_reward,
    observation_space,
    upcoming_keys,
)
from choicegym.support.arrays import Bools, Floats, Ints

Info: TypeAlias = dict[str, Any]

_MAX_TABULATED, _MAX_SEARCHED = 4096, 2**18


class _Tabulated:
    """Every observation of a task that has few, so that one lookup gives a whole batch."""

    def __init__(self, offers: Observation, feedbacks: Observation) -> None:
        (offers, offer), (feedbacks, self._feedback) = _distinct(offers), _distinct(feedbacks)
        self._first_row = offer * len(feedbacks)
        few = len(offers) * len(feedbacks) <= _MAX_TABULATED
        self.rows = (offers[:, None] + feedbacks).reshape(-1, offers.shape[1]) if few else None

    def find(self, kinds: Ints, moves: Ints) -> Ints:
        rows = self._first_row.take(kinds)
        rows += self._feedback.take(moves)
        return rows


def _distinct(rows: Observation) -> tuple[Observation, Ints]:
    as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], place


class ChoiceVectorEnv(gym.vector.VectorEnv[Observation, Any, NDArray[Any]]):
    """Plays any task in `num_envs` runs, each as `ChoiceEnv` would.

    Args:
        autoreset_mode: An `AutoresetMode`, or "next_step", "same_step" or "disabled".
        max_episode_steps: Truncates each episode after this many trials.
    """

    metadata = ChoiceEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        task: Task,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self.task = task
        self.num_envs = whole_number("num_envs", num_envs)
        self.autoreset_mode = _read_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = check_render_mode(render_mode)
        self._limit = 2**62
        # As in gym.make, -1 is no limit.
        if max_episode_steps not in (None, -1):
            self._limit = whole_number("max_episode_steps", max_episode_steps, high=2**62)
        self._width, self._n_trials = task.n_positions, task.n_trials
        self.single_observation_space = observation_space(task)
        self.single_action_space = gym.spaces.Discrete(self._width)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._upcoming_keys = upcoming_keys(self._width)
        self._design: dict[str, NDArray[Any]] = {}

        # A task that cannot list its trials gets rows of its own for each run's episode.
        self._drawn = task.kinds or task.examples.blank(num_envs * task.n_trials)
        self._transitions = tables = Transitions(task, self._drawn)
        self._tabulated: _Tabulated | None = None
        if task.kinds and len(tables.played) * task.layout.size <= _MAX_SEARCHED:
            kinds, moves = np.arange(len(tables.upcoming)), np.arange(len(tables.played))
            self._tabulated = _Tabulated(tables.offers(kinds), tables.feedbacks(moves))

        self._n_started = 0
        self._streams: list[np.random.Generator] | None = None
        """After a list of seeds, each run's own random numbers."""
        self._started_by_run = np.zeros(num_envs, np.int64)
        self._runs = np.arange(num_envs)
        self._codes: Ints = np.empty((0, task.n_trials), np.intp)
        self._participants = np.zeros(num_envs, np.int64)
        self._lengths = np.zeros(num_envs, np.intp)
        self._trials = np.zeros(num_envs, np.intp)
        self._common_trial: int | None = None
        """Stands in for `_trials` while every run of a block task is on the same trial."""
        self._block_length = task.trials_per_block if task.even_blocks else 0
        self._kinds = self._moves = np.full(num_envs, NONE, np.intp)
        self._finished: Bools | None = None

    @property
    def schedules(self) -> Schedules:
        """The whole of each run's episode. It holds what the observations hide."""
        return self.present_episodes(self._runs).runs()

    def present_episodes(self, runs: Ints) -> Episodes:
        """The episodes of these runs, for a recorder. Later resets leave them as they are."""
        self._require_reset()
        design = {name: values[runs] for name, values in self._design.items()}
        people = self.task.people(self._participants[runs].tolist())
        codes = self._codes[runs]
        if self.task.kinds is not None:
            return Episodes(self._drawn, codes, design, people)
        copied = Episodes.of(Episodes(self._drawn, codes, {}).runs())
        return copied._replace(design=design, people=people, played_as=codes)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start every run, or those in `options["reset_mask"]`.

        With a list of seeds, each run plays as a single environment would from its own seed.
        `options["participant"]` names the participant to play, for all runs or for each.
        """
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must hold {self.num_envs} booleans.")
        numbers = requested_numbers(self.task, options, self.num_envs)
        if not mask.all():
            self._require_reset()
        if isinstance(seed, int | Integral):
            super().reset(seed=int(seed))
            self._streams = None
            self._n_started *= not mask.all()
        elif seed is not None:
            self._seed_each(seed, mask)
        self._start(mask, None if numbers is None else numbers[mask])
        return self._observe()

    def step(self, actions: Any) -> tuple[Observation, Floats, Bools, Bools, Info]:
        self._require_reset()
        positions = self._read_actions(actions)
        waiting = self._finished
        if waiting is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise NoTrialError(
                f"Runs {np.flatnonzero(waiting)[:5].tolist()} are over. Call "
                "reset(options={'reset_mask': terminated | truncated}) before the next step."
            )
        # Adding is quicker than multiplying by a Python number.
        self._moves = self._kinds + self._kinds if self._width == 2 else self._kinds * self._width
        self._moves += positions
        if self._common_trial is None:
            self._trials += 1
        else:
            self._common_trial += 1
        if waiting is not None:
            self._start(waiting)
        rewards = self._transitions.rewards.take(self._moves)
        observations, info = self._observe()

        if (finished := self._finished) is None:
            terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
            return observations, rewards, terminated, truncated, info
        trials = self._trials if self._common_trial is None else self._common_trial
        terminated, truncated = self._lengths == trials, finished & (trials == self._limit)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            observations, info = self._restart(finished, observations, info)
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._require_reset()
        layout, largest = self.task.layout, largest_reward(self.task)
        return tuple(render(self.render_mode, one, layout, largest) for one in self._observe()[0])

    def _seed_each(self, seeds: Sequence[int | None], mask: Bools) -> None:
        if len(seeds) != self.num_envs:
            raise ValueError(f"Give one seed, or {self.num_envs} of them, not {len(seeds)}.")
        self._streams = self._streams or self.np_random.spawn(self.num_envs)
        for run, seed in enumerate(seeds):
            if mask[run] and seed is not None:
                self._streams[run] = seeding.np_random(int(seed))[0]
                self._started_by_run[run] = 0

    def _deal(self, runs: Ints, numbers: Ints | None) -> tuple[Ints, Episodes]:
        """The participant number of each run's new episode, and the episodes."""
        task = self.task
        if self._streams is None:
            if numbers is None:
                numbers = task.next_numbers(len(runs), self._n_started, self.np_random)
                self._n_started += len(runs)
            return numbers, task.deal(numbers, self.np_random)
        streams = [self._streams[run] for run in runs.tolist()]
        if numbers is None:
            pairs = zip(self._started_by_run[runs].tolist(), streams, strict=True)
            numbers = np.concatenate([task.next_numbers(1, *pair) for pair in pairs])
            self._started_by_run[runs] += 1
        parts = [task.deal(numbers[at : at + 1], rng) for at, rng in enumerate(streams)]
        return numbers, join_episodes(parts)

    def _store(self, runs: Ints, episodes: Episodes) -> Ints:
        """Write trials that the task does not list into these runs' rows, and give their codes.

        A run's trial t is row `t * num_envs + run`, so a longer episode only adds rows.
        """
        length = episodes.codes.shape[1]
        if (more := length - self._n_trials) > 0:
            self._drawn = join([self._drawn, self._drawn.blank(more * self.num_envs)])
            self._transitions = Transitions(self.task, self._drawn)
            self._codes = np.pad(self._codes, ((0, 0), (0, more)), constant_values=NONE)
            self._n_trials = length
        played = episodes.codes != NONE
        rows = np.arange(length) * self.num_envs + runs[:, None]
        trials = episodes.trials[episodes.codes.T[played.T]]
        places = slice(rows.size) if len(trials) == length * self.num_envs else rows.T[played.T]
        self._drawn.put(places, trials)
        self._transitions.write(places, trials)
        codes = np.full((len(runs), self._n_trials), NONE)
        codes[:, :length] = np.where(played, rows, NONE)
        return codes

    def _start(self, mask: Bools, numbers: Ints | None = None) -> None:
        runs = np.flatnonzero(mask)
        if not (n := len(runs)):
            return
        numbers, episodes = self._deal(runs, numbers)
        codes = self._store(runs, episodes) if self.task.kinds is None else episodes.codes
        if n == self.num_envs:
            self._codes = codes
            self._common_trial = 0 if self._block_length else None
            self._design = {name: values.copy() for name, values in episodes.design.items()}
            keys = *self._upcoming_keys, *PLAYED_KEYS, "move", "participant", *self._design
            self._mask_keys = tuple(f"_{key}" for key in keys)
        else:
            self._codes[mask] = codes
            for name, values in episodes.design.items():
                self._design[name][mask] = values
            if self._common_trial is not None:
                self._trials[:] = self._common_trial
                self._common_trial = None
        self._participants[mask] = numbers
        self._lengths[mask] = self._n_trials if self._block_length else (codes != NONE).sum(axis=1)
        self._trials[mask] = 0
        self._moves = np.where(mask, NONE, self._moves)

    def _restart(self, mask: Bools, final: Observation, info: Info) -> tuple[Observation, Info]:
        """Start finished runs within the step, and put their last words where Gymnasium does."""
        final_obs = np.full(self.num_envs, None, object)
        final_obs[mask] = np.fromiter(final[mask], object)
        final_info = info | dict.fromkeys(self._mask_keys, mask.copy())
        self._start(mask)
        observations, info = self._observe()
        info |= {"final_obs": final_obs, "final_info": final_info}
        return observations, info | dict.fromkeys(("_final_obs", "_final_info"), mask.copy())

    def _observe(self) -> tuple[Observation, Info]:
        """Look up each run's present trial, and give what the agent receives on coming to it."""
        tables, trial = self._transitions, self._common_trial
        if trial is None:
            ended = self._trials == self._lengths
            finished = ended | (self._trials == self._limit)
            self._finished = finished if finished.any() else None
            places = self._runs * self._n_trials + self._trials
            self._kinds = self._codes.take(places, mode="clip").astype(np.intp, copy=False)
            self._kinds[ended] = NONE
        elif trial < self._n_trials:
            self._finished = None if trial < self._limit else np.ones(self.num_envs, bool)
            self._kinds = self._codes[:, trial].astype(np.intp)
        else:
            self._finished = np.ones(self.num_envs, bool)
            self._kinds = np.full(self.num_envs, NONE, np.intp)
        kinds, moves, tabulated = self._kinds, self._moves, self._tabulated
        upcoming, played = tables.upcoming.take(kinds), tables.played.take(moves)

        info: Info = dict.fromkeys(self._mask_keys, self._runs >= 0)
        for key in self._upcoming_keys:
            info[key] = upcoming[key]
        for key in PLAYED_KEYS:
            info[key] = played[key]
        info["move"] = moves.copy()
        info["participant"] = self._participants.copy()
        for key, values in self._design.items():
            info[key] = values.copy()

        if tabulated is None or tabulated.rows is None:
            observations = tables.offers(kinds)
            observations += tables.feedbacks(moves)
        elif trial is None:
            observations = tabulated.rows.take(tabulated.find(kinds, moves), axis=0)
        else:
            length = self._n_trials
            tabulated.rows[:, TIME_LEFT] = (length - trial) / length
            tabulated.rows[:, BLOCK_START] = trial % self._block_length == 0 and trial < length
            return tabulated.rows.take(tabulated.find(kinds, moves), axis=0), info
        trials = self._trials if trial is None else trial
        observations[:, TIME_LEFT] = (self._lengths - trials) / self._lengths
        block, before = (
            upcoming["whole_block"],
            tables.upcoming["whole_block"][moves // self._width],
        )
        observations[:, BLOCK_START] = (block != before) & (block != NONE)
        return observations, info

    def _read_actions(self, actions: Any) -> Ints:
        given, width = np.asarray(actions), self._width
        if given.shape != (self.num_envs,):
            raise ValueError(f"Expected {self.num_envs} actions, but got shape {given.shape}.")
        if given.dtype.kind == "i":
            bits = np.bitwise_or.reduce(given)
            if 0 <= bits < width or (bits > 0 and given.max() < width):
                return given
        if not (valid := np.isin(given, range(width))).all():
            wrong = given[~valid].tolist()[0]
            raise ValueError(f"Each action must be {describe_actions(width)}, not {wrong!r}.")
        return given.astype(np.intp)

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
