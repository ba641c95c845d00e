"""`choicegym cross-validate`: score models on choices that they have not seen."""

from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import fit_options as given
from choicegym.commands import language, loading, options, sweeping
from choicegym.commands.messages import NOT_CONVERGED
from choicegym.commands.options import Texts, repeatable
from choicegym.commands.reading import Reading, with_reading_options
from choicegym.support.outputs import Outputs


@with_reading_options
def cross_validate(
    files: Annotated[list[Path], typer.Argument(help="Files, folders or globs of trials.")],
    reading: Reading,
    out: options.Out,
    model: Annotated[
        Texts,
        repeatable(
            "--model", "MODEL", "A name, gru, or your own as my_models.py:name. Repeatable."
        ),
    ] = None,
    predictor: Annotated[
        Texts,
        repeatable("--predictor", "FILE.py:NAME", "An object with fit and probabilities."),
    ] = None,
    language_model: language.Local = None,
    device: language.Device = "cpu",
    dtype: language.Dtype = None,
    wording: language.Wording = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help="By default 5.")] = None,
    split: Annotated[
        str, typer.Option(metavar="WHAT", help="Hold out a participant, or a later block or trial.")
    ] = "participant",
    method: options.Method = "em",
    by: given.By = None,
    formula: given.Formula = None,
    random: given.Random = None,
    correlated: given.Correlated = None,
    guessers: given.Guessers = None,
    reset: options.Reset = None,
    fix: given.Fix = None,
    tie: given.Tie = None,
    link: given.Links = None,
    priors: given.Priors = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: sweeping.Scheduler = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Save the figures as PDF too.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Score models on held-out people or later trials. Writes report.html.

    Without --model or --predictor, it fits the declared --task's models.
    """
    from choicegym.commands.fit_plan import suited_models
    from choicegym.studies.prediction.contenders import is_network_name
    from choicegym.studies.prediction.cross_validate import cross_validate as run
    from choicegym.studies.reports.page import FILES

    Outputs(out, FILES, overwrite).check([*files, *filter(None, [reading.settings.participants])])
    names = [name for text in model or () for name in loading.model_names(text)]
    if not (names or predictor or language_model or reading.task):
        raise ValueError(
            "Name the models, as in --model rw --model gru, or give a --task, such as risk or "
            "reversal, for that task's own."
        )
    models = [loading.load_model(name) for name in names if not is_network_name(name)]
    others = [(name, name) for name in names if is_network_name(name)]
    others += [loading.load_object(text, "predictor") for text in predictor or ()]
    trials = reading.load(files)
    if reading.task and not (models or others):
        models = suited_models(loading.read_task(reading.task), trials)
    task = reading.own_task and loading.read_task(reading.own_task)
    words = language.load_wording(wording)
    others += language.local_models(
        language_model, device=device, dtype=dtype, wording=words, task=task
    )
    settings = given.read_settings(by, formula, random, fix, tie, link, priors)
    settings.check(models)
    named: list[tuple[str, Any]] = [(one.name, (one, settings.arguments(one))) for one in models]
    if len(contenders := dict(named + others)) < len(named + others):
        raise ValueError("Two of the models and predictors have one name. Drop or rename one.")
    result = run(
        trials,
        contenders,
        folds,
        split=split,
        seed=seed,
        workers=workers,
        client=scheduler,
        method=method,
        correlated=correlated,
        guessers=guessers,
        reset=options.commas(reset) or None,
    )
    typer.echo(result)
    typer.echo(f"Wrote {result.write(out, overwrite=overwrite, pdf=pdf)}")
    if not result.comparison["converged"].all():
        raise typer.Exit(NOT_CONVERGED)
