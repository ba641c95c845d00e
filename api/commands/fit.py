"""`choicegym fit`: fit and compare models on a study's files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import fit_options as given
from choicegym.commands.fit_options import CHECKS, RESULTS, SAMPLING, STRUCTURE, option
from choicegym.commands.loading import load_models, read_task
from choicegym.commands.options import (
    Method,
    Models,
    Out,
    Overwrite,
    Seed,
    Workers,
    commas,
)
from choicegym.commands.reading import Reading, with_reading_options
from choicegym.support.outputs import Outputs
from choicegym.support.progress import numbered


@with_reading_options
def fit(
    files: Annotated[list[Path], typer.Argument(help="Files, folders or globs of trials.")],
    reading: Reading,
    out: Out,
    model: Models = None,
    method: Method = "em",
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
    by: given.By = None,
    formula: given.Formula = None,
    random: given.Random = None,
    correlated: given.Correlated = None,
    all_correlated: Annotated[
        bool, option("--all-correlated", "Correlate all individual effects.", STRUCTURE)
    ] = False,
    guessers: given.Guessers = None,
    reset: given.Resets = None,
    fix: given.Fix = None,
    tie: given.Tie = None,
    link: given.Links = None,
    priors: given.Priors = None,
    chains: Annotated[
        int | None, option("--chains", "For mcmc; by default 4.", SAMPLING, "N")
    ] = None,
    draws: Annotated[
        int | None, option("--draws", "A chain's draws; by default 1,000.", SAMPLING, "N")
    ] = None,
    warmup: Annotated[int | None, option("--warmup", "By default 300.", SAMPLING, "N")] = None,
    no_extend: Annotated[
        bool, option("--no-extend", "Do not sample further where chains fall short.", SAMPLING)
    ] = False,
    name: given.Names = None,
    contrast: given.Contrast = None,
    rope: given.Rope = None,
    loo: Annotated[
        str | None,
        option("--loo", "For mcmc: integrated, the default, or hbayesdm.", RESULTS, "FORM"),
    ] = None,
    regressors: Annotated[
        bool, option("--regressors", "Write values and prediction errors for each trial.", RESULTS)
    ] = False,
    no_report: Annotated[bool, option("--no-report", "Write the tables alone.", RESULTS)] = False,
    pdf: Annotated[bool, option("--pdf", "Save the figures as PDF too.", RESULTS)] = False,
    payoffs: given.Payoffs = None,
    role: given.Roles = None,
    win_above: Annotated[
        float | None, option("--win-above", "Outcomes above this are wins.", CHECKS, "AMOUNT")
    ] = None,
    check_by: given.CheckBy = None,
    replicates: Annotated[
        int | None, option("--replicates", "Simulated data sets in each check.", CHECKS, "N")
    ] = None,
) -> None:
    """Fit and compare models, and write tables and a report.

    Without --model, it fits the declared --task's models.
    """
    from choicegym.agents.models.catalogue import get_model
    from choicegym.commands import fit_folder, fit_results
    from choicegym.commands.fit_plan import plan_fits, suited_models
    from choicegym.fitting.fit import fit as fit_model

    inputs = [*files, *filter(None, [reading.settings.participants])]
    outputs = Outputs(out, fit_folder.FILES, overwrite)
    outputs.check(inputs)
    task = read_task(reading.task) if reading.task else None
    models = load_models(model) or [get_model(own) for own in (task.models if task else ())]
    if not models:
        raise ValueError(
            "Name the models, as in --model rw --model fu, or give a --task, such as risk or "
            "reversal, for that task's own."
        )
    if loo is not None and (method != "mcmc" or loo not in ("integrated", "hbayesdm")):
        raise ValueError("--loo is integrated or hbayesdm, and is for --method mcmc.")
    settings = given.read_settings(by, formula, random, fix, tie, link, priors)
    settings.check(models)
    region, terms = given.read_rope(rope), [given.read_terms(text) for text in contrast or ()]
    given.require_parameters(models, [[key] for key in region] if isinstance(region, dict) else [])
    checks = given.read_payoffs(payoffs) | {
        "by": commas(check_by) or None,
        "roles": given.plain("--role", role, str) or None,
        "win_above": win_above,
        "replicates": replicates,
        "task": task if reading.own_task else None,
    }

    if all_correlated and correlated is False:
        raise ValueError("Give --all-correlated or --no-correlated, not both.")
    common = {"correlated": "all" if all_correlated else correlated, "guessers": guessers}
    variants = [common | {"reset": commas(at) or None} for at in reset or [""]]

    trials = reading.load(files)
    if task is not None and not model:
        models = suited_models(task, trials)
    plans = plan_fits(trials, models, name, settings, method, variants)
    fit_results.check_requests(plans, terms, checks)
    settled: dict[str, Any] = {"method": method, "seed": seed, "workers": workers}
    settled |= {"chains": chains, "draws": draws, "warmup": warmup}
    settled["extend"] = False if no_extend else None
    fits = []
    for number, plan in enumerate(plans, 1):
        with fit_results.convergence_said_later(), numbered("model", number, len(plans)):
            fits.append(fit_model(trials, **plan.arguments, **settled))
    results = fit_results.Results(fits, loo or "integrated", terms, region, workers)
    results.echo()
    reported = None if no_report else checks
    fit_folder.write_results(outputs, results, reported, regressors=regressors, pdf=pdf)
    fit_results.echo_failures(fits)
