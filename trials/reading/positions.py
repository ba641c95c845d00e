"""The columns of options on offer, for a log that gives those in another way."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from choicegym.trials.labels import EMPTY, decode, encode, listing
from choicegym.trials.offers import position_columns
from choicegym.trials.reading.cells import logged_label, loose
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.schema import SIDES, Locate, TrialTableError, numbered_positions, refuse_rows

_BETWEEN_OPTIONS = (r"[_ ]+vs?\.?[_ ]+", r" *[|;,] *", " */ *", " *- *", "_", " +")


def split_pair(label: str) -> tuple[str, str] | None:
    """The two options in a label such as `AB`, `12`, `star-moon` or `A vs B`."""
    splits = [re.split(between, label, flags=re.IGNORECASE) for between in _BETWEEN_OPTIONS]
    parts = next((parts for parts in splits if len(parts) > 1), list(label))
    return (parts[0], parts[1]) if len(parts) == len(set(parts) - {""}) == 2 else None


def with_positions(frame: pd.DataFrame, settings: ReadSettings, locate: Locate) -> pd.DataFrame:
    """The frame with `option_1` and so on, if `options=` or a `pair` column says what they hold."""
    if settings.options:
        return _with_fixed_options(frame, settings.options)
    if settings.columns.get("pair") and not position_columns(frame):
        (codes,), labels = encode([frame["pair"]], logged_label)
        pairs = [split_pair(label) for label in labels]
        problem = (
            "does not name two options, as 'AB', '12' and 'star-moon' do. If it only tells the "
            "pairs apart, and each has options of its own, map it to 'block' instead."
        )
        unsplit = np.array([*(pair is None for pair in pairs), False])[codes]
        refuse_rows(unsplit, frame["pair"], problem, locate)
        options = zip(*(pair or ("", "") for pair in pairs), strict=True)
        columns = zip(numbered_positions(2), options, strict=False)
        return before_choice(frame, {name: decode(codes, texts) for name, texts in columns})
    return frame


def before_choice(frame: pd.DataFrame, columns: dict[str, pd.Series]) -> pd.DataFrame:
    """The frame with `columns` where a reader expects them, in place of any of the same names."""
    frame = frame.drop(columns=[name for name in columns if name in frame.columns])
    names = list(frame.columns)
    at = next((names.index(name) for name in ("choice", "accuracy") if name in names), len(names))
    return frame.assign(**columns)[[*names[:at], *columns, *names[at:]]]


def _with_fixed_options(frame: pd.DataFrame, options: Sequence[str]) -> pd.DataFrame:
    if names := position_columns(frame):
        held = [encode([frame[name]], loose) for name in names]
        fixed = [labels if (codes != EMPTY).all() else () for (codes,), labels in held]
        if fixed != [(loose(option),) for option in options]:
            raise TrialTableError(
                f"options= (--options) says that every trial offers {listing(options)}, but the "
                f"columns {listing(names)} already say what each trial offers. Leave options= out."
            )
        return frame
    # Options that are the sides themselves go with columns such as `left_outcome`.
    names = SIDES if tuple(map(loose, options)) == SIDES else numbered_positions(len(options))
    every_row = np.zeros(len(frame), np.int8)
    columns = zip(names, options, strict=True)
    return before_choice(frame, {name: decode(every_row, [option]) for name, option in columns})
