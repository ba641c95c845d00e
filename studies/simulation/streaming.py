"""Cohorts too large for memory, written to Parquet a chunk at a time."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from choicegym.agents.model import Model
from choicegym.studies.simulation.simulate import Simulation
from choicegym.support.files import PathLike, atomic_path, refuse_existing

PARAMETER_ROWS_A_CHUNK = 2**18


class CohortFiles(NamedTuple):
    """Where a streamed cohort's trials and true parameters are."""

    trials: Path
    parameters: Path


def simulate_to_parquet(
    path: PathLike,
    task: Any,
    model: Model | str,
    n: int | None = None,
    *,
    overwrite: bool = False,
    parameters_path: PathLike | None = None,
    **options: Any,
) -> CohortFiles:
    """Write the cohort that `simulate` gives for the same arguments, in little memory.

    The true parameters go to `parameters_path`: for cohort.parquet, cohort_parameters.parquet by
    default. Neither file appears until both are whole. No participant spans two row groups.
    """
    trials = Path(path)
    beside = trials.with_name(f"{trials.stem}_parameters.parquet")
    files = CohortFiles(trials, Path(parameters_path or beside))
    for file in files:
        if file.suffix.lower() != ".parquet":
            raise ValueError(f"Cannot stream to {file}: its name must end in .parquet.")
    if files.trials.resolve() == files.parameters.resolve():
        raise ValueError(f"The trials and the parameters cannot both go to {trials}.")
    refuse_existing(files, overwrite=overwrite)
    simulation = Simulation(task, model, n, **options)
    truth, step = simulation.parameters, PARAMETER_ROWS_A_CHUNK
    if (guessers := simulation.guessers) is not None:
        truth = truth.assign(guesser=guessers[truth.index.get_level_values("participant")].array)
    label = {"simulated": True, "task": simulation.task.name, "model": simulation.model.name}
    with (
        atomic_path(files.trials, overwrite=overwrite) as trials_scratch,
        atomic_path(files.parameters, overwrite=overwrite) as parameters_scratch,
    ):
        pieces = (truth.iloc[at : at + step].reset_index() for at in range(0, len(truth), step))
        _write(parameters_scratch, pieces, label)
        _write(trials_scratch, simulation.chunks(), label)
    return files


def _write(path: Path, frames: Iterator[pd.DataFrame], attrs: dict[str, Any]) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in frames)
    first = next(tables)
    # pandas reads this key back as the frame's attrs.
    schema = first.schema.with_metadata(first.schema.metadata | {"PANDAS_ATTRS": json.dumps(attrs)})
    writer = pq.ParquetWriter(path, schema, compression="zstd", write_statistics=["participant"])
    # Arrow would otherwise keep the memory that setting up a large cohort took.
    pa.default_memory_pool().release_unused()
    # One chunk is encoded while the next is simulated.
    with writer, ThreadPoolExecutor(1) as encoder:
        writing = encoder.submit(writer.write_table, first, len(first))
        del first
        for table in tables:
            writing.result()
            writing = encoder.submit(writer.write_table, table, len(table))
        writing.result()
