"""`cg.fit`: from a trial table and a model to a `Fit`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.links import Link
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.design.priors import FullPrior, Priors, describe_ranges, sampled_links
from choicegym.fitting.design.settings import (
    AUTOMATIC,
    By,
    Correlated,
    Formulas,
    Structure,
    Ties,
    is_robust_by_default,
    read_structure,
)
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.em.iteration import fit_em
from choicegym.fitting.estimate import Estimate, Part
from choicegym.fitting.hyperparameters import count_extras
from choicegym.fitting.individual import fit_individuals
from choicegym.fitting.likelihood.problem import Problem, independent_problems
from choicegym.fitting.likelihood.times import times_hash
from choicegym.fitting.preparation import check_powers, prepare
from choicegym.fitting.results.fit_data import Record
from choicegym.fitting.results.individuals_table import Rows, individual_tables
from choicegym.fitting.results.participants_table import participants_table
from choicegym.fitting.results.population_table import population_tables
from choicegym.fitting.results.result import ConvergenceWarning, Fit
from choicegym.support.arrays import Seed
from choicegym.support.imports import collector_paused
from choicegym.support.pandas_versions import snapshot
from choicegym.support.progress import progress
from choicegym.support.threads import limited_threads
from choicegym.trials.index import index_trials
from choicegym.trials.reading.participants import join_participants

METHODS = ("em", "laplace-em", "mcmc", "map", "mle")


def fit(
    trials: pd.DataFrame,
    model: Model | str,
    method: str = "em",
    *,
    by: By | None = None,
    formula: Formulas | None = None,
    random: Formulas | None = None,
    correlated: Correlated | None = None,
    guessers: bool | None = None,
    reset: Reset | None = None,
    participants: Any = None,
    fixed: Mapping[str, float] | None = None,
    tie: Ties | None = None,
    links: Mapping[str, Link | str] | None = None,
    priors: Priors | None = None,
    chains: int | None = None,
    draws: int | None = None,
    warmup: int | None = None,
    extend: bool | None = None,
    name: str | None = None,
    seed: Seed | np.random.Generator = 0,
    workers: int | None = None,
) -> Fit:
    """Fit a model to every participant's choices.

    method: "em", "laplace-em" or "mcmc" for a hierarchy; "map" or "mle" for each participant alone.
    by: columns whose levels get separate parameters and populations, such as "domain". A mapping
        gives them for each parameter.
    formula: conditions, groups and traits that shift the population, such as "~ noise * anxiety";
        one for all parameters, or a mapping.
    random: the within-participant terms that have random slopes, such as "~ 1". By default, all.
    correlated: by default the parameters are correlated with each other. "all" also correlates a
        participant's levels and slopes; True, only each parameter's own; False, nothing.
    guessers: by default a share of participants may be guessing. False assumes that all try.
        Both switches are off by default for "laplace-em" and for priors="hbayesdm".
    reset: where learning restarts: "block", "participant", or wherever any of some columns changes.
        By default with each block, unless people's choices show that it does not.
    participants: a table (or file) of groups and traits to join to the trials.
    fixed: parameters held at natural-scale values.
    tie: parameters that are one, as ["learning_rate_pos", "learning_rate_neg"]; or a mapping from
        a level of `by` to such a list.
    links: other links, such as {"inverse_temperature": "identity"}.
    priors: for "mcmc" and "map", a `Prior` for any parameter; or "hbayesdm", which sets links too.
    chains, draws, warmup: for "mcmc"; by default 4 chains of 1,000 draws after 300.
    extend: False stops "mcmc" from sampling further, or again, where it falls short.
    seed: None draws a fresh one, which the fit records.
    workers: the most threads to use. The result does not depend on it.
    """
    model = get_model(model)
    asked = {"chains": chains, "draws": draws, "warmup": warmup, "extend": extend}
    sampling: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    robust = is_robust_by_default(method, priors)
    structure = read_structure(
        model, by, formula, random, fixed, tie, correlated, guessers, robust_by_default=robust
    )
    structure = replace(structure, joins_pairs=method == "em" and structure.correlated == AUTOMATIC)
    _check_method(method, structure, priors, sampling)
    if participants is not None:
        trials = join_participants(trials, participants)
    index = index_trials(snapshot(trials) if isinstance(trials, pd.DataFrame) else trials)
    ranges = sampled_links(model, [*(links or ()), *structure.fixed]) if method == "mcmc" else {}
    described, design, choices, full_priors, restarts = prepare(
        index, model, structure, reset, priors, {**ranges, **(links or {})}
    )
    if not (method == "em" and structure.correlated) and not priors:
        check_powers(choices)
    name, parameters, kernels = name or described, design.parameters, choices.kernels
    if not isinstance(seed, int | np.integer):
        seed = int(np.random.default_rng(seed).integers(2**32))

    with limited_threads(workers):
        problems = independent_problems(design, choices)
        _check_sizes(method, problems)
        rng, diagnostics = np.random.default_rng(seed), pd.DataFrame()
        if method == "mcmc" and design.effects:
            with collector_paused():
                from choicegym.fitting.mcmc.sampling import Sampling, fit_mcmc

            estimates, diagnostics = fit_mcmc(
                name, problems, full_priors, Sampling(**sampling), rng
            )
            sampling = asdict(Sampling(**sampling))
            estimates[0].notes += describe_ranges(ranges)
        else:
            with progress(f"Fitting {name}") as advance:
                estimates = [
                    _estimate(method, problem, full_priors, stream, advance)
                    for problem, stream in zip(problems, rng.spawn(len(problems)), strict=True)
                ]
        parts = [
            Part(problem.stretches, problem.participants, problem.effect_numbers, estimate)
            for problem, estimate in zip(problems, estimates, strict=True)
        ]
        rows = Rows(design)
        individuals, intervals = individual_tables(rows, parts)

    estimated = np.zeros(len(index.participants))
    for problem in problems:
        estimated[problem.participants] += problem.informed.sum(axis=1)
    population, effects, correlations = population_tables(design, parts)
    extras = sum(map(count_extras, problems))
    record = Record(
        name=name,
        model=model.name,
        rule=kernels.fingerprint,
        method=method,
        seed=int(seed),
        data_hash=index.fingerprint(),
        parameters=[asdict(parameter) | {"link": str(parameter.link)} for parameter in parameters],
        structure=asdict(structure),
        priors={n: asdict(p) for n, p in full_priors.items() if method in ("mcmc", "map")},
        sampling=sampling,
        reset=restarts,
        times_hash=times_hash(choices),
        hyperparameters=sum(len(p.coefficients) + int(p.free_entries.trace()) for p in problems)
        + extras,
        extras=extras,
        problems=[problem for estimate in estimates for problem in estimate.problems],
    )
    result = Fit(
        record=record,
        trials=index.frame,
        individuals=individuals,
        individual_intervals=intervals,
        participants=participants_table(choices, parts, rows.by_stretch(individuals), estimated),
        population=population,
        effects=effects,
        correlations=correlations,
        diagnostics=diagnostics,
        parts=parts,
        given_model=model,
    )
    vars(result).update(design=design, kernels=kernels)
    if not result.converged:
        message = f"{name} did not converge. {' '.join(result.problems)}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def _estimate(
    method: str,
    problem: Problem,
    priors: Mapping[str, FullPrior],
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> Estimate:
    if problem.size == 0:
        estimate = Estimate(np.empty((len(problem.units), 0)))
        if method not in ("mle", "map"):
            estimate.log_evidence = problem.at(estimate.effects)
            estimate.log_evidence_error = np.zeros(len(problem.units))
        return estimate
    if method in ("mle", "map"):
        return fit_individuals(problem, priors if method == "map" else None, rng, advance)
    return fit_em(problem, rng, advance, sampled=method == "em")


def _check_method(
    method: str, structure: Structure, priors: Priors | None, sampling: Mapping[str, Any]
) -> None:
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. The methods are {', '.join(METHODS)}.")
    if sampling and method != "mcmc":
        raise ValueError(f"{', '.join(sampling)} is for method='mcmc', not {method!r}.")
    if method in ("mle", "map") and (structure.formula or structure.robust):
        raise ValueError(
            f"{method!r} fits each participant alone, so it has no population for formula=, "
            "correlated= or guessers= to describe. Use 'em' or 'mcmc'."
        )
    if isinstance(priors, Mapping) and priors and method not in ("mcmc", "map"):
        raise ValueError(f"{method!r} uses no priors. They are for 'mcmc' and 'map'.")


def _check_sizes(method: str, problems: Sequence[Problem]) -> None:
    for problem in problems:
        if not problem.scored.any():
            where = f" for {problem.effects[0].name}" if problem.effects else ""
            raise ValueError(f"There are no free choices to fit{where}: all are missed or forced.")
        people = problem.informed.sum(axis=0)
        if method.endswith("em") and (people < 2).any():
            raise ValueError(
                f"{method!r} estimates a population, which takes at least 2 participants, and "
                f"{problem.effects[people.argmin()].label} has {people.min()}. Use method='map'."
            )
