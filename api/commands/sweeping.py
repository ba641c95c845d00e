"""What `recover` and `power` share: their population, where they run, and their folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import options
from choicegym.commands.messages import NOT_CONVERGED, say

CHECKPOINT = "sweep.jsonl"
# Among hundreds of simulated cohorts a few fits fall short, and the results count them.
MOST_UNCONVERGED = 0.1

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on this Dask scheduler: tcp://HOST:8786, or its .json file."
    ),
]
Population = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="oba2021 or mccoy2025, or the file of a saved fit."),
]
Fixed = Annotated[
    options.Texts, options.repeatable("--fixed", "NAME=VALUE", "Hold a parameter in the fits.")
]


def read_cohort(
    population: str | None, values: options.Texts, medians: options.Texts, sigmas: options.Texts
) -> dict[str, Any]:
    cohort = options.read_cohort(values, medians, sigmas)
    if population is None:
        return cohort
    if cohort["population"]:
        raise ValueError("Give --population, or --median and --sigma, not both.")
    if not Path(population).suffix and not Path(population).is_file():
        return cohort | {"population": population}
    from choicegym.fitting.results.storage import load_fit

    return cohort | {"population": load_fit(population)}


@contextmanager
def resumable(out: Path, tables: Iterable[str], overwrite: bool) -> Iterator[dict[str, Any]]:
    """Yield the arguments that save a sweep in `out`, having checked that its results fit there."""
    from choicegym.studies.sweeps.report import sweep_outputs

    sweep_outputs(out, tables, overwrite).check()
    try:
        yield {"checkpoint": out / CHECKPOINT, "overwrite": overwrite}
    except KeyboardInterrupt:
        typer.echo("\nStopped. The same command resumes from the fits that are saved.", err=True)
        raise


def finish(result: Any, out: Path, overwrite: bool) -> None:
    """Print and write a recovery or a power study."""
    from choicegym.studies.sweeps.sweep import OK

    typer.echo(result)
    typer.echo(f"\nWrote {result.write(out, overwrite=overwrite)}")
    if (share := (result.fits["status"] != OK).mean()) > MOST_UNCONVERGED:
        say(f"Warning: {share:.0%} of the fits failed or DID NOT CONVERGE.")
        raise typer.Exit(NOT_CONVERGED)
