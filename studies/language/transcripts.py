"""`cg.transcripts`: people's or simulated trials as text, laid out as in Psych-101."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from choicegym.envs.tasks.catalogue import as_task, named_task
from choicegym.fitting.design.stretches import Reset
from choicegym.fitting.likelihood.restarts import learners_reset
from choicegym.studies.language.scripts import Script, scripts_of
from choicegym.studies.language.wording import Wording, read_wording
from choicegym.studies.reports.parts import is_simulated
from choicegym.studies.sweeps.sweep import read_seed
from choicegym.support.progress import progress
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.replay import positions_were_seen
from choicegym.trials.schema import SIMULATED


def transcripts(
    trials: pd.DataFrame,
    *,
    task: Any = None,
    wording: Wording | None = None,
    reset: Reset | None = None,
    experiment: str | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """A row for each participant: `text`, with each choice inside << and >>, `experiment` and
    `participant`. `write_table` saves it as JSON lines, if the file's name ends in .jsonl.

    task: gives the instructions, the unit of points and the inputs that are shown. By default the
        task that the table was read with or simulated on, if it is one of ours.
    reset: where learning restarts, as for `fit`. There the options get new names.
    experiment: by default the task's name. "simulated" is added for a simulated table.
    seed: fixes the options' names.
    """
    index, texts, words = index_trials(trials), [], read_wording(wording)
    reset = learners_reset(index, reset)
    if not index.order_is_known:
        index.restarts(reset)  # It refuses to carry learning between such blocks.
        index = _in_row_order(index)
    with progress("Writing transcripts", len(index.participants), "participants") as advance:
        for script in read_scripts(index, task, reset, words, read_seed(seed)):
            texts.append(script.text(index.position[script.rows].tolist()).rstrip("\n"))
            advance(1)
    named = index.frame.attrs.get("task") if task is None else as_task(task).name
    label, simulated = experiment or named or "choices", is_simulated(index.frame)
    if simulated and SIMULATED not in label.casefold():
        label = f"{label} ({SIMULATED})"
    return pd.DataFrame({"text": texts, "experiment": label, "participant": index.participants})


def _in_row_order(index: TrialIndex) -> TrialIndex:
    warnings.warn(
        "The table does not say when each block was played, so the blocks are told in the order "
        "of its rows. A 'block_index' column, with each block's place in time, would settle it.",
        stacklevel=3,
    )
    places, starts = np.empty_like(index.rows), index.block_starts
    places[index.rows] = np.repeat(np.minimum.reduceat(index.rows, starts[:-1]), np.diff(starts))
    return index_trials(index.frame.assign(block_index=places))


def read_scripts(
    index: TrialIndex, task: Any, reset: Reset | None, wording: Wording, seed: int
) -> Iterator[Script]:
    """The script of each participant in a table."""
    theirs = index.frame.attrs.get("task")
    design = named_task(theirs) if task is None else as_task(task)
    if theirs and design is None:
        raise ValueError(
            f"These trials are from your own task {theirs!r}, which knows its instructions, its "
            "unit and what was shown. Pass that task as task=."
        )
    restarts = index.restarts(learners_reset(index, reset))
    shuffled = not positions_were_seen(index)
    return scripts_of(index, design, restarts, wording, seed, shuffled=shuffled)
