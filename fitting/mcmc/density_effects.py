"""The change of variables from the sampler's z to a participant's effects, and its gradient.

The effects are e = mean + L v, where v is standard normal and L is the population's Cholesky
factor, with each row widened by the participant's groups and traits. Sampling v is slow where the
data are strong, and sampling e where they are weak. So EM first gives each participant a *site*:
a normal stand-in for their log-likelihood, `pull @ e - e @ precision @ e / 2`. If the site were
the likelihood, v would be normal with

    precision  R R' = I + L' precision L,    mean  R^-T w,    w = R^-1 L' (pull - precision @ mean).

The sampler moves z, where y = w + z and v = R^-T y. With a perfect site z is standard normal
whatever the population, and with any site the change of variables is exact:

    log density of z = log-likelihood(e) - v'v / 2 - log det R.

R is upper triangular, which makes the map from z to e, L R^-T, lower triangular like L. Each z then
stays with its own effect as the correlations change. With a lower R they turn into each other, and
skewed posteriors hold the correlations still.

For the gradient, let g be the log-likelihood's slope in e. The slope in z is a = R^-1 (L' g - v).
With c = R^-T a, that in the mean is g - precision L c. L acts in three places: on v, through w and
through R. So its slope is the sum of

    g v',    (pull - precision @ mean) c',    -precision L B,

where B = R^-T M R^-1, and M is the upper half of y a' + a w' + I, mirrored (the derivative of a
Cholesky factor; Murray 2016).
"""

# mypy: disable-error-code="untyped-decorator, misc"

from choicegym.agents.compiler.jit import inner
from choicegym.agents.compiler.lanes import Lanes, as_lanes, exp, lanes, log, sqrt, total
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.fitting.mcmc.regressions import GUESSING, MEAN, WIDENING
from choicegym.support.arrays import Floats

# A batch's vectors `v`. The three regressions come first, and from SLOPE on the slopes in them.
SLOPE = 3
# RATIO widens L's rows, INVERSE is 1 over R's diagonal, and LEFT is pull - precision @ mean.
RATIO, INVERSE, LEFT, W, Y, Z, V, EFFECTS, A, C = range(6, 16)
# These have one entry: the lane's log density, its share of the participant's whole density, and
# the probability that the participant guesses.
SCORE, SHARE, GUESSES, VECTORS = range(16, 20)
# Its matrices `m`: L, precision @ L, R, B, and the slope in the shared factor over all batches.
FACTOR, REACHED, ROOT, BACK, FACTOR_SLOPE, MATRICES = range(6)


@inner
def _solve(m: Lanes, v: Lanes, given: int, into: int) -> None:
    """v[into] = R^-1 v[given]"""
    for i in range(v.shape[1] - 1, -1, -1):
        value = v[given, i]
        for j in range(i + 1, v.shape[1]):
            value -= m[ROOT, i, j] * v[into, j]
        v[into, i] = value * v[INVERSE, i]


@inner
def _solve_across(m: Lanes, v: Lanes, rows: Lanes, given: int, into: int) -> None:
    """rows[into] = R^-T rows[given]"""
    for i in range(v.shape[1]):
        value = rows[given, i]
        for j in range(i):
            value -= m[ROOT, j, i] * rows[into, j]
        rows[into, i] = value * v[INVERSE, i]


@inner
def to_effects(a: Arrays, batch: int, x: Floats, shared: Floats, m: Lanes, v: Lanes) -> None:
    """From z to the effects. The score starts as their prior and the change of volume."""
    size, terms, factor = len(shared), as_lanes(a.terms), m[FACTOR]
    pull, precision = as_lanes(a.pull), as_lanes(a.precision)
    for i in range(size):
        v[MEAN, i] = v[WIDENING, i] = v[GUESSING, i] = v[SLOPE, i] = lanes(0.0)
    for c in range(len(a.targets)):
        v[a.targets[c, 0], a.targets[c, 1]] += x[c] * terms[batch, c]
    for i in range(size):
        v[RATIO, i] = exp(v[WIDENING, i])
        for j in range(i + 1):
            factor[i, j] = v[RATIO, i] * shared[i, j]
    for i in range(size):
        left = pull[batch, i]
        for j in range(size):
            left -= precision[batch, i, j] * v[MEAN, j]
            m[REACHED, i, j] = precision[batch, i, j] * factor[j, j]
        v[LEFT, i] = left
    for k in range(size):
        for j in range(k):
            if a.free[k, j]:
                for i in range(size):
                    m[REACHED, i, j] += precision[batch, i, k] * factor[k, j]

    volume = lanes(1.0)
    for i in range(size - 1, -1, -1):
        for j in range(i + 1):
            m[ROOT, j, i] = (i == j) * 1.0 + factor[i, i] * m[REACHED, i, j]
        v[W, i] = factor[i, i] * v[LEFT, i]
        for k in range(i + 1, size):
            if a.free[k, i]:
                v[W, i] += factor[k, i] * v[LEFT, k]
                for j in range(i + 1):
                    m[ROOT, j, i] += factor[k, i] * m[REACHED, k, j]
        for j in range(i, -1, -1):
            value = m[ROOT, j, i]
            for k in range(i + 1, size):
                value -= m[ROOT, i, k] * m[ROOT, j, k]
            if j == i:
                v[INVERSE, i] = 1.0 / sqrt(value)
                volume *= v[INVERSE, i]
            m[ROOT, j, i] = value * v[INVERSE, i]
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
def carry_back(a: Arrays, batch: int, m: Lanes, v: Lanes, gradient: Floats) -> None:
    """Carry the gradient back through `to_effects`, to z, the factor and the coefficients."""
    size, terms, share = len(a.free), as_lanes(a.terms), v[SHARE, 0]
    factor, back = m[FACTOR], m[BACK]
    for j in range(size):
        value = 0.0 - v[V, j]
        for i in range(j, size):
            value += factor[i, j] * v[SLOPE, i]
        v[A, j] = share * value
    _solve(m, v, A, A)
    _solve_across(m, v, v, A, C)

    for i in range(size):
        for j in range(i, size):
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
        v[SLOPE + WIDENING, i] = lanes(0.0)
        for j in range(i + 1):
            if a.free[i, j]:
                value = v[SLOPE, i] * v[V, j] + v[LEFT, i] * v[C, j]
                for k in range(size):
                    value -= m[REACHED, i, k] * back[j, k]
                m[FACTOR_SLOPE, i, j] += v[RATIO, i] * value
                v[SLOPE + WIDENING, i] += factor[i, j] * value
        for j in range(size):
            v[SLOPE, i] -= m[REACHED, i, j] * v[C, j]
    for c in range(len(a.targets)):
        gradient[c] += total(terms[batch, c] * v[SLOPE + a.targets[c, 0], a.targets[c, 1]])
