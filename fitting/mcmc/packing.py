"""Lays a problem out for the density, with one participant in each lane."""

from collections.abc import Mapping

import numpy as np

from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.fitting.design.priors import FullPrior
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.mcmc.density_arrays import Arrays
from choicegym.fitting.mcmc.twins import Twins
from choicegym.support.arrays import Floats, Ints


def _in_lanes(values: Floats, rows: Ints, lanes: Ints, count: int, fill: float = 0.0) -> Floats:
    """[count, ..., lane], holding values[i] at rows[i] and lanes[i]."""
    shape = (count, *values.shape[1:], WIDTH)
    packed: Floats = workspace(int(np.prod(shape[:-1]))).reshape(shape)
    packed[:] = fill
    np.moveaxis(packed, -1, 1)[rows, lanes] = values
    return packed


def _runs(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs of these lengths laid end to end: each item's run, and its place in it."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (lengths.cumsum() - lengths)[run]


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

    block_counts = np.diff(data.unit_starts)[units]
    team_starts = np.append(0, np.maximum.reduceat(block_counts, seats[::WIDTH]).cumsum())
    seat, place = _runs(block_counts)
    blocks = data.unit_starts[units[seat]] + place
    group, lane, groups = team_starts[seat // WIDTH] + place, seat % WIDTH, int(team_starts[-1])

    lengths = np.diff(data.block_spans[blocks])[:, 0]
    group_starts = np.zeros(groups + 1, np.int64)
    np.maximum.at(group_starts, group + 1, lengths)
    group_starts = group_starts.cumsum()
    block, step = _runs(lengths)
    trial = data.block_spans[blocks[block], 0] + step
    steps = np.column_stack([data.chosen[trial], data.other[trial], data.outcome[trial]])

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
        counts=np.array(
            [*problem.kernels.gradient(data.slots), data.slots, len(problem.units), 0], np.int64
        ),
        team_starts=team_starts.astype(np.int64),
        group_starts=group_starts,
        coefficient_effect=problem.coefficient_effect.astype(np.int64),
        free=problem.free_entries.astype(np.int64),
        uses=np.array(data.loadings.any(axis=0), np.int64),
        links=data.links,
        coefficient_priors=np.array(coefficient_priors, float),
        sigma_priors=np.array(sigma_priors, float),
        between=by_seat(problem.between[units]),
        pull=by_seat(sites.pull),
        precision=by_seat(sites.precision),
        loadings=_in_lanes(data.loadings[blocks], group, lane, groups),
        offsets=_in_lanes(data.offsets[blocks], group, lane, groups),
        # NaN compares false with everything, so the kernel neither scores nor learns in padding.
        steps=_in_lanes(
            steps, group_starts[group[block]] + step, lane[block], group_starts[-1], np.nan
        ),
        position=np.empty(0),
        kept_coefficients=np.empty((0, 0)),
        kept_factors=np.empty((0, 0, 0)),
        kept_effects=np.empty((0, 0, 0), np.float32),
        seat_units=units.astype(np.int64),
        divides=by_seat(divides),
        twin_picks=np.empty((0, pairs)),
    )
