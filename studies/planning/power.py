"""`cg.power`: how often a study of this size would find an effect on a model's parameter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from choicegym.agents.conditions import by_parameter, find_column
from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.analysis.stats.columns import check_option
from choicegym.analysis.stats.power import Alternative
from choicegym.envs.arguments import whole_number
from choicegym.envs.task import Task
from choicegym.envs.tasks.catalogue import as_task
from choicegym.fitting.fit import fit
from choicegym.studies.planning.power_designs import trials_per_block, two_level_factor, with_trials
from choicegym.studies.planning.power_effects import GROUPS, KINDS, Effect, read_spreads
from choicegym.studies.planning.power_result import DESIGN, PowerTables
from choicegym.studies.planning.recover_cohorts import check_cohort_size, named_population
from choicegym.studies.simulation.populations import Normal, read_population
from choicegym.studies.simulation.simulate import Simulation
from choicegym.studies.sweeps.fits import check_options, reset_of
from choicegym.studies.sweeps.sweep import check_size, read_seed, run_sweep, seed_for
from choicegym.support.files import PathLike

DEFAULT_SIZES = {"group": 0.5, "condition": 0.5, "trait": 0.3}
DEFAULT_PARTICIPANTS = (40, 80, 160)
DEFAULT_REPLICATES = 200
DEFAULT_CORRELATION = 0.5
LEAST_PARTICIPANTS = 4


class Power(PowerTables):
    """What `power` returns."""

    def write(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write report.html, its figures and the tables, and return the page's path."""
        from choicegym.studies.planning.power_report import write_power

        return write_power(self, folder, overwrite=overwrite)


@dataclass(frozen=True)
class PowerJob:
    """Simulates one study, and estimates its effect."""

    tasks: dict[int, Task]
    model: Model
    population: dict[str, Any]
    shared_schedule: bool | None
    reset: list[str]
    effect: Effect
    sizes: dict[float, float]
    fitted_model: Model
    options: dict[str, Any]
    seed: int

    def study(self, size: float, n: int, trials: int, seed: int) -> pd.DataFrame:
        effect, standard = self.effect, self.sizes[size]
        simulation = Simulation(
            self.tasks[trials],
            self.model,
            n,
            population=self.population | effect.population(standard),
            correlation=effect.correlation,
            reset=self.reset,
            shared_schedule=self.shared_schedule,
            seed=seed,
        )
        rng = np.random.default_rng([seed, 1])
        simulation.parameters, people = effect.plant(simulation.parameters, standard, rng)
        table = pd.concat(simulation.chunks(), ignore_index=True)
        if people is None:
            return table
        owner = pd.factorize(table["participant"])[0]
        return table.assign(**{effect.column: people[effect.column].array.take(owner)})

    def __call__(self, size: float, n: int, trials: int, replicate: int) -> dict[str, Any]:
        seed, effect = seed_for(self.seed, size, n, trials, replicate), self.effect
        study = self.study(size, n, trials, seed)
        found = fit(study, self.fitted_model, **self.options, seed=seed_for(seed))
        own = found.effects[found.effects["parameter"] == effect.parameter]
        rows = own[own["term"] == effect.term].to_dict("records")
        if len(rows) != 1:
            raise ValueError(
                f"The fit must estimate {effect.term} once for {effect.parameter}, but its terms "
                f"are {', '.join(own['term']) or 'none'}. Check formula=, by= and fixed=."
            )
        result = {name: rows[0][name] for name in ("estimate", "se", "p_direction")}
        if not np.isfinite(list(result.values())).all():
            raise ValueError("The effect or its error is not a finite number.")
        return result | {"problems": found.problems}


