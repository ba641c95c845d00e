"""Every kind of agent, set to play the same schedules."""

import copy
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.agent import Agent
from choicegym.agents.model import Model
from choicegym.agents.reference.base import ReferenceAgent
from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.schedules import NONE, Schedules
from choicegym.envs.tasks.catalogue import FixedTask, Task
from choicegym.envs.vector_env import ChoiceVectorEnv
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.results.result import Fit
from choicegym.studies.planning.recover_cohorts import estimated_individuals
from choicegym.studies.simulation.simulate import simulate
from choicegym.support.arrays import Ints
from choicegym.trials.from_schedules import trial_table

Advance = Callable[[int], None]


class Arena:
    """The episodes that all the agents of a benchmark play. `task` is where they came from."""

    def __init__(self, task: Task, n: int, rng: np.random.Generator) -> None:
        self.task, numbers = task, np.arange(n)
        self.schedules: Schedules = task.draw(numbers, rng)
        self.names = [f"episode{number + 1:0{len(str(n))}}" for number in numbers]
        self._fixed = FixedTask(self.schedules, like=task)
        self._played = self.schedules.block != NONE

    def play(self, agent: Any, seed: int, advance: Advance, *, greedy: bool) -> pd.DataFrame:
        """The agent's trial table. `advance` is told of each trial played."""
        if type(agent) is Agent or isinstance(agent, Model | Fit):
            taken = self._simulate(agent, seed)
            advance(int(self._played.sum()))
        elif isinstance(agent, ReferenceAgent):
            agent.reset(seed)
            taken = self._in_step(agent, advance)
        elif is_policy(agent):
            with _torch_seed(seed):
                taken = self._in_step(_Policy(agent, self._vector, greedy), advance)
        else:
            taken = self._in_turn(agent, advance)
        trials = trial_table(self.schedules, taken, self.names)
        trials.attrs = {"simulated": True, "task": self.task.name}
        return trials

    def _simulate(self, agent: Agent | Model | Fit, seed: int) -> Ints:
        given: dict[str, Any] = {"reset": reset_of(agent)}
        if isinstance(agent, Agent):
            given["parameters"] = agent.parameters
        elif isinstance(agent, Fit):
            given |= _cohort_of(agent, self.names, self.task)
        model = agent if isinstance(agent, Model) else agent.model
        given |= {"reset": reset_of(agent), "seed": seed}
        trials = simulate(self._fixed, model, len(self.names), **given).trials
        taken = np.zeros(self._played.shape, np.intp)
        chosen = [trials["choice"] == trials[name] for name in self.schedules.positions]
        taken[self._played] = np.argmax(chosen, axis=0)
        return taken

    @cached_property
    def _vector(self) -> ChoiceVectorEnv:
        return ChoiceVectorEnv(self._fixed, len(self.names))

    def _in_step(self, agent: "ReferenceAgent | _Policy", advance: Advance) -> Ints:
        """All the episodes at once. Those that end early play on, and that is thrown away."""
        taken = np.empty(self._played.shape, np.intp)
        observations, info = self._vector.reset(seed=0)
        for trial, playing in enumerate(self._played.sum(axis=0).tolist()):
            taken[:, trial] = actions = agent.act(observations, info)
            following, rewards, _, _, info = self._vector.step(actions)
            agent.update(observations, actions, rewards)
            observations = following
            advance(playing)
        return taken

    def _in_turn(self, agent: Any, advance: Advance) -> Ints:
        """One episode after another, since the agent may keep its memory anywhere."""
        env, taken = ChoiceEnv(self._fixed), np.zeros(self._played.shape, np.intp)
        for episode, length in enumerate(self.schedules.lengths.tolist()):
            player, actions = _fresh(agent), []
            act, update = getattr(player, "act", player), getattr(player, "update", None)
            observation, info = env.reset(options={"participant": episode})
            for _ in range(length):
                # Only our own agents are trusted with `info`, which holds the hidden state.
                action = act(observation, info) if isinstance(player, Agent) else act(observation)
                following, reward, _, _, info = env.step(action)
                if update is not None:
                    update(observation, action, reward)
                actions.append(info["move"] % self._fixed.n_positions)
                observation = following
            taken[episode, :length] = actions
            advance(length)
        return taken


