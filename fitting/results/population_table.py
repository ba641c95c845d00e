"""The population, the effects on it and the correlations in it, as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from choicegym.fitting.design.effects import ALL_LEVELS, Design
from choicegym.fitting.estimate import Estimate, Part
from choicegym.fitting.hyperparameters import TAILS, correlated_pairs, correlation, sigmas
from choicegym.support.arrays import Floats

POPULATION_COLUMNS = [
    *("mu", "sigma", "median", "mu_se", "mu_low", "mu_high"),
    *("sigma_se", "sigma_low", "sigma_high", "median_low", "median_high", "link"),
]
EFFECT_COLUMNS = ["term", "estimate", "low", "high", "se", "p_direction", "sigma"]
CORRELATION_COLUMNS = ["first", "second", "estimate", "low", "high"]


def summarise(draws: Floats, point: float | None = None) -> dict[str, float]:
    """The point estimate if there is one, else the median; the SD; and the central interval."""
    median, low, high = map(float, np.quantile(draws, (0.5, *TAILS)))
    estimate = median if point is None else point
    return {"estimate": float(estimate), "se": float(draws.std(ddof=1)), "low": low, "high": high}


def _wald(estimate: float, error: float, freedom: float) -> dict[str, float]:
    reach = error * float(stdtrit(freedom, TAILS[1]))
    return {
        "estimate": estimate,
        "se": error,
        "low": estimate - reach,
        "high": estimate + reach,
        "p_direction": float(stdtr(freedom, abs(estimate) / max(error, 1e-300))),
    }


def _coefficient(estimate: Estimate, place: int) -> dict[str, float]:
    if estimate.population and estimate.coefficient_errors is not None:
        assert estimate.degrees_of_freedom is not None
        return _wald(
            estimate.population.coefficients[place],
            estimate.coefficient_errors[place],
            estimate.degrees_of_freedom[place],
        )
    assert estimate.population_draws
    draws = estimate.population_draws.coefficients[..., place]
    return summarise(draws) | {"p_direction": max((draws > 0).mean(), (draws < 0).mean())}


def population_tables(
    design: Design, parts: Sequence[Part]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    population: list[dict[str, Any]] = []
    effects: list[dict[str, Any]] = []
    correlations = []
    for part in parts:
        estimate, mine = part.estimate, [design.effects[n] for n in part.effect_numbers]
        draws, point = estimate.population_draws, estimate.population
        if draws is None:
            continue
        spreads, place = sigmas(draws), 0
        for number, effect in enumerate(mine):
            sigma = summarise(spreads[..., number], sigmas(point)[number] if point else None)
            for column in effect.coefficients:
                found, place = _coefficient(estimate, place), place + 1
                mid = found
                if estimate.medians is not None and estimate.median_draws is not None:
                    mid = summarise(estimate.median_draws[..., number], estimate.medians[number])
                for parameter in effect.parameters:
                    key: dict[str, Any] = {"parameter": parameter.name}
                    key |= {c: effect.level.get(c, ALL_LEVELS) for c in design.split_columns}
                    spread = sigma["estimate"] if column.key == effect.column.key else np.nan
                    effects.append(key | found | {"term": column.label, "sigma": spread})
                    if not column.factors:
                        natural = {k: float(parameter.link.to_natural(v)) for k, v in mid.items()}
                        row = key | {"link": str(parameter.link)}
                        for name, summary in (("mu", found), ("sigma", sigma), ("median", natural)):
                            row |= {f"{name}_{k}": v for k, v in summary.items()}
                            row[name] = summary["estimate"]
                        population.append(row)
        for i, j in correlated_pairs(design.free_entries(mine)):
            at = float(correlation(point.factor[i], point.factor[j])) if point else None
            summary = summarise(correlation(draws.factor[..., i, :], draws.factor[..., j, :]), at)
            correlations.append({"first": mine[i].label, "second": mine[j].label} | summary)

    keys, order = ["parameter", *design.split_columns], [p.name for p in design.parameters]
    for rows in (population, effects):
        rows.sort(key=lambda row: order.index(row["parameter"]))
    return (
        pd.DataFrame(population, columns=[*keys, *POPULATION_COLUMNS]).set_index(keys),
        pd.DataFrame(effects, columns=[*keys, *EFFECT_COLUMNS]),
        pd.DataFrame(correlations, columns=CORRELATION_COLUMNS),
    )
