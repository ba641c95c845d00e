"""Lays a problem out for the density, with one participant in each lane."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.fitting.mcmc.twins import Twins
from choicegym.support.arrays import Floats, Ints, runs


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
    """The trials of `units`, in teams of WIDTH, as the gradient's loop reads them.

    The lanes of a team go through their first runs of learning together, then their second, and so
    on, and likewise through the stretches of a run. A group holds one stretch from each lane.
    """
    data, stretches = problem.data, problem.choices.stretches
    seat, place = runs(np.diff(problem.unit_starts)[units])
    mine = problem.unit_starts[units[seat]] + place
    numbers, lane = problem.stretches[mine], seat % WIDTH
    run = np.cumsum(stretches.restarts[numbers]) - 1
    keys = [seat // WIDTH, run - run[place == 0][seat], runs(np.bincount(run))[1]]
    sizes = [int(key.max()) + 1 for key in keys]
    found, group = np.unique(np.ravel_multi_index(keys, sizes), return_inverse=True)
    team, _, place_in_run = np.unravel_index(found, sizes)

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
        "team_starts": np.searchsorted(team, np.arange(sizes[0] + 1)),
        "loadings": _in_lanes(data.loadings[problem.rows[mine]], group, lane, len(found)),
        "offsets": _in_lanes(data.offsets[problem.rows[mine]], group, lane, len(found)),
        "steps": _in_lanes(steps, at, lane[stretch], group_starts[-1], padding),
    }


def pack(
    problem: Problem, sites: Sites, twins: Twins, priors: Mapping[str, FullPrior], widths: Floats
) -> Arrays:
    """The arrays that all chains share. `widths` is where each SD's softplus turns linear."""
    data, pairs = problem.data, len(twins.units)
    units = np.concatenate([twins.units.repeat(2), np.setdiff1d(problem.units, twins.units)])
    seats, teams = np.arange(len(units)), -(-len(units) // WIDTH)
    sites, divides = sites[units], np.zeros((len(units), problem.size + 1))
    for side, (mode, sign) in enumerate([(twins.best, -1), (twins.other, 1)]):
        mine = slice(side, 2 * pairs, 2)
        sites.pull[mine], sites.precision[mine] = mode.pull, mode.precision
        divides[mine] = sign * twins.divide

    def by_seat(values: Floats) -> Floats:
        return _in_lanes(values, seats // WIDTH, seats % WIDTH, teams)

    groups, aligned = _aligned(problem, units)
    longest_run = int(np.diff(groups[groups[:, 1] == 1, 0]).max())
    kernel, room = problem.kernels.gradient(problem.choices.layout, longest_run)

    effect_priors = [priors[effect.parameters[0].name] for effect in problem.effects]
    coefficient_priors = [
        effect_priors[effect].mu if intercept else (0.0, effect_priors[effect].effect * unit)
        for effect, intercept, unit in zip(
            problem.coefficient_effect, problem.is_intercept, problem.coefficient_units, strict=True
        )
    ]
    sigma_priors = [
        (prior.sigma * unit, prior.sigma_family == "half-cauchy", width)
        for prior, unit, width in zip(effect_priors, problem.effect_units, widths, strict=True)
    ]
    return Arrays(
        counts=np.array([kernel, room, len(problem.units), 0], np.int64),
        groups=groups,
        **aligned,
        coefficient_effect=problem.coefficient_effect.astype(np.int64),
        free=problem.free_entries.astype(np.int64),
        uses=np.array(data.loadings.any(axis=0), np.int64),
        links=data.links,
        coefficient_priors=np.array(coefficient_priors, float),
        sigma_priors=np.array(sigma_priors, float),
        between=by_seat(problem.between[units]),
        pull=by_seat(sites.pull),
        precision=by_seat(sites.precision),
        position=np.empty(0),
        kept_coefficients=np.empty((0, 0)),
        kept_factors=np.empty((0, 0, 0)),
        kept_effects=np.empty((0, 0, 0), np.float32),
        seat_units=units.astype(np.int64),
        divides=by_seat(divides),
        twin_picks=np.empty((0, pairs)),
    )
