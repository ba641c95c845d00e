"""One model fitted to each agent and to the humans."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from choicegym.agents.model import Model
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.fit import fit
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.studies import published
from choicegym.studies.benchmarks.scores import HUMANS, grouped
from choicegym.support.progress import progress
from choicegym.trials.labels import EMPTY

# A model that gives the choices under this many times their chance has said little about them.
NEAR_CHANCE = 1.04
LEAST_SPREAD = 0.02


def fit_each(
    samples: Mapping[str, pd.DataFrame],
    model: Model,
    resets: Mapping[str, Reset | None],
    seed: int,
    notes: list[str],
) -> dict[str, Fit]:
    fits = {}
    with progress(f"Fitting {model.name}", len(samples), "players") as advance:
        for name, trials in samples.items():
            try:
                fits[name] = fit_and_check(name, trials, model, resets[name], seed, notes)
            except ValueError as error:
                notes.append(f"{model.name} was not fitted to {name}. {error}")
            advance(1)
    return fits


def fit_and_check(
    name: str, trials: pd.DataFrame, model: Model, reset: Reset | None, seed: int, notes: list[str]
) -> Fit:
    """The fit, split by domain as in the risk paper, with a note for each reason to doubt it."""
    split = model.parameters and "domain" in trials and trials["domain"].nunique() > 1
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = fit(trials, model, by="domain" if split else None, reset=reset, seed=seed)
    if not result.converged:
        notes.append(f"{model.name} did not converge for {name}. {' '.join(result.problems)}")
    if choice_probability(result) < NEAR_CHANCE * chance(result):
        notes.append(
            f"{model.name} predicts the choices of {name} little better than chance, so its "
            "parameters there mean little."
        )
    return result


def choice_probability(result: Fit) -> float:
    """The geometric mean of the probability that the fit gives to the choices made."""
    people = result.participants
    of_choices = people.get("choice_log_likelihood", people["log_likelihood"])
    return float(np.exp(of_choices.sum() / people["choices"].sum()))


def chance(result: Fit) -> float:
    """The `choice_probability` of guessing."""
    index = result.design.index
    on_offer = index.on_offer[(index.choice != EMPTY) & index.scored & (index.on_offer > 1)]
    return float(np.exp(-np.log(on_offer).mean()))


def parameter_table(
    fits: Mapping[str, Fit], study: published.Publication | None
) -> pd.DataFrame | None:
    """Each population's medians, and the percentile of each in the humans' population."""
    tables = {name: _population(one) for name, one in fits.items() if len(one.population)}
    if not tables:
        return None
    humans, rows = tables.get(HUMANS), {}
    for name, population in tables.items():
        table = population[["median", "median_low", "median_high"]]
        table = table.set_axis(["median", "low", "high"], axis="columns")
        table = table.assign(human=np.nan, percentile=np.nan)
        if humans is not None and name != HUMANS:
            table["human"] = humans["median"]
            table["percentile"] = 100 * ndtr((population["mu"] - humans["mu"]) / humans["sigma"])
        elif study == published.OBA and fits[name].record.model == "hybrid":
            for level, figure in published.INVERSE_TEMPERATURE.items():
                key = table.index == (figure.name, level)
                table.loc[key, "human"] = figure.mean
                table.loc[key, "percentile"] = 100 * ndtr(
                    (table["median"] - figure.mean) / figure.sd
                )
        identified = _identified(fits[name], population)
        placed = identified
        if humans is not None:
            # Among people who do not differ, a percentile is 0 or 100 by the smallest error.
            placed = placed & (
                _identified(fits[HUMANS], humans) & _varies(fits[HUMANS], humans)
            ).reindex(table.index, fill_value=False)
        rows[name] = table.assign(
            percentile=table["percentile"].where(placed),
            identified=identified,
            choice_probability=choice_probability(fits[name]),
            converged=fits[name].converged,
        )
    return grouped(pd.concat(rows, names=["agent"]))


def _identified(result: Fit, population: pd.DataFrame) -> pd.Series:
    """The fit says something, and knows the median better than people's typical spread."""
    sound = result.converged and choice_probability(result) >= NEAR_CHANCE * chance(result)
    declared, found = {p.name: p for p in result.design.parameters}, []
    ends = population[["median_low", "median_high"]].to_numpy()
    for name, interval in zip(population.index.get_level_values(0), ends, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = declared[name].link.to_linked(interval)
            found.append(bool(sound and high - low < 2 * declared[name].spread))
    return pd.Series(found, population.index)


def _varies(result: Fit, population: pd.DataFrame) -> pd.Series:
    spreads = {parameter.name: parameter.spread for parameter in result.design.parameters}
    return population["sigma"] > LEAST_SPREAD * population.index.get_level_values(0).map(spreads)


def _population(result: Fit) -> pd.DataFrame:
    table = result.population
    if table.index.nlevels == 1:
        table = table.assign(level=ALL_LEVELS).set_index("level", append=True)
    return table.rename_axis(["parameter", "level"])
