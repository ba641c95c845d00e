"""Participants, blocks and options as text, and the order they sort in."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from choicegym.support.arrays import Ints

EMPTY = -1
"""The code of an empty cell."""

MISSING_WORDS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "None", "null", "NULL"}
)

_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_WHOLE_WITH_ZEROS = re.compile(r"([+-]?[0-9]+)\.0+")
_DIGITS = re.compile(r"([0-9]+)")


def identifier(value: object) -> str:
    """An ID as text, "" if there is none. Text stays as typed, so `007` and `NA` are IDs."""
    if isinstance(value, str):
        return value.strip()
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


def natural_key(label: str) -> tuple[Any, ...]:
    """A sort key that puts numbers first, by value, and `S2` before `S10`."""
    if _DECIMAL.fullmatch(label):
        return (0, float(label), label)
    parts = _DIGITS.split(label.casefold())
    return (1, [float(part) if i % 2 else part for i, part in enumerate(parts)], label)


def natural_order(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels, sorted naturally."""
    return tuple(sorted(set(labels), key=natural_key))


def encode(
    columns: Iterable[pd.Series], as_text: Callable[[object], str] = identifier
) -> tuple[list[Ints], tuple[str, ...]]:
    """Each column as int32 codes into one naturally sorted set of labels, `EMPTY` for none."""
    factorized = []
    for column in columns:
        codes, values = pd.factorize(column.array)
        factorized.append((codes.astype(np.int32), [as_text(value) for value in values.tolist()]))
    labels = natural_order(text for _, texts in factorized for text in texts if text)
    code_of = {label: code for code, label in enumerate(labels)} | {"": EMPTY}
    return [
        np.array([*(code_of[text] for text in texts), EMPTY], dtype=np.int32)[codes]
        for codes, texts in factorized
    ], labels


def decode(codes: Ints, labels: Iterable[str]) -> pd.Series:
    """The text column that `codes` stand for."""
    return pd.Series(pd.array(list(labels), dtype="str").take(codes, allow_fill=True))


def relabel(column: pd.Series, as_text: Callable[[object], str] = identifier) -> pd.Series:
    """`column` as text, with `as_text` called once for each distinct value."""
    (codes,), labels = encode([column], as_text)
    return decode(codes, labels).set_axis(column.index).rename(column.name)


def listing(values: Iterable[object], limit: int = 8) -> str:
    """The first few values, for a message."""
    texts = [repr(value) if isinstance(value, str) else str(value) for value in values]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more
