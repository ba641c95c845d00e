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
from choicegym.envs.episodes import Episodes, join_episodes, padded
from choicegym.envs.observation import BLOCK_START, LAST_REWARD, TIME_LEFT, Observation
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
        self._width = task.n_positions
        self.single_observation_space = observation_space(task)
        self.single_action_space = gym.spaces.Discrete(self._width)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._upcoming_keys = upcoming_keys(self._width)
        self._design: dict[str, NDArray[Any]] = {}

        self._drawn = task.examples[:0]
        """The trials that codes refer to: the task's list, or rows for each run's episode."""
        self._amounts: Floats | None = None
        self._rows: Observation | None = None
        """Every observation, if there are few."""

        self._stock: tuple[Ints, Episodes] | None = None
        self._n_left = 0
        """How many episodes of the stock are still to be played."""
        self._n_started = 0
        self._streams: list[np.random.Generator] | None = None
        """After a list of seeds, each run's own random numbers."""
        self._started_by_run = np.zeros(num_envs, np.int64)
        self._runs, self._everyone = np.arange(num_envs), np.ones(num_envs, bool)
        self._codes: Ints = np.empty((0, 0), np.intp)
        self._participants = np.zeros(num_envs, np.int64)
        self._clock = self._next_stop = 0
        """The steps since all runs last started together, and when the next episode is over."""
        self._began, self._ends, self._lengths, self._origins = np.zeros((4, num_envs), np.intp)
        self._block_length = 0
        """Not 0 while every run is on the same trial, of blocks of this length."""
        self._kinds, self._moves, self._blocks, self._blocks_before = np.full((4, num_envs), NONE)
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
            amounts = None if self._amounts is None else self._amounts[runs]
            return Episodes(self._drawn, codes, design, True, amounts=amounts, people=people)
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
        if seed is not None:
            self._n_left = 0
        self._start(mask, None if numbers is None else numbers[mask])
        return self._observe()[:2]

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
        self._clock += 1
        self._blocks_before = self._blocks
        if waiting is not None:
            self._start(waiting)
        observations, info, rewards = self._observe()

        if (finished := self._finished) is None:
            terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
            return observations, rewards, terminated, truncated, info
        terminated, truncated = self._ends == self._clock, self._began == self._clock - self._limit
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
            if numbers is not None:
                return numbers, task.deal(numbers, self.np_random)
            if task.deals_ahead and len(runs) < self.num_envs:
                return self._from_stock(len(runs))
            self._n_left = 0
            return self._deal_next(len(runs))
        streams = [self._streams[run] for run in runs.tolist()]
        if numbers is None:
            pairs = zip(self._started_by_run[runs].tolist(), streams, strict=True)
            numbers = np.concatenate([task.next_numbers(1, *pair) for pair in pairs])
            self._started_by_run[runs] += 1
        parts = [task.deal(numbers[at : at + 1], rng) for at, rng in enumerate(streams)]
        return numbers, join_episodes(parts)

    def _deal_next(self, n: int) -> tuple[Ints, Episodes]:
        numbers = self.task.next_numbers(n, self._n_started, self.np_random)
        self._n_started += n
        return numbers, self.task.deal(numbers, self.np_random)

    def _from_stock(self, n: int) -> tuple[Ints, Episodes]:
        """Runs that end a few at a time take episodes that were drawn for all of them at once."""
        if self._stock is None or not self._n_left:
            self._stock, self._n_left = self._deal_next(self.num_envs), self.num_envs
        (numbers, episodes), taken = self._stock, self._runs[: self._n_left][-n:]
        self._n_left -= len(taken)
        if len(taken) == n:
            return numbers[taken], episodes.only(taken)
        more_numbers, more = self._from_stock(n - len(taken))
        return np.append(numbers[taken], more_numbers), join_episodes([episodes.only(taken), more])

    def _list(self, episodes: Episodes) -> Ints:
        """Tabulate the task's list of trials, if it is new or has grown, and give the codes."""
        if len(episodes.trials) > len(self._drawn):
            self._drawn = episodes.trials
            self._transitions = tables = Transitions(self.task, self._drawn)
            self._rows = tables.tabulate(with_rewards=episodes.amounts is None)
            if episodes.amounts is not None:
                self._places = tables.places()
        return episodes.codes

    def _store(self, runs: Ints, episodes: Episodes) -> Ints:
        """Write trials that the task does not list into these runs' rows, and give their codes.

        A run's trial t is row `t * num_envs + run`, so a longer episode only adds rows.
        """
        length = episodes.codes.shape[1]
        if (more := length * self.num_envs - len(self._drawn)) > 0:
            self._drawn = join([self._drawn, self._drawn.blank(more)])
            self._transitions = Transitions(self.task, self._drawn)
        played = episodes.codes != NONE
        rows = np.arange(length) * self.num_envs + runs[:, None]
        trials = episodes.trials[episodes.codes.T[played.T]]
        places = slice(rows.size) if len(trials) == length * self.num_envs else rows.T[played.T]
        self._drawn.put(places, trials)
        self._transitions.write(places, trials)
        return np.where(played, rows, NONE)

    def _start(self, mask: Bools, numbers: Ints | None = None) -> None:
        if not len(runs := np.flatnonzero(mask)):
            return
        numbers, episodes = self._deal(runs, numbers)
        codes = self._store(runs, episodes) if self.task.kinds is None else self._list(episodes)
        lengths = codes.shape[1] if episodes.block_length else (codes != NONE).sum(axis=1)
        if len(runs) == self.num_envs:
            self._start_all(codes, episodes)
        else:
            self._start_some(runs, codes, episodes)
        self._participants[runs] = numbers
        self._began[runs], self._lengths[runs] = self._clock, lengths
        self._ends[runs] = self._clock + lengths
        self._origins = self._runs * self._codes.shape[1] - self._began
        self._stops = np.minimum(self._ends, self._began + self._limit)
        self._next_stop = int(self._stops.min())
        self._moves[runs] = NONE
        self._blocks_before = self._blocks_before.copy()
        self._blocks_before[runs] = NONE

    def _start_all(self, codes: Ints, episodes: Episodes) -> None:
        self._codes, self._clock, self._block_length = codes, 0, episodes.block_length
        if self._block_length:
            self._codes_by_trial = _transposed(codes)
        self._design = {name: values.copy() for name, values in episodes.design.items()}
        keys = *self._upcoming_keys, *PLAYED_KEYS, "move", "participant", *self._design
        self._mask_keys = tuple(f"_{key}" for key in keys)
        self._amounts = episodes.amounts
        if self._amounts is not None:
            self._first_places = self._runs * self._amounts.shape[1]

    def _start_some(self, runs: Ints, codes: Ints, episodes: Episodes) -> None:
        self._block_length, length = 0, max(codes.shape[1], self._codes.shape[1])
        codes, held = padded(codes, length), padded(self._codes, length)
        self._codes = held.astype(np.result_type(held, codes), copy=False)
        self._codes[runs] = codes
        for name, values in episodes.design.items():
            self._design[name][runs] = values
        if self._amounts is not None:
            self._amounts[runs] = episodes.amounts

    def _restart(self, mask: Bools, final: Observation, info: Info) -> tuple[Observation, Info]:
        """Start finished runs within the step, and put their last words where Gymnasium does."""
        final_obs = np.full(self.num_envs, None, object)
        final_obs[mask] = np.fromiter(final[mask], object)
        final_info = info | dict.fromkeys(self._mask_keys, mask.copy())
        self._start(mask)
        observations, info, _ = self._observe()
        info |= {"final_obs": final_obs, "final_info": final_info}
        return observations, info | dict.fromkeys(("_final_obs", "_final_info"), mask.copy())

    def _present_kinds(self) -> Ints:
        clock = self._clock
        if self._block_length and clock < self._codes.shape[1]:
            return np.asarray(self._codes_by_trial[clock], np.intp)
        kinds = self._codes.take(self._origins + clock, mode="clip").astype(np.intp, copy=False)
        if self._finished is not None:
            kinds[self._ends == clock] = NONE
        return kinds

    def _observe(self) -> tuple[Observation, Info, Floats]:
        """Look up each run's present trial, and give what the agent receives on coming to it."""
        tables, clock = self._transitions, self._clock
        self._finished = self._stops == clock if clock == self._next_stop else None
        self._kinds, moves = self._present_kinds(), self._moves
        upcoming, played = tables.upcoming.take(self._kinds), tables.played.take(moves)
        self._blocks = upcoming["whole_block"]

        info: Info = dict.fromkeys(self._mask_keys, self._everyone.copy())
        for key in self._upcoming_keys:
            info[key] = upcoming[key]
        for key in PLAYED_KEYS:
            info[key] = played[key]
        info["move"] = moves.copy()
        info["participant"] = self._participants.copy()
        for key, values in self._design.items():
            info[key] = values.copy()

        if self._rows is None:
            observations = tables.offers(self._kinds)
            observations += tables.feedbacks(moves)
            self._write_time(observations)
        elif self._block_length and len(self._rows) < self.num_envs:
            self._write_time(self._rows)
            observations = self._rows.take(upcoming["row"] + played["row"], axis=0)
        else:
            observations = self._rows.take(upcoming["row"] + played["row"], axis=0)
            self._write_time(observations)
        if self._amounts is None:
            rewards: Any = tables.rewards.take(moves)
            return observations, info, rewards
        return observations, info, self._pay(self._amounts, observations, info)

    def _write_time(self, observations: Observation) -> None:
        clock = self._clock
        if self._block_length:
            length = self._codes.shape[1]
            observations[:, TIME_LEFT] = (length - clock) / length
            observations[:, BLOCK_START] = clock % self._block_length == 0 and clock < length
            return
        observations[:, TIME_LEFT] = (self._ends - clock) / self._lengths
        starts = self._blocks != self._blocks_before
        if self._finished is not None:
            starts &= self._kinds != NONE
        observations[:, BLOCK_START] = starts

    def _pay(self, amounts: Floats, observations: Observation, info: Info) -> Floats:
        """Put each run's own amounts where the tables hold places, and give the rewards."""
        paid, best = self._places
        rewards: Floats = amounts.take(paid.take(self._moves) + self._first_places)
        regrets = amounts.take(best.take(self._moves) + self._first_places) - rewards
        observations[:, LAST_REWARD] = rewards
        info["amount"] = (rewards * self.task.unit).astype(np.float32)
        info["regret"] = regrets.astype(np.float32)
        if self.task.layout.complete_feedback:
            shown = observations[:, self.task.layout.slots.outcomes]
            shown[:] = amounts.take(shown.astype(np.intp) + self._first_places[:, None])
        return rewards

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


def _transposed(codes: Ints) -> Ints:
    turned = np.empty(codes.shape[::-1], codes.dtype)
    # A few rows at a time stay in the cache.
    for first in range(0, len(codes), 256):
        turned[:, first : first + 256] = codes[first : first + 256].T
    return turned


def _read_mode(mode: AutoresetMode | str) -> AutoresetMode:
    name = mode.value if isinstance(mode, AutoresetMode) else str(mode)
    for known in AutoresetMode:
        if name.replace("_", "").replace("-", "").lower() == known.value.lower():
            return known
    raise ValueError(
        f"autoreset_mode must be 'next_step', 'same_step' or 'disabled', not {mode!r}."
    )
