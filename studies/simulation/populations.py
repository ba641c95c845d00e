"""Populations that simulated participants are drawn from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.conditions import by_parameter
from choicegym.agents.links import Link, as_link
from choicegym.agents.model import Model
from choicegym.agents.parameters import Parameter
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.results.fitted_population import point_population
from choicegym.fitting.results.population_table import POPULATION_COLUMNS
from choicegym.fitting.results.result import Fit
from choicegym.support.arrays import Floats
from choicegym.trials.labels import listing


@dataclass(frozen=True, kw_only=True)
class Normal:
    """A parameter that is normal on its link scale, with SD `sigma` there.

    Give its centre as `median` (natural scale) or `mu` (link scale). What is left out keeps the
    parameter's default.
    """

    median: float | None = None
    mu: float | None = None
    sigma: float | None = None
    link: Link | str | None = None

    def values(self, parameter: Parameter, standard: Floats) -> Floats:
        """The natural values at these standard normal scores."""
        linked = parameter.with_link(as_link(self.link or parameter.link))
        if self.median is not None and self.mu is not None:
            raise ValueError(f"Give {parameter.name}'s median or its mu, not both.")
        mu = linked.centre if self.mu is None else self.mu
        mu = mu if self.median is None else float(linked.link.to_linked(self.median))
        sigma = linked.spread / 2 if self.sigma is None else self.sigma
        if not (np.isfinite(mu) and 0 <= sigma < np.inf):
            raise ValueError(
                f"{parameter.name} needs a median inside {linked.link.range} and a sigma of 0 or "
                f"more, not {self}."
            )
        return linked.link.to_natural(mu + sigma * standard)


@dataclass(frozen=True, kw_only=True)
class Fitted(Normal):
    """A `Normal` of a fit, which also knows how it goes with the fit's other parameters.

    A participant has independent standard scores for each `part` of the fit, and `weights` turn
    them into this parameter's. `guessers` is the share of that part's people who guess.
    """

    part: int
    weights: tuple[float, ...]
    guessers: float


class Levels(dict[str, Normal]):
    """A `Normal` for each condition, with the correlation to use unless the caller gives one."""

    def __init__(self, normals: Mapping[str, Normal], correlation: float) -> None:
        super().__init__(normals)
        self.correlation = correlation


def calibrated(name: str) -> dict[str, Any]:
    """A paper's task, model and population, as scripts/calibrate_populations.py wrote them."""
    text = (resources.files("choicegym.studies") / "calibrated.json").read_text("utf-8")
    entries: dict[str, dict[str, Any]] = json.loads(text)
    if (key := name.strip().lower()) not in entries:
        raise ValueError(f"The named populations are {' and '.join(entries)}, not {name!r}.")
    return entries[key]


def as_population(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: Levels(_normals(levels), entry["correlation"])
        for name, levels in entry["parameters"].items()
    }


def read_population(model: Model, population: Any) -> dict[str, Any]:
    """By parameter, a `Normal` or one for each level, from any form that `simulate` takes."""
    if population is None:
        return {}
    if isinstance(population, str):
        entry = calibrated(population)
        if model.name.partition("+")[0] != entry["model"]:
            raise ValueError(
                f"The population {population!r} is calibrated for {entry['model']}, not for "
                f"{model.name}. Fit {model.name} to a cohort of it, and pass that fit."
            )
        return as_population(entry)
    if isinstance(population, Fit):
        return by_parameter(model, _from_fit(population))
    if isinstance(population, pd.DataFrame):
        population = _from_table(population)
        model.check_names(population, complete=True)
    if not isinstance(population, Mapping):
        raise ValueError(
            f"A population is a name, a mapping, a fit or its table, not {population!r}."
        )
    return {name: _normals(value) for name, value in by_parameter(model, population).items()}


def _normals(value: Any) -> Any:
    if isinstance(value, Levels):
        return value
    if isinstance(value, Mapping) and not set(value) <= set(Normal.__dataclass_fields__):
        return {level: _normals(inner) for level, inner in value.items()}
    if isinstance(value, Mapping):
        return Normal(**value)
    if isinstance(value, tuple | list):
        if len(value) != 2:
            raise ValueError(f"A population is a (mu, sigma) pair or a Normal, not {value!r}.")
        return Normal(mu=value[0], sigma=value[1])
    return value


def _from_fit(fit: Fit) -> dict[str, Any]:
    structure = fit.design.structure
    if structure.formula:
        raise ValueError(
            f"{fit.name} has a formula, whose groups, traits and slopes a population for a task "
            "would lose. Use a fit with by= in its place, or fit.individuals."
        )
    population = _from_table(fit.population)
    for number, part in enumerate(fit.parts):
        point, guessing = point_population(part.estimate), part.estimate.guessing
        if point is None or not (structure.robust or structure.ties):
            continue
        for place, row in zip(part.effect_numbers, point[1], strict=True):
            effect, weights = fit.design.effects[place], row / max(np.linalg.norm(row), 1e-300)
            for parameter in effect.parameters:
                holder, key = population, parameter.name
                for column, level in effect.level.items():
                    holder, key = holder[key][column], level
                holder[key] = Fitted(
                    **vars(holder[key]),
                    part=number,
                    weights=tuple(weights.round(6)),
                    guessers=0.0 if guessing is None else round(float(guessing.mean()), 6),
                )
    return population | structure.fixed


def _from_table(table: pd.DataFrame) -> dict[str, Any]:
    """`fit.population`, with its index or without, as in the command line's population.csv."""
    if "parameter" not in table.columns:
        table = table.rename_axis(["parameter", *table.index.names[1:]]).reset_index()
    if not {"mu", "sigma"} <= set(table.columns):
        raise ValueError(
            "A population's table needs the columns mu and sigma. A table of participants' own "
            "values goes in parameters=."
        )
    if "model" in table.columns and table["model"].nunique() > 1:
        raise ValueError(
            f"The population's table holds {listing(table['model'].unique())}. Keep one."
        )
    described = {"parameter", "model", "converged", "simulated", *POPULATION_COLUMNS}
    keys = [column for column in table.columns if column not in described]
    if table.duplicated(["parameter", *keys]).any():
        raise ValueError("The population's table has more than one row for a parameter.")
    population: dict[str, Any] = {}
    for _, row in table.iterrows():
        name, normal = (
            row["parameter"],
            Normal(mu=row["mu"], sigma=row["sigma"], link=row.get("link")),
        )
        split = [key for key in keys if pd.notna(row[key]) and row[key] != ALL_LEVELS]
        if len(split) > 1:
            raise ValueError(f"{name}'s population is split by {listing(split)}. Split it by one.")
        if split:
            population.setdefault(name, {}).setdefault(split[0], {})[row[split[0]]] = normal
        else:
            population[name] = normal
    return population