def power(
    task: Any,
    model: Model | str,
    parameter: str,
    effect: Literal["group", "condition", "trait"] = "group",
    size: float | Sequence[float] | None = None,
    *,
    units: Literal["standard", "natural"] = "standard",
    n: int | Sequence[int] = DEFAULT_PARTICIPANTS,
    trials: int | Sequence[int] | None = None,
    condition: str | None = None,
    replicates: int = DEFAULT_REPLICATES,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    target: float = 0.8,
    population: Any = None,
    parameters: Mapping[str, Any] | None = None,
    correlation: float | None = None,
    shared_schedule: bool | None = None,
    fitted_model: Model | str | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
    **fit_options: Any,
) -> Power:
    """Simulate and fit `replicates` studies of each design, with the effect and without it.

    effect: on `parameter`, of two equal groups, two conditions that everyone meets, or a trait.
    size: one or several. In "standard" units it is Cohen's d (0.5 by default), or for a trait the
        correlation r (0.3), both of true values on the link scale. In "natural" units it is the
        difference between the medians, or their change over one SD of the trait.
    n, trials: the grid of participants (in all) and of trials in each block.
    condition: the two-level factor of a condition effect, such as "noise".
    alternative: "greater" or "less" for a one-sided test. target: the power to reach.
    population, parameters, shared_schedule: as for `simulate`.
    correlation: of a participant's values between conditions; the population's own, or else 0.5
        for a condition effect.
    fitted_model: the model that the study would fit, if not the one that generates its data.
    workers, client, checkpoint, overwrite: as for `recover`.
    fit_options: `method` and the other arguments of `fit`. By default the formula estimates the
        effect on every parameter, as a study that does not know the truth would. `reset` is the
        simulated participants' too.
    """
    task, model, seed = as_task(task), get_model(model), read_seed(seed)
    fitted, options = get_model(fitted_model or model), check_options(fit_options)
    for each in (model, fitted):
        each.check_names([parameter])
    _check_test(effect, units, alpha, alternative, target, options.setdefault("method", "em"))
    counts = sorted({whole_number("n", count, LEAST_PARTICIPANTS) for count in _listed("n", n)})
    lengths = _listed("trials", trials_per_block(task) if trials is None else trials)
    lengths = sorted({whole_number("trials", length) for length in lengths})
    if size is None and units == "natural":
        raise ValueError(f"With natural units, give size: a difference in {parameter}.")
    given = _listed("size", DEFAULT_SIZES[effect] if size is None else size)
    if not all(isinstance(one, Real) and math.isfinite(one) for one in given):
        raise ValueError(f"size must be a number or several, not {size!r}.")
    cells = list(product(sorted({0.0, *(float(one) + 0.0 for one in given)}), counts, lengths))
    check_size(len(cells) * whole_number("replicates", replicates))
    tasks = {length: with_trials(task, length) for length in lengths}
    check_cohort_size(counts[-1] * tasks[lengths[-1]].n_trials)

    drawn = (
        named_population(population, model)
        if isinstance(population, str)
        else read_population(model, population)
    ) | _constants(model, parameters)
    planted = _read_effect(task, model, parameter, effect, condition, drawn, correlation)
    sizes = {one: planted.standard(one, units) for one, _, _ in cells}
    if "formula" not in options:
        options["formula"] = _formulas(task, fitted, planted, drawn, options)
    reset = reset_of(model, options.get("reset"), population)
    options.setdefault("reset", fitted.reset or reset)
    job = PowerJob(
        tasks, model, drawn, shared_schedule, reset, planted, sizes, fitted, options, seed
    )
    # Bad settings show here, before any work is handed out.
    job.study(0.0, counts[0], lengths[0], seed)
    # The test is applied afterwards, so a saved sweep serves any level, side and target.
    settings = {"study": "power", "n": counts, "trials": lengths, "replicates": replicates}
    sweep = run_sweep(
        "Simulating studies",
        job,
        [*DESIGN, "replicate"],
        [(*cell, replicate) for replicate in range(1, replicates + 1) for cell in cells],
        settings | vars(job),
        workers=workers,
        client=client,
        checkpoint=checkpoint,
        overwrite=overwrite,
    )
    estimate, tail = sweep.numbers("estimate"), 1 - sweep.numbers("p_direction")
    expected = estimate > 0 if alternative == "greater" else estimate < 0
    p = 2 * tail if alternative == "two-sided" else np.where(expected, tail, 1 - tail)
    fits = sweep.table.assign(estimate=estimate, se=sweep.numbers("se"), p=p, significant=p < alpha)
    origin = "the population given" if drawn else "the default population"
    design = (
        f"{replicates:,} simulated studies of each design and size: {model.name} on the "
        f"{task.name} task ({', '.join(dict.fromkeys(task.blocks['block']))}), drawn from "
        f"{f'the calibrated population {population}' if isinstance(population, str) else origin}. "
        f"Fitted {'' if fitted is model else f'with {fitted.name} '}by {options['method']}."
    )
    return Power(fits, planted, sizes, units, alpha, alternative, target, design, seed)


