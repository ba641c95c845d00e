"""Differences and correlations between conditions, groups or fits."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.fitting.estimate import Estimate
from choicegym.fitting.hyperparameters import INTERVAL, correlation
from choicegym.fitting.results.fit_data import FitData
from choicegym.fitting.results.pairing import paired
from choicegym.fitting.results.population_table import summarise
from choicegym.support.arrays import Floats
from choicegym.support.intervals import shortest_interval

Range: TypeAlias = float | tuple[float, float]
Rope: TypeAlias = Range | Mapping[str, Range] | None


def coefficient_draws(fit: FitData, *, pair: bool = False) -> Floats:
    """[chain, draw, coefficient], in the design's order. Pairing them breaks up the chains."""
    found = [draws for part in fit.parts if (draws := _centre_draws(part.estimate)) is not None]
    owners = fit.design.coefficient_effect
    numbers = [np.flatnonzero(np.isin(owners, part.effect_numbers)) for part in fit.parts]
    if not len(owners):
        raise ValueError(f"{fit.name} has no free parameters.")
    draws = np.concatenate(found, axis=-1)
    if pair:
        flat = [own.reshape(-1, own.shape[-1]) for own in found]
        draws = paired(fit.parts, flat).reshape(draws.shape)
    return draws[..., np.argsort(np.concatenate(numbers))]


def _centre_draws(estimate: Estimate) -> Floats | None:
    """A normal population's median is its mean. `mle` and `map` assume none, and have their own."""
    if estimate.median_draws is not None or not estimate.population_draws:
        return estimate.median_draws
    return estimate.population_draws.coefficients


def median_draws(fit: FitData, conditions: Mapping[str, Any]) -> pd.DataFrame:
    design, draws = fit.design, coefficient_draws(fit, pair=True)
    flat = draws.reshape(-1, draws.shape[-1])
    # Fits with one seed share their random numbers. In this order, their draws are independent.
    identity = hashlib.sha256(repr((fit.record.data_hash, fit.name, fit.method)).encode()).digest()
    flat = np.random.default_rng(list(identity)).permutation(flat)
    return pd.DataFrame(
        {
            p.name: p.link.to_natural(flat @ design.weights_at(p.name, conditions)[1])
            for p in design.free
        }
    ).rename_axis("draw")


def contrast(
    first: FitData | pd.DataFrame,
    second: FitData | pd.DataFrame | None = None,
    *,
    rope: Rope = None,
) -> pd.DataFrame:
    """First minus second, for each parameter that they share, on the natural scale.

    Each is a fit, or draws from `fit.draws(...)`, which add and subtract as frames do: a difference
    of differences is `contrast(a - b, c - d)`. The result has the median, the 89% highest-density
    interval and the probability of direction. Given a `rope`, the differences too small to matter,
    it adds the share of draws there. That is a half-width or a range, or a mapping to them.
    """
    differences = difference_draws(first, second)
    if isinstance(rope, Mapping) and (unknown := set(rope) - set(differences.columns)):
        raise ValueError(f"rope names {sorted(unknown)}, which is not in the contrast.")
    rows = {}
    for name, column in differences.items():
        draws = column.to_numpy()
        low, high = shortest_interval(draws, INTERVAL)
        rows[name] = {
            "estimate": np.median(draws),
            "low": low,
            "high": high,
            "p_direction": max((draws > 0).mean(), (draws < 0).mean()),
        }
        region = rope.get(str(name)) if isinstance(rope, Mapping) else rope
        if region is not None:
            rows[name] |= _in_rope(draws, region)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")


def _in_rope(draws: Floats, region: Any) -> dict[str, float]:
    lower, upper = (-region, region) if np.ndim(region) == 0 else region
    if not lower <= upper:
        raise ValueError(f"A ROPE is a half-width of 0 or more, or (low, high), not {region}.")
    share = ((draws >= lower) & (draws <= upper)).mean()
    return {"rope_share": share, "rope_low": lower, "rope_high": upper}


def difference_draws(
    first: FitData | pd.DataFrame, second: FitData | pd.DataFrame | None = None
) -> pd.DataFrame:
    draws = first if isinstance(first, pd.DataFrame) else median_draws(first, {})
    if second is not None:
        other = second if isinstance(second, pd.DataFrame) else median_draws(second, {})
        draws = (draws - other)[[name for name in draws.columns if name in other.columns]]
    draws = draws.dropna(axis=1, how="all").dropna()
    if draws.empty:
        raise ValueError("The two sides of the contrast share no parameter.")
    return draws


def reliability(fit: FitData, column: str, conditions: Mapping[str, Any]) -> pd.DataFrame:
    design = fit.design
    variable = design.variables.get(column)
    levels = variable.levels if variable else design.levels.get(column, ())
    if len(levels) != 2 or not design.structure.correlated:
        raise ValueError(
            f"Reliability needs a fit with correlated='all', and {column} as a factor of two "
            "levels in by= or formula=."
        )
    rows = {}
    for name in (parameter.name for parameter in design.free):
        a, b = (design.weights_at(name, {**conditions, column: level})[0] for level in levels)
        free, owners = design.free_entries(design.effects), design.stretches.participant
        people = [set(owners[design.effects[np.flatnonzero(w)[0]].stretches]) for w in (a, b)]
        if (
            np.array_equal(a, b)
            or not free.diagonal()[a != b].all()
            or not set.intersection(*people)
        ):
            continue
        used = np.flatnonzero(((a != 0) | (b != 0)) & free.diagonal())
        if not design.structure.joins_levels and not (free | free.T)[np.ix_(used, used)].all():
            raise ValueError(
                f"This fit does not estimate how {name}'s levels of {column} correlate, so a "
                "reliability would only restate its assumptions. Refit with correlated='all'."
            )
        parts = [part for part in fit.parts if (a != b)[part.effect_numbers].any()]
        if len(parts) > 1:
            raise ValueError(
                f"Separate populations have their own reliability across {column}. Name one, by a "
                f"level of {' and '.join(c for c in design.split_columns if c != column)}."
            )
        estimate, (a, b) = parts[0].estimate, (side[parts[0].effect_numbers] for side in (a, b))
        assert estimate.population_draws
        factors, point = estimate.population_draws.factor, estimate.population
        at = float(correlation(a @ point.factor, b @ point.factor)) if point else None
        rows[name] = summarise(correlation(a @ factors, b @ factors), at)
    if not rows:
        raise ValueError(
            f"No parameter has its own value in both levels of {column} for the same participants, "
            "so there is no reliability to estimate."
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")
