"""A model as an agent that plays an environment. It runs the rule's own Python, uncompiled."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from choicegym.agents.conditions import find_column
from choicegym.agents.learner import Learner
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.agents.offers import Offer
from choicegym.envs.observation import read_offer
from choicegym.envs.sampling import agent_stream
from choicegym.envs.tasks.catalogue import Task, task_or_bandit
from choicegym.support.arrays import Floats, Seed


class Agent:
    """Chooses by `act`, and learns by `update`. `make_agent` builds one.

    In a choicegym task the options are the stimuli shown, and learning restarts with each block. In
    any other two-action environment they are the two actions, and it restarts at `reset()`.
    """

    def __init__(
        self, model: Model, task: Task | None, parameters: Mapping[str, Any], seed: Seed = None
    ) -> None:
        model.check_names(parameters, complete=True)
        self.model, self.task, self.parameters = model, task, dict(parameters)
        self._by_condition = {
            name: find_column(name, value, task.blocks if task else {})
            for name, value in parameters.items()
            if isinstance(value, Mapping)
        }
        values = {}
        for parameter in model.parameters:
            name = parameter.name
            levels = self._by_condition[name][1] if name in self._by_condition else {}
            given = list(levels.values()) or [parameters[name]]
            parameter.check(given)
            values[name] = float(given[0])
        self._options = task.n_stimuli if task else 2
        self._learner = Learner(model, values, self._options)
        self._rng = agent_stream(seed)
        self._check_task()
        self.reset()

    def _check_task(self) -> None:
        model = self.model
        if self._options == 2:
            return
        model.check_options(self._options)
        if model.preference and any(self._learner.logits(Offer([0, 1]))):
            raise ValueError(
                f"{model.name} leans towards the option whose label sorts first, and this task "
                "does not show an agent the labels."
            )

    @property
    def state(self) -> list[Any]:
        return self._learner.state

    def reset(self, seed: Seed = None) -> None:
        """Forget everything learned. With a seed, restart the random choices too."""
        if seed is not None:
            self._rng = agent_stream(seed)
        self._learner.restart()
        self._knows_condition = not self._by_condition

    def probabilities(self, observation: Any, info: Mapping[str, Any] | None = None) -> Floats:
        """The probabilities of actions 0 and 1."""
        log_odds = self._log_odds(observation, info)
        return np.array([_logistic(log_odds), _logistic(-log_odds)])

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """Draw an action. `info` is needed only where parameters differ by condition."""
        return int(self._rng.random() >= _logistic(self._log_odds(observation, info)))

    def update(
        self, observation: Any, action: Any, reward: Any, info: Mapping[str, Any] | None = None
    ) -> None:
        """Learn from `reward`, earned by `action` on seeing `observation` (and its `info`)."""
        if np.ndim(action) or action not in (0, 1):
            raise ValueError(f"The action must be 0 or 1, not {action!r}.")
        outcome = math.nan if reward is None else float(reward)
        if math.isinf(outcome):
            raise ValueError(f"The reward must be finite, not {reward}.")
        offer = self._see(observation, info)
        left, right = offer.options
        self._learner.learn(offer, int(bool(action and right >= 0) or left < 0), outcome)
        self._knows_condition = not self._by_condition

    def _see(self, observation: Any, info: Mapping[str, Any] | None) -> Offer:
        if self._by_condition and info is not None and self.task is not None:
            conditions = self.task.read_conditions(info)
            for name, (column, levels) in self._by_condition.items():
                if column not in conditions:
                    raise ValueError(f"info does not say which {column} the next trial is in.")
                setattr(self._learner.values, name, float(levels[conditions[column]]))
            self._knows_condition = True
        if not self._knows_condition:
            raise ValueError(
                "The parameters differ by condition, so pass the info that came with the "
                "observation: agent.act(observation, info)."
            )
        left, right, starts = read_offer(np.asarray(observation)) if self.task else (0, 1, False)
        if starts and self.model.reset != "participant":
            self._learner.restart()
        return Offer([left, right])

    def _log_odds(self, observation: Any, info: Mapping[str, Any] | None) -> float:
        left, right = self._learner.log_probabilities(self._see(observation, info))
        return left - right

    def __repr__(self) -> str:
        return f"Agent({self.model.name}, {self.parameters})"


def _logistic(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x >= 0 else math.exp(x) / (1 + math.exp(x))


def make_agent(
    model: Model | str,
    env: Any,
    parameters: Mapping[str, Any] | None = None,
    *,
    seed: Seed = None,
    **named: Any,
) -> Agent:
    """An agent for `env`: a choicegym task, or any Gymnasium environment with two actions.

    Give every parameter on its natural scale, by name or in `parameters`: a number,
    or a number for each condition.
    """
    values = {**({} if parameters is None else parameters), **named}
    task = task_or_bandit(env)
    if isinstance(task, int) and task != 2:
        raise ValueError(f"An agent needs the action space Discrete(2), not Discrete({task}).")
    return Agent(get_model(model), None if isinstance(task, int) else task, values, seed)
