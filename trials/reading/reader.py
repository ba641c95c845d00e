"""`read_trials`: from the files that a lab has to the trial table."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from choicegym.support.files import PathLike
from choicegym.support.pandas_versions import with_usual_text
from choicegym.trials.exclusions import apply_exclusions
from choicegym.trials.frames import as_pandas
from choicegym.trials.gaps import ADVICE, find_gaps
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.labels import EMPTY, listing
from choicegym.trials.pairs import UNSEEN
from choicegym.trials.reading.accuracy import is_by_accuracy
from choicegym.trials.reading.cells import matches
from choicegym.trials.reading.conventions import refuse_blinded_ids, with_conventions
from choicegym.trials.reading.false_options import (
    refuse_accuracy_as_choice,
    refuse_places_as_options,
    refuse_pooled_contexts,
)
from choicegym.trials.reading.interpretation import interpret
from choicegym.trials.reading.mapping import (
    OUR_NAMES,
    PARTICIPANT_ALIASES,
    filter_rows,
    in_our_spelling,
    match_columns,
    rename_columns,
    require_in_every_file,
)
from choicegym.trials.reading.numbering import counts_screens, without_gaps
from choicegym.trials.reading.participants import join_participants, read_participants
from choicegym.trials.reading.settings import ReadSettings, load_settings
from choicegym.trials.reading.slips import refuse_slips
from choicegym.trials.reading.summary import ReadSummary
from choicegym.trials.reading.tables import RawTable, Source, read_table
from choicegym.trials.schema import CONDITION_COLUMNS, SIMULATED, TrialTableError

_PAYOFF = re.compile("(left|right|better|worse|option_[0-9]+)_outcome")


def read_trials(
    source: Source,
    *,
    task: str | None = None,
    columns: Mapping[str, str] | None = None,
    settings: PathLike | ReadSettings | None = None,
    **more: Any,
) -> pd.DataFrame:
    """Read trials into the trial table, in the order of the input's rows.

    `print(reading_summary(trials))` says what was read.

    Args:
        source: A file, a glob, a folder, a list of those, or a pandas or polars DataFrame. Files
            may be CSV, TSV or other separated text, Excel, Parquet or jsPsych JSON.
        task: "reversal" or "risk", to have outcomes checked and put in that task's model units.
            Without it they are used as given.
        columns: Our name to yours, as in `{"participant": "subject"}`. "" sets a column aside.
            Besides the trial table's names there are "pair", for a cell such as AB, and
            "accuracy" with "better", "worse", "better_outcome" and "worse_outcome".
        settings: A TOML file of any of these options. Arguments override it.

    Keyword Args:
        from_filename: Columns to take from each file's name, as in "sub-{participant}_*".
        header: The columns' names, in order, for files that have no header.
        row_order: Number the trials in the order of their rows, if no column does.
        renumber: Close the gaps in the trial numbers, where no trial that teaches is absent.
        keep, drop: Filters on rows, as in `keep={"phase": "task"}`. "" is an empty cell.
        options: The options that every trial offers, by position, as in `["a", "b", "c"]`.
        sides: The key logged for each position, as in `("f", "j")`, or a mapping to the positions.
        missed: The choices that mark a missed trial. An empty cell and NA always do.
        outcomes: Each code's value, as in `{"hit": 1, "miss": -1}`; or "sign"; or "as-given".
            None stands for a trial that showed no outcome.
        outcome_unit: The amount that counts as 1.
        losses: Whether the loss domain's outcomes are logged as "positive" or "negative".
        forgone_shown: Every trial showed what the unchosen options paid.
        rt_unit: "s", the default, or "ms".
        participants: A file or DataFrame of traits to join on.
        exclude: Exclusion rules to apply, as in "mccoy2025-exp2".
        decimal: "." or ",", needed only where a number such as 1,234 could be read both ways.
        encoding: The encoding of text that is not in UTF-8, UTF-16 or Windows-1252.
        sheet: The sheet of a workbook that has several tables, or "*" for all.

    Raises:
        TrialTableError: The input is faulty or ambiguous. The message says where, and what to do.
    """
    given = {"task": task, "columns": columns, **more}
    if isinstance(settings, ReadSettings):
        chosen = load_settings(**vars(settings) | {k: v for k, v in given.items() if v is not None})
    else:
        chosen = load_settings(settings, **given)

    notes: list[str] = []
    source = as_pandas(source)
    chosen = replace(chosen, columns=in_our_spelling(chosen.columns))
    names = [*OUR_NAMES, *PARTICIPANT_ALIASES, *chosen.columns.values()]
    everything = read_table(source, [*names, *chosen.keep, *chosen.drop], chosen)
    chosen = with_conventions(everything, chosen, notes)
    raw, filtered_out, sources = _trial_rows(everything, chosen)
    table = interpret(raw, chosen, notes)
    index = index_trials(table.encoded, locate=raw.locate)
    _refuse_doubts(index, raw, chosen, sources)
    frame = _with_gaps_settled(table.as_text(), index, chosen, filtered_out, notes)
    notes += _changing_conditions(index)

    left_out = dict(+raw.left_out)
    excluded: dict[str, str] = {}
    if chosen.exclude:
        frame, failures = apply_exclusions(frame, chosen.exclude)
        reasons = failures.groupby("participant", sort=False, observed=True)["reason"]
        excluded = {str(who): "; ".join(why) for who, why in reasons}
        notes.append(f"Exclusion rules {listing(chosen.exclude)}: {len(excluded)} excluded.")
        if excluded:
            left_out["of excluded participants"] = len(index.rows) - len(frame)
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

    rows = np.bincount(raw.file_numbers(), minlength=len(raw.headers))
    unused = [raw.headers[number][0] for number in np.flatnonzero(rows == 0)]
    summary = ReadSummary(
        task=chosen.task,
        files=0 if isinstance(source, pd.DataFrame) else len(raw.headers) + len(raw.empty_files),
        **_counts(index),
        filtered_out=len(filtered_out.frame),
        options=list(index.options),
        outcomes=table.outcome_coding,
        notes=notes,
        excluded=excluded,
        screened=bool(chosen.exclude),
        left_out=left_out,
        empty_files=[*raw.empty_files, *unused],
    )
    # A column may be in Arrow's read-only memory, or share its cells with another.
    frame = with_usual_text(frame).copy()
    frame.attrs = attrs | {"reading": asdict(summary)}
    if chosen.task:
        frame.attrs["task"] = chosen.task
    return frame


def _trial_rows(
    everything: RawTable, settings: ReadSettings
) -> tuple[RawTable, RawTable, dict[str, str]]:
    """The rows that are trials and those filtered out, under our names, and each name's source."""
    sources = match_columns(everything, settings.columns, OUR_NAMES)
    payoffs = [name for name in (*sources, *everything.frame) if _PAYOFF.fullmatch(name)]
    required = [
        "participant",
        "accuracy" if is_by_accuracy(settings, "choice" in sources) else "choice",
        *(["outcome"] if "outcome" in sources or not payoffs else []),
    ]
    require_in_every_file(everything, sources, required)
    if "outcome" not in sources:
        require_in_every_file(everything, sources, [name for name in sources if name in payoffs])
    if not settings.row_order:
        require_in_every_file(everything, sources, ["trial"])
    raw, others = filter_rows(everything, settings, sources)
    raw.refuse_short_rows()
    if raw.frame.empty:
        cause = "no rows under the header" if others.frame.empty else "no row passes the filters"
        raise TrialTableError(f"No trials in {listing(name for name, _ in raw.headers)}: {cause}.")
    refuse_blinded_ids(raw, sources)
    raw, others = (rename_columns(part, sources, OUR_NAMES) for part in (raw, others))
    return raw, others, sources


