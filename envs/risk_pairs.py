"""The environments registered as choicegym/RiskPairs-v0."""

from typing import Any

from gymnasium.vector import AutoresetMode

from choicegym.envs.choice_env import ChoiceEnv
from choicegym.envs.fixed_task import make_task
from choicegym.envs.risk_task import RiskTask
from choicegym.envs.vector_env import ChoiceVectorEnv


class RiskPairsEnv(ChoiceEnv):
    """The risk task of Oba, Katahira & Ohira (2021). `RiskTask` lists the arguments.

    ## Description
    Each trial offers two of five options: two sure 0, a sure 10, a sure 20, and 0 or 20 at even
    odds. The yen are won in one block of 210 trials and lost in the other.

    ## Actions
    0 takes the left option and 1 the right.

    ## Observations
    18 numbers, laid out in `choicegym.envs.observation`. Each block deals the five stimuli to the
    options afresh.

    ## Rewards
    What the chosen option paid, in units of 10 yen.

    ## Termination
    After the last trial of the last block.
    """

    def __init__(
        self, render_mode: str | None = None, text_info: bool = False, **design: Any
    ) -> None:
        super().__init__(make_task(RiskTask, design), render_mode, text_info)


class RiskPairsVectorEnv(ChoiceVectorEnv):
    """`RiskPairsEnv`, many runs at once."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **design: Any,
    ) -> None:
        super().__init__(make_task(RiskTask, design), num_envs, autoreset_mode, render_mode)
