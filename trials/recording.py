"""Wrappers that turn any agent's play into a trial table.

They ask the environment for each episode's trials as it starts, and then read `info["move"]`, the
trial and action that the environment itself played. So the table is right whatever other wrappers
do to observations, actions or rewards, and when one swaps the design between episodes.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, SupportsFloat, TypeAlias

import gymnasium as gym
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from choicegym.envs.episodes import Episodes
from choicegym.envs.schedules import NONE, Schedules, numbered_positions, stack_runs
from choicegym.envs.tasks.catalogue import Task, as_task, tasks_of_runs
from choicegym.envs.timed_action import TimedAction
from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.trials.from_schedules import trial_table

_Play: TypeAlias = tuple[Schedules, Ints, list[str], Floats | None]
"""The arguments of `trial_table`."""
# A move with a response time has that time's place in `_times` in the bits from this one up.
_TIME_BIT = 32


class _Recorder:
    """What both wrappers offer. Each episode is a participant, numbered from 1 as they start.

    In a replay it has that person's ID, with "#2", "#3" and so on added when it is played again.
    The time of a `TimedAction` goes in the column `rt`.
    """

    _first_task: Task
    _started: list[Episodes]
    _times: list[float]

    @property
    def task(self: Any) -> Task:
        """The task that is being played."""
        return as_task(self.env)

    @property
    def trials(self) -> pd.DataFrame:
        """Every trial played so far, with those of unfinished episodes."""
        return self._table(finished_only=False)

    @property
    def finished_trials(self) -> pd.DataFrame:
        """The trials of the episodes that were played to their end."""
        return self._table(finished_only=True)

    def _episodes(self) -> tuple[Ints, Ints]:
        """All moves, episode after episode, and each episode's length."""
        raise NotImplementedError

    def _with_time(self, move: int, action: Any) -> int:
        if move == NONE or not isinstance(action, TimedAction):
            return move
        self._times.append(action.rt)
        return move + (len(self._times) << _TIME_BIT)

    def _table(self, *, finished_only: bool) -> pd.DataFrame:
        plays = list(self._plays(finished_only))
        if not plays:
            return trial_table(self._first_task.examples.blank(0, 1), np.empty((0, 1), int), [])
        mixed = len({runs.positions for runs, *_ in plays}) > 1
        tables, shown = [], any(runs.shown.any() for runs, *_ in plays)
        for _, alike in groupby(plays, lambda play: (play[0].labels, play[1].shape[1])):
            parts, actions, names, times = zip(*alike, strict=True)
            runs = stack_runs(parts)
            if mixed:
                runs = replace(runs, positions=numbered_positions(len(runs.positions)))
            everyone = [name for some in names for name in some]
            rt = None if times[0] is None else np.concatenate(times)
            tables.append(
                trial_table(runs, np.concatenate(actions), everyone, rt, complete_feedback=shown)
            )
        return pd.concat(tables, ignore_index=True)

    def _plays(self, finished_only: bool) -> Iterator[_Play]:
        moves, lengths = self._episodes()
        seconds = None
        if moves.max(initial=0) >= 1 << _TIME_BIT:
            places, moves = np.divmod(moves, 1 << _TIME_BIT)
            seconds = np.array([np.nan, *self._times])[places]
        ends, names, first = np.append(0, np.cumsum(lengths)), self._names(), 0
        for episodes in self._started:
            last, width = first + len(episodes.codes), len(episodes.trials.positions)
            played = np.arange(episodes.codes.shape[1]) < lengths[first:last, None]
            kinds, taken = np.divmod(moves[ends[first] : ends[last]], width)
            expected = episodes.codes if episodes.played_as is None else episodes.played_as
            if not np.array_equal(kinds, expected[played]):
                raise RuntimeError(
                    "A wrapper inside the recorder skipped trials, or changed the episode without "
                    "ending it. Put the recorder inside that wrapper."
                )
            actions = np.zeros(played.shape, np.intp)
            actions[played] = taken
            kept = (played == (episodes.codes != NONE)).all(axis=1) | (not finished_only)
            if kept.any():
                runs = episodes._replace(
                    codes=np.where(played, episodes.codes, np.intp(NONE))
                ).runs()
                times = None
                if seconds is not None:
                    times = np.full(played.shape, np.nan)
                    times[played] = seconds[ends[first] : ends[last]]
                    times = times[kept]
                people = [names[first + at] for at in np.flatnonzero(kept)]
                yield runs[kept], actions[kept], people, times
            first = last

    def _names(self) -> list[str]:
        people = [one for batch in self._started for one in batch.people or [""] * len(batch.codes)]
        names, repeats, taken = (
            [],
            Counter[str](),
            {*people, *(self._first_task.participants or ())},
        )
        for number, person in enumerate(people, start=1):
            person = person or str(number)
            repeats[person] += 1
            while repeats[person] > 1 and f"{person}#{repeats[person]}" in taken:
                repeats[person] += 1
            names.append(person if repeats[person] == 1 else f"{person}#{repeats[person]}")
        return names


