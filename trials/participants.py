"""A table of participants' traits and groups, and its join to the trials."""

import numpy as np
import pandas as pd

from choicegym.support.files import PathLike
from choicegym.trials.labels import encode, identifier, listing
from choicegym.trials.schema import TrialTableError, require_columns


def read_participants(source: pd.DataFrame | PathLike) -> pd.DataFrame:
    """Read a table with one row a participant, or a participant and another key."""
    if isinstance(source, pd.DataFrame):
        return source.reset_index() if "participant" in source.index.names else source
    return pd.read_csv(source, converters={"participant": str})


def join_participants(trials: pd.DataFrame, participants: pd.DataFrame | PathLike) -> pd.DataFrame:
    """Add the participants' columns to each of their trials, keeping the trials' order and index.

    Rows match on `participant` and on every other column that both tables have, such as a wave.
    A key that appears twice is refused, and so is a trial with no match. Participants with no
    trials are left out.
    """
    people = read_participants(participants)
    require_columns(trials.columns, ["participant"], "The trial table")
    require_columns(people.columns, ["participant"], "The participants table")
    keys = ["participant", *(c for c in people.columns if c in trials and c != "participant")]

    key = np.zeros(len(people) + len(trials), np.int64)
    for name in keys:
        codes, labels = encode([people[name], trials[name]])
        key = pd.factorize(key * (len(labels) + 1) + np.concatenate(codes) + 1)[0]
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
            + "IDs are matched as typed, so 007 is not 7."
        )
    added = people.drop(columns=keys).take(match).set_axis(trials.index)
    joined = pd.concat([trials, added], axis="columns")
    joined.attrs = trials.attrs
    return joined


def _named(keys: pd.DataFrame) -> str:
    rows = keys.drop_duplicates().itertuples(index=False)
    return listing((" / ".join(map(identifier, row)) for row in rows), 20)
