"""Compiled loops around a model's kernel. They are the same for every model, so compile once."""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import NamedTuple

import numpy as np

from choicegym.agents.compiler.jit import compiled, inner
from choicegym.agents.compiler.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    call,
    exp,
    lanes,
    log,
    select,
    total,
    workspace,
)
from choicegym.agents.links import CUBIC, KINDS, LINEAR
from choicegym.support.arrays import Bools, Floats, Ints

IDENTITY, LOG, LOGIT = (KINDS.index(kind) for kind in ("identity", "log", "logit"))
QUANTILE_BITS = 15


class Data(NamedTuple):
    """A unit is one participant's trials. They come in pieces, each with a row of parameters.

    `pieces`, `seats` and `data` are as `score_source` describes. `unit_pieces` and `unit_rows` say
    where each unit's start. `links` has a row of kind, low and high a parameter. `room` is the
    lanes that the longest unit's values and the state take.
    """

    kernel: int
    room: int
    slots: int
    seats: Ints
    data: Floats
    pieces: Ints
    unit_pieces: Ints
    unit_rows: Ints
    loadings: Floats
    offsets: Floats
    links: Floats


@inner
def natural(kind: float, low: float, high: float, x: Lanes) -> tuple[Lanes, Lanes]:
    """`Link.to_natural` on lanes, and its slope."""
    if kind == IDENTITY:
        return x, lanes(1.0)
    if kind == LOG:
        value = exp(x)
        return value, value
    slope = lanes(high - low)
    if kind != LOGIT:
        slope *= 3 * CUBIC * x * x + LINEAR
        x = x * (CUBIC * x * x + LINEAR)
    share = 1.0 / (1.0 + exp(0.0 - x))
    return low + (high - low) * share, slope * share * (1.0 - share)


@inner
def fill_values(data: Data, unit: int, effects: Lanes, values: Lanes) -> int:
    """Turn `effects` into the parameters of each of a unit's rows, and return how many they are."""
    count, first_row = len(data.links), data.unit_rows[unit]
    rows = data.unit_rows[unit + 1] - first_row
    for row in range(rows):
        for parameter in range(count):
            x = lanes(data.offsets[first_row + row, parameter])
            for effect in range(len(effects)):
                loading = data.loadings[first_row + row, parameter, effect]
                if loading != 0.0:
                    x += loading * effects[effect]
            values[row * count + parameter] = natural(
                data.links[parameter, 0], data.links[parameter, 1], data.links[parameter, 2], x
            )[0]
    return int(rows * count)


@inner
def _score(data: Data, unit: int, effects: Lanes, totals: Lanes, room: Floats) -> None:
    """Add a unit's log-likelihood at `effects` [group, effect] to `totals` [group]."""
    first, pieces = data.unit_pieces[unit], data.unit_pieces[unit + 1] - data.unit_pieces[unit]
    mine, values = data.pieces[first:], as_lanes(room)
    for group in range(len(totals)):
        state, totals_at = room[fill_values(data, unit, effects[group], values) :], totals[group:]
        call(
            data.kernel, (pieces, mine, data.seats, data.data, data.slots, values, state, totals_at)
        )


@compiled
def log_likelihoods(
    data: Data, units: Ints, origins: Floats, axes: Floats, points: Floats, results: Floats
) -> None:
    """For each row, the log-likelihood at `origins[row] + axes[row] @ point`, for each point.

    `points` is [row or 1, group, axis, WIDTH], and `results` [row, group, WIDTH].
    """
    groups, size = points.shape[1], origins.shape[1]
    effects = as_lanes(workspace(groups * size).reshape((groups, size, WIDTH)))
    room = workspace(data.room)
    given, totals = as_lanes(points), as_lanes(results)
    for row in range(len(units)):
        for group in range(groups):
            totals[row, group] = lanes(0.0)
            for effect in range(size):
                x = lanes(origins[row, effect])
                for axis in range(axes.shape[2]):
                    x += axes[row, effect, axis] * given[row % len(given), group, axis]
                effects[group, effect] = x
        _score(data, units[row], effects, totals[row], room)


class Earlier(NamedTuple):
    """Points of an earlier integral, for the first rows and replicates, or for none.

    `points` is [row, replicate, group, axis, WIDTH]: v, and last the log of the likelihood over the
    proposal's density. Where a row is `usable`, its v is now `moves[row] + change @ v`.
    """

    points: Floats
    usable: Bools
    moves: Floats
    change: Floats

    @staticmethod
    def none(rows: int, size: int) -> "Earlier":
        points = np.empty((0, 0, 0, 0, WIDTH))
        return Earlier(points, np.zeros(rows, bool), np.zeros((rows, size)), np.eye(size))

    def rows(self, some: slice) -> "Earlier":
        return Earlier(self.points[some], self.usable[some], self.moves[some], self.change)


@inner
def _carry_over(earlier: Earlier, row: int, points: Lanes) -> None:
    """Restate one replicate's `points` [group, axis] under the present prior."""
    size, log_volume = len(earlier.change), 0.0
    for i in range(size):
        log_volume += np.log(abs(earlier.change[i, i]))
    for group in range(len(points)):
        for i in range(size - 1, -1, -1):
            v = lanes(earlier.moves[row, i])
            for j in range(i + 1):
                v += earlier.change[i, j] * points[group, j]
            points[group, i] = v
        points[group, size] += log_volume


