"""The environments registered as choicegym/Reversal-v0."""

from choicegym.envs.designed import DesignedEnv, DesignedVectorEnv
from choicegym.envs.tasks.reversal import ReversalTask


class ReversalEnv(DesignedEnv):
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

    task_type = ReversalTask


class ReversalVectorEnv(DesignedVectorEnv):
    """`ReversalEnv`, many runs at once."""

    task_type = ReversalTask
