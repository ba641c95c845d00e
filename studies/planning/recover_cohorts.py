"""Where recovery's cohorts come from: a task and a population, or a fit and its own trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.fitting.fit import fit as fit_model
from choicegym.fitting.results.fitted_population import point_population
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.populations import calibrated, read_population
from choicegym.studies.simulation.replayed_play import replay_cohort
from choicegym.studies.simulation.simulate import (
    MOST_TRIALS_IN_MEMORY,
    Cohort,
    Simulation,
    simulate,
)
from choicegym.support.arrays import Floats, Ints
from choicegym.trials.labels import relabel

# The cohort that other models are fitted to, to find their counterpart of a named population.
REFERENCE_SIZE = 200


@dataclass(frozen=True)
class TaskCohorts:
    """`options` are `simulate`'s."""

    task: Any
    model: Model
    n: int | None
    options: dict[str, Any]
    shift: Mapping[str, float]

    def __call__(self, seed: int) -> Cohort:
        simulation = Simulation(self.task, self.model, self.n, **self.options, seed=seed)
        check_cohort_size(len(simulation.participants) * simulation.task.n_trials)
        simulation.parameters = _shifted(simulation.parameters, self.shift)
        trials = pd.concat(simulation.chunks(), ignore_index=True)
        return Cohort(trials, simulation.parameters, simulation.guessers)


def check_cohort_size(trials: int) -> None:
    if trials > MOST_TRIALS_IN_MEMORY:
        raise ValueError(
            f"A cohort would have {trials:,} trials, and the limit is {MOST_TRIALS_IN_MEMORY:,}."
        )


def _shifted(parameters: pd.DataFrame, shift: Mapping[str, float]) -> pd.DataFrame:
    return parameters.assign(**{name: parameters[name] + step for name, step in shift.items()})


def named_population(name: str, model: Model) -> dict[str, Any]:
    """A calibrated population. For another model, what it finds in a cohort of that population.

    So each model's cohorts behave as nearly like the papers' participants as that model can.
    """
    entry = calibrated(name)
    if model.name.partition("+")[0] == entry["model"]:
        return read_population(model, name)
    cohort = simulate(entry["task"], entry["model"], REFERENCE_SIZE, population=name, seed=0)
    split = [str(level) for level in cohort.parameters.index.names[1:]]
    # The named populations have neither correlations nor guessers.
    found = fit_model(
        cohort.trials,
        model,
        by=split,
        reset=model.reset or "block",
        correlated=False,
        guessers=False,
    )
    # Rounded, so that the last digits of another machine's fit do not stop a sweep resuming.
    return read_population(model, found.population.round(3))


@dataclass(frozen=True)
class FitCohorts:
    """New participants on real participants' trials, with their groups and traits.

    A row of `centres` has the link-scale values `centres + loadings @ z`, where z is standard
    normal and belongs to the row's owner. Without `loadings`, `centres` are the true values.
    """

    model: Model
    trials: pd.DataFrame
    centres: pd.DataFrame
    loadings: Floats | None
    links: dict[str, Any]
    replay: dict[str, Any]
    shift: Mapping[str, float]
    guessing: pd.Series
    """By simulated participant, the probability of guessing."""

    def __call__(self, seed: int) -> Cohort:
        rng, truth = np.random.default_rng([seed, 1]), self.centres
        if self.loadings is not None:
            owner, people = pd.factorize(truth.index.get_level_values("participant"))
            scores = rng.standard_normal((len(people), self.loadings.shape[2]))
            truth = truth + np.einsum("rpe,re->rp", self.loadings, scores[owner])
            truth = truth.assign(
                **{name: link.to_natural(truth[name]) for name, link in self.links.items()}
            )
        truth = _shifted(truth, self.shift)
        guessers = list(self.guessing.index[rng.random(len(self.guessing)) < self.guessing])
        twins = replay_cohort(
            self.model, self.trials, truth, guessers=guessers, **self.replay, seed=seed
        )
        return Cohort(twins.trials, truth, twins.guessers)


