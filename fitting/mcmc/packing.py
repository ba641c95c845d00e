"""Lays a problem out for the density, with one participant in each lane."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.guessers import Mixture
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.fitting.mcmc.regressions import GUESSING, Regressions
from choicegym.fitting.mcmc.twins import Twins
from choicegym.support.arrays import Floats, Ints, runs

# The log-odds that a participant without a twin is in their one mode.
CERTAIN = 40.0


def _in_lanes(
    values: Floats, rows: Ints, lanes: Ints, count: int, fill: Floats | float = 0.0
) -> Floats:
    """[count, ..., lane], holding values[i] at rows[i] and lanes[i]."""
    shape = (count, *values.shape[1:], WIDTH)
    packed: Floats = workspace(int(np.prod(shape[:-1]))).reshape(shape)
    packed[:] = fill
    np.moveaxis(packed, -1, 1)[rows, lanes] = values
    return packed


def _aligned(problem: Problem, units: Ints) -> tuple[Ints, dict[str, Any]]:
    """The trials of `units`, in batches of WIDTH, as the gradient's loop reads them.

    The lanes of a batch go through their first runs of learning together, then their second, and so
    on, and likewise through the stretches of a run. A group holds one stretch from each lane.
    """
    data, stretches = problem.data, problem.choices.stretches
    holder, place = runs(np.diff(problem.unit_starts)[units])
    mine = problem.unit_starts[units[holder]] + place
    numbers, lane = problem.stretches[mine], holder % WIDTH
    run = np.cumsum(stretches.restarts[numbers]) - 1
    keys = [holder // WIDTH, run - run[place == 0][holder], runs(np.bincount(run))[1]]
    sizes = [int(key.max()) + 1 for key in keys]
    found, group = np.unique(np.ravel_multi_index(keys, sizes), return_inverse=True)
    batch, _, place_in_run = np.unravel_index(found, sizes)

    group_starts = np.zeros(len(found) + 1, np.int64)
    np.maximum.at(group_starts, group + 1, stretches.lengths[numbers])
    group_starts = group_starts.cumsum()
    stretch, step = runs(stretches.lengths[numbers])
    trial = stretches.starts[numbers][stretch] + step
    seats, given = problem.choices.seated_near_slots()
    # Padding has no options and no outcome, so the kernel neither scores nor learns in it.
    padding = np.zeros((seats.shape[1] + given.shape[1], 1))
    padding[: seats.shape[1] - 1], padding[seats.shape[1]] = -1, np.nan
    steps, at = np.hstack([seats[trial], given[trial]]), group_starts[group[stretch]] + step
    return np.column_stack([group_starts, np.append(place_in_run == 0, True)]), {
        "batch_starts": np.searchsorted(batch, np.arange(sizes[0] + 1)),
        "loadings": _in_lanes(data.loadings[problem.rows[mine]], group, lane, len(found)),
        "offsets": _in_lanes(data.offsets[problem.rows[mine]], group, lane, len(found)),
        "steps": _in_lanes(steps, at, lane[stretch], group_starts[-1], padding),
    }


def pack(
    problem: Problem,
    regressions: Regressions,
    sites: Sites,
    twins: Twins,
    priors: Mapping[str, FullPrior],
    widths: Floats,
) -> Arrays:
    """The arrays that all chains share. `widths` is where each SD's softplus turns linear."""
    data, pairs = problem.data, len(twins.units)
    single = np.setdiff1d(problem.units, twins.units)
    # A batch takes as long as its longest participant, so those of like length go together.
    single = single[np.argsort(-problem.scored[single], kind="stable")]
    units = np.concatenate([twins.units.repeat(2), single])
    places, batches = np.arange(len(units)), -(-len(units) // WIDTH)
    sites, divides = sites[units], np.zeros((len(units), problem.size + 1))
    divides[:, -1] = CERTAIN
    for side, (mode, sign) in enumerate([(twins.best, -1), (twins.other, 1)]):
        mine = slice(side, 2 * pairs, 2)
        sites.pull[mine], sites.precision[mine] = mode.pull, mode.precision
        divides[mine] = sign * twins.divide

    def by_lane(values: Floats) -> Floats:
        return _in_lanes(values, places // WIDTH, places % WIDTH, batches)

    groups, aligned = _aligned(problem, units)
    longest_run = int(np.diff(groups[groups[:, 1] == 1, 0]).max())
    kernel, room = problem.kernels.gradient(problem.choices.layout, longest_run)
    effect_priors = [priors[effect.parameters[0].name] for effect in problem.effects]
    sigma_priors = [
        (prior.sigma * unit, prior.sigma_family == "half-cauchy", width)
        for prior, unit, width in zip(effect_priors, problem.effect_units, widths, strict=True)
    ]
    return Arrays(
        kernel=kernel,
        kernel_room=room,
        units=len(problem.units),
        lane_units=units.astype(np.int64),
        groups=groups,
        **aligned,
        uses=np.array(data.loadings.any(axis=0), np.int64),
        links=data.links,
        terms=by_lane(regressions.terms[units]),
        targets=np.column_stack([regressions.kinds, regressions.effects]).astype(np.int64),
        coefficient_priors=regressions.priors,
        free=problem.free_entries.astype(np.int64),
        sigma_priors=np.array(sigma_priors, float),
        pull=by_lane(sites.pull),
        precision=by_lane(sites.precision),
        divides=by_lane(divides),
        weights=by_lane(np.where(places < 2 * pairs, 0.5, 1.0)),
        chance=by_lane(Mixture.of(problem).chance[units]),
        guessers=int(GUESSING in regressions.kinds),
        written=np.zeros(1, np.int64),
        position=np.empty(0),
        twin_picks=np.empty((0, pairs)),
        kept_coefficients=np.empty((0, 0)),
        kept_factors=np.empty((0, 0, 0)),
        kept_effects=np.empty((0, 0, 0), np.float32),
        guessing_totals=np.empty(0),
    )
