"""The tasks, and finding one from whatever names it."""

from typing import Any

import gymnasium as gym
import numpy as np

from choicegym.envs.schedules import TRIAL_FIELDS
from choicegym.envs.task import Task
from choicegym.envs.tasks.fixed import FixedTask
from choicegym.envs.tasks.reversal import ReversalTask
from choicegym.envs.tasks.risk import RiskTask

__all__ = ["FixedTask", "ReversalTask", "RiskTask", "Task", "as_task", "task_or_bandit"]


def as_task(task: Any) -> Task:
    """The task behind "risk", "reversal", an id, or an environment, wrapped or not."""
    if isinstance(task, Task):
        return task
    if isinstance(task, str):
        name = task.strip().lower()
        if name in ("risk", "reversal"):
            return RiskTask() if name == "risk" else ReversalTask()
        env_id = task.rpartition(":")[2]
        if env_id in gym.registry and env_id.startswith("choicegym/"):
            return as_task(gym.make(env_id))
    else:
        env = getattr(task, "unwrapped", task)
        if isinstance(env, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
            first, *others = map(as_task, env.get_attr("unwrapped"))
            if not all(_same_trials(first, other) for other in others):
                raise ValueError(
                    "This vector environment's runs have different designs. Use one vector "
                    "environment for each design, or record each run with RecordTrials."
                )
            return first
        found = getattr(env, "task", None)
        if isinstance(found, Task):
            return found
    raise ValueError(
        f"The task must be 'risk', 'reversal', or a choicegym environment or its id, not {task!r}."
    )


def _same_trials(one: Task, other: Task) -> bool:
    """Whether a trial's code, as in `info["move"]`, stands for the same trial in both."""
    labels = ("name", "n_trials", "options", "blocks", "participants")
    return all(getattr(one, name) == getattr(other, name) for name in labels) and all(
        np.array_equal(getattr(one.kinds, name), getattr(other.kinds, name))
        for name in TRIAL_FIELDS
    )


def task_or_bandit(env: Any) -> Task | None:
    """`as_task`, or None for someone else's environment with two actions."""
    space = getattr(env, "action_space", None)
    if space is None or isinstance(getattr(env.unwrapped, "task", None), Task):
        return as_task(env)
    if space != gym.spaces.Discrete(2):
        raise ValueError(f"An agent needs the action space Discrete(2), not {space}.")
    return None
