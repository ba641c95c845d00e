"""A table of participants' traits and groups, and its join to the trials."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from choicegym.support.files import PathLike
from choicegym.support.pandas_versions import is_text, with_usual_text
from choicegym.trials.frames import Frame, as_pandas
from choicegym.trials.headers import find_column, name_key
from choicegym.trials.labels import decode, encode, identifier, listing, option_label, relabel
from choicegym.trials.reading.cells import NumberReader, one_spelling
from choicegym.trials.reading.mapping import PARTICIPANT_ALIASES, match_columns, rename_columns
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.slips import refuse_total_row
from choicegym.trials.reading.tables import read_table
from choicegym.trials.schema import TrialTableError, refuse_rows, require_columns


def read_participants(
    source: Frame | PathLike,
    *,
    id_column: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table with a row for each participant, or each participant and wave.

    `id_column` names the column of IDs, where it is not `participant`. The other options are those
    of `read_trials`. A column of scores with a word among them is refused, since it would
    otherwise be analysed as a set of groups.
    """
    settings = ReadSettings(decimal=decimal, encoding=encoding, sheet=sheet)
    raw = read_table(source, ["participant", *PARTICIPANT_ALIASES, id_column or ""], settings)
    raw.refuse_short_rows()
    names = list(raw.frame.columns)
    columns = {"participant": _id_column(names, id_column, raw.headers[0][0])}
    sources = match_columns(raw, columns, ["participant"])
    frame = rename_columns(raw, sources, ["participant"]).frame
    if frame.empty:
        raise TrialTableError(f"{raw.headers[0][0]} has no rows under its header.")
    numbers = NumberReader(raw.locate, settings.decimal, raw.semicolons)
    people = {
        name: relabel(column) if name in ("participant", "block") else _trait(column, numbers)
        for name, column in frame.items()
    }
    ids = people["participant"]
    refuse_rows(ids.isna().to_numpy(), ids, "where every row needs an ID.", raw.locate)
    refuse_total_row(ids.astype("category"), raw.locate)
    return with_usual_text(pd.DataFrame(people))


def _id_column(names: list[str], mapped: str | None, source: str) -> str:
    for name in filter(None, ("participant", mapped, *PARTICIPANT_ALIASES)):
        if found := find_column(names, name):
            return found
    raise TrialTableError(
        f"{source} has no column 'participant'. Its columns are: {listing(names, 60)}. Rename its "
        'column of IDs, or read it with read_participants(..., id_column="YOURS").'
    )


def _trait(column: pd.Series, numbers: NumberReader) -> pd.Series:
    trait = numbers.infer(column)
    if is_text(trait):
        values, other = numbers.parse(trait)
        scores = values[np.isfinite(values)]
        if len(scores) > other.sum() and len(set(scores)) > 2:
            problem = "is not a number, unlike the rest of its column. Correct or empty the cell."
            refuse_rows(other, column, problem, numbers.locate)
        codes, labels = encode([trait])
        # Case tells genotypes apart (AA, Aa, aa). Elsewhere it is a slip that would split a group.
        if any(len(label) != 2 for label in labels):
            (merged,), spellings = one_spelling(codes, labels)
            return decode(merged, spellings)
    return trait


def join_participants(trials: Frame, participants: Frame | PathLike) -> pd.DataFrame:
    """Add the participants' columns to each of their trials, keeping the trials' order and index.

    Rows match on `participant` and on every other column that both tables have, such as a wave.
    A key that appears twice is refused, and so is a trial with no match. Participants with no
    trials are left out. BIDS's `sub-01` matches `01`, if only one table has the prefix.
    """
    trials, participants = as_pandas(trials), as_pandas(participants)
    if isinstance(participants, pd.DataFrame):
        levels = [n for n in participants.index.names if n is not None and n not in participants]
        people = participants.reset_index(levels) if levels else participants
    else:
        people = read_participants(participants)
    spelling = {name_key(name): name for name in trials.columns}
    people = people.rename(columns=lambda name: spelling.get(name_key(name), name))
    require_columns(trials.columns, ["participant"], "The trial table")
    ids = _id_column(list(people.columns), None, "The participants table")
    people = people.rename(columns={ids: "participant"})
    keys = ["participant", *(c for c in people.columns if c in trials and c != "participant")]

    key = np.zeros(len(people) + len(trials), np.int64)
    for name in keys:
        columns = [people[name], trials[name]]
        codes, labels = encode(columns, _id_reader(columns) if name == "participant" else _level)
        key = pd.factorize(key * (len(labels) + 1) + np.concatenate(codes))[0]
    theirs, ours = pd.Index(key[: len(people)]), key[len(people) :]

    if theirs.has_duplicates:
        raise TrialTableError(
            f"The participants table has more than one row for {' and '.join(keys)} "
            f"{_named(people.loc[theirs.duplicated(), keys])}. Keep one row for each, or give the "
            "trials the column that tells them apart."
        )
    match = theirs.get_indexer(pd.Index(ours))
    if (match < 0).any():
        unused = people.loc[~theirs.isin(ours), keys]
        raise TrialTableError(
            f"The participants table has no row for {' and '.join(keys)} "
            f"{_named(trials.loc[match < 0, keys])}. "
            + (f"It has rows with no trials for {_named(unused)}. " if len(unused) else "")
            + "IDs are matched as typed, so 007 is not 7. If nothing is known of someone, give "
            "them a row with empty cells, or leave their trials out with drop= (--drop)."
        )
    added = people.drop(columns=keys).take(match).set_axis(trials.index)
    joined = pd.concat([trials, added], axis="columns")
    joined.attrs = trials.attrs
    return joined


def _id_reader(columns: list[pd.Series]) -> Callable[[object], str]:
    prefixed = [all(identifier(who).startswith("sub-") for who in ids.unique()) for ids in columns]
    if prefixed[0] == prefixed[1]:
        return identifier
    return lambda who: identifier(who).removeprefix("sub-")


def _level(value: object) -> str:
    return (option_label(value) or identifier(value)).casefold()


def _named(keys: pd.DataFrame) -> str:
    rows = keys.drop_duplicates().itertuples(index=False)
    return listing((" / ".join(map(identifier, row)) for row in rows), 20)
