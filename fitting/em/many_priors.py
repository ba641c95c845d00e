"""Each participant's evidence under many populations, such as the draws of a posterior.

One pool of points, from a prior that spans them all, is weighed again for each population. That
scores no trial. A population that the pool serves badly, as one with an SD near 0, gets points of
its own.
"""

# mypy: disable-error-code="untyped-decorator, misc"

import numpy as np

from choicegym.agents.compiler.jit import compiled
from choicegym.agents.compiler.lanes import WIDTH, as_lanes, exp, lanes, total, workspace
from choicegym.fitting.em.importance import (
    POINTS,
    SECONDS_TO_REUSE,
    Sample,
    integrate,
    random_shifts,
)
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood.problem import Likelihood
from choicegym.support.arrays import Floats, Ints
from choicegym.support.threads import in_pieces

# In multiples of a population's own points: the pool's size, and the least that it must be worth.
POOLED, LEAST_WORTH = 32, 4
MOST_POOLED = 8192
WIDENING = 1.15


def log_evidences(
    likelihood: Likelihood,
    units: Ints,
    origins: Floats,
    factors: Floats,
    sites: tuple[Sites, Sites],
    points: int,
    rng: np.random.Generator,
) -> Floats:
    """[row, population], for priors with these `origins` and lower-triangular `factors`."""
    found, size = np.full(origins.shape[:2], np.nan), likelihood.size
    # An effect without an SD has no density to weigh by.
    if factors.diagonal(axis1=2, axis2=3).all():
        count = min(POOLED * points, MOST_POOLED)
        pooled, worth = _from_a_pool(likelihood, units, origins, factors, sites, count, rng)
        found = np.where(worth > LEAST_WORTH * points, pooled, np.nan)
    if len((own := np.nonzero(np.isnan(found)))[0]):
        shifts = random_shifts(rng, len(own[0]), 1, size)
        found[own] = integrate(
            likelihood, units[own[0]], origins[own], factors[own], sites, shifts, points=points
        ).log_evidence
    return found


def _from_a_pool(
    likelihood: Likelihood,
    units: Ints,
    origins: Floats,
    factors: Floats,
    sites: tuple[Sites, Sites],
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The log evidences, and the effective number of points behind each."""
    (rows, populations, size), centres = origins.shape, origins.mean(axis=1)
    apart = origins - centres[:, None]
    scatter = (factors @ factors.swapaxes(2, 3)).sum(axis=1) + apart.swapaxes(1, 2) @ apart
    spans = WIDENING * np.linalg.cholesky(scatter / populations)
    sample = Sample(rows, count // POINTS, size, rng)
    shifts = sample.shifts(sample.replicates)
    heights = integrate(
        likelihood, units, centres, spans, sites, shifts, sample=sample
    ).log_evidence
    pool = sample.points.reshape(rows, -1, size + 1, WIDTH)
    pool[:, :, :size] = spans[:, None] @ pool[:, :, :size]
    pool[:, :, size] = np.fmax(pool[:, :, size] - heights[:, None, None], -np.inf)

    owners, sums = np.arange(rows).repeat(populations), np.empty((rows * populations, 2))
    priors = (owners, apart.reshape(-1, size), factors.reshape(-1, size, size), sums)
    in_pieces(
        lambda piece: _weigh(pool, *(np.ascontiguousarray(array[piece]) for array in priors)),
        len(sums),
        len(sums) * count * SECONDS_TO_REUSE / 10,
    )
    mass, squares = sums.T.reshape(2, rows, populations)
    narrowing = spans.diagonal(axis1=1, axis2=2)[:, None] / factors.diagonal(axis1=2, axis2=3)
    with np.errstate(all="ignore"):
        found = heights[:, None] + np.log(mass / count) + np.log(abs(narrowing)).sum(axis=2)
        # Where every weight underflows, they only look equal.
        return found, np.where(mass > 1e-100, mass**2 / squares, 0)


@compiled
def _weigh(pool: Floats, owners: Ints, origins: Floats, factors: Floats, sums: Floats) -> None:
    """The sum of the weights and of their squares under each prior, but for its normaliser."""
    points, size = as_lanes(pool), origins.shape[1]
    standard, inverses = as_lanes(workspace(size)), np.empty(size)
    for prior in range(len(owners)):
        owner, mass, squares = np.uint64(owners[prior]), lanes(0.0), lanes(0.0)
        for i in range(size):
            inverses[i] = 1.0 / factors[prior, i, i]
        for group in range(points.shape[1]):
            length = lanes(0.0)
            for i in range(size):
                z = points[owner, group, i] - origins[prior, i]
                for j in range(i):
                    if factors[prior, i, j] != 0.0:
                        z -= factors[prior, i, j] * standard[j]
                z *= inverses[i]
                standard[i] = z
                length += z * z
            weight = exp(points[owner, group, size] - 0.5 * length)
            mass += weight
            squares += weight * weight
        sums[prior, 0], sums[prior, 1] = total(mass), total(squares)
