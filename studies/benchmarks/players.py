"""Every kind of agent, set to play the same schedules."""

from collections.abc import Callable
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
from choicegym.studies.benchmarks.episodes import Fresh, reseed
from choicegym.studies.benchmarks.policies import BatchedPolicy, has_distribution, is_policy
from choicegym.studies.language.player import LanguagePlayer
from choicegym.studies.planning.recover_cohorts import estimated_individuals
from choicegym.studies.prediction.gru import GRU, NetworkAgent
from choicegym.studies.prediction.outside import TOLERANCE
from choicegym.studies.simulation.simulate import simulate
from choicegym.support.arrays import Floats, Ints
from choicegym.support.seeding import seeded_globals
from choicegym.trials.from_schedules import episode_names, trial_table

Advance = Callable[[int], None]
Choose = Callable[[Any, tuple[Any, ...], tuple[Any, int]], Any]
"""From a player, its observation and info, and the episodes and trial, to the action."""


class Arena:
    """The episodes that all the agents of a benchmark play. `task` is where they came from."""

    def __init__(self, task: Task, n: int, rng: np.random.Generator) -> None:
        self.task, self.names = task, episode_names(n, len(str(n)))
        self.schedules: Schedules = task.draw(np.arange(n), rng)
        self._fixed = FixedTask(self.schedules, like=task)
        self._played = self.schedules.block != NONE
        self.carries_over = ""
        """Why the last agent could not be given a fresh start in each episode."""

    def play(self, agent: Any, seed: int, advance: Advance, *, greedy: bool) -> pd.DataFrame:
        """The agent's trial table. `advance` is told of each trial played."""
        self.carries_over = ""
        if type(agent) is Agent or isinstance(agent, Model | Fit):
            taken = self._simulate(agent, seed)
            advance(int(self._played.sum()))
        else:
            taken = self._run(agent, seed, _act, advance, greedy=greedy)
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

    def follow(self, agent: Any, seed: int, taken: Ints, advance: Advance) -> Floats:
        """The probability that the agent gives each of these actions, which it is made to take."""
        played = self._played
        found = np.zeros((*played.shape, self._fixed.n_positions))

        def choose(player: Any, seen: tuple[Any, ...], where: tuple[Any, int]) -> Any:
            answer = player.probabilities(*seen[: 1 + isinstance(player, Agent)])
            answer = np.asarray(answer.detach().cpu() if hasattr(answer, "detach") else answer)
            if answer.shape != (shape := found[where].shape):
                raise ValueError(f"Its probabilities have shape {answer.shape}, and need {shape}.")
            found[where] = answer
            return taken[where]

        self._run(agent, seed, choose, advance, greedy=False)
        found, actions, trials = found[played], taken[played], self.schedules[played]
        if not ((found >= 0).all() and np.allclose(found.sum(axis=1), 1, atol=TOLERANCE)):
            raise ValueError("Its probabilities are not numbers from 0 to 1 that sum to 1.")
        # An action at an empty position takes the next option on offer.
        lands = [trials.taken(np.array(action)) == actions for action in range(found.shape[1])]
        return np.asarray((found * np.column_stack(lands)).sum(axis=1))

    def _run(
        self, agent: Any, seed: int, choose: Choose, advance: Advance, *, greedy: bool
    ) -> Ints:
        with seeded_globals(seed):
            if isinstance(agent, ReferenceAgent):
                agent.reset(seed)
                return self._in_step(agent, choose, advance)
            if is_policy(agent):
                agent = BatchedPolicy(agent, self._vector.single_observation_space, greedy)
            elif not getattr(agent, "batched", False):
                return self._in_turn(agent, seed, choose, advance)
            if not hasattr(agent, "reset"):
                raise ValueError("An agent that is batched needs reset(episodes).")
            agent = agent() if isinstance(agent, type) else agent
            agent.reset(len(self.names))
            reseed(agent, seed)
            return self._in_step(agent, choose, advance)

    def _in_step(self, agent: Any, choose: Choose, advance: Advance) -> Ints:
        """All the episodes at once. Those that end early play on, and that is thrown away."""
        taken, update = np.empty(self._played.shape, np.intp), getattr(agent, "update", None)
        observations, info = self._vector.reset(seed=0)
        for trial, playing in enumerate(self._played.sum(axis=0).tolist()):
            actions = choose(agent, (observations, info), (slice(None), trial))
            actions = np.asarray(actions.detach().cpu() if hasattr(actions, "detach") else actions)
            following, rewards, _, _, info = self._vector.step(actions)
            if update is not None:
                update(observations, actions, rewards)
            taken[:, trial], observations = actions, following
            advance(playing)
        return taken

    def _in_turn(self, agent: Any, seed: int, choose: Choose, advance: Advance) -> Ints:
        """One episode after another, since the agent may keep its memory anywhere."""
        env, taken = ChoiceEnv(self._fixed), np.zeros(self._played.shape, np.intp)
        fresh, seeds = Fresh(agent), np.random.default_rng(seed).integers(2**62, size=len(taken))
        self.carries_over = fresh.carries_over
        for episode, length in enumerate(self.schedules.lengths.tolist()):
            player, actions = fresh(int(seeds[episode])), []
            update = getattr(player, "update", None)
            observation, info = env.reset(options={"participant": episode})
            for trial in range(length):
                action = choose(player, (observation, info), (episode, trial))
                following, reward, _, _, info = env.step(action)
                if update is not None:
                    update(observation, action, reward)
                actions.append(info["move"] % self._fixed.n_positions)
                observation = following
            taken[episode, :length] = actions
            advance(length)
        return taken


def _act(player: Any, seen: tuple[Any, ...], where: tuple[Any, int]) -> Any:
    # Only our own agents are trusted with `info`, which holds the hidden state.
    return getattr(player, "act", player)(*seen[: 1 + isinstance(player, Agent | ReferenceAgent)])


def reset_of(agent: Any) -> Reset | None:
    """Where one of our own agents restarts its learning. None for anyone else."""
    if isinstance(agent, Fit):
        return agent.record.reset
    if type(agent) is Agent or isinstance(agent, NetworkAgent):
        return agent.restarts
    if isinstance(agent, Model | LanguagePlayer):
        return agent.reset or "block"
    return "block" if isinstance(agent, ReferenceAgent) else None


def is_playable(agent: Any) -> bool:
    ours = isinstance(agent, Model | Fit | GRU | LanguagePlayer)
    return ours or is_policy(agent) or hasattr(agent, "act") or callable(agent)


def gives_probabilities(agent: Any) -> bool:
    return has_distribution(agent) if is_policy(agent) else hasattr(agent, "probabilities")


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
