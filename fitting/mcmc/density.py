"""The log-posterior of the whole hierarchy and its gradient, as C callbacks for the sampler.

The sampler's vector holds the coefficients of regressions.py, then the free numbers of the factor
(density_prior.py), then z by random effect and participant (density_effects.py). `Arrays` says how
participants are laid out in lanes.
"""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import Any

import numpy as np
from numba import carray, types

from choicegym.agents.compiler.jit import callback, inner, stamped
from choicegym.agents.compiler.lanes import WIDTH, Lanes, as_lanes, call, lanes, total, workspace
from choicegym.fitting.likelihood.loops import natural
from choicegym.fitting.mcmc.density_arrays import Arrays, arrays_of
from choicegym.fitting.mcmc.density_effects import (
    EFFECTS,
    FACTOR_SLOPE,
    GUESSES,
    MATRICES,
    SCORE,
    SHARE,
    SLOPE,
    VECTORS,
    A,
    Z,
    carry_back,
    to_effects,
)
from choicegym.fitting.mcmc.density_mixtures import add_guessing, join_twins
from choicegym.fitting.mcmc.density_prior import fill_factor
from choicegym.support.arrays import Floats


@inner
def _add_likelihood(a: Arrays, batch: int, v: Lanes, room: Floats) -> None:
    first, groups = a.batch_starts[batch], a.batch_starts[batch + 1] - a.batch_starts[batch]
    count, size = a.uses.shape
    loadings, offsets, values = as_lanes(a.loadings), as_lanes(a.offsets), as_lanes(room)
    slopes, results = values[groups * count :], values[2 * groups * count :]
    state = room[groups * (3 * count + 1) :]
    for group in range(groups):
        for p in range(count):
            value = offsets[first + group, p]
            for i in range(size):
                if a.uses[p, i]:
                    value += loadings[first + group, p, i] * v[EFFECTS, i]
            linked = natural(a.links[p, 0], a.links[p, 1], a.links[p, 2], value)
            values[group * count + p], slopes[group * count + p] = linked
    call(a.kernel, (groups, a.groups[first:], a.steps, values, state, results))
    for group in range(groups):
        v[SCORE, 0] += results[group * (count + 1) + count]
        for p in range(count):
            value = results[group * (count + 1) + p] * slopes[group * count + p]
            for i in range(size):
                if a.uses[p, i]:
                    v[SLOPE, i] += loadings[first + group, p, i] * value


@inner
def _keep_effects(a: Arrays, batch: int, twinned: int, floats: Floats, draw: int) -> None:
    for place in range(batch * WIDTH, min((batch + 1) * WIDTH, len(a.lane_units))):
        lane = place % WIDTH
        if lane < twinned:
            lane -= lane % 2
            lane += a.twin_picks[draw, place // 2] > floats[SHARE, 0, lane]
        for i in range(floats.shape[1]):
            a.kept_effects[draw, i, a.lane_units[place]] = floats[EFFECTS, i, lane]


@inner
def log_density(a: Arrays, x: Floats, gradient: Floats, draw: int) -> float:
    """With a `draw` of 0 or more, only store x as that draw, on the model's own scale."""
    size, coefficients, weights = len(a.free), len(a.targets), as_lanes(a.weights)
    first_z, most_groups = coefficients, 0
    for batch in range(len(a.pull)):
        most_groups = max(most_groups, a.batch_starts[batch + 1] - a.batch_starts[batch])
    room = workspace(most_groups * (3 * len(a.links) + 1) + a.kernel_room)
    floats = workspace(VECTORS * size).reshape((VECTORS, size, WIDTH))
    m = as_lanes(workspace(MATRICES * size * size).reshape((MATRICES, size, size, WIDTH)))
    v = as_lanes(floats)
    factor, factor_slope = np.empty((size, size)), np.empty((size, size))
    for i in range(size):
        for j in range(size):
            factor[i, j] = factor_slope[i, j] = 0.0
            m[FACTOR_SLOPE, i, j] = lanes(0.0)
            first_z += a.free[i, j]
    for i in range(len(gradient)):
        gradient[i] = 0.0
    density = fill_factor(a, x, factor, factor_slope, gradient)
    for c in range(coefficients):
        standard = (x[c] - a.coefficient_priors[c, 0]) / a.coefficient_priors[c, 1]
        density -= standard**2 / 2
        gradient[c] = -standard / a.coefficient_priors[c, 1]

    for batch in range(len(a.pull)):
        units = a.lane_units[batch * WIDTH : (batch + 1) * WIDTH]
        twinned = min(WIDTH, 2 * a.twin_picks.shape[1] - batch * WIDTH)
        place = first_z
        for i in range(size):
            v[Z, i] = lanes(0.0)
            for lane in range(len(units) * a.free[i, i]):
                floats[Z, i, lane] = x[np.uint64(place + units[lane])]
            place += a.units * a.free[i, i]
        v[SHARE, 0], v[GUESSES, 0] = lanes(1.0), lanes(0.0)
        to_effects(a, batch, x, factor, m, v)
        if draw < 0 or twinned > 0 or a.guessers:
            _add_likelihood(a, batch, v, room)
        if twinned > 0:
            join_twins(a, batch, twinned, floats)
        if draw >= 0:
            _keep_effects(a, batch, twinned, floats, draw)
        if a.guessers:
            add_guessing(a, batch, v)
        v[GUESSES, 0] *= weights[batch]
        if draw >= 0:
            for lane in range(len(units)):
                a.guessing_totals[units[lane]] += floats[GUESSES, 0, lane]
            continue
        density += total(weights[batch] * v[SCORE, 0])
        carry_back(a, batch, m, v, gradient)
        place = first_z
        for i in range(size):
            v[A, i] -= v[GUESSES, 0] * v[Z, i]
            for lane in range(len(units) * a.free[i, i]):
                gradient[np.uint64(place + units[lane])] += floats[A, i, lane]
            place += a.units * a.free[i, i]

    for i in range(size):
        for j in range(size):
            factor_slope[i, j] = total(m[FACTOR_SLOPE, i, j])
            if draw >= 0:
                a.kept_factors[draw, i, j] = factor[i, j]
    for c in range(coefficients if draw >= 0 else 0):
        a.kept_coefficients[draw, c] = x[c]
    fill_factor(a, x, factor, factor_slope, gradient)
    return float(density)


_FLOATS, _SIZE = types.CPointer(types.float64), types.uint64
RECOVERABLE = 1


@callback(types.int64(_SIZE, _FLOATS, _FLOATS, _FLOATS, types.voidptr))
@stamped
def density_callback(size: int, x: Any, gradient: Any, density: Any, table: Any) -> int:
    arrays = arrays_of(table)
    density[0] = log_density(arrays, carray(x, (size,)), carray(gradient, (size,)), np.int64(-1))
    check = density[0]
    for i in range(size):
        check += gradient[i]
    return 0 if np.isfinite(check) else RECOVERABLE


@callback(types.int64(_SIZE, _SIZE, _FLOATS, _FLOATS, types.voidptr))
@stamped
def draw_callback(size: int, outputs: int, x: Any, output: Any, table: Any) -> int:
    """Keeps draws in our own arrays. Warm-up counts up to 0, and the sampler gets the count."""
    arrays = arrays_of(table)
    draw = arrays.written[0]
    if 0 <= draw < len(arrays.kept_effects):
        log_density(arrays, carray(x, (size,)), np.empty(len(arrays.position)), draw)
    for i in range(size):
        arrays.position[i] = x[i]
    arrays.written[0] += 1
    output[0] = draw
    return 0
