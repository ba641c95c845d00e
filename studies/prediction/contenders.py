"""What is cross-validated, and the work of one fold."""

import base64
import copy
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.fit import fit
from choicegym.fitting.likelihood.restarts import check_blocks_restart, learners_reset, read_reset
from choicegym.fitting.results.result import Fit
from choicegym.studies.language.served import ServedModel
from choicegym.studies.prediction import outside
from choicegym.studies.prediction.folds import Folds
from choicegym.studies.prediction.gru import GRU, NAME
from choicegym.studies.sweeps.fits import check_options, options_of, own_part
from choicegym.studies.sweeps.sweep import seed_for
from choicegym.support.arrays import Bools, Floats
from choicegym.support.seeding import seeded_globals
from choicegym.trials.index import TrialIndex
from choicegym.trials.labels import decode


@dataclass(frozen=True)
class Contender:
    """A model with the `options` of its fits, or a predictor. `table` is in the index's order."""

    subject: Any
    table: pd.DataFrame
    options: dict[str, Any] | None = None


class WithOptions(NamedTuple):
    """A model with arguments of `fit` that are its own."""

    model: Model
    options: Mapping[str, Any]


def is_network_name(given: Any) -> bool:
    return isinstance(given, str) and given.strip().lower() == NAME


def named(models: Any) -> dict[str, Any]:
    """Each model, fit or predictor by name."""
    if isinstance(models, Mapping):
        found = {str(name): _resolved(given) for name, given in models.items()}
    else:
        found = {}
        for one in map(_resolved, models if isinstance(models, list | tuple) else [models]):
            its = one.model if isinstance(one, WithOptions) else one
            name = str(getattr(its, "name", None) or getattr(its, "__name__", type(its).__name__))
            if name in found:
                raise ValueError(f"Two models are named {name}. Pass a mapping from names.")
            found[name] = one
    if not found:
        raise ValueError("There is no model to cross-validate.")
    return found


def _resolved(given: Any) -> Any:
    if isinstance(given, str):
        if "/" in given:
            raise ValueError(f"For a language model, pass cg.LanguageModel({given!r}).")
        return GRU() if is_network_name(given) else get_model(given)
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping):
        return WithOptions(get_model(given[0]), check_options(given[1]))
    if isinstance(given, ServedModel):
        raise ValueError(
            f"{given.name} is on a server, which gives replies and no probabilities, so it cannot "
            "be cross-validated. Load it with LanguageModel."
        )
    if not isinstance(given, Model | Fit | outside.Predictor):
        raise ValueError(
            f"A {type(given).__name__} cannot be cross-validated. Pass a model, its name, a fit, "
            "'gru', or an object with fit(trials) and probabilities(trials)."
        )
    return given


def prepare(
    subjects: Mapping[str, Any], index: TrialIndex, options: Mapping[str, Any]
) -> dict[str, Contender]:
    """Where learning restarts is settled here, on the whole table, and every fold is told."""
    table = index.frame.iloc[index.rows]
    if not index.has_positions:
        # A fold alone might never show one of a pair being chosen.
        pairs = zip(index.position_names, index.offered.T, strict=True)
        table = table.assign(**{name: decode(codes, index.options).array for name, codes in pairs})
    models = [one for one in subjects.values() if isinstance(one, Model)]
    contenders, checked = {}, False
    for name, given in subjects.items():
        one, more = given if isinstance(given, WithOptions) else (given, {})
        reset = more.get("reset", options.get("reset"))
        if isinstance(one, Fit):
            contenders[name] = Contender(one.model, table, options_of(one, options))
        elif isinstance(one, Model):
            if reset is None and not checked:
                check_blocks_restart(one, index)
                checked = bool(not one.reset and (one.state or one.shared))
            own = {key: own_part(one, setting, models) for key, setting in options.items()}
            contenders[name] = Contender(
                one, table, {**own, **more, "reset": read_reset(one, reset)}
            )
        elif isinstance(one, GRU):
            network = copy.copy(one)
            network.reset = learners_reset(index, network.reset or reset)
            contenders[name] = Contender(network, outside.as_seen(index, network.columns_in(index)))
        else:
            contenders[name] = Contender(one, outside.as_seen(index, getattr(one, "columns", ())))
    return contenders


@dataclass(frozen=True)
class FoldJob:
    """Trains one contender on one fold, and gives its probabilities for the tested choices."""

    contenders: Mapping[str, Contender]
    folds: Folds
    scored: Bools
    positions: tuple[str, ...]
    seed: int

    def __call__(self, name: str, fold: int) -> dict[str, Any]:
        one, seed = self.contenders[name], seed_for(self.seed, fold)
        shown, problems = self.folds.shown(fold), list[str]()
        training, tested = one.table[self.folds.training(fold)], self.tested(fold)[shown]
        if one.options is None:
            subject = copy.copy(one.subject) if isinstance(one.subject, GRU) else one.subject
            if isinstance(subject, GRU):
                subject.seed = seed_for(seed, subject.seed)
            with (
                nullcontext() if isinstance(subject, GRU) else seeded_globals(seed),
                outside.explaining_columns(one.table),
            ):
                predictor, rng = outside.trained(subject, training), np.random.default_rng(seed)
                found = outside.checked_probabilities(predictor, one.table[shown], tested, rng)
        else:
            fitted = fit(training, one.subject, seed=seed, **one.options)
            table, problems = fitted.predict_choices(one.table[shown]), fitted.problems
            found = table[[f"probability_{name}" for name in self.positions]].to_numpy()
        # A list of numbers would take longer to pass through a sweep's JSON than to compute.
        packed = base64.b64encode(found[tested].astype("<f8").tobytes()).decode()
        return {"probabilities": packed, "problems": problems}

    def tested(self, fold: int) -> Bools:
        return np.asarray(self.scored & (self.folds.number == fold))

    def unpack(self, result: Mapping[str, Any]) -> Floats:
        packed = base64.b64decode(result["probabilities"])
        return np.frombuffer(packed, "<f8").reshape(-1, len(self.positions))
