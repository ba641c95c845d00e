"""One step of a recovery: simulate a cohort from one model, and fit one model to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.fitting.design.formula import level_text
from choicegym.fitting.design.given_values import columns_of_values, values_by_stretch
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.fit import fit
from choicegym.fitting.results.comparison import CRITERIA
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.simulate import Cohort
from choicegym.studies.sweeps.sweep import seed_for
from choicegym.trials.labels import natural_order, relabel

VALUES = ("true", "estimate", "low", "high")
# A covariate with more values than this is not reported value by value.
MOST_VALUES = 5


@dataclass(frozen=True)
class RecoveryJob:
    cohorts: dict[str, Callable[[int], Cohort]]
    models: dict[str, Model]
    options: dict[str, dict[str, Any]]
    """By model, the arguments of `fit`."""
    seed: int
    covariates: list[str]
    """Those that the true values follow from trial to trial."""

    def __call__(self, replicate: int, generating: str, fitted: str) -> dict[str, Any]:
        # Every model meets the same cohort. Simulating it again is cheaper than sending it.
        cohort = self.cohorts[generating](seed_for(self.seed, replicate, generating))
        seed = seed_for(self.seed, replicate, generating, fitted)
        found = fit(cohort.trials, self.models[fitted], **self.options[fitted], seed=seed)
        result: dict[str, Any] = {"problems": found.problems}
        if len(self.models) > 1:
            result["score"] = getattr(found, CRITERIA[found.method])
        if generating == fitted:
            result["cells"] = list(
                _cells(cohort, found, [*self.covariates, *trial_covariates(found)])
            )
        return result


def trial_covariates(found: Fit) -> list[str]:
    """The numeric terms that change within participants, and take too many values to list."""
    design = found.design
    return [
        name
        for name, variable in design.variables.items()
        if variable.within and not variable.levels
        if design.conditions[name].nunique() > MOST_VALUES
    ]


def _cells(cohort: Cohort, found: Fit, covariates: Sequence[str]) -> Iterator[dict[str, Any]]:
    """True and estimated values of each parameter, in each condition where either differs.

    Of a participant's values of the `covariates`, those nearest to the mean stand for them all.
    """
    index, model = found.design.index, found.model
    columns = list(cohort.trials.columns)
    varying = [*found.design.conditions, *columns_of_values(model, cohort.parameters, columns)]
    stretches = Stretches.of(index, map(str, varying), found.record.reset)
    true = values_by_stretch(model, cohort.parameters, columns, stretches.at)
    fitted = np.searchsorted(found.design.stretches.starts, stretches.starts[:-1], side="right") - 1
    shape = found.individuals.shape
    estimated = [
        found.individual_intervals[name].to_numpy().reshape(shape)[found.rows.of_stretch[fitted]]
        for name in VALUES[1:]
    ]
    names = [*found.individuals.index.names[1:], *cohort.parameters.index.names[1:]]
    conditions = stretches.at(dict.fromkeys(map(str, names)))
    numbers = conditions.filter(list(dict.fromkeys(covariates))).astype(float)
    distance = (((numbers - numbers.mean()) / numbers.std()) ** 2).sum(axis=1).to_numpy()
    conditions = conditions.drop(columns=numbers.columns)
    labels = {str(name): relabel(texts, level_text) for name, texts in conditions.items()}
    codes = {name: pd.factorize(texts)[0] for name, texts in labels.items()}
    owner = stretches.participant

    # A guesser's parameters played no part, so there is nothing of them to recover.
    guessed = np.zeros(len(index.participants), bool)
    if cohort.guessers is not None:
        guessed = cohort.guessers[list(index.participants)].to_numpy()

    nearest = np.argsort(distance, kind="stable")

    def firsts(*columns: Any) -> Any:
        keys = np.column_stack([owner, *columns])[nearest]
        return nearest[np.unique(keys, axis=0, return_index=True)[1]]

    for place, parameter in enumerate(model.parameter_names):
        if parameter in found.record.structure["fixed"]:
            continue
        values = [array[:, place] for array in (true, *estimated)]
        kept = dict(codes)
        for name in reversed(codes):
            others = [code for other, code in kept.items() if other != name]
            if len(firsts(*others)) == len(firsts(*others, *values[:2])):
                del kept[name]
        rows = firsts(*kept.values())
        rows = rows[~guessed[owner[rows]]]
        places: dict[tuple[str, ...], list[int]] = {}
        texts = [labels[name].to_numpy() for name in kept]
        for row in rows:
            places.setdefault(tuple(column[row] for column in texts), []).append(row)
        orders = [natural_order(set(column)) for column in texts]
        for level in sorted(places, key=lambda at: list(map(tuple.index, orders, at))):
            yield {
                "parameter": parameter,
                "level": dict(zip(kept, level, strict=True)),
                "participant": owner[places[level]] + 1,
            } | {name: column[places[level]] for name, column in zip(VALUES, values, strict=True)}
