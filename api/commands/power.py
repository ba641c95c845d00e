"""`choicegym power`: how many participants and trials an effect needs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import fit_options, loading, options, sweeping
from choicegym.commands.options import Texts, repeatable

CORRELATION = "correlation"


def _one(placeholder: str, text: str) -> Any:
    return typer.Option(metavar=placeholder, help=text)


def power(
    task: Annotated[
        str,
        typer.Argument(
            metavar="TASK",
            help=f"{options.TASK_HELP}; or '{CORRELATION}' for the closed form of Pearson's r.",
        ),
    ],
    model: Annotated[str | None, _one("MODEL", "Built in, or your own as FILE.py:NAME.")] = None,
    parameter: Annotated[str | None, _one("NAME", "The parameter that the effect is on.")] = None,
    out: Annotated[Path | None, _one("DIR", "The folder to write to.")] = None,
    effect: Annotated[str, _one("KIND", "group, condition or trait.")] = "group",
    size: Annotated[
        Texts, repeatable("--size", "X,...", "Cohen's d (0.5), or for a trait r (0.3).")
    ] = None,
    units: Annotated[
        str, _one("KIND", "standard, or natural: sizes are differences between medians.")
    ] = "standard",
    n: Annotated[
        Texts, typer.Option("-n", "--participants", metavar="N,...", help="In all (40,80,160).")
    ] = None,
    trials: Annotated[Texts, repeatable("--trials", "N,...", "In each block.")] = None,
    condition: Annotated[str | None, _one("COLUMN", "A condition effect's factor.")] = None,
    correlation: Annotated[
        float | None, _one("R", "Of a participant's values between conditions.")
    ] = None,
    replicates: Annotated[int, _one("N", "Studies for each design and size.")] = 200,
    alpha: Annotated[float, _one("P", "The level of the test.")] = 0.05,
    alternative: Annotated[str, _one("SIDE", "two-sided, greater or less.")] = "two-sided",
    target: Annotated[float, _one("P", "The power to reach.")] = 0.8,
    method: Annotated[str, _one("NAME", "em, laplace-em or mcmc.")] = "em",
    formula: Annotated[str | None, _one("TEXT", "For the fits, in place of the default.")] = None,
    fitted_model: Annotated[str | None, _one("MODEL", "Fit this in place of --model.")] = None,
    fixed: sweeping.Fixed = None,
    reset: options.Reset = None,
    correlated: fit_options.Correlated = None,
    guessers: fit_options.Guessers = None,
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
    """Simulate and fit many studies: how often would each design find the effect?

    The same command resumes a stopped run.
    """
    sizes = [options.number("--size", text) for text in options.commas(size)]
    counts, lengths = _whole_numbers("-n", n), _whole_numbers("--trials", trials)
    test: dict[str, Any] = {"alpha": alpha, "alternative": alternative}
    if task.lower() == CORRELATION:
        if model or parameter or out or lengths or not sizes:
            raise ValueError(
                "The closed form needs --size, and prints its answer. It takes only -n, --alpha, "
                "--alternative and --target besides."
            )
        _closed_form(sizes, counts, target, test)
        return
    if model is None or parameter is None or out is None:
        raise ValueError(
            "Give --model, --parameter and --out, as in: choicegym power reversal --model rw "
            "--parameter learning_rate --out power"
        )
    from choicegym.studies.planning.power import DEFAULT_PARTICIPANTS
    from choicegym.studies.planning.power import power as run
    from choicegym.studies.planning.power_report import TABLES

    settings: dict[str, Any] = sweeping.read_cohort(population, values, medians, sigmas)
    settings |= {"effect": effect, "size": sizes or None, "units": units, "condition": condition}
    settings |= {"method": method, "formula": formula, "correlation": correlation}
    settings |= {"fixed": options.read_values(fixed, "--fixed") or None}
    settings |= {"correlated": correlated, "guessers": guessers}
    settings |= {"reset": options.commas(reset) or None}
    with sweeping.resumable(out, TABLES, overwrite) as saving:
        result = run(
            loading.read_task(task, design),
            loading.load_model(model),
            parameter,
            n=counts or DEFAULT_PARTICIPANTS,
            trials=lengths or None,
            replicates=replicates,
            target=target,
            fitted_model=loading.load_model(fitted_model) if fitted_model else None,
            seed=seed,
            workers=workers,
            client=scheduler,
            **test,
            **settings,
            **saving,
        )
    sweeping.finish(result, out, overwrite)


def _whole_numbers(flag: str, texts: Texts) -> list[int]:
    items = options.commas(texts)
    if not all(item.isdecimal() for item in items):
        raise ValueError(f"{flag} takes whole numbers, such as 40,80, not {','.join(items)!r}.")
    return [int(item) for item in items]


def _closed_form(
    sizes: list[float], counts: list[int], target: float, test: dict[str, Any]
) -> None:
    from choicegym.analysis.stats.power import correlation_power, correlation_sample_size

    side = test["alternative"]
    side = side if side == "two-sided" else f"one-sided ({side})"
    lines = [f"Power for a Pearson correlation by Fisher's z, at level {test['alpha']:g}, {side}."]
    for r in sizes:
        for n in counts:
            lines.append(f"r = {r:g}, {n:,} participants: {correlation_power(r, n, **test):.3f}")
        needed = correlation_sample_size(r, target, **test)
        lines.append(f"r = {r:g} needs {needed:,} participants for power {target:g}.")
    typer.echo("\n".join(lines))