@compiled
def importance_sample(
    data: Data,
    units: Ints,
    origins: Floats,
    factors: Floats,
    means: Floats,
    roots: Floats,
    component_of: Ints,
    lattice: Ints,
    quantiles: Floats,
    earlier: Earlier,
    shifts: Ints,
    evidence: Floats,
    moments: Floats,
    kept: Floats,
) -> None:
    """Integrate each row's likelihood at `origins[row] + factors[row] @ v` over v ~ Normal(0, I).

    The proposal is a mixture of normals, `means` and lower-triangular `roots` [row, component].
    Each group of lanes draws from `component_of[group]`, at the `lattice` points moved by
    `shifts[row, replicate]`. Out come each replicate's log `evidence`; the posterior `moments` of
    (v, 1), whose corner is replaced by the effective sample size; and `kept` resampled draws of v.
    `earlier` points take the place of new ones where they are usable, and are replaced elsewhere.
    """
    groups, size = len(component_of), origins.shape[1]
    components, replicates = means.shape[1], shifts.shape[1]
    draw_floats = workspace(replicates * groups * size).reshape((replicates * groups, size, WIDTH))
    weight_floats = workspace(replicates * groups)
    draws, weights = as_lanes(draw_floats), as_lanes(weight_floats)
    effects = as_lanes(workspace(groups * size).reshape((groups, size, WIDTH)))
    stored, normal_floats = as_lanes(earlier.points), workspace(size)
    normals = as_lanes(normal_floats)
    room = workspace(data.room)
    heights, inverses = np.empty(components), np.empty((components, size))
    turn = 2 * len(quantiles) - 1

    for row in range(len(units)):
        for c in range(components):
            heights[c] = 0.0
            for group in range(groups):
                heights[c] += (component_of[group] == c) / groups
            for i in range(size):
                inverses[c, i] = 1.0 / roots[row, c, i, i]
                heights[c] *= inverses[c, i]

        for replicate in range(replicates):
            first = replicate * groups
            storing = row < len(stored) and replicate < stored.shape[1]
            if storing and earlier.usable[row]:
                _carry_over(earlier, row, stored[row, replicate])
                for group in range(groups):
                    weights[first + group] = stored[row, replicate, group, size]
                    for i in range(size):
                        draws[first + group, i] = stored[row, replicate, group, i]
                continue
            for group in range(groups):
                here, c = first + group, component_of[group]
                for i in range(size):
                    for lane in range(WIDTH):
                        # Folding the shifted lattice makes it exact for more functions.
                        place = (lattice[group, i, lane] + shifts[row, replicate, i]) & turn
                        normal_floats[i, lane] = quantiles[np.uint64(min(place, turn - place))]
                for i in range(size):
                    v, x = lanes(means[row, c, i]), lanes(origins[row, i])
                    for j in range(i + 1):
                        v += roots[row, c, i, j] * normals[j]
                    draws[here, i] = v
                    for j in range(i + 1):
                        x += factors[row, i, j] * draws[here, j]
                    effects[group, i] = x
                density = lanes(0.0)
                for c in range(components):
                    distance = lanes(0.0)
                    for i in range(size):
                        z = draws[here, i] - means[row, c, i]
                        for j in range(i):
                            z -= roots[row, c, i, j] * normals[j]
                        z *= inverses[c, i]
                        normals[i] = z
                        distance += z * z
                    density += heights[c] * exp(-0.5 * distance)
                weights[here] = 0.0 - log(density)
            _score(data, units[row], effects, weights[first : first + groups], room)
            for group in range(groups * storing):
                stored[row, replicate, group, size] = weights[first + group]
                for i in range(size):
                    stored[row, replicate, group, i] = draws[first + group, i]

        highest = -np.inf
        for here in range(len(weights)):
            for i in range(size):
                weights[here] -= 0.5 * draws[here, i] * draws[here, i]
            for lane in range(WIDTH):
                if weight_floats[here, lane] > highest:
                    highest = weight_floats[here, lane]
        overall, squares = 0.0, lanes(0.0)
        for replicate in range(replicates):
            mass = lanes(0.0)
            for here in range(replicate * groups, (replicate + 1) * groups):
                # A rule that gives no number at some parameters cannot have made the choices there.
                weight = select(weights[here] > -np.inf, exp(weights[here] - highest), 0.0)
                weights[here] = weight
                mass += weight
                squares += weight * weight
            evidence[row, replicate] = highest + np.log(total(mass) / (groups * WIDTH))
            overall += total(mass)

        for i in range(size):
            for j in range(-1, i + 1):
                mass = lanes(0.0)
                for here in range(len(weights)):
                    mass += (
                        weights[here] * draws[here, i] * (draws[here, j] if j >= 0 else lanes(1.0))
                    )
                moments[row, i, j] = moments[row, j, i] = total(mass) / overall
        moments[row, size, size] = overall * overall / total(squares)

        taken, reached = 0, 0.0
        for here in range(len(weights) if kept.shape[1] else 0):
            for lane in range(WIDTH):
                reached += weight_floats[here, lane] * kept.shape[1] / overall
                while taken < kept.shape[1] and taken + 0.5 < reached:
                    for i in range(size):
                        kept[row, taken, i] = draw_floats[here, i, lane]
                    taken += 1