def estimated_individuals(fit: Fit) -> pd.DataFrame:
    """`fit.individuals`, less anyone who lacks an estimate for having made no choice."""
    table = fit.individuals
    people = table.index.get_level_values("participant")
    return table[~people.isin(people[table.isna().any(axis=1)])]


def fit_cohorts(
    fit: Fit,
    trials: pd.DataFrame,
    n: int | None,
    truth: str,
    replay: dict[str, Any],
    shift: Mapping[str, float],
) -> FitCohorts:
    """Cohorts like `fit`'s. Simulated participant k stands in for real participant k mod N."""
    real = everyone = fit.design.index.participants
    if truth == "individuals":
        estimated = set(estimated_individuals(fit).index.get_level_values("participant"))
        real = tuple(person for person in everyone if person in estimated)
    if not real:
        raise ValueError(f"No participant of {fit.name} has an estimate of every parameter.")
    n = len(real) if n is None else n
    check_cohort_size(n * len(trials) // len(everyone))
    table = trials.drop(columns="rt", errors="ignore").reset_index(drop=True)
    table["participant"] = relabel(table["participant"])
    keys = fit.individuals.index.to_frame(index=False)
    rows, keys = _stand_ins(keys, real, n)
    index = keys.set_index(list(keys.columns)).index
    values, loadings = fit.individuals.to_numpy(), None
    if truth == "population":
        values, loadings = _hierarchy(fit)
        loadings = loadings[rows]
    centres = pd.DataFrame(values[rows], index=index, columns=fit.individuals.columns)
    links = {parameter.name: parameter.link for parameter in fit.design.free}
    table = _stand_ins(table, real, n)[1]
    as_fitted = replay | {"reset": fit.record.reset}
    chances = fit.participants.reindex(columns=["p_guessing"], fill_value=0.0).reset_index()
    guessing = _stand_ins(chances, real, n)[1].set_index("participant")["p_guessing"]
    return FitCohorts(fit.model, table, centres, loadings, links, as_fitted, shift, guessing)


def _stand_ins(table: pd.DataFrame, real: tuple[str, ...], n: int) -> tuple[Ints, pd.DataFrame]:
    """The rows of `table` that n simulated participants copy, and the copies."""
    places = table.groupby("participant", observed=True).indices
    each = [np.asarray(places[real[k % len(real)]]) for k in range(n)]
    names = pd.Index([f"sim{k + 1:0{max(3, len(str(n)))}}" for k in range(n)])
    rows = np.concatenate(each)
    copies = table.iloc[rows].assign(participant=names.repeat([len(own) for own in each]))
    return rows, copies.reset_index(drop=True)


def _hierarchy(fit: Fit) -> tuple[Floats, Floats]:
    """For each row of `individuals`, the population's link-scale means and loadings.

    Ties, formulas and correlations all carry over. A fixed parameter has its natural value.
    """
    design, rows = fit.design, fit.rows
    means = np.zeros(fit.individuals.shape)
    loadings = np.zeros((*means.shape, len(design.effects)))
    for place, parameter in enumerate(design.parameters):
        means[:, place] = design.structure.fixed.get(parameter.name, 0.0)
    for part in fit.parts:
        if (point := point_population(part.estimate)) is None:
            continue
        coefficients, root = iter(point[0]), point[1]
        places, _, weights = rows.within(part)
        loadings[np.ix_(places, np.arange(means.shape[1]), part.effect_numbers)] = weights @ root
        for effect in (design.effects[number] for number in part.effect_numbers):
            mean = sum(design.values(c) * next(coefficients) for c in effect.coefficients)
            for parameter in effect.parameters:
                means[:, design.parameters.index(parameter)] += (mean * effect.stretches)[
                    rows.first_stretches
                ]
    return means, loadings
