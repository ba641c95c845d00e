"""Checked access to the columns of a user's table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats, Ints
from choicegym.support.lists import listing
from choicegym.trials import schema
from choicegym.trials.factors import has_number_type, ordered_levels

Names: TypeAlias = str | Sequence[str] | None


def check_option(name: str, value: str, options: Sequence[str]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {listing(options)}, not {value!r}.")


def select(data: pd.DataFrame, names: Sequence[str], optional: str | None = None) -> pd.DataFrame:
    """The named columns or index levels, and `optional` if the table has it."""
    found = [*data.columns, *(n for n in data.index.names if n and n not in data.columns)]
    wanted = list(names)
    if optional is not None and optional in found and optional not in names:
        wanted.append(optional)
    if absent := [name for name in wanted if name not in found]:
        raise ValueError(f"No column named {listing(absent)}. The table has: {listing(found, 40)}.")
    if twice := [name for name, count in Counter(wanted).items() if count + found.count(name) > 2]:
        raise ValueError(f"Column {listing(twice)} is named more than once.")
    if len(data) == 0:
        raise ValueError("The table has no rows.")
    return pd.DataFrame(
        {
            name: (data[name] if name in data else data.index.get_level_values(name)).array
            for name in wanted
        }
    )


def is_number(column: pd.Series) -> bool:
    """Whether a predictor is a number and not a factor. Scores read as text are neither."""
    if has_number_type(column):
        return True
    if not isinstance(column.dtype, pd.CategoricalDtype):
        present = column.dropna().drop_duplicates()
        if pd.to_numeric(present, errors="coerce").notna().sum() > 2:
            raise ValueError(
                f"Column {column.name!r} holds numbers but is not numeric. Convert it with "
                'pd.to_numeric, or with astype("category") if it is a factor.'
            )
    return False


def _in_table(position: int) -> str:
    return "In the table"


def numbers(column: pd.Series) -> Floats:
    """A column as floats, with NaN where it is empty."""
    # Booleans with gaps are objects, until they are converted.
    typed = column.convert_dtypes() if column.dtype == object else column

    values = schema.numbers(typed, _in_table)
    # Callers count and drop empty cells first, so a word such as "n/a" must not pass for one.
    words = np.isnan(values) & column.notna().to_numpy()
    schema.refuse_rows(words, column, "is not a finite number. Leave it empty.", _in_table)
    return values


def is_constant(values: Floats) -> bool:
    """Whether values differ by no more than rounding."""
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def factor_levels(column: pd.Series) -> list[Any]:
    found = ordered_levels(column)
    if len(found) < 2:
        raise ValueError(
            f"Factor {column.name!r} needs at least two levels with data, but has "
            f"{listing(found) or 'none'}."
        )
    return found


def codes(column: pd.Series, order: Sequence[Any]) -> Ints:
    """Each row's place in `order`, or -1."""
    return np.asarray(pd.Index(order).get_indexer(pd.Index(column)))


def require_filled(frame: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if empty := int(frame[name].isna().sum()):
            raise ValueError(f"Column {name!r} is empty in {empty} row(s). Fill or remove them.")


def split_by(
    frame: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each combination of the `by` columns that occurs, in level order, with its rows."""
    if not by:
        yield {}, frame
        return
    require_filled(frame, by)
    keys = [codes(frame[name], ordered_levels(frame[name])) for name in by]
    for _, part in frame.groupby(keys, observed=True):
        yield {name: part[name].iloc[0] for name in by}, part


def labelled(labels: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """One row of a result table: the user's labels, then our columns."""
    if clash := labels.keys() & results.keys():
        raise ValueError(f"Rename column {listing(clash)}: the result uses that name.")
    return labels | results


def require_independent_rows(frame: pd.DataFrame, participant: str | None) -> None:
    """Refuse to count one participant as several observations."""
    if participant is None or participant not in frame:
        return
    repeated = frame[participant][frame[participant].duplicated()].unique()
    if len(repeated):
        raise ValueError(
            f"This test needs one row a participant, but {listing(repeated)} have several. "
            "Average them or test each condition apart; participant=None treats rows as "
            "independent."
        )


def one_per_participant(frame: pd.DataFrame, participant: str, name: str) -> pd.Series:
    """A column that describes participants, indexed by participant."""
    grouped = frame.groupby(participant, observed=True)[name]
    counts = grouped.nunique()
    if (counts > 1).any():
        raise ValueError(
            f"Column {name!r} must have one value a participant, but varies within "
            f"{listing(counts.index[counts > 1])}."
        )
    return grouped.first()


def select_independent(
    data: pd.DataFrame, names: Sequence[str], participant: str | None
) -> pd.DataFrame:
    """As `select`, with the participants' column. Only under its default name may it be absent."""
    if participant not in (None, "participant"):
        names = [*names, str(participant)]
    return select(data, names, participant)
