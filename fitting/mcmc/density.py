"""The log-posterior of the whole hierarchy and its gradient, as C callbacks for the sampler.

A participant's effects are `mean + L v`, with L the population's Cholesky factor and v standard
normal. The sampler moves z, where

    v = R^-T (R^-1 L' (pull - precision @ mean) + z),   R R' = I + L' precision L

and `pull` and `precision` are the participant's site. If the site were the likelihood, z would be
standard normal and independent of the population, for strong and weak data alike. The change of
variables is exact whatever the site. Lanes are participants.

The sampler's vector is: coefficients; the factor's free entries; z by random effect and unit.
"""

# mypy: disable-error-code="untyped-decorator, misc"

from typing import Any

import numpy as np
from numba import carray, types

from choicegym.agents.compiler.jit import callback, inner, stamped
from choicegym.agents.compiler.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    call,
    decay,
    exp,
    lanes,
    log,
    select,
    sqrt,
    total,
    workspace,
)
from choicegym.fitting.likelihood.loops import natural
from choicegym.fitting.mcmc.density_arrays import Arrays, arrays_of
from choicegym.fitting.mcmc.density_prior import fill_factor
from choicegym.support.arrays import Floats

# A team's vectors. INVERSE is 1 over R's diagonal, LEFT is pull - precision @ mean, W is
# R^-1 L' LEFT, and Y is W + z. SLOPE, A and C are the gradient in the effects, in z and in L' LEFT.
# SCORE and SHARE have one entry: each seat's log density, and its share beside its twin.
INVERSE, MEAN, LEFT, W, Y, Z, V, EFFECTS, SLOPE, A, C, SCORE, SHARE = range(13)
# Its matrices. REACHED is precision @ L, and FACTOR_SLOPE the gradient in L, over all teams.
REACHED, ROOT, BACK, FACTOR_SLOPE = range(4)


@inner
def _solve(m: Lanes, v: Lanes, given: int, into: int) -> None:
    """v[into] = R^-1 v[given]"""
    for i in range(v.shape[1]):
        value = v[given, i]
        for j in range(i):
            value -= m[ROOT, i, j] * v[into, j]
        v[into, i] = value * v[INVERSE, i]


@inner
def _solve_across(m: Lanes, v: Lanes, rows: Lanes, given: int, into: int) -> None:
    """rows[into] = R^-T rows[given]"""
    for i in range(v.shape[1] - 1, -1, -1):
        value = rows[given, i]
        for j in range(i + 1, v.shape[1]):
            value -= m[ROOT, j, i] * rows[into, j]
        rows[into, i] = value * v[INVERSE, i]


@inner
def _to_effects(a: Arrays, team: int, x: Floats, factor: Floats, m: Lanes, v: Lanes) -> None:
    """From z to the effects. The score starts as their prior and the change of volume."""
    size, between = len(factor), as_lanes(a.between)
    pull, precision = as_lanes(a.pull), as_lanes(a.precision)
    for i in range(size):
        v[MEAN, i] = v[SLOPE, i] = lanes(0.0)
    for c in range(len(a.coefficient_effect)):
        v[MEAN, a.coefficient_effect[c]] += x[c] * between[team, c]
    for i in range(size):
        left = pull[team, i]
        for j in range(size):
            left -= precision[team, i, j] * v[MEAN, j]
            m[REACHED, i, j] = precision[team, i, j] * factor[j, j]
        v[LEFT, i] = left
    for k in range(size):
        for j in range(k):
            if a.free[k, j]:
                for i in range(size):
                    m[REACHED, i, j] += precision[team, i, k] * factor[k, j]

    volume = lanes(1.0)
    for i in range(size):
        for j in range(i + 1):
            m[ROOT, i, j] = (i == j) * 1.0 + factor[i, i] * m[REACHED, i, j]
        v[W, i] = factor[i, i] * v[LEFT, i]
        for k in range(i + 1, size):
            if a.free[k, i]:
                v[W, i] += factor[k, i] * v[LEFT, k]
                for j in range(i + 1):
                    m[ROOT, i, j] += factor[k, i] * m[REACHED, k, j]
        for j in range(i + 1):
            value = m[ROOT, i, j]
            for k in range(j):
                value -= m[ROOT, i, k] * m[ROOT, j, k]
            if j == i:
                v[INVERSE, i] = 1.0 / sqrt(value)
                volume *= v[INVERSE, i]
            m[ROOT, i, j] = value * v[INVERSE, j]
    _solve(m, v, W, W)
    for i in range(size):
        v[Y, i] = v[W, i] + v[Z, i]
    _solve_across(m, v, v, Y, V)
    v[SCORE, 0] = log(volume)
    for i in range(size):
        value = v[MEAN, i]
        for j in range(i + 1):
            value += factor[i, j] * v[V, j]
        v[EFFECTS, i] = value
        v[SCORE, 0] -= 0.5 * v[V, i] * v[V, i]


