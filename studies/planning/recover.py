"""`cg.recover`: can a design and an estimator find the true parameters, and the true model?"""

from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.envs.arguments import whole_number
from choicegym.envs.tasks.catalogue import as_task, named_task
from choicegym.fitting.results.comparison import CRITERIA
from choicegym.fitting.results.result import Fit
from choicegym.studies.planning.recover_cohorts import TaskCohorts, fit_cohorts, named_population
from choicegym.studies.planning.recover_job import RecoveryJob, trial_covariates
from choicegym.studies.planning.recover_result import RecoveryTables, estimates_table
from choicegym.studies.simulation.populations import read_population
from choicegym.studies.simulation.simulate import MOST_PARTICIPANTS
from choicegym.studies.sweeps.fits import check_options, options_of, own_part, reset_of
from choicegym.studies.sweeps.sweep import check_size, read_seed, run_sweep
from choicegym.support.files import PathLike
from choicegym.trials.schema import TrialTableError

Models = Model | str | Sequence[Model | str]

DEFAULT_SIZE = 100
DEFAULT_REPLICATES = 10


class Recovery(RecoveryTables):
    """What `recover` returns."""

    def write(self, folder: PathLike, *, overwrite: bool = False) -> Path:
        """Write report.html, its figures and the tables, and return the page's path."""
        from choicegym.studies.planning.recover_report import write_recovery

        return write_recovery(self, folder, overwrite=overwrite)


def recover(
    source: Any,
    model: Models | None = None,
    n: int | None = None,
    *,
    replicates: int = DEFAULT_REPLICATES,
    rivals: Models = (),
    population: Any = None,
    parameters: Any = None,
    correlation: float = 0.0,
    shared_schedule: bool | None = None,
    shift: Mapping[str, float] | None = None,
    truth: Literal["population", "individuals"] | None = None,
    replay: Mapping[str, Any] | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
    **fit_options: Any,
) -> Recovery:
    """Simulate `replicates` cohorts from each model, and fit every model to each cohort.

    source: a task as for `simulate`, with `model` and `n` (100 by default). Or a fit, or several
        of the same trials: cohorts then meet those trials, and are fitted as each fit was.
    model: one model, or several for model recovery too.
    rivals: models that are fitted but generate nothing.
    population, parameters, correlation, shared_schedule: as for `simulate`. `population` may also
        map each model's name to its own.
    shift: added to true values on the natural scale. Oba et al. use {"inverse_temperature": 1}.
    truth: from a fit, draw new people from its "population" (the default where it has one), or
        reuse its "individuals".
    replay: from a fit, `replay_cohort`'s task, payoffs and payoffs_by, where the table does not say
        what unchosen options paid.
    workers: local processes; by default one a core. client: a Dask client or scheduler's address.
    checkpoint: a file that saves each fit as it ends, so that the same call resumes. `overwrite`
        replaces one that has other settings.
    fit_options: `method`, `by` and the other arguments of `fit`. By default, parameters are split
        by any condition that the true values differ in. From a task, `reset` is the cohorts' too.
    """
    seed, changes = read_seed(seed), check_options(fit_options)
    whole_number("replicates", replicates)
    n = None if n is None else whole_number("n", n, low=2, high=MOST_PARTICIPANTS)
    drawing = {"population": population, "parameters": parameters}
    drawing |= {"correlation": correlation or None, "shared_schedule": shared_schedule}
    if isinstance(source, pd.DataFrame):
        raise ValueError(
            "To recover on your own trials, fit them first: recover(fit(trials, ...))."
        )
    fits = _as_fits(source)
    unused = {"model": model, **drawing} if fits else {"truth": truth, "replay": replay}
    if given := [name for name, value in unused.items() if value is not None]:
        raise ValueError(
            f"{', '.join(given)} is for starting from a {'task' if fits else 'fit'}. To try a "
            "fit's population on another design, call recover(task, model, population=fit)."
        )
    generating = {name: fit.model for name, fit in fits.items()} or _as_models(model)
    if not generating:
        raise ValueError("Name the model to recover, as in recover('risk', 'hybrid').")
    models = generating | _as_models(rivals, taken=generating)
    check_size(replicates * len(generating) * len(models))
    every = list(models.values())
    shifts = {name: own_part(m, dict(shift or {}), every) for name, m in generating.items()}
    for name, own in shifts.items():
        generating[name].check_names(own)
        if not all(isinstance(step, Real) for step in own.values()):
            raise ValueError(f"shift gives one number for each parameter, not {own}.")

    cohorts: dict[str, Any]
    if fits:
        cohorts, origin = _from_fits(fits, n, truth, dict(replay or {}), shifts)
    else:
        n = n or (None if hasattr(parameters, "columns") else DEFAULT_SIZE)
        drawing["reset"] = changes.get("reset")
        cohorts, origin = _from_task(as_task(source), generating, n, drawing, shifts)
    # Bad settings show here, before any work is handed out.
    try:
        samples = [cohort(seed) for cohort in cohorts.values()]
    except TrialTableError as error:
        raise TrialTableError(
            f"{error} recover takes these as replay={{'task': ..., 'payoffs': ...}} (--task or "
            "--payoffs on the command line)."
        ) from error
    # A fit keeps its own split. An unsplit rival would lose for that alone.
    default: dict[str, Any] = {}
    covariates = sorted({name for fit in fits.values() for name in trial_covariates(fit)})
    if not {"by", "formula"} & set(changes):
        split = (str(name) for sample in samples for name in sample.parameters.index.names[1:])
        factors = (name for name in dict.fromkeys(split) if name not in covariates)
        default["by"] = [name for name in factors if samples[0].trials[name].nunique() > 1]
    options = {}
    for name, candidate in models.items():
        own = {key: own_part(candidate, value, every) for key, value in changes.items()}
        usual = {"method": next((fit.method for fit in fits.values()), "em"), **default}
        usual["reset"] = reset_of(candidate, None, next(iter(fits.values()), population))
        if not fits and name in cohorts:
            usual["reset"] = cohorts[name].options["reset"]
        options[name] = options_of(fits[name], own) if name in fits else usual | own
    methods = list(dict.fromkeys(own["method"] for own in options.values()))
    if len({CRITERIA[method] for method in methods}) > 1:
        raise ValueError(f"Fits by {' and '.join(methods)} cannot be compared. Give one method=.")

    job = RecoveryJob(cohorts, models, options, seed, covariates)
    sweep = run_sweep(
        "Recovering",
        job,
        ("replicate", "generating", "fitted"),
        [(r, one, other) for r in range(1, replicates + 1) for one in cohorts for other in models],
        {"study": "recovery", "replicates": replicates, **vars(job)},
        workers=workers,
        client=client,
        checkpoint=checkpoint,
        overwrite=overwrite,
    )
    criterion = CRITERIA[methods[0]]
    table = sweep.table.assign(**{criterion: sweep.numbers("score")} if len(models) > 1 else {})
    people = samples[0].trials["participant"].nunique()
    added = "".join(f", with {step:g} added to {name}" for name, step in (shift or {}).items())
    by = changes.get("by", None if fits else default.get("by"))
    split_by = f", split by {by if isinstance(by, str) else ', '.join(by)}" if by else ""
    description = (
        f"{replicates:,} simulated cohort{'s' * (replicates > 1)} of {people:,} participants from "
        f"{'each of ' * (len(cohorts) > 1)}{', '.join(cohorts)}, {origin}{added}. Fitted by "
        f"{' and '.join(methods)}{'' if isinstance(by, Mapping) else split_by}."
    )
    if covariates:
        description += f" Parameters are compared near the mean of {' and '.join(covariates)}."
    return Recovery(table, estimates_table(sweep), criterion, description, seed)


