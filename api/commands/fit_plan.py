"""What `choicegym fit` will fit, checked against the trials before any of it starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from choicegym.agents.model import Model
from choicegym.commands.fit_options import Settings
from choicegym.commands.messages import say
from choicegym.commands.options import Texts
from choicegym.envs.task import Task
from choicegym.fitting.design.effects import Design
from choicegym.fitting.design.settings import is_robust_by_default, read_structure
from choicegym.fitting.preparation import prepare
from choicegym.studies.default_models import default_models
from choicegym.studies.reports.fit_contrasts import Terms, level_pairs
from choicegym.trials.headers import find_column
from choicegym.trials.index import index_trials
from choicegym.trials.offers import position_columns

BETWEEN_FITS = "model"
_STRUCTURE = ("by", "formula", "random", "fixed", "tie", "correlated", "guessers")


@dataclass(frozen=True)
class Plan:
    name: str
    design: Design
    arguments: dict[str, Any]


def suited_models(task: Task, trials: pd.DataFrame) -> list[Model]:
    """The task's models, less those that cannot choose among the options that the trials offer."""
    models, left_out = default_models(task, len(position_columns(trials)))
    if left_out:
        say(f"Left out, since they are for two options: {', '.join(left_out)}.")
    return models


def plan_fits(
    trials: pd.DataFrame,
    models: Sequence[Model],
    names: Texts,
    settings: Settings,
    method: str,
    variants: Sequence[Mapping[str, Any]],
) -> list[Plan]:
    """Each model is fitted once for each of `variants`, which are further arguments of `cg.fit`."""
    if names and len(names) != (count := len(models) * len(variants)):
        raise ValueError(f"Give a --name for each of the {count} fits, or for none.")
    index = index_trials(trials)
    plans: list[Plan] = []
    for place, (model, variant) in enumerate(product(models, variants)):
        own = settings.arguments(model) | dict(variant)
        structure = read_structure(
            model,
            *(own[key] for key in _STRUCTURE),
            robust_by_default=is_robust_by_default(method, own["priors"]),
        )
        described, design, *_, reset = prepare(
            index, model, structure, own["reset"], own["priors"], own["links"]
        )
        name = names[place] if names else described
        if any(name == plan.name for plan in plans):
            raise ValueError(f"{name} is asked for twice. Drop one, or give each a --name.")
        # With `reset` settled, the fit need not test again whether learning restarts.
        plans.append(Plan(name, design, own | {"model": model, "name": name, "reset": reset}))
    return plans


def spelled_out(design: Design, terms: Terms) -> Iterator[Terms]:
    """The contrasts that one --contrast stands for: none, if the design lacks a column."""
    known = [*design.levels, *design.variables]
    choices: dict[str, Sequence[Sequence[Any]]] = {}
    for typed, levels in terms.items():
        column = typed if typed == BETWEEN_FITS else find_column(known, typed)
        if column is None:
            return
        choices[column] = [levels] if levels else level_pairs(design, column)
    for picked in product(*choices.values()):
        yield dict(zip(choices, picked, strict=True))


def check_contrast(plans: Sequence[Plan], terms: Terms) -> None:
    named = {plan.name: plan for plan in plans} | {p.arguments["model"].name: p for p in plans}
    if unknown := [name for name in terms.get(BETWEEN_FITS, ()) if name not in named]:
        raise ValueError(f"--contrast names the model {unknown[0]}, which is not being fitted.")
    chosen = [named[name] for name in terms.get(BETWEEN_FITS, ())]
    found = [(plan.design, list(spelled_out(plan.design, terms))) for plan in chosen or plans]
    if not (all if chosen else any)(contrasts for _, contrasts in found):
        raise ValueError(
            f"--contrast needs {' and '.join(terms)} in --by or --formula, so that the parameters "
            "can differ."
        )
    for design, contrasts in found:
        for contrast in contrasts:
            _check_levels(design, {c: at for c, at in contrast.items() if c != BETWEEN_FITS})


def _check_levels(design: Design, terms: Mapping[str, Sequence[Any]]) -> None:
    for levels in product(*terms.values()):
        for parameter in design.free:
            design.weights_at(parameter.name, dict(zip(terms, levels, strict=True)))
