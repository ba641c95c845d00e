"""Wrappers that turn any agent's play into a trial table.

They read `info["move"]`, the trial and action that the environment itself played, so the table is
right whatever other wrappers do to observations, actions or rewards.
"""

from collections import Counter
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from choicegym.envs.schedules import NONE
from choicegym.envs.tasks.catalogue import Task, as_task
from choicegym.support.arrays import Bools, Ints
from choicegym.trials.from_schedules import trial_table


class _Recorder:
    """What both wrappers offer. Each episode is a participant, numbered from 1 as they start.

    In a replay it has that person's ID, with "#2", "#3" and so on added when it is played again.
    """

    task: Task

    @property
    def trials(self) -> pd.DataFrame:
        """Every trial played so far, with those of unfinished episodes."""
        return self._table(finished_only=False)

    @property
    def finished_trials(self) -> pd.DataFrame:
        """The trials of the episodes that were played to their end."""
        return self._table(finished_only=True)

    def _episodes(self) -> tuple[Ints, Ints, Ints]:
        """All moves, episode after episode; and each episode's length and participant number."""
        raise NotImplementedError

    def _table(self, *, finished_only: bool) -> pd.DataFrame:
        played, lengths, numbers = self._episodes()
        moves = np.full((len(lengths), lengths.max(initial=0)), NONE, played.dtype)
        moves[np.arange(moves.shape[1]) < lengths[:, None]] = played
        names = np.array(self._names(numbers), object)
        if finished_only:
            finished = lengths == self.task.lengths(numbers)
            moves, names = moves[finished], names[finished]
        schedules = self.task.expand(moves >> 1)
        schedules.block[moves == NONE] = NONE
        return trial_table(schedules, (moves & 1).astype(bool), names.tolist())

    def _names(self, numbers: Ints) -> list[str]:
        people = self.task.participants
        if people is None:
            return [str(episode + 1) for episode in range(len(numbers))]
        names, repeats, taken = [], Counter[str](), set(people)
        for person in (people[number] for number in numbers.tolist()):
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
        self.task = as_task(env)
        self._between_episodes = True
        self._held: list[int] = []
        self.clear()

    def clear(self) -> None:
        """Forget what was recorded. An episode that is then played on comes back whole."""
        # Its rest alone would be fitted as though learning began there.
        if not self._between_episodes:
            self._held = self._moves[self._starts[-1] :]
        self._moves: list[int] = []
        self._starts: list[int] = []
        self._numbers: list[int] = []
        self._between_episodes = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._between_episodes, self._held = True, []
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        _, _, terminated, truncated, info = result
        if (move := int(info["move"])) != NONE:
            if self._between_episodes:
                self._starts.append(len(self._moves))
                self._numbers.append(int(info["participant"]))
                self._moves += self._held
                self._held = []
            self._moves.append(move)
            self._between_episodes = terminated or truncated
        return result

    def _episodes(self) -> tuple[Ints, Ints, Ints]:
        lengths = np.diff([*self._starts, len(self._moves)])
        return np.array(self._moves, np.int32), lengths, np.array(self._numbers, np.int64)


class RecordVectorTrials(_Recorder, gym.vector.VectorWrapper):
    """Records a vector environment's episodes, in any autoreset mode. See `RecordTrials`."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(env, gym.vector.VectorEnv):
            raise ValueError("This is not a Gymnasium vector environment: use RecordTrials.")
        gym.vector.VectorWrapper.__init__(self, env)
        self.task = as_task(env)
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
            played, lengths, _ = self._episodes()
            runs, ends = np.concatenate(self._starts, axis=1)[0], np.cumsum(lengths)
            for run, last in {run: place for place, run in enumerate(runs.tolist())}.items():
                if not self._between_episodes[run]:
                    self._held[run] = played[ends[last] - lengths[last] : ends[last]].copy()
        self._begin()

    def _begin(self) -> None:
        self._moves: list[Ints] = []
        # For each episode: the run that played it, its first step, and its participant number.
        self._starts: list[Ints] = [np.empty((3, 0), np.int64)]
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
        result = self.env.step(actions)
        _, _, terminated, truncated, info = result
        moves, numbers = (
            np.where(info["_final_info"], info["final_info"][key], info[key])
            if "final_info" in info
            else info[key]
            for key in ("move", "participant")
        )
        if self._between_episodes.any():
            runs = np.flatnonzero(self._between_episodes & (moves != NONE))
            earlier = self._restore_held()
            self._starts.append(np.stack([runs, len(self._moves) - earlier[runs], numbers[runs]]))
            self._between_episodes[runs] = False
        self._moves.append(moves.astype(np.int32))
        self._between_episodes |= terminated | truncated
        return result

    def _restore_held(self) -> Ints:
        """Put held moves back as the steps just before this one, and count each run's."""
        counts = np.zeros(self.num_envs, np.int64)
        longest = max(map(len, self._held.values()), default=0)
        steps = np.full((longest, self.num_envs), NONE, np.int32)
        for run, moves in self._held.items():
            steps[-len(moves) :, run], counts[run] = moves, len(moves)
        self._moves.extend(steps)
        self._held = {}
        return counts

    def _episodes(self) -> tuple[Ints, Ints, Ints]:
        runs, first_steps, numbers = np.concatenate(self._starts, axis=1)
        if not len(runs):
            return runs, runs, runs
        by_run = np.stack(self._moves, axis=1).ravel()
        starts = runs * len(self._moves) + first_steps
        # An episode holds the moves from its start to the next episode's, less any reset steps.
        order = np.argsort(starts)
        lengths = np.empty_like(starts)
        lengths[order] = np.add.reduceat(by_run != NONE, starts[order], dtype=np.int64)
        places = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        places += np.arange(len(places))
        return by_run[places], lengths, numbers
