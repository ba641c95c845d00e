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

from typing import Any, NamedTuple

import numpy as np
from numba import carray, cfunc, types

from choicegym.agents.compiler.lanes import (
    WIDTH,
    Lanes,
    as_lanes,
    at,
    call,
    compiled,
    lanes,
    log,
    sqrt,
    total,
    workspace,
)
from choicegym.fitting.loops import natural
from choicegym.fitting.priors import LKJ_CONCENTRATION
from choicegym.support.arrays import Floats, Ints


class Arrays(NamedTuple):
    """What the density reads. A team is WIDTH units, and a group one block from each of a team."""

    counts: Ints  # kernel, fields, slots, units, draws written
    team_starts: Ints
    group_starts: Ints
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


def table_of(arrays: Arrays) -> Ints:
    """The address and shape of each array, which is all that a C callback can be given."""
    return np.array([[a.ctypes.data, *a.shape, *[0] * (4 - a.ndim)] for a in arrays], np.int64)


@compiled
def _arrays(table: Any) -> Arrays:
    t = table
    return Arrays(
        carray(at(t[0, 0]), (t[0, 1],), np.int64),
        carray(at(t[1, 0]), (t[1, 1],), np.int64),
        carray(at(t[2, 0]), (t[2, 1],), np.int64),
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
    )


@compiled
def _factor(a: Arrays, x: Floats, factor: Floats, slope: Floats, gradient: Floats) -> float:
    """Fill `factor` from x, and return its log prior. `gradient` gets that of the prior plus
    whatever has the `slope` in the factor.

    A row is an SD, the softplus of one number, times the unit vector along (others..., 1).
    """
    size, place, prior = len(factor), len(a.coefficient_effect), 0.0
    for i in range(size):
        if not a.free[i, i]:
            continue
        first, length, block = place, 1.0, 0
        for j in range(size):
            block += a.free[max(i, j), min(i, j)]
            if j < i and a.free[i, j]:
                length += x[place] ** 2
                place += 1
        scale, width = a.sigma_priors[i, 0], a.sigma_priors[i, 2]
        softplus = max(x[place], 0.0) + np.log1p(np.exp(-abs(x[place])))
        sigma, rise = width * softplus, np.exp(x[place] - softplus)
        ratio, power = (sigma / scale) ** 2, block + 2 * LKJ_CONCENTRATION - 1
        cauchy = a.sigma_priors[i, 1]
        prior += x[place] - softplus - power / 2 * np.log(length)
        prior -= np.log1p(ratio) if cauchy else ratio / 2

        factor[i, i] = sigma / np.sqrt(length)
        along, other = slope[i, i], first
        for j in range(i):
            if a.free[i, j]:
                factor[i, j] = factor[i, i] * x[other]
                along += slope[i, j] * x[other]
                other += 1
        other = first
        for j in range(i):
            if a.free[i, j]:
                inward = (factor[i, i] * along + power) * x[other] / length
                gradient[other] = factor[i, i] * slope[i, j] - inward
                other += 1
        by_prior = sigma / scale**2 * (2 / (1 + ratio) if cauchy else 1.0)
        gradient[place] = (along / np.sqrt(length) - by_prior) * width * rise + 1 - rise
        place += 1
    return prior


@compiled
def _solve(root: Lanes, inverse: Lanes, given: Lanes, row: int, result: Lanes, into: int) -> None:
    """result[into] = root^-1 given[row], where `inverse[0]` holds 1 over the root's diagonal."""
    for i in range(len(root)):
        value = given[row, i]
        for j in range(i):
            value -= root[i, j] * result[into, j]
        result[into, i] = value * inverse[0, i]


@compiled
def _solve_across(
    root: Lanes, inverse: Lanes, given: Lanes, row: int, result: Lanes, into: int
) -> None:
    """The same with the root's transpose."""
    for i in range(len(root) - 1, -1, -1):
        value = given[row, i]
        for j in range(i + 1, len(root)):
            value -= root[j, i] * result[into, j]
        result[into, i] = value * inverse[0, i]


# Rows of a team's working vectors.
INVERSE, MEAN, LEFT, W, Y, V, EFFECTS, SLOPE, A, C, Z = range(11)


