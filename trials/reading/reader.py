"""`read_trials`: from the files that a lab has to the trial table."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from choicegym.support.files import PathLike
from choicegym.trials.exclusions import apply_exclusions
from choicegym.trials.headers import name_key
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.pairs import UNSEEN
from choicegym.trials.reading.cells import matches
from choicegym.trials.reading.interpretation import interpret
from choicegym.trials.reading.mapping import (
    HBAYESDM_ID,
    PARTICIPANT_ALIASES,
    filter_rows,
    match_columns,
    rename_columns,
)
from choicegym.trials.reading.participants import join_participants, read_participants
from choicegym.trials.reading.settings import ReadSettings, load_settings
from choicegym.trials.reading.slips import refuse_slips, refuse_unmapped_sides
from choicegym.trials.reading.summary import ReadSummary
from choicegym.trials.reading.tables import RawTable, Source, read_table
from choicegym.trials.schema import COLUMNS, SIMULATED, TrialTableError


def read_trials(
    source: Source,
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    settings: PathLike | ReadSettings | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read trials into the trial table, in the order of the input's rows.

    `print(reading_summary(trials))` says what was read.

    Args:
        source: A file, a glob, a folder, a list of those, or a DataFrame. Files may be CSV, TSV or
            other separated text, Excel, Parquet or jsPsych JSON.
        task: "reversal" or "risk", to have outcomes checked and put in that task's model units.
            Without it they are used as given.
        columns: Our name to yours, as in `{"participant": "subject"}`. "" sets a column aside.
        settings: A TOML file of any of these options. Arguments override it.

    Keyword Args:
        from_filename: Columns to take from each file's name, as in "sub-{participant}_*".
        row_order: Number the trials in the order of their rows, if no column does.
        keep, drop: Filters on rows, as in `keep={"phase": "task"}`. "" is an empty cell.
        sides: The keys logged for left and right, as in `("f", "j")`, or a mapping to the sides.
        missed: The choices that mark a missed trial. An empty cell and NA always do.
        outcomes: Each code's value, as in `{"hit": 1, "miss": -1}`; or "sign"; or "as-given".
        outcome_unit: The amount that counts as 1.
        losses: Whether the loss domain's outcomes are logged as "positive" or "negative".
        rt_unit: "s", the default, or "ms".
        participants: A file or DataFrame of traits to join on.
        exclude: Exclusion rules to apply, as in "mccoy2025-exp2".
        decimal: "." or ",", needed only where a number such as 1,234 could be read both ways.
        encoding: The encoding of text that is not in UTF-8, UTF-16 or Windows-1252.
        sheet: The sheet of a workbook that has several tables, or "*" for all.

    Raises:
        TrialTableError: The input is faulty or ambiguous. The message says where, and what to do.
    """
    given = {"task": task, "columns": columns, **options}
    if isinstance(settings, ReadSettings):
        chosen = load_settings(**vars(settings) | {k: v for k, v in given.items() if v is not None})
    else:
        chosen = load_settings(settings, **given)

    notes: list[str] = []
    raw, filtered_out = _trial_rows(source, chosen, notes)
    table = interpret(raw, chosen, notes)
    index = index_trials(table.encoded, locate=raw.locate)
    refuse_slips(index, raw.locate)
    if not index.has_positions and "left" not in map(name_key, chosen.columns):
        refuse_unmapped_sides(index)
    frame = table.as_text()

    excluded: dict[str, str] = {}
    if chosen.exclude:
        frame, failures = apply_exclusions(frame, chosen.exclude)
        reasons = failures.groupby("participant", sort=False)["reason"]
        excluded = {str(who): "; ".join(why) for who, why in reasons}
        notes.append(f"Exclusion rules {listing(chosen.exclude)}: {len(excluded)} excluded.")
        index = index_trials(frame := frame.reset_index(drop=True))
    if chosen.participants is not None:
        people = read_participants(
            chosen.participants,
            id_column=chosen.columns.get("participant"),
            decimal=chosen.decimal,
            encoding=chosen.encoding,
        )
        frame = join_participants(frame, people)

    attrs = dict(source.attrs) if isinstance(source, pd.DataFrame) else {}
    marked = SIMULATED in frame.columns and matches(frame[SIMULATED], ["true", 1]).any()
    if raw.simulated or marked or attrs.get(SIMULATED):
        attrs[SIMULATED] = True
        notes.append("These data are simulated.")
    if UNSEEN in index.options:
        notes.append(f"A block's only chosen option is taken as its first, against {UNSEEN!r}.")

    summary = ReadSummary(
        task=chosen.task,
        files=0 if isinstance(source, pd.DataFrame) else len(raw.headers),
        **_counts(index),
        filtered_out=filtered_out,
        options=list(index.options),
        outcomes=table.outcome_coding,
        notes=notes,
        excluded=excluded,
    )
    frame.attrs = attrs | {"reading": asdict(summary)}
    if chosen.task:
        frame.attrs["task"] = chosen.task
    return frame


def _trial_rows(source: Source, settings: ReadSettings, notes: list[str]) -> tuple[RawTable, int]:
    """The rows that are trials, under our column names, and how many were filtered out."""
    names = [*COLUMNS, *PARTICIPANT_ALIASES, *settings.columns.values()]
    everything = read_table(source, [*names, *settings.keep, *settings.drop], settings)
    sources = match_columns(
        everything, settings.columns, COLUMNS, ("participant", "choice", "outcome")
    )
    # hBayesDM's files need no trial numbers, since it goes by the order of the rows.
    if not settings.row_order and name_key(sources["participant"]) != name_key(HBAYESDM_ID):
        match_columns(everything, settings.columns, COLUMNS, ["trial"])
    raw = filter_rows(everything, settings, sources)
    raw.refuse_short_rows()
    if raw.frame.empty:
        cause = (
            "no rows under the header" if everything.frame.empty else "no row passes the filters"
        )
        raise TrialTableError(f"No trials in {listing(name for name, _ in raw.headers)}: {cause}.")
    if len(raw.headers) > 1:
        rows = np.bincount(raw.file_numbers(), minlength=len(raw.headers))
        if unused := [raw.headers[number][0] for number in np.flatnonzero(rows == 0)]:
            notes.append(f"No trials in {listing(unused)}.")
    return rename_columns(raw, sources, COLUMNS), len(everything.frame) - len(raw.frame)


def _counts(index: TrialIndex) -> dict[str, Any]:
    answered = index.choice != EMPTY
    each = np.bincount(index.block_participant, np.diff(index.block_starts))
    return {
        "participants": len(index.participants),
        "blocks": len(index.block_participant),
        "trials": len(answered),
        "fewest_trials": int(each.min()),
        "most_trials": int(each.max()),
        "missed": int(np.count_nonzero(~answered)),
        "forced": int(np.count_nonzero(index.on_offer == 1)),
        "without_outcome": int(np.count_nonzero(answered & np.isnan(index.outcome))),
    }
