"""Lays a problem out for the density, with one participant in each lane."""

from collections.abc import Mapping

import numpy as np

from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.fitting.density import Arrays
from choicegym.fitting.priors import FullPrior
from choicegym.fitting.problem import Problem
from choicegym.fitting.sites import Sites
from choicegym.support.arrays import Floats, Ints


def _in_lanes(values: Floats, rows: Ints, lanes: Ints, count: int, fill: float = 0.0) -> Floats:
    """[count, ..., lane], holding values[i] at rows[i] and lanes[i]."""
    shape = (count, *values.shape[1:], WIDTH)
    packed: Floats = workspace(int(np.prod(shape[:-1]))).reshape(shape)
    packed[:] = fill
    np.moveaxis(packed, -1, 1)[rows, lanes] = values
    return packed


def pack(problem: Problem, sites: Sites, priors: Mapping[str, FullPrior], widths: Floats) -> Arrays:
    """The arrays that all chains share. `widths` is where each SD's softplus turns linear."""
    data, units = problem.data, problem.units
    teams = -(-len(units) // WIDTH)
    block_counts = np.diff(data.unit_starts)
    team_starts = np.append(0, np.maximum.reduceat(block_counts, units[::WIDTH]).cumsum())
    owner = np.repeat(units, block_counts)
    group = team_starts[owner // WIDTH] + np.arange(len(owner)) - data.unit_starts[owner]
    lane, groups = owner % WIDTH, int(team_starts[-1])

    lengths = data.block_spans[:, 1] - data.block_spans[:, 0]
    group_starts = np.zeros(groups + 1, np.int64)
    np.maximum.at(group_starts, group + 1, lengths)
    group_starts = group_starts.cumsum()
    block = np.repeat(np.arange(len(lengths)), lengths)
    step = np.arange(len(block)) - (lengths.cumsum() - lengths)[block]
    trial = data.block_spans[block, 0] + step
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
        counts=np.array([*problem.kernels.gradient, data.slots, len(units), 0], np.int64),
        team_starts=team_starts.astype(np.int64),
        group_starts=group_starts,
        coefficient_effect=problem.coefficient_effect.astype(np.int64),
        free=problem.free_entries.astype(np.int64),
        uses=data.loadings.any(axis=0).astype(np.int64),
        links=data.links,
        coefficient_priors=np.array(coefficient_priors, float),
        sigma_priors=np.array(sigma_priors, float),
        between=_in_lanes(problem.between, units // WIDTH, units % WIDTH, teams),
        pull=_in_lanes(sites.pull, units // WIDTH, units % WIDTH, teams),
        precision=_in_lanes(sites.precision, units // WIDTH, units % WIDTH, teams),
        loadings=_in_lanes(data.loadings, group, lane, groups),
        offsets=_in_lanes(data.offsets, group, lane, groups),
        # NaN compares false with everything, so the kernel neither scores nor learns in padding.
        steps=_in_lanes(
            steps, group_starts[group[block]] + step, lane[block], group_starts[-1], np.nan
        ),
        position=np.empty(0),
        kept_coefficients=np.empty((0, 0)),
        kept_factors=np.empty((0, 0, 0)),
        kept_effects=np.empty((0, 0, 0), np.float32),
    )
