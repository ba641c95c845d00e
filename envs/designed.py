"""Environments made from design arguments, as `gym.make` and `gym.make_vec` pass them."""

from typing import Any

from gymnasium.vector import AutoresetMode

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.schedules import Schedules
from choicegym.envs.task import Task
from choicegym.envs.tasks.fixed import FixedTask, read_schedule
from choicegym.envs.vector_env import ChoiceVectorEnv


class DesignedEnv(ChoiceEnv):
    design: type[Task]

    def __init__(
        self, render_mode: str | None = None, text_info: bool = False, **arguments: Any
    ) -> None:
        super().__init__(_make_task(self.design, arguments), render_mode, text_info)


class DesignedVectorEnv(ChoiceVectorEnv):
    design: type[Task]

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(_make_task(self.design, arguments), num_envs, autoreset_mode, render_mode)


def _make_task(design: type[Task], arguments: dict[str, Any]) -> Task:
    """`design(**arguments)`, or the task that plays `schedule` where that spells out its trials."""
    schedule: Any = arguments.get("schedule")
    if not isinstance(schedule, Schedules) and not hasattr(schedule, "keys"):
        return design(**arguments)
    others = {name: value for name, value in arguments.items() if name != "schedule"}
    if unused := sorted(set(others) - {"unit"}):
        raise ValueError(f"A schedule that lists its trials leaves nothing for {unused} to set.")
    like = design(**others)
    if not isinstance(schedule, Schedules):
        schedule = read_schedule(schedule, like)
    return FixedTask(schedule, like=like)
