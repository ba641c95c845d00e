"""`choicegym benchmark`: score agents against humans."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import language, loading, options
from choicegym.commands.messages import NOT_CONVERGED, in_flags
from choicegym.commands.options import Design, Out, Overwrite, Seed, Texts, repeatable
from choicegym.commands.reading import Reading, with_reading_options
from choicegym.support.outputs import Outputs


@with_reading_options
def benchmark(
    reading: Reading,
    out: Out,
    task_name: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help=f"{options.TASK_HELP}.")
    ] = None,
    agent: Annotated[
        Texts,
        repeatable(
            "--agent",
            "AGENT",
            "Your own, as my_agent.py:name; a model, such as fu; or a reference agent. Repeatable.",
        ),
    ] = None,
    humans: Annotated[
        Texts,
        repeatable(
            "--humans", "FILE", "A file, folder or glob of trials. By default, published figures."
        ),
    ] = None,
    references: Annotated[bool, typer.Option(help="Add the reference agents.")] = True,
    episodes: Annotated[
        int | None,
        typer.Option(metavar="N", help="For each agent: 200, or 20 for a language model."),
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            "--model", metavar="MODEL", help="Fitted to each player, or none. Default: the task's."
        ),
    ] = "default",
    reset: options.Reset = None,
    by: Annotated[Texts, repeatable("--by", "COLUMN", "The conditions to measure in.")] = None,
    deterministic: Annotated[
        bool, typer.Option("--deterministic", help="Take the likeliest action.")
    ] = False,
    observed_payoffs: Annotated[
        bool,
        typer.Option(
            "--observed-payoffs", help="Redraw unchosen outcomes from those seen for each option."
        ),
    ] = False,
    role: Annotated[
        Texts, repeatable("--role", "OPTION=ROLE", "An option's risk role, as in S2=risky.")
    ] = None,
    win_above: Annotated[
        float | None, typer.Option(metavar="AMOUNT", help="Outcomes above this are wins.")
    ] = None,
    language_model: language.Local = None,
    device: language.Device = "cpu",
    dtype: language.Dtype = None,
    batch_size: language.BatchSize = 8,
    served_model: language.Served = None,
    base_url: language.BaseUrl = None,
    concurrency: language.Concurrency = 8,
    patience: language.Patience = 40,
    request: language.Request = None,
    wording: language.Wording = None,
    design: Design = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Play agents on a task, and compare them with humans. Writes report.html."""
    from choicegym.envs.tasks.catalogue import TASKS
    from choicegym.studies.benchmarks.benchmark import benchmark as run
    from choicegym.studies.benchmarks.scores import HUMANS
    from choicegym.studies.reports.page import FILES

    Outputs(out, FILES, overwrite).check(humans or ())
    name = task_name or reading.task
    if name is None and (design or not humans):
        raise ValueError("Name the task, as in: choicegym benchmark reversal --out results")
    task = None if name is None else loading.read_task(name, design)
    if task is not None and reading.task not in (None, name, task.name):
        raise ValueError(f"The task is given twice, as {name} and as {reading.task}.")
    if task is not None and task.name in TASKS:
        reading = Reading(replace(reading.settings, task=task.name))
    roles = {given.name: given.value for given in options.assignments("--role", role)}
    fitted: Any = None if model == "none" else model
    if fitted not in (None, "default"):
        fitted = loading.load_model(model)
    agents, words = _load_agents(agent or []), language.load_wording(wording)
    people = reading.load(humans) if humans else None
    served = language.served_models(
        served_model,
        base_url,
        request,
        out,
        concurrency=concurrency,
        patience=patience,
        wording=words,
    )
    local = language.local_models(
        language_model, device=device, dtype=dtype, batch_size=batch_size, wording=words
    )
    for own_name, player in local + served:
        agents[f"{own_name} (served)" if own_name in agents else own_name] = player
    result = run(
        agents,
        task,
        humans=people,
        references=references,
        episodes=episodes,
        model=fitted,
        reset=options.commas(reset) or None,
        by=options.commas(by) or None,
        deterministic=deterministic,
        payoffs="observed" if observed_payoffs else None,
        roles=roles or None,
        win_above=win_above,
        seed=seed,
    )
    result.notes[:] = map(in_flags, result.notes)
    typer.echo(result)
    typer.echo(f"Wrote {result.write(out, overwrite=overwrite)}")
    # A reference agent that guesses has no parameters to find, and is not what was asked about.
    asked = (fit for name, fit in result.fits.items() if name in (*agents, HUMANS))
    if not all(fit.converged for fit in asked):
        raise typer.Exit(NOT_CONVERGED)


def _load_agents(texts: list[str]) -> dict[str, Any]:
    """Each --agent by name. Only the user's own Python runs: we load no saved policy."""
    agents: dict[str, Any] = {}
    for text in dict.fromkeys(texts):
        if not loading.is_reference(text):
            if Path(text).suffix:
                raise ValueError(
                    f"{text} is not loaded, since a saved policy can run code. Load it in your own "
                    "Python file, as policy = PPO.load(...), and pass --agent my_agent.py:policy."
                )
            agents[text] = text
            continue
        name, agent = loading.load_object(text, "agent")
        agents[text if name in agents else name] = agent
    return agents
