"""`choicegym recover`: parameter and model recovery."""

from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import fit_options, loading, options, sweeping
from choicegym.commands.options import Texts, repeatable


def recover(
    source: Annotated[
        list[str],
        typer.Argument(metavar="TASK | FIT...", help=f"{options.TASK_HELP}; or saved fits' files."),
    ],
    out: options.Out,
    model: options.Models = None,
    n: Annotated[
        int | None,
        typer.Option("-n", "--participants", metavar="N", help="In a cohort: 100, or the fit's."),
    ] = None,
    replicates: Annotated[int, typer.Option(metavar="N", help="Cohorts from each model.")] = 10,
    rival: Annotated[
        Texts, repeatable("--rival", "MODEL", "A model that is fitted but generates nothing.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="em (or the fit's), laplace-em, mcmc, map or mle."),
    ] = None,
    by: Annotated[
        Texts,
        repeatable("--by", "COLUMN", "Split the fits: by default as the truth is; or 'none'."),
    ] = None,
    fixed: sweeping.Fixed = None,
    reset: options.Reset = None,
    correlated: fit_options.Correlated = None,
    guessers: fit_options.Guessers = None,
    shift: Annotated[
        Texts, repeatable("--shift", "NAME=VALUE", "Add this to the true values.")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="KIND", help="From a fit: population or individuals.")
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="From a fit: the task, if its trials do not say."),
    ] = None,
    payoffs: fit_options.Payoffs = None,
    design: options.Design = None,
    population: sweeping.Population = None,
    values: options.Values = None,
    medians: options.Medians = None,
    sigmas: options.Sigmas = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: sweeping.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate cohorts and refit them: are the parameters, and the right model, found again?

    With no --model, the task gives the models. The same command resumes a stopped run.
    """
    from choicegym.studies.planning.recover import recover as run
    from choicegym.studies.planning.recover_report import TABLES

    settings: dict[str, Any] = sweeping.read_cohort(population, values, medians, sigmas)
    settings |= {"truth": truth, "method": method, "rivals": loading.load_models(rival)}
    settings |= {"shift": options.read_values(shift, "--shift")}
    settings |= {"fixed": options.read_values(fixed, "--fixed") or None}
    settings |= {"correlated": correlated, "guessers": guessers}
    settings |= {"reset": options.commas(reset) or None}
    if task or payoffs:
        settings["replay"] = {"task": task and loading.read_task(task)} | fit_options.read_payoffs(
            payoffs
        )
    if by:
        settings["by"] = [column for column in options.commas(by) if column.lower() != "none"]
    start, models = _read_source(source, loading.load_models(model), design)
    with sweeping.resumable(out, TABLES, overwrite) as saving:
        recovery = run(
            start,
            models,
            n=n,
            replicates=replicates,
            seed=seed,
            workers=workers,
            client=scheduler,
            **settings,
            **saving,
        )
    sweeping.finish(recovery, out, overwrite)


def _read_source(texts: list[str], models: list[Any], design: Texts) -> tuple[Any, Any]:
    from choicegym.fitting.results.storage import load_fit

    first = Path(texts[0])
    if len(texts) == 1 and (loading.is_own_task(texts[0]) or not (first.suffix or first.is_file())):
        task = loading.read_task(texts[0], design)
        return task, models or task.models
    if design:
        raise ValueError("A fit is recovered on its own trials, so leave out --design.")
    # A saved fit holds no code, so --model brings that of a user's own.
    own, fits = {model.name: model for model in models}, [load_fit(text) for text in texts]
    for fit in fits:
        fit.given_model = own.get(fit.record.model)
    if unused := set(own) - {fit.record.model for fit in fits}:
        raise ValueError(f"No fit is of {', '.join(unused)}. To fit it as well, use --rival.")
    return fits, None