@compiled
def log_density(a: Arrays, x: Floats, gradient: Floats, keep: int) -> float:
    """With `keep` of 0 or more, only store x as that draw, on the model's own scale."""
    units, size, count = a.counts[3], len(a.free), len(a.links)
    coefficients, most_groups = len(a.coefficient_effect), 0
    for team in range(len(a.pull)):
        most_groups = max(most_groups, a.team_starts[team + 1] - a.team_starts[team])
    factor, factor_slope = np.zeros((size, size)), np.zeros((size, size))
    density = _factor(a, x, factor, factor_slope, gradient)
    first_z = coefficients + a.free.sum()

    vector_floats = workspace((Z + 1) * size).reshape((Z + 1, size, WIDTH))
    matrices = as_lanes(workspace(4 * size * size).reshape((4, size, size, WIDTH)))
    vectors = as_lanes(vector_floats)
    reached, root, back, factor_slopes = matrices[0], matrices[1], matrices[2], matrices[3]
    values = as_lanes(workspace(most_groups * count))
    slopes = as_lanes(workspace(most_groups * count))
    results = as_lanes(workspace(most_groups * (count + 1)))
    state = workspace(a.counts[1] * a.counts[2])
    between, pull, precision = as_lanes(a.between), as_lanes(a.pull), as_lanes(a.precision)
    loadings, offsets = as_lanes(a.loadings), as_lanes(a.offsets)
    for c in range(coefficients):
        standard = (x[c] - a.coefficient_priors[c, 0]) / a.coefficient_priors[c, 1]
        density -= standard**2 / 2
        gradient[c] = -standard / a.coefficient_priors[c, 1]
    for i in range(size):
        for j in range(size):
            factor_slopes[i, j] = lanes(0.0)
    score = lanes(0.0)

    for team in range(len(pull)):
        present = min(WIDTH, units - team * WIDTH)
        place = first_z + team * WIDTH
        for i in range(size):
            vectors[MEAN, i] = vectors[Z, i] = vectors[SLOPE, i] = lanes(0.0)
            if a.free[i, i]:
                for lane in range(present):
                    vector_floats[Z, i, lane] = x[place + lane]
                place += units
        for c in range(coefficients):
            vectors[MEAN, a.coefficient_effect[c]] += x[c] * between[team, c]
        for i in range(size):
            left = pull[team, i]
            for j in range(size):
                left -= precision[team, i, j] * vectors[MEAN, j]
                reached[i, j] = precision[team, i, j] * factor[j, j]
            vectors[LEFT, i] = left
        for k in range(size):
            for j in range(k):
                if a.free[k, j]:
                    for i in range(size):
                        reached[i, j] += precision[team, i, k] * factor[k, j]

        for i in range(size):
            for j in range(i + 1):
                root[i, j] = (i == j) * 1.0 + factor[i, i] * reached[i, j]
            vectors[W, i] = factor[i, i] * vectors[LEFT, i]
            for k in range(i + 1, size):
                if a.free[k, i]:
                    vectors[W, i] += factor[k, i] * vectors[LEFT, k]
                    for j in range(i + 1):
                        root[i, j] += factor[k, i] * reached[k, j]
            for j in range(i + 1):
                value = root[i, j]
                for k in range(j):
                    value -= root[i, k] * root[j, k]
                if j == i:
                    vectors[INVERSE, i] = 1.0 / sqrt(value)
                root[i, j] = value * vectors[INVERSE, j]
        _solve(root, vectors, vectors, W, vectors, W)
        volume = lanes(1.0)
        for i in range(size):
            vectors[Y, i] = vectors[W, i] + vectors[Z, i]
            volume *= vectors[INVERSE, i]
        _solve_across(root, vectors, vectors, Y, vectors, V)
        score += log(volume)
        for i in range(size):
            value = vectors[MEAN, i]
            for j in range(i + 1):
                value += factor[i, j] * vectors[V, j]
            vectors[EFFECTS, i] = value
            score -= 0.5 * vectors[V, i] * vectors[V, i]
        if keep >= 0:
            for i in range(size):
                for lane in range(present):
                    a.kept_effects[keep, i, team * WIDTH + lane] = vector_floats[EFFECTS, i, lane]
            continue

        first, groups = a.team_starts[team], a.team_starts[team + 1] - a.team_starts[team]
        for group in range(groups):
            for p in range(count):
                value = offsets[first + group, p]
                for i in range(size):
                    if a.uses[p, i]:
                        value += loadings[first + group, p, i] * vectors[EFFECTS, i]
                linked = natural(a.links[p, 0], a.links[p, 1], a.links[p, 2], value)
                values[group * count + p], slopes[group * count + p] = linked
        arguments = (groups, a.group_starts[first:], a.steps, a.counts[2], values, state, results)
        call(a.counts[0], arguments)
        for group in range(groups):
            score += results[group * (count + 1) + count]
            for p in range(count):
                value = results[group * (count + 1) + p] * slopes[group * count + p]
                for i in range(size):
                    if a.uses[p, i]:
                        vectors[SLOPE, i] += loadings[first + group, p, i] * value

        # Back through the change of variables. A is the gradient in z, and C that in L'(pull - ...).
        for j in range(size):
            value = 0.0 - vectors[V, j]
            for i in range(j, size):
                value += factor[i, j] * vectors[SLOPE, i]
            vectors[A, j] = value
        _solve(root, vectors, vectors, A, vectors, A)
        _solve_across(root, vectors, vectors, A, vectors, C)
        place = first_z + team * WIDTH
        for i in range(size):
            if a.free[i, i]:
                for lane in range(present):
                    gradient[place + lane] = vector_floats[A, i, lane]
                place += units

        # The Cholesky step: back = R^-T M R^-1, with M the lower half of y a' + a w' + I, mirrored.
        for i in range(size):
            for j in range(i + 1):
                value = vectors[Y, i] * vectors[A, j] + vectors[A, i] * vectors[W, j]
                back[i, j] = back[j, i] = value + (i == j) * 1.0
        for i in range(size):
            _solve_across(root, vectors, back, i, back, i)
        for i in range(size):
            for j in range(i):
                back[i, j], back[j, i] = back[j, i], back[i, j]
        for i in range(size):
            _solve_across(root, vectors, back, i, back, i)
        for i in range(size):
            for j in range(i + 1):
                if a.free[i, j]:
                    value = vectors[SLOPE, i] * vectors[V, j] + vectors[LEFT, i] * vectors[C, j]
                    for k in range(size):
                        value -= reached[i, k] * back[j, k]
                    factor_slopes[i, j] += value
            for j in range(size):
                vectors[SLOPE, i] -= reached[i, j] * vectors[C, j]
        for c in range(coefficients):
            gradient[c] += total(between[team, c] * vectors[SLOPE, a.coefficient_effect[c]])

    for i in range(size):
        for j in range(size):
            factor_slope[i, j] = total(factor_slopes[i, j])
            if keep >= 0:
                a.kept_factors[keep, i, j] = factor[i, j]
    for c in range(coefficients if keep >= 0 else 0):
        a.kept_coefficients[keep, c] = x[c]
    _factor(a, x, factor, factor_slope, gradient)
    return float(density + total(score))


