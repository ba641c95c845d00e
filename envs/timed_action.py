"""An action that took time."""

import math
import operator
from typing import SupportsIndex


class TimedAction(int):
    """An action like any other, which also carries `rt` in seconds. The recorders log that."""

    rt: float

    def __new__(cls, action: SupportsIndex, rt: float = math.nan) -> "TimedAction":
        if rt <= 0 or rt == math.inf:
            raise ValueError(f"A response time is a number of seconds above 0, not {rt!r}.")
        timed = super().__new__(cls, operator.index(action))
        timed.rt = float(rt)
        return timed
