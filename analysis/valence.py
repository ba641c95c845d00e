"""Which trials are for gains and which for losses: 1 for a gain, -1 for a loss, 0 if unclear."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.domains import labelled_signs
from choicegym.trials.index import TrialIndex


def _named_signs(frame: pd.DataFrame) -> Ints:
    """By row, what `domain` says; or else `condition` or `block`, if it names all the rest."""
    signs = labelled_signs(frame["domain"]) if "domain" in frame else np.zeros(len(frame), np.int8)
    for name in ("condition", "block"):
        unnamed = signs == 0
        # One look rules out most columns, without reading a million cells.
        first = [int(unnamed.argmax())]
        if name in frame and unnamed.any() and labelled_signs(frame[name].iloc[first]).any():
            filled = np.where(unnamed, labelled_signs(frame[name]), signs)
            signs = filled if filled.all() else signs
    return signs


def domain_signs(index: TrialIndex) -> Ints:
    """By trial, the domain that the table names, or else the one that its outcomes show."""
    named = _named_signs(index.frame)[index.rows]
    return named if named.all() else np.where(named != 0, named, _outcome_signs(index, named))


def outcome_signs(index: TrialIndex) -> Ints:
    """By trial, the one sign of the outcomes in its block and named domain; 0 if there are both."""
    return _outcome_signs(index, _named_signs(index.frame)[index.rows])


def _outcome_signs(index: TrialIndex, named: Ints) -> Ints:
    starts, lengths = index.block_starts[:-1], np.diff(index.block_starts)
    positive, negative = index.outcome > 0, index.outcome < 0
    signs = np.zeros(len(named), np.int8)
    for domain in (-1, 0, 1):
        if (mine := named == domain).any():
            gains, losses = (np.logical_or.reduceat(x & mine, starts) for x in (positive, negative))
            # Nothing but zeros follows the name, or else the rest of the table.
            silent = domain or int(positive.any()) - int(negative.any())
            found = np.where(gains | losses, gains.astype(np.int8) - losses, silent).astype(np.int8)
            signs += np.repeat(found, lengths) * mine
    return signs
