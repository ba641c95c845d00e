"""Environments made from design arguments, as `gym.make` and `gym.make_vec` pass them."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.family import Design, TaskFamily, draw_design
from choicegym.envs.schedules import Schedules
from choicegym.envs.task import Task
from choicegym.envs.tasks.fixed import FixedTask
from choicegym.envs.vector_env import ChoiceVectorEnv


class DesignedEnv(ChoiceEnv):
    """Plays `task`, or the task that a subclass makes from the other arguments."""

    task_type: type[Task] = Task

    def __init__(
        self, render_mode: str | None = None, text_info: bool = False, **arguments: Any
    ) -> None:
        super().__init__(_make_task(self.task_type, **arguments), render_mode, text_info)


class DesignedVectorEnv(ChoiceVectorEnv):
    task_type: type[Task] = Task

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        task = _make_task(self.task_type, **arguments)
        super().__init__(task, num_envs, autoreset_mode, render_mode, max_episode_steps)


def _make_task(
    task_type: type[Task],
    /,
    task: Task | None = None,
    design: Design | None = None,
    **arguments: Any,
) -> Task:
    if design is not None:
        first = draw_design(design, np.random.default_rng(0))
        return TaskFamily(_make_task(task_type, task, **arguments | dict(first)), design)
    if task is not None:
        return task.remade(**arguments) if arguments else task
    schedule: Any = arguments.get("schedule")
    if not isinstance(schedule, Schedules) and not hasattr(schedule, "keys"):
        return task_type(**arguments)
    others = {name: value for name, value in arguments.items() if name != "schedule"}
    if unused := sorted(set(others) - {"unit"}):
        raise ValueError(f"A schedule that lists its trials leaves nothing for {unused} to set.")
    return FixedTask(schedule, like=task_type(**others))
