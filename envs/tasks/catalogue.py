"""The tasks, and finding one from whatever names it."""

from typing import Any

import gymnasium as gym
import numpy as np

from choicegym.envs.schedules import MAX_POSITIONS
from choicegym.envs.task import Task
from choicegym.envs.tasks.fixed import FixedTask
from choicegym.envs.tasks.reversal import ReversalTask
from choicegym.envs.tasks.risk import RiskTask

__all__ = [
    "TASKS",
    "FixedTask",
    "ReversalTask",
    "RiskTask",
    "Task",
    "as_task",
    "named_task",
    "task_or_bandit",
    "tasks_of_runs",
]

TASKS: dict[str, type[Task]] = {task.name: task for task in (RiskTask, ReversalTask)}


def named_task(name: Any) -> Task | None:
    """The task that a table's `attrs` name, if it is one of ours."""
    return TASKS[name]() if name in TASKS else None


def as_task(task: Any) -> Task:
    """The task behind "risk", "reversal", an id, or an environment, wrapped or not."""
    if isinstance(task, Task):
        return task
    if isinstance(task, type) and issubclass(task, Task):
        return task()
    if isinstance(task, str):
        name = task.strip().lower()
        if name in TASKS:
            return TASKS[name]()
        env_id = task.rpartition(":")[2]
        if env_id in gym.registry and env_id.startswith("choicegym/"):
            return as_task(gym.make(env_id))
    else:
        env = getattr(task, "unwrapped", task)
        if isinstance(env, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
            first, *others = tasks_of_runs(env)
            if not all(_same_trials(first, other) for other in others):
                raise ValueError(
                    "This vector environment's runs have different designs. Use one vector "
                    "environment for each design."
                )
            return first
        found = getattr(env, "task", None)
        if isinstance(found, Task):
            return found
    raise ValueError(
        f"The task must be {', '.join(map(repr, TASKS))}, a Task, or a choicegym environment or "
        f"its id, not {task!r:.80}."
    )


def tasks_of_runs(envs: Any) -> list[Task]:
    """The task of each run in one of Gymnasium's own vector environments."""
    # Asking a worker for an attribute that it lacks would end it.
    ours = all(envs.call("has_wrapper_attr", "task"))
    return [as_task(task) for task in (envs.get_attr("task") if ours else [envs.spec])]


def _same_trials(one: Task, other: Task) -> bool:
    """Whether they have the same labels, and present the same trials."""
    labels = [(x.name, x.n_trials, x.participants, x.examples.labels) for x in (one, other)]
    return labels[0] == labels[1] and all(
        map(np.array_equal, one.examples.arrays(), other.examples.arrays())
    )


def task_or_bandit(env: Any) -> Task | int:
    """`as_task`, or for someone else's environment its number of actions."""
    space = getattr(env, "action_space", None)
    if space is None or isinstance(getattr(env.unwrapped, "task", None), Task):
        return as_task(env)
    if isinstance(env, gym.vector.VectorEnv):
        return as_task(env)
    if (
        not isinstance(space, gym.spaces.Discrete)
        or space.start
        or not 2 <= space.n <= MAX_POSITIONS
    ):
        raise ValueError(
            f"The action space must be Discrete(2) to Discrete({MAX_POSITIONS}), not {space}."
        )
    return int(space.n)
