"""An MCMC fit in the layout that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from choicegym.fitting.hyperparameters import named_draws, sigmas
from choicegym.fitting.results.contrasts import coefficient_draws
from choicegym.fitting.results.fit_data import FitData


def to_datatree(fit: FitData) -> xr.DataTree:
    if fit.method != "mcmc":
        raise ValueError(
            f"Only method='mcmc' has chains, and {fit.name} was fitted by {fit.method!r}."
        )
    design, coefficients = fit.design, coefficient_draws(fit)
    shape = coefficients.shape[:2]
    spreads = np.empty((*shape, len(design.effects)))
    individuals = np.full((*shape, len(fit.participants), len(design.effects)), np.nan, np.float32)
    correlations = {}
    for part in fit.parts:
        population, draws = part.estimate.population_draws, part.estimate.draws
        assert population and draws is not None
        spreads[..., part.effect_numbers] = sigmas(population)
        by_chain = draws.swapaxes(0, 1).reshape(*shape, len(draws), -1)
        individuals[:, :, part.participants[:, None], part.effect_numbers] = by_chain
        effects = [design.effects[number] for number in part.effect_numbers]
        for name, values in named_draws(effects, design.free_entries(effects), population).items():
            if name.startswith("correlation "):
                correlations[name.removeprefix("correlation ")] = values

    pairs, effects = list(enumerate(design.coefficients)), design.effects
    quantities: dict[tuple[str, str], dict[str, Any]] = {
        ("mu", "parameter"): {e.name: coefficients[..., i] for i, (e, c) in pairs if not c.factors},
        ("sigma", "parameter"): {
            e.name: spreads[..., i] for i, e in enumerate(effects) if not e.column.factors
        },
        ("effect", "term"): {
            f"{e.name}: {c.label}": coefficients[..., i] for i, (e, c) in pairs if c.factors
        },
        ("slope_sigma", "slope"): {
            e.label: spreads[..., i] for i, e in enumerate(effects) if e.column.factors and e.random
        },
        ("correlation", "pair"): correlations,
    }
    steps: dict[str, Any] = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    posterior = xr.Dataset(
        {
            name: xr.DataArray(np.stack(list(found.values()), axis=-1), steps | {axis: list(found)})
            for (name, axis), found in quantities.items()
            if found
        }
    )
    people = {"participant": list(fit.participants.index), "component": [e.label for e in effects]}
    posterior["individual"] = xr.DataArray(individuals, steps | people)

    # Independent parts are separate runs of the sampler, and together make one joint draw.
    ways: dict[str, Any] = {
        "diverging": np.any,
        "energy": np.sum,
        "logp": np.sum,
        "n_steps": np.max,
        "step_size": np.min,
    }
    statistics = {
        name.replace("logp", "lp"): xr.DataArray(
            join([part.estimate.sampler[name] for part in fit.parts], axis=0), steps
        )
        for name, join in ways.items()
    }
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": xr.Dataset(statistics)})