@inner
def _add_likelihood(a: Arrays, team: int, v: Lanes, room: Floats) -> None:
    first, groups = a.team_starts[team], a.team_starts[team + 1] - a.team_starts[team]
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
    call(a.counts[0], (groups, a.groups[first:], a.steps, values, state, results))
    for group in range(groups):
        v[SCORE, 0] += results[group * (count + 1) + count]
        for p in range(count):
            value = results[group * (count + 1) + p] * slopes[group * count + p]
            for i in range(size):
                if a.uses[p, i]:
                    v[SLOPE, i] += loadings[first + group, p, i] * value


@inner
def _join_twins(a: Arrays, team: int, twinned: int, floats: Floats) -> None:
    """Add up the densities of the twins in the first `twinned` seats; see twins.py."""
    v, divides, size = as_lanes(floats), as_lanes(a.divides), floats.shape[1]
    log_odds = divides[team, size]
    for i in range(size):
        log_odds += divides[team, i] * v[EFFECTS, i]
    # Other seats have log-odds of 0, and so lose a constant.
    v[SCORE, 0] += select(log_odds > 0.0, 0.0, log_odds) - log(1.0 + decay(log_odds))
    for i in range(size):
        v[SLOPE, i] += divides[team, i] / (1.0 + exp(log_odds))
    for lane in range(twinned):
        if lane % 2 == 0:
            both = np.logaddexp(floats[SCORE, 0, lane], floats[SCORE, 0, lane + 1])
        floats[SHARE, 0, lane] = np.exp(floats[SCORE, 0, lane] - both)
        floats[SCORE, 0, lane] = both / 2


@inner
def _back(a: Arrays, team: int, factor: Floats, m: Lanes, v: Lanes, gradient: Floats) -> None:
    """Carry the gradient back through `_to_effects`, to z, the factor and the coefficients."""
    size, between, back, share = len(factor), as_lanes(a.between), m[BACK], v[SHARE, 0]
    for j in range(size):
        value = 0.0 - v[V, j]
        for i in range(j, size):
            value += factor[i, j] * v[SLOPE, i]
        v[A, j] = share * value
    _solve(m, v, A, A)
    _solve_across(m, v, v, A, C)

    # Through the Cholesky step: R^-T M R^-1, with M the lower half of y a' + a w' + I, mirrored.
    for i in range(size):
        for j in range(i + 1):
            back[i, j] = back[j, i] = v[Y, i] * v[A, j] + v[A, i] * v[W, j]
        back[i, i] += share
    for i in range(size):
        _solve_across(m, v, back, i, i)
    for i in range(size):
        for j in range(i):
            back[i, j], back[j, i] = back[j, i], back[i, j]
    for i in range(size):
        _solve_across(m, v, back, i, i)

    for i in range(size):
        v[SLOPE, i] *= share
        for j in range(i + 1):
            if a.free[i, j]:
                value = v[SLOPE, i] * v[V, j] + v[LEFT, i] * v[C, j]
                for k in range(size):
                    value -= m[REACHED, i, k] * back[j, k]
                m[FACTOR_SLOPE, i, j] += value
        for j in range(size):
            v[SLOPE, i] -= m[REACHED, i, j] * v[C, j]
    for c in range(len(a.coefficient_effect)):
        gradient[c] += total(between[team, c] * v[SLOPE, a.coefficient_effect[c]])


