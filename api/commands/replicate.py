"""`choicegym replicate`: every analysis of one paper, ending in a report."""

from pathlib import Path
from typing import Annotated

import typer

from choicegym.commands.messages import NOT_CONVERGED
from choicegym.commands.options import Out, Overwrite, Seed, Texts, Workers, commas, repeatable
from choicegym.commands.reading import Reading, with_reading_options


@with_reading_options
def replicate(
    name: Annotated[str, typer.Argument(metavar="PAPER", help="oba2021 or mccoy2025.")],
    out: Out,
    reading: Reading,
    more: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    data: Annotated[
        list[Path] | None,
        repeatable("--data", "FILE...", "Your trials. Without them, a cohort is simulated."),
    ] = None,
    experiment: Annotated[int, typer.Option(metavar="1|2", help="McCoy's experiment.")] = 1,
    trait: Annotated[
        Texts,
        repeatable("--trait", "TRAIT=COLUMN", "Your column for a trait, as in anxiety=STAI_T."),
    ] = None,
    role: Annotated[
        Texts, repeatable("--role", "OPTION=ROLE", "A risk option's role, as in S2=risky.")
    ] = None,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Skip the paper's exclusions.")
    ] = False,
    n: Annotated[
        int | None, typer.Option("-n", metavar="N", help="The size of the simulated cohort.")
    ] = None,
    model: Annotated[
        Texts, repeatable("--model", "MODEL", "Compare only these with the paper's winner.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Oba: em or laplace-em. McCoy: mcmc or em."),
    ] = None,
    recovery: Annotated[bool, typer.Option(help="Run model and parameter recovery.")] = True,
    pdf: Annotated[bool, typer.Option("--pdf", help="Save the figures as PDF too.")] = False,
    seed: Seed = 0,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Run all of a paper's analyses on your study, or on a simulated cohort, and write a report."""
    from choicegym.papers.replicate import replicate as run

    if reading.own_task:
        raise ValueError("A paper's analyses are for its own task, so leave out --task.")
    # A shell expands `--data *.csv` into one file for the option and the rest as arguments.
    if more and not data:
        raise ValueError(f"Give your trials with --data, as in --data {more[0]}.")
    result = run(
        name,
        [*data, *(more or ())] if data else None,
        experiment=experiment,
        out=out,
        seed=seed,
        traits=_pairs("--trait", trait),
        roles=_pairs("--role", role),
        keep_all=keep_all,
        n=n,
        models=commas(model) or None,
        method=method,
        recovery=recovery,
        workers=workers,
        overwrite=overwrite,
        pdf=pdf,
        settings=reading.settings,
    )
    # Windows writes redirected output in a code page that has no true minus sign.
    typer.echo(repr(result).replace("−", "-"))
    typer.echo(f"Wrote {result.path}")
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


def _pairs(flag: str, texts: Texts) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    if wrong := [name for name, equals, _ in pairs if not equals]:
        raise ValueError(f"{flag} takes NAME=VALUE, not {wrong[0]!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}
