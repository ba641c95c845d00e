"""Which labels say that a trial is about gains, and which about losses."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints
from choicegym.trials.codes import factorize
from choicegym.trials.labels import identifier

_SIGNS = {"gain": 1, "gains": 1, "win": 1, "loss": -1, "losses": -1, "lose": -1}


def labelled_signs(column: pd.Series) -> Ints:
    """For each cell, 1 if it names gains, -1 if it names losses, and otherwise 0."""
    codes, labels = factorize(column)
    signs = [_SIGNS.get(identifier(label).casefold(), 0) for label in labels]
    return np.array([*signs, 0], np.int8)[codes]