class RecordTrials(_Recorder, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Records an environment's episodes. `trials` is the table, ready for `fit`."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise ValueError("This is a vector environment: wrap it in RecordVectorTrials.")
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._first_task = as_task(env)
        self._between_episodes = True
        self._held: list[int] = []
        self.clear()

    def clear(self) -> None:
        """Forget what was recorded. An episode that is then played on comes back whole."""
        # Its rest alone would be fitted as though learning began there.
        if not self._between_episodes:
            self._held = self._moves[self._starts[-1] :]
        self._times = self._times if self._held else []
        self._moves: list[int] = []
        self._starts: list[int] = []
        self._started = []
        self._between_episodes = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._between_episodes, self._held = True, []
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        # Asked before the step, which may itself start the next episode.
        inner: Any = self._between_episodes and self.env.unwrapped
        episode = inner and inner.present_episodes()
        result = self.env.step(action)
        _, _, terminated, truncated, info = result
        if (move := int(info["move"])) != NONE:
            if self._between_episodes:
                self._starts.append(len(self._moves))
                self._started.append(episode)
                self._moves += self._held
                self._held = []
            self._moves.append(self._with_time(move, action))
            self._between_episodes = terminated or truncated
        return result

    def _episodes(self) -> tuple[Ints, Ints]:
        lengths = np.diff([*self._starts, len(self._moves)])
        return np.array(self._moves, np.int64), lengths


class RecordVectorTrials(_Recorder, gym.vector.VectorWrapper):
    """Records a vector environment's episodes, in any autoreset mode. See `RecordTrials`."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(env, gym.vector.VectorEnv):
            raise ValueError("This is not a Gymnasium vector environment: use RecordTrials.")
        gym.vector.VectorWrapper.__init__(self, env)
        self._native = not hasattr(env.unwrapped, "get_attr")
        self._first_task = as_task(env) if self._native else tasks_of_runs(env.unwrapped)[0]
        self._held: dict[int, Ints] = {}
        """By run, the moves of an episode that `clear` interrupted, until it is played on."""
        self._begin()

    @property
    def autoreset_mode(self) -> gym.vector.AutoresetMode:
        mode: gym.vector.AutoresetMode = self.metadata["autoreset_mode"]
        return mode

    def clear(self) -> None:
        """Forget what was recorded. An episode that is then played on comes back whole."""
        if not self._between_episodes.all():
            played, lengths = self._episodes()
            runs, ends = np.concatenate(self._starts, axis=1)[0], np.cumsum(lengths)
            for run, last in {run: place for place, run in enumerate(runs.tolist())}.items():
                if not self._between_episodes[run]:
                    self._held[run] = played[ends[last] - lengths[last] : ends[last]].copy()
        self._begin()

    def _begin(self) -> None:
        self._times = self._times if self._held else []
        self._moves: list[Ints] = []
        # For each episode: the run that played it, and its first step.
        self._starts: list[Ints] = [np.empty((2, 0), np.int64)]
        self._started = []
        self._between_episodes: Bools = np.ones(self.num_envs, bool)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first: Gymnasium's own vector environments take the mask out of the options.
        mask = (options or {}).get("reset_mask", True)
        result = self.env.reset(seed=seed, options=options)
        self._between_episodes |= mask
        ended = np.broadcast_to(mask, self.num_envs)
        self._held = {run: moves for run, moves in self._held.items() if not ended[run]}
        return result

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        waiting = np.flatnonzero(self._between_episodes)
        episodes = self._present_episodes(waiting) if len(waiting) else []
        result = self.env.step(actions)
        _, _, terminated, truncated, info = result
        moves = info["move"]
        if "final_info" in info:
            moves = np.where(info["_final_info"], info["final_info"]["move"], moves)
        if len(waiting):
            begun = moves[waiting] != NONE
            runs = waiting[begun]
            earlier = self._restore_held()
            self._starts.append(np.stack([runs, len(self._moves) - earlier[runs]]))
            for batch, kept in zip(episodes, np.split(begun, len(episodes)), strict=True):
                if kept.any():
                    self._started.append(batch.only(np.flatnonzero(kept)))
            self._between_episodes[runs] = False
        if isinstance(actions, list | tuple) and any(isinstance(a, TimedAction) for a in actions):
            self._moves.append(np.array([*map(self._with_time, moves.tolist(), actions)], np.int64))
        else:
            self._moves.append(moves.astype(np.int32))
        self._between_episodes |= terminated | truncated
        return result

    def _present_episodes(self, runs: Ints) -> list[Episodes]:
        """Those of these runs: in one batch, or in one for each."""
        inner: Any = self.env.unwrapped
        if self._native:
            return [inner.present_episodes(runs)]
        every = inner.call("present_episodes")
        return [every[run] for run in runs.tolist()]

    def _restore_held(self) -> Ints:
        """Put held moves back as the steps just before this one, and count each run's."""
        counts = np.zeros(self.num_envs, np.int64)
        longest = max(map(len, self._held.values()), default=0)
        steps = np.full((longest, self.num_envs), NONE, np.int64)
        for run, moves in self._held.items():
            steps[-len(moves) :, run], counts[run] = moves, len(moves)
        self._moves.extend(steps)
        self._held = {}
        return counts

    def _episodes(self) -> tuple[Ints, Ints]:
        runs, first_steps = np.concatenate(self._starts, axis=1)
        if not len(runs):
            return runs, runs
        by_run = np.stack(self._moves, axis=1).ravel()
        starts = runs * len(self._moves) + first_steps
        # An episode holds the moves from its start to the next episode's, less any reset steps.
        order = np.argsort(starts)
        lengths = np.empty_like(starts)
        lengths[order] = np.add.reduceat(by_run != NONE, starts[order], dtype=np.int64)
        places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        places += np.arange(len(places))
        return by_run[places], lengths
