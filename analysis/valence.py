"""Which blocks hold gains or losses, and which outcomes count as wins."""

import numpy as np

from choicegym.support.arrays import Floats, Ints
from choicegym.trials.domains import labelled_signs
from choicegym.trials.index import TrialIndex


def domain_signs(index: TrialIndex) -> Ints:
    """For each block, 1 for gains, -1 for losses, else 0: by `domain`, or else by its outcomes."""
    declared = _declared_signs(index)
    return np.where(declared != 0, declared, _outcome_signs(index))


def win_thresholds(index: TrialIndex) -> Floats | None:
    """For each block, the outcome above which a trial is won and below which it is lost.

    That is zero, nudged so that nothing is a loss among gains and a win among losses. None if
    outcomes vary but never reach zero, as with 1 and 10 points: their sign then tells nothing.
    """
    lowest, highest = np.fmin.reduce(index.outcome), np.fmax.reduce(index.outcome)
    if lowest < highest and (lowest > 0 or highest < 0):
        return None
    return _outcome_signs(index) * float(np.finfo(float).tiny)


def _outcome_signs(index: TrialIndex) -> Ints:
    starts = index.block_starts[:-1]
    gains = np.logical_or.reduceat(index.outcome > 0, starts)
    losses = np.logical_or.reduceat(index.outcome < 0, starts)
    signs: Ints = gains.astype(np.int8) - losses
    # A block of nothing but zeros follows its `domain`, or else the rest of the table.
    if (silent := ~(gains | losses)).any():
        declared = _declared_signs(index)[silent]
        signs[silent] = np.where(declared != 0, declared, int(gains.any()) - int(losses.any()))
    return signs


def _declared_signs(index: TrialIndex) -> Ints:
    starts = index.block_starts[:-1]
    if "domain" not in index.frame:
        return np.zeros(len(starts), np.int8)
    by_trial = labelled_signs(index.frame["domain"])[index.rows]
    lowest, highest = np.minimum.reduceat(by_trial, starts), np.maximum.reduceat(by_trial, starts)
    return np.where(lowest == highest, lowest, 0)
