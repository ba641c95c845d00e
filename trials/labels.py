"""Participants, blocks and options as text, and the order they sort in."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from choicegym.support.arrays import Ints
from choicegym.support.lists import listing as listing
from choicegym.support.natural_order import natural_key as natural_key
from choicegym.support.natural_order import natural_order as natural_order
from choicegym.support.pandas_versions import STR, is_text
from choicegym.trials.codes import EMPTY as EMPTY
from choicegym.trials.codes import factorize, map_columns, recode

MISSING_WORDS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "None", "null", "NULL"}
)

_WHOLE_WITH_ZEROS = re.compile(r"([+-]?[0-9]+)\.0+")


def identifier(value: object) -> str:
    """An ID as text, "" if there is none. Text stays as typed, so `007` and `NA` are IDs."""
    if isinstance(value, str):
        # macOS spells ü in file names as two characters.
        return unicodedata.normalize("NFC", value).strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        if value.is_integer():
            return str(int(value))
    return str(value)


def option_label(value: object) -> str:
    """An option as text, "" if there is none. `1.0` reads as `1`, and `NA` as none."""
    text = identifier(value)
    if text in MISSING_WORDS:
        return ""
    whole = _WHOLE_WITH_ZEROS.fullmatch(text)
    return whole[1] if whole else text


def encode(
    columns: Iterable[pd.Series], as_text: Callable[[object], str] = identifier
) -> tuple[list[Ints], tuple[str, ...]]:
    """Each column as codes into one naturally sorted set of labels, `EMPTY` for none.

    The codes may be as small as int8, and may be the column's own: copy them to change them.
    """
    columns = list(columns)
    factorized = [
        (codes, [as_text(value) for value in values])
        for codes, values in map_columns(factorize, columns, _text_rows(columns))
    ]
    labels = natural_order(text for _, texts in factorized for text in texts if text)
    code_of = {label: code for code, label in enumerate(labels)} | {"": EMPTY}
    return [recode(codes, [code_of[text] for text in texts]) for codes, texts in factorized], labels


def _text_rows(columns: list[pd.Series]) -> int:
    """How many rows there are to share among threads."""
    return len(columns[0]) if len(columns) > 1 and is_text(columns[0]) else 0


def decode(codes: Ints, labels: Iterable[str]) -> pd.Series:
    """The text column that `codes` stand for."""
    empty = codes == EMPTY
    positions = pa.array(codes, mask=empty if empty.any() else None)
    return pd.Series(pa.array(list(labels), pa.large_string()).take(positions), dtype=STR)


def categorical(codes: Ints, labels: Iterable[str]) -> pd.Series:
    """The categorical column that `codes` stand for."""
    categories = pd.Index(list(labels), dtype=STR)
    return pd.Series(pd.Categorical.from_codes(codes, categories, validate=False), copy=False)


def relabel(column: pd.Series, as_text: Callable[[object], str] = identifier) -> pd.Series:
    """`column` as text, with `as_text` called once for each distinct value."""
    (codes,), labels = encode([column], as_text)
    return pd.Series(decode(codes, labels).array, index=column.index, name=column.name)