def reset_of(agent: Any) -> Reset | None:
    """Where one of our own agents restarts its learning. None for anyone else."""
    if isinstance(agent, Fit):
        return agent.record.reset
    if type(agent) is Agent:
        return agent.restarts
    if isinstance(agent, Model):
        return agent.reset or "block"
    return "block" if isinstance(agent, ReferenceAgent) else None


def is_policy(agent: Any) -> bool:
    """Whether it has the `predict` of Stable-Baselines3's algorithms and policies."""
    return hasattr(agent, "predict") and hasattr(agent, "observation_space")


def is_playable(agent: Any) -> bool:
    ours = isinstance(agent, Model | Fit)
    return ours or is_policy(agent) or hasattr(agent, "act") or callable(agent)


class _Policy:
    """A Stable-Baselines3 policy, asked once a trial for all the episodes."""

    def __init__(self, policy: Any, envs: ChoiceVectorEnv, greedy: bool) -> None:
        expected, given = policy.observation_space.shape, envs.single_observation_space.shape
        if expected != given:
            raise ValueError(
                f"The policy takes observations of shape {expected}, and this task gives {given}. "
                "If it was trained behind wrappers, pass a function that applies them."
            )
        self._policy, self._state = policy, None
        # DQN would explore in every episode at once or in none.
        self._greedy = greedy or hasattr(policy, "exploration_rate")
        self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()

    def act(self, observations: Any, info: Mapping[str, Any]) -> Ints:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        actions, self._state = self._policy.predict(
            observations,
            state=self._state,
            episode_start=info["move"] == NONE,
            deterministic=self._greedy,
        )
        return np.asarray(actions)

    def update(self, observations: Any, actions: Any, rewards: Any) -> None:
        """A trained policy learns only through its observations."""


@contextmanager
def _torch_seed(seed: int) -> Iterator[None]:
    """Seed PyTorch, if it is loaded, and leave the caller's random state as it was."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def _fresh(agent: Any) -> Any:
    """The agent with nothing remembered from earlier episodes."""
    if isinstance(agent, type):
        return agent()
    if hasattr(agent, "reset"):
        agent.reset()
        return agent
    if not hasattr(agent, "act"):
        return agent
    # Copies share the random generator, or every episode would draw the same numbers.
    generators = np.random.Generator | np.random.RandomState | random.Random
    shared = {
        id(x): x for x in getattr(agent, "__dict__", {}).values() if isinstance(x, generators)
    }
    return copy.deepcopy(agent, shared)


def _cohort_of(fit: Fit, names: list[str], task: Task) -> dict[str, Any]:
    """`simulate`'s arguments for a fit: its population, or else its individuals in turn."""
    structure, individuals = fit.record.structure, estimated_individuals(fit)
    # A split that the task lacks, such as a group, goes with its participants.
    if groups := [name for name in individuals.index.names[1:] if name not in task.blocks]:
        individuals = individuals.droplevel(groups)
        if individuals.index.has_duplicates:
            raise ValueError(f"The fit is split by {groups[0]}, which this task does not have.")
    dependent = structure["formula"] or structure["ties"]
    if fit.method not in ("mle", "map") and len(fit.population) and not (dependent or groups):
        return {"population": fit}
    people = individuals.index.get_level_values("participant").unique()
    twins = pd.DataFrame({"participant": np.resize(people, len(names)), "episode": names})
    table = twins.merge(individuals.reset_index()).drop(columns="participant")
    table = table.rename(columns={"episode": "participant"})
    return {"parameters": table.set_index(list(individuals.index.names))}