def _refuse_doubts(
    index: TrialIndex, raw: RawTable, settings: ReadSettings, sources: Mapping[str, str]
) -> None:
    """Refuse a table that is valid as it stands, but seems to mean something else."""
    refuse_slips(index, raw.locate)
    if not (settings.options or settings.sides or is_by_accuracy(settings, "choice" in sources)):
        refuse_accuracy_as_choice(index, sources["choice"])
    if not index.has_positions and "left" not in settings.columns:
        refuse_places_as_options(index, sources.get("choice", ""))
        refuse_pooled_contexts(index)
    if any(map(_PAYOFF.fullmatch, index.frame.columns)):
        # Payoffs are checked when first used, and only now can a message name the file.
        _ = index.outcomes


def _with_gaps_settled(
    frame: pd.DataFrame,
    index: TrialIndex,
    settings: ReadSettings,
    filtered_out: RawTable,
    notes: list[str],
) -> pd.DataFrame:
    """Close the gaps in `trial` where no trial is absent, and otherwise tell of them."""
    gaps = find_gaps(index)
    if settings.renumber or (gaps and counts_screens(index, gaps, filtered_out)):
        notes.append("Trials are renumbered without gaps. 'trial_logged' has the old numbers.")
        return frame.assign(trial=without_gaps(index), trial_logged=frame["trial"])
    if gaps:
        notes.append(f"{gaps} A fit will be refused. {ADVICE}" if gaps.too_many else str(gaps))
    return frame


def _changing_conditions(index: TrialIndex) -> list[str]:
    no_restarts, blocks = np.zeros(len(index.rows), bool), len(index.block_starts)
    return [
        f"{name!r} changes inside blocks, and learning carries on across the change. If it starts "
        f"afresh at each change, fit with reset=['block', {name!r}]. If each level is learned "
        "about apart, give each its own block."
        for name in CONDITION_COLUMNS
        if name in index.frame.columns and len(index.stretches([name], no_restarts)) > blocks
    ]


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
        "unscored": int(np.count_nonzero(answered & ~index.scored)),
        "forgone_shown": int(np.count_nonzero(answered & index.shown)),
    }
