"""`choicegym read`: see what the reader makes of some files."""

from pathlib import Path
from typing import Annotated

import typer

from choicegym.commands.reading import Reading, with_reading_options
from choicegym.support.files import refuse_existing


@with_reading_options
def read(
    files: Annotated[list[Path], typer.Argument(help="Files, folders or globs of trials.")],
    reading: Reading,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table: .csv, .tsv or .parquet.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Check your data: print what was read, and write the clean trial table if asked."""
    from choicegym.trials.writing import check_table_path, write_table

    if out is not None:
        check_table_path(out)
        refuse_existing([out], overwrite=overwrite)
    trials = reading.load(files)
    if out is not None:
        typer.echo(f"Wrote {write_table(trials, out, overwrite=overwrite)}")
