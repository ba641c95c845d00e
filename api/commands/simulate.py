"""`choicegym simulate`: write a simulated cohort."""

from typing import Annotated

import typer

from choicegym.commands.loading import load_model, read_task
from choicegym.commands.options import (
    Design,
    Medians,
    OneModel,
    Out,
    Overwrite,
    Reset,
    Seed,
    Sigmas,
    TaskName,
    Values,
    commas,
    read_cohort,
)
from choicegym.support.outputs import Outputs

FILES = ("trials.csv", "parameters.csv", "trials.parquet", "parameters.parquet")


def simulate(
    task: TaskName,
    model: OneModel,
    out: Out,
    n: Annotated[
        int, typer.Option("-n", "--participants", metavar="N", help="The cohort's size.")
    ] = 50,
    design: Design = None,
    reset: Reset = None,
    values: Values = None,
    medians: Medians = None,
    sigmas: Sigmas = None,
    correlation: Annotated[
        float, typer.Option(metavar="R", help="Between a person's parameter in two conditions.")
    ] = 0.0,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each trial's choice probabilities.")
    ] = False,
    parquet: Annotated[
        bool, typer.Option("--parquet", help="Stream to Parquet, for cohorts of any size.")
    ] = False,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort, and write its trials and true parameters."""
    outputs = Outputs(out, FILES, overwrite)
    outputs.check()
    played, learner = read_task(task, design), load_model(model)
    options = read_cohort(values, medians, sigmas)
    options |= {"correlation": correlation, "probabilities": probabilities, "seed": seed}
    options["reset"] = commas(reset) or None
    trials, parameters = FILES[2:] if parquet else FILES[:2]
    with outputs.staged() as folder:
        if parquet:
            from choicegym.studies.simulation.streaming import simulate_to_parquet

            options["parameters_path"] = folder / parameters
            simulate_to_parquet(folder / trials, played, learner, n, **options)
        else:
            from choicegym.studies.simulation.simulate import simulate as simulate_cohort
            from choicegym.trials.writing import write_table

            cohort = simulate_cohort(played, learner, n, **options)
            for table, name in ((cohort.trials, trials), (cohort.parameters, parameters)):
                write_table(table.assign(simulated=True), folder / name)
    typer.echo(
        f"Simulated {n:,} participants of {learner.name} on the {played.name} task, "
        f"{played.n_trials:,} trials each.\nWrote {out / trials} and {out / parameters}"
    )
