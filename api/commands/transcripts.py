"""`choicegym transcripts`: trials as text, for training a language model."""

from pathlib import Path
from typing import Annotated

import typer

from choicegym.commands import language, loading, options
from choicegym.commands.reading import Reading, with_reading_options
from choicegym.support.files import refuse_existing


@with_reading_options
def transcripts(
    files: Annotated[list[Path], typer.Argument(help="Files, folders or globs of trials.")],
    reading: Reading,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write them, as .jsonl.")],
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the name of the --task.")
    ] = None,
    wording: language.Wording = None,
    reset: options.Reset = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Write each participant's trials as text, with each choice inside << and >>."""
    from choicegym.studies.language.transcripts import transcripts as written
    from choicegym.trials.writing import check_table_path, write_table

    check_table_path(out)
    refuse_existing([out], overwrite=overwrite)
    table = written(
        reading.load(files),
        task=reading.own_task and loading.read_task(reading.own_task),
        wording=language.load_wording(wording),
        reset=options.commas(reset) or None,
        experiment=experiment,
        seed=seed,
    )
    typer.echo(f"Wrote {write_table(table, out, overwrite=overwrite)}")
