"""The environments registered as choicegym/Reversal-v0."""

from typing import Any

from gymnasium.vector import AutoresetMode

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.fixed_task import make_task
from choicegym.envs.reversal_task import ReversalTask
from choicegym.envs.vector_env import ChoiceVectorEnv


class ReversalEnv(ChoiceEnv):
    """The reversal task of McCoy & Lawson (2025). `ReversalTask` lists the arguments.

    ## Description
    One of two options wins on each trial. The better one wins 75% or 65% of the time, and they
    trade places every 30 to 40 or 15 to 20 trials. Four blocks of 135 trials cross the two.

    ## Actions
    0 takes the left option and 1 the right.

    ## Observations
    9 numbers, laid out in `choicegym.envs.observation`. Stimulus 0 is the first option in sorted
    order; which starts a block as the better one is random.

    ## Rewards
    +1 for a win and -1 for a loss.

    ## Termination
    After the last trial of the last block.
    """

    def __init__(
        self, render_mode: str | None = None, text_info: bool = False, **design: Any
    ) -> None:
        super().__init__(make_task(ReversalTask, design), render_mode, text_info)


class ReversalVectorEnv(ChoiceVectorEnv):
    """`ReversalEnv`, many runs at once."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **design: Any,
    ) -> None:
        super().__init__(make_task(ReversalTask, design), num_envs, autoreset_mode, render_mode)