_FLOATS, _SIZE = types.CPointer(types.float64), types.uint64
_TABLE = (len(Arrays._fields), 5)
RECOVERABLE = 1


@cfunc(types.int64(_SIZE, _FLOATS, _FLOATS, _FLOATS, types.voidptr), cache=True)
def density_callback(size: int, x: Any, gradient: Any, density: Any, table: Any) -> int:
    arrays = _arrays(carray(table, _TABLE, np.int64))
    density[0] = log_density(arrays, carray(x, (size,)), carray(gradient, (size,)), np.int64(-1))
    check = density[0]
    for i in range(size):
        check += gradient[i]
    return 0 if np.isfinite(check) else RECOVERABLE


@cfunc(types.int64(_SIZE, _SIZE, _FLOATS, _FLOATS, types.voidptr), cache=True)
def draw_callback(size: int, outputs: int, x: Any, output: Any, table: Any) -> int:
    """Keeps draws in our own arrays. Warm-up counts up to 0, and the sampler gets the count."""
    arrays = _arrays(carray(table, _TABLE, np.int64))
    draw = arrays.counts[4]
    if 0 <= draw < len(arrays.kept_effects):
        log_density(arrays, carray(x, (size,)), np.empty(len(arrays.position)), draw)
    for i in range(size):
        arrays.position[i] = x[i]
    arrays.counts[4] += 1
    output[0] = draw
    return 0
