"""What the compiled density reads and writes, and how that crosses a C callback."""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from choicegym.agents.compiler.jit import inner
from choicegym.agents.compiler.lanes import at
from choicegym.support.arrays import Floats, Ints


class Arrays(NamedTuple):
    """A seat holds a unit or one of its twins, a team is WIDTH seats, and a group is one stretch
    from each seat of a team. Twins sit side by side in the first seats."""

    counts: Ints  # kernel, its room, units, draws written
    team_starts: Ints
    groups: Ints  # first step, whether learning restarts
    coefficient_effect: Ints
    free: Ints  # [effect, effect]
    uses: Ints  # [parameter, effect]
    links: Floats
    coefficient_priors: Floats  # mean, SD
    sigma_priors: Floats  # scale, whether Cauchy, the width of the softplus
    between: Floats  # [team, coefficient, lane]
    pull: Floats
    precision: Floats
    loadings: Floats  # [group, parameter, effect, lane]
    offsets: Floats
    steps: Floats
    position: Floats
    kept_coefficients: Floats
    kept_factors: Floats
    kept_effects: Floats  # [draw, effect, unit]
    seat_units: Ints
    divides: Floats
    twin_picks: Floats  # [draw, pair], uniform


def table_of(arrays: Arrays) -> Ints:
    """The address and shape of each array, which is all that a C callback can be given."""
    return np.array([[a.ctypes.data, *a.shape, *[0] * (4 - a.ndim)] for a in arrays], np.int64)


@inner
def arrays_of(t: Any) -> Arrays:
    """The inverse of `table_of`."""
    return Arrays(
        carray(at(t[0, 0]), (t[0, 1],), np.int64),
        carray(at(t[1, 0]), (t[1, 1],), np.int64),
        carray(at(t[2, 0]), (t[2, 1], t[2, 2]), np.int64),
        carray(at(t[3, 0]), (t[3, 1],), np.int64),
        carray(at(t[4, 0]), (t[4, 1], t[4, 2]), np.int64),
        carray(at(t[5, 0]), (t[5, 1], t[5, 2]), np.int64),
        carray(at(t[6, 0]), (t[6, 1], t[6, 2]), np.float64),
        carray(at(t[7, 0]), (t[7, 1], t[7, 2]), np.float64),
        carray(at(t[8, 0]), (t[8, 1], t[8, 2]), np.float64),
        carray(at(t[9, 0]), (t[9, 1], t[9, 2], t[9, 3]), np.float64),
        carray(at(t[10, 0]), (t[10, 1], t[10, 2], t[10, 3]), np.float64),
        carray(at(t[11, 0]), (t[11, 1], t[11, 2], t[11, 3], t[11, 4]), np.float64),
        carray(at(t[12, 0]), (t[12, 1], t[12, 2], t[12, 3], t[12, 4]), np.float64),
        carray(at(t[13, 0]), (t[13, 1], t[13, 2], t[13, 3]), np.float64),
        carray(at(t[14, 0]), (t[14, 1], t[14, 2], t[14, 3]), np.float64),
        carray(at(t[15, 0]), (t[15, 1],), np.float64),
        carray(at(t[16, 0]), (t[16, 1], t[16, 2]), np.float64),
        carray(at(t[17, 0]), (t[17, 1], t[17, 2], t[17, 3]), np.float64),
        carray(at(t[18, 0]), (t[18, 1], t[18, 2], t[18, 3]), np.float32),
        carray(at(t[19, 0]), (t[19, 1],), np.int64),
        carray(at(t[20, 0]), (t[20, 1], t[20, 2], t[20, 3]), np.float64),
        carray(at(t[21, 0]), (t[21, 1], t[21, 2]), np.float64),
    )