def _constants(model: Model, parameters: Any) -> dict[str, Any]:
    """A population would take two values for a mean and an SD, and `n` varies over the grid."""
    given = {} if parameters is None else parameters
    if not isinstance(given, Mapping) or any(np.ndim(value) for value in given.values()):
        raise ValueError(
            "Each simulated study draws new participants, so parameters= gives each parameter one "
            "number, or one for each condition. Give their spread in population=."
        )
    return by_parameter(model, given)


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if np.ndim(values) else [values]
    if not listed:
        raise ValueError(f"{name} needs at least one value.")
    return listed


def _check_test(
    effect: str, units: str, alpha: float, alternative: str, target: float, method: str
) -> None:
    check_option("effect", effect, KINDS)
    check_option("units", units, ("standard", "natural"))
    check_option("alternative", alternative, get_args(Alternative))
    for name, share in (("alpha", alpha), ("target", target)):
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ValueError(f"{name} must be between 0 and 1, not {share!r}.")
    if method in ("mle", "map"):
        raise ValueError(
            f"The effect is estimated inside the hierarchy, and {method!r} has none. Use 'em', "
            "'laplace-em' or 'mcmc'."
        )


def _read_effect(
    task: Task,
    model: Model,
    name: str,
    kind: str,
    condition: str | None,
    population: Mapping[str, Any],
    correlation: float | None,
) -> Effect:
    if condition is not None and kind != "condition":
        raise ValueError(f"condition= is for effect='condition', not {kind!r}.")
    given = population.get(name, Normal())
    parameter = model.parameters[model.parameter_names.index(name)]
    varies_by, spreads = read_spreads(parameter, given, task.blocks)
    column, levels = kind, GROUPS if kind == "group" else tuple[str, ...]()
    if kind == "condition":
        column, levels = two_level_factor(task, condition)
    if correlation is None:
        correlation = getattr(given, "correlation", 0) or DEFAULT_CORRELATION * (
            kind == "condition"
        )
    return Effect(kind, name, column, levels, varies_by, spreads, correlation)


def _formulas(
    task: Task,
    model: Model,
    effect: Effect,
    population: Mapping[str, Any],
    options: Mapping[str, Any],
) -> dict[str, str]:
    """By parameter: the effect, crossed with any condition that the true values differ in."""
    formulas, blocks = {}, pd.DataFrame(dict(task.blocks))
    for name in model.parameter_names:
        if name in options.get("fixed", ()):
            continue
        terms, given = [effect.column], (dict(population) | effect.population(0)).get(name)
        if isinstance(given, Mapping) and "by" not in options:
            column = find_column(name, given, task.blocks)[0]
            within = effect.kind == "condition"
            if within and blocks.groupby(column, observed=True)[effect.column].nunique().max() == 1:
                # Its levels already tell the two conditions apart.
                terms = [column]
            elif blocks[column].nunique() > 1:
                terms.append(column)
        formulas[name] = f"~ {' * '.join(terms)}"
    return formulas
