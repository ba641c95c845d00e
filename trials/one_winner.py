"""Whether a table can come from a task in which exactly one of two options wins each trial."""

import numpy as np

from choicegym.support.arrays import Bools, Floats
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import EMPTY
from choicegym.trials.schema import TrialTableError

STANDARD_ERRORS = 4.5
# Choices that draw on more than the past winners, such as a count of trials, leave a small excess.
LEAST_EXCESS_WITH_BEST, LEAST_EXCESS = 0.05, 0.12
MEMORIES = (0.0, 0.5, 0.75, 0.9, 0.97)
MOST_TRIALS = 200_000


def refuse_other_winners(
    index: TrialIndex, outcomes: Floats, received: Floats, payoffs: tuple[float, float]
) -> None:
    """Refuse trials on which both options won or both lost, whether logged or only implied."""
    pairs = index.on_offer == 2
    alike = np.count_nonzero(pairs & (outcomes[0] == outcomes[1]))
    has_best = bool((index.best != EMPTY).mean() > 0.5)
    if alike:
        evidence = f"both paid the same on {alike:,} trials"
    else:
        excess, error = _excess_wins(index, received == payoffs[0], pairs & ~np.isnan(received))
        least = LEAST_EXCESS_WITH_BEST if has_best else LEAST_EXCESS
        if abs(excess) <= max(least, STANDARD_ERRORS * error):
            return
        evidence = f"their chances of winning add up to about {1 + excess:.2f}"
    raise TrialTableError(
        f"In this task exactly one of two options wins each trial, but in the table {evidence}. "
        "So an unchosen outcome is not the opposite of the chosen one. "
        + ("Pass" if has_best else "Add a 'best' column and pass")
        + " payoffs='observed' to redraw it from what each option was seen to pay, or give every "
        "trial's in a 'forgone' column. A predictive check with free_running=False needs neither."
    )


def _excess_wins(index: TrialIndex, won: Bools, counted: Bools) -> tuple[float, float]:
    """How far the two options' chances of winning sum above 1, and its standard error.

    With one winner, each outcome tells whether the first option won, and that cannot depend on
    the choice once the past winners and the better option are known. So regress it on all three.
    """
    from scipy.signal import lfilter

    trials = np.flatnonzero(counted)[:MOST_TRIALS]
    first = index.offered[trials, :2].min(axis=1)
    chose_first = np.where(index.choice[trials] == first, 0.5, -0.5)
    first_won = np.where(won[trials], chose_first, -chose_first)
    best = np.where(index.best[trials] == first, 0.5, -0.5) * (index.best[trials] != EMPTY)
    if len(trials) < 50:
        return 0.0, np.inf

    block = np.searchsorted(index.block_starts, trials, side="right")
    start = np.searchsorted(block, block)
    past = []
    for memory in MEMORIES:
        running = lfilter([0, 1 - memory], [1, -memory], first_won)
        past.append(running - running[start] * memory ** (np.arange(len(trials)) - start))
    known = np.column_stack([np.ones(len(trials)), best, *past])
    both = np.column_stack([chose_first, first_won])
    choice, winner = (both - known @ np.linalg.lstsq(known, both)[0]).T
    if (spread := float(choice @ choice)) < 1:
        return 0.0, np.inf
    excess = float(choice @ winner) / spread
    shares = choice * (winner - excess * choice) / spread
    # People who met one sequence of winners share its luck, so also pool each place in a block.
    pooled = np.bincount(trials - index.block_starts[block - 1], shares)
    return excess, float(max(np.linalg.norm(shares), np.linalg.norm(pooled)))