@inner
def _keep_effects(a: Arrays, team: int, twinned: int, floats: Floats, draw: int) -> None:
    for seat in range(team * WIDTH, min((team + 1) * WIDTH, len(a.seat_units))):
        lane = seat % WIDTH
        if lane < twinned:
            lane -= lane % 2
            lane += a.twin_picks[draw, seat // 2] > floats[SHARE, 0, lane]
        for i in range(floats.shape[1]):
            a.kept_effects[draw, i, a.seat_units[seat]] = floats[EFFECTS, i, lane]


@inner
def log_density(a: Arrays, x: Floats, gradient: Floats, draw: int) -> float:
    """With a `draw` of 0 or more, only store x as that draw, on the model's own scale."""
    units, size, coefficients = a.counts[2], len(a.free), len(a.coefficient_effect)
    first_z, most_groups = coefficients, 0
    for team in range(len(a.pull)):
        most_groups = max(most_groups, a.team_starts[team + 1] - a.team_starts[team])
    room = workspace(most_groups * (3 * len(a.links) + 1) + a.counts[1])
    floats = workspace((SHARE + 1) * size).reshape((SHARE + 1, size, WIDTH))
    m, v = as_lanes(workspace(4 * size * size).reshape((4, size, size, WIDTH))), as_lanes(floats)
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

    for team in range(len(a.pull)):
        seated = a.seat_units[team * WIDTH : (team + 1) * WIDTH]
        twinned = min(WIDTH, 2 * a.twin_picks.shape[1] - team * WIDTH)
        place = first_z
        for i in range(size):
            v[Z, i] = lanes(0.0)
            for lane in range(len(seated) * a.free[i, i]):
                floats[Z, i, lane] = x[np.uint64(place + seated[lane])]
            place += units * a.free[i, i]
        v[SHARE, 0] = lanes(1.0)
        _to_effects(a, team, x, factor, m, v)
        if draw < 0 or twinned > 0:
            _add_likelihood(a, team, v, room)
        if twinned > 0:
            _join_twins(a, team, twinned, floats)
        if draw >= 0:
            _keep_effects(a, team, twinned, floats, draw)
            continue
        density += total(v[SCORE, 0])
        _back(a, team, factor, m, v, gradient)
        place = first_z
        for i in range(size):
            for lane in range(len(seated) * a.free[i, i]):
                gradient[np.uint64(place + seated[lane])] += floats[A, i, lane]
            place += units * a.free[i, i]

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
_TABLE = (len(Arrays._fields), 5)
RECOVERABLE = 1


@callback(types.int64(_SIZE, _FLOATS, _FLOATS, _FLOATS, types.voidptr))
@stamped
def density_callback(size: int, x: Any, gradient: Any, density: Any, table: Any) -> int:
    arrays = arrays_of(carray(table, _TABLE, np.int64))
    density[0] = log_density(arrays, carray(x, (size,)), carray(gradient, (size,)), np.int64(-1))
    check = density[0]
    for i in range(size):
        check += gradient[i]
    return 0 if np.isfinite(check) else RECOVERABLE


@callback(types.int64(_SIZE, _SIZE, _FLOATS, _FLOATS, types.voidptr))
@stamped
def draw_callback(size: int, outputs: int, x: Any, output: Any, table: Any) -> int:
    """Keeps draws in our own arrays. Warm-up counts up to 0, and the sampler gets the count."""
    arrays = arrays_of(carray(table, _TABLE, np.int64))
    draw = arrays.counts[3]
    if 0 <= draw < len(arrays.kept_effects):
        log_density(arrays, carray(x, (size,)), np.empty(len(arrays.position)), draw)
    for i in range(size):
        arrays.position[i] = x[i]
    arrays.counts[3] += 1
    output[0] = draw
    return 0
