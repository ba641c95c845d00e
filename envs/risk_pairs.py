"""The environments registered as choicegym/RiskPairs-v0."""

from choicegym.envs.designed import DesignedEnv, DesignedVectorEnv
from choicegym.envs.tasks.risk import RiskTask


class RiskPairsEnv(DesignedEnv):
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

    task_type = RiskTask


class RiskPairsVectorEnv(DesignedVectorEnv):
    """`RiskPairsEnv`, many runs at once."""

    task_type = RiskTask
