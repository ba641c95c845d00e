"""The arguments of `fit` that a sweep passes on."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from choicegym.agents.model import Model
from choicegym.fitting.design.settings import AUTOMATIC, is_robust_by_default
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.fit import METHODS, fit
from choicegym.fitting.likelihood.restarts import read_reset
from choicegym.fitting.results.result import Fit

OPTIONS = tuple(
    name
    for name in inspect.signature(fit).parameters
    if name not in ("trials", "model", "participants", "name", "seed", "workers")
)


def check_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set."""
    if unknown := [name for name in options if name not in OPTIONS]:
        raise ValueError(
            f"Unknown argument {', '.join(unknown)}. Those passed on to fit are "
            f"{', '.join(OPTIONS)}."
        )
    given = {name: value for name, value in options.items() if value is not None}
    if given.get("method", METHODS[0]) not in METHODS:
        raise ValueError(
            f"Unknown method {given['method']!r}. The methods are {', '.join(METHODS)}."
        )
    return given


def own_part(model: Model, setting: Any, models: Sequence[Model]) -> Any:
    """A setting by parameter, less those that only other models have. A misspelling stays."""
    if not isinstance(setting, Mapping):
        return setting
    others = {name for other in models for name in other.parameter_names}
    others -= set(model.parameter_names)
    return {name: value for name, value in setting.items() if name not in others}


def reset_of(model: Model, asked: Reset | None, population: Any) -> list[str]:
    """Where a simulated study restarts learning. Its fits are told, so that none has to guess."""
    if asked is None and isinstance(population, Fit):
        return population.record.reset
    return read_reset(model, asked)


def options_of(fitted: Fit, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that fit other trials as `fitted` was, apart from `changes`."""
    record = fitted.record
    options: dict[str, Any] = {"guessers": False} | record.structure
    options.pop("joins_pairs", None)
    ties: dict[str, list[list[str]]] = {}
    for level, names in options.pop("ties"):
        ties.setdefault(level, []).append(list(names))
    options |= {"tie": ties, "links": {p["name"]: p["link"] for p in record.parameters}}
    options["reset"] = record.reset
    if options["correlated"] == AUTOMATIC:
        options["correlated"] = None
    if not is_robust_by_default(changes.get("method", "em"), changes.get("priors")):
        options["guessers"] = None
    if changes.get("method", record.method) == record.method:
        options |= {"method": record.method, "priors": record.priors, **record.sampling}
    if isinstance(changes.get("priors"), str):
        del options["links"]
    return options | dict(changes)
