"""`cg.TextEnv`: any task's environment, with text for its observations."""

import string
from typing import Any, SupportsFloat

import gymnasium as gym

from choicegym.envs.schedules import NONE
from choicegym.envs.tasks.catalogue import as_task
from choicegym.fitting.design.stretches import Reset
from choicegym.studies.language.scripts import Script, scripts_of, unplayed
from choicegym.studies.language.wording import Wording, read_wording
from choicegym.support.lists import listing

LONGEST_TEXT = 100_000


class _AnyText(gym.spaces.Text):
    """A user's wording may be in any alphabet."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length


class TextEnv(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Each observation is the text that is new: the last trial's result, and the next offer.

    An action is an option's name or, as before, its position.

    Args:
        reset: Where the options are new and get new names: "block", "participant" or conditions.

    Attributes:
        transcript: This episode's observations so far, joined.
    """

    def __init__(
        self, env: gym.Env[Any, Any], wording: Wording | None = None, reset: Reset = "block"
    ) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise ValueError(
                "TextEnv wraps one environment. For several, use gym.make_vec(..., "
                "vectorization_mode='sync', wrappers=[cg.TextEnv])."
            )
        gym.utils.RecordConstructorArgs.__init__(self, wording=wording, reset=reset)
        gym.Wrapper.__init__(self, env)
        as_task(env)
        self.observation_space = _AnyText(LONGEST_TEXT, min_length=0, charset=string.printable)
        self._wording, self._reset = read_wording(wording), reset
        self._script: Script | None = None
        self._trial, self.transcript = 0, ""

    @property
    def options(self) -> dict[str, int]:
        """The position of each name that is on offer now, in the order of the text."""
        trials = self._script.trials[self._trial : self._trial + 1] if self._script else ()
        return {name: position for trial in trials for position, name in trial.names.items()}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        info = self.env.reset(seed=seed, options=options)[1]
        return self._start(), info

    def step(self, action: Any) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        offered = self.options
        if isinstance(action, str) and offered:
            if action.strip() not in offered:
                raise ValueError(f"The options are {listing(offered)}, not {action!r:.80}.")
            action = offered[action.strip()]
        _, reward, terminated, truncated, info = self.env.step(action)
        script, number = self._script, self._trial
        if script is None or info["move"] == NONE:  # A wrapper inside has started an episode.
            return self._start(), reward, terminated, truncated, info
        position = self._taken[number][info["move"] % len(self._taken[number])]
        self._trial += 1
        if terminated and self._trial < len(script.trials):
            raise RuntimeError("A wrapper inside TextEnv skipped trials. Put TextEnv inside it.")
        text = script.after(number, position) + ("" if terminated else script.before(number + 1))
        self.transcript += text
        return text, reward, terminated, truncated, info

    def _start(self) -> str:
        inner: Any = self.env.unwrapped
        runs, task = inner.schedules, inner.task
        index = unplayed(runs, ["episode"])
        # Spawning leaves the environment's own stream, and so its later episodes, as they were.
        seed = int(self.np_random.spawn(1)[0].integers(2**63))
        restarts = index.restarts(self._reset)
        (self._script,) = scripts_of(index, task, restarts, self._wording, seed, shuffled=False)
        actions = range(task.n_positions)
        self._taken = list(zip(*(runs.taken(at)[0].tolist() for at in actions), strict=True))
        self._trial, self.transcript = 0, self._script.before(0)
        return self.transcript