def _as_fits(source: Any) -> dict[str, Fit]:
    if isinstance(source, Mapping) and all(isinstance(fit, Fit) for fit in source.values()):
        return dict(source)
    given = list(source) if isinstance(source, list | tuple) else [source]
    if not all(isinstance(fit, Fit) for fit in given):
        return {}
    named = {fit.name: fit for fit in given}
    if len(named) < len(given):
        raise ValueError("Two fits have one name. Give each a name=, or pass a mapping.")
    return named


def _as_models(given: Models | None, taken: Mapping[str, Model] | None = None) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for model in map(get_model, [given] if isinstance(given, Model | str) else given or ()):
        if model.name in models or model.name in (taken or ()):
            raise ValueError(f"More than one model is named {model.name}.")
        models[model.name] = model
    return models


def _from_task(
    task: Any,
    models: dict[str, Model],
    n: int | None,
    drawing: dict[str, Any],
    shifts: dict[str, Any],
) -> tuple[dict[str, Any], str]:
    every, population = list(models.values()), drawing["population"]
    by_model = isinstance(population, Mapping) and population and set(population) <= set(models)
    if by_model and (absent := [name for name in models if name not in population]):
        raise ValueError(
            f"population is given by model, and has none for {', '.join(absent)}. Give each its "
            "own, or None for the default."
        )
    cohorts = {}
    for name, model in models.items():
        own = population[name] if by_model else own_part(model, population, every)
        read = named_population(own, model) if isinstance(own, str) else read_population(model, own)
        options = drawing | {"population": read or None, "correlation": drawing["correlation"] or 0}
        options["reset"] = reset_of(model, drawing["reset"], own)
        options["parameters"] = own_part(model, drawing["parameters"], every)
        cohorts[name] = TaskCohorts(task, model, n, options, shifts[name])
    values = "the default population"
    if isinstance(population, str):
        values = f"the calibrated population {population}"
    elif population is not None or drawing["parameters"] is not None:
        values = "the population given"
    return cohorts, f"on the {task.name} task ({task.n_trials:,} trials), drawn from {values}"


def _from_fits(
    fits: dict[str, Fit],
    n: int | None,
    truth: str | None,
    replay: dict[str, Any],
    shifts: dict[str, Any],
) -> tuple[dict[str, Any], str]:
    if len({fit.record.data_hash for fit in fits.values()}) > 1:
        raise ValueError(f"{', '.join(fits)} were not all fitted to the same trials.")
    if unknown := set(replay) - {"task", "payoffs", "payoffs_by"}:
        raise ValueError(f"replay takes task, payoffs and payoffs_by, not {sorted(unknown)}.")
    if truth not in (None, "population", "individuals"):
        raise ValueError(f"truth is 'population' or 'individuals', not {truth!r}.")
    alone = [name for name, fit in fits.items() if fit.method in ("mle", "map")]
    if alone and truth == "population":
        raise ValueError(f"{alone[0]} has no population. Use truth='individuals'.")
    truth = truth or ("individuals" if alone else "population")
    # One fit may have had groups or traits joined that another lacks.
    trials = max((fit.trials for fit in fits.values()), key=lambda table: table.shape[1])
    task = replay.get("task") or named_task(trials.attrs.get("task"))
    replay |= {"task": task and as_task(task)}
    cohorts = {
        name: fit_cohorts(fit, trials, n, truth, replay, shifts[name]) for name, fit in fits.items()
    }
    values = "drawn from the fitted population" if truth == "population" else "at their estimates"
    return cohorts, f"on the fitted participants' own trials, {values}"
