"""From cells as typed to numbers and clean text."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from choicegym.support.arrays import Bools, Floats, Ints
from choicegym.support.pandas_versions import STR, is_text
from choicegym.trials.codes import factorize, recode
from choicegym.trials.labels import EMPTY, MISSING_WORDS, encode, identifier, option_label
from choicegym.trials.schema import Locate, refuse_rows

_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"
# No grouping of thousands looks like these.
_DECIMAL_COMMA = r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))"
_CODE = r"(0\d+|\d{16,})"
_NO_NUMBER = [*MISSING_WORDS, "undefined", ".", "[]"]
# "None" is a fair name for a condition, such as no drug.
_NO_TEXT = list(MISSING_WORDS - {"None"})
_SAMPLE = 200
# PsychoPy logs a key or a time as a list of one.
_LIST_OF_ONE = r"""^\[\s*['"]?([^,'"\[\]]*?)['"]?\s*\]$"""
# An East Asian keyboard types these in place of ASCII.
_FROM_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FULL_STOP = re.compile(r"(?<=[^\W\d]{2})\.$")
_WHOLE_WITH_COMMA = re.compile(r"([+-]?[0-9]+),(00?|0{4,})")


@dataclass(frozen=True)
class NumberReader:
    """Reads numbers with a decimal point or comma, and refuses to guess between the two."""

    locate: Locate
    decimal: str | None = None
    semicolons: bool = False
    """Whether a file came from a locale where a point may group thousands."""

    def parse(self, column: pd.Series) -> tuple[Floats, Bools]:
        """The values, NaN where there is none, and which cells hold something else."""
        values = self.plain(column)
        if values is not None:
            return values, np.isinf(values)
        codes, distinct = pd.factorize(as_text(column))
        texts = pd.Series(distinct).str.strip()
        if texts.str.contains("[\uff01-\uff5e]").any():
            texts = texts.str.translate(_FROM_FULL_WIDTH)
        if texts.str.startswith("[").any():
            texts = texts.str.replace(_LIST_OF_ONE, r"\1", regex=True)
        spelled = self._respell(texts, lambda doubt: self._refuse_doubt(column, codes, doubt))
        valid = spelled.str.fullmatch(_NUMBER)
        parsed = _cast(spelled.where(valid))
        other = (~valid & ~texts.isin(_NO_NUMBER)).to_numpy() | np.isinf(parsed)
        return np.append(parsed, np.nan)[codes], np.append(other, False)[codes]

    def count(self, column: pd.Series, advice: str) -> Floats | Ints:
        """A column that must hold nothing but numbers, as integers if they are whole."""
        if is_text(column) and not column.hasnans:
            with suppress(pa.ArrowInvalid):
                return _cast(column, pa.int64())
        values, other = self.parse(column)
        refuse_rows(other, column, f"is not a finite number. {advice}", self.locate)
        return whole_if_possible(values)

    def infer(self, column: pd.Series) -> pd.Series:
        """A carried column as numbers or truth values if it holds nothing else, or as text."""
        if column.dtype.kind in "iubMm":
            return column
        if column.dtype.kind == "f":
            return pd.Series(whole_if_possible(self.parse(column)[0]))
        column = as_text(column)
        sample = [text.strip() for text in set(column.iloc[:_SAMPLE].dropna().tolist())]
        words = [text for text in sample if text not in _NO_NUMBER and text[0].isalpha()]
        if not words:
            values, other = self.parse(column)
            if not other.any() and not _holds_codes(column, values):
                return pd.Series(whole_if_possible(values))
        distinct = pd.Series(factorize(column)[1], dtype=STR)
        if not column.hasnans and distinct.str.strip().str.lower().isin(["true", "false"]).all():
            return column.str.strip().str.lower() == "true"
        if _tidy(distinct).equals(distinct):
            return column
        return _tidy(column)

    def plain(self, column: pd.Series) -> Floats | None:
        """The values, if every cell is empty or a number written the usual way."""
        if pd.api.types.is_numeric_dtype(column.dtype):
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        if not is_text(column):
            return None
        point_may_group = self.decimal == "," or (self.semicolons and not self.decimal)
        if point_may_group and column.str.contains(".", regex=False, na=False).any():
            return None
        if (
            self.decimal != "."
            and column.iloc[:_SAMPLE].str.fullmatch(_DECIMAL_COMMA, na=False).any()
        ):
            column = column.str.replace(",", ".", regex=False)
        with suppress(pa.ArrowInvalid):
            return _cast(column)
        with suppress(pa.ArrowInvalid):
            return _cast(column.mask(column == "NA"))  # As R writes an empty cell.
        return None

    def _respell(self, texts: pd.Series, refuse: Callable[[pd.Series], None]) -> pd.Series:
        """Numbers with a decimal point and no grouping."""
        texts = texts.str.replace("−", "-")
        spaced = texts.str.fullmatch(_GROUPED.format(mark=" '\u00a0\u202f") + r"([.,]\d+)?")
        if spaced.any():
            texts = texts.mask(spaced, texts.str.replace("[ '\u00a0\u202f]", "", regex=True))
        for mark, other in (",.", ".,"):
            has_mark = texts.str.contains(mark, regex=False)
            if not has_mark.any():
                continue
            grouped = _GROUPED.format(mark=mark)
            groups = texts.str.fullmatch(rf"{grouped}[{other}]\d+")
            could_group = texts.str.fullmatch(grouped)
            if self.decimal == other or groups.any():
                groups |= could_group
            elif self.decimal is None and (mark == "," or self.semicolons):
                is_decimal = has_mark & ~could_group & texts.str.fullmatch(r"[-+\d.,eE]+")
                if could_group.any() and not is_decimal.any():
                    refuse(could_group)
            texts = texts.mask(groups, texts.str.replace(mark, "", regex=False))
        return texts if self.decimal == "." else texts.str.replace(",", ".", regex=False)

    def _refuse_doubt(self, column: pd.Series, codes: Ints, doubt: pd.Series) -> None:
        problem = (
            "may have a decimal mark or a thousands separator. Name the decimal mark with "
            'decimal="," or decimal="." (--decimal).'
        )
        refuse_rows(np.append(doubt.to_numpy(), False)[codes], column, problem, self.locate)


def as_text(column: pd.Series) -> pd.Series:
    """Any column as text."""
    if is_text(column):
        return column
    return column.astype(object).map(identifier).astype(STR)


def whole_if_possible(values: Floats) -> Floats | Ints:
    """`values` as integers, if that loses nothing."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else values


def logged_label(value: object) -> str:
    """An option as text, also where `2` is logged as `2,0` or `f` as `['f']`."""
    text = option_label(value)
    if text.startswith("["):
        text = option_label(re.sub(_LIST_OF_ONE, r"\1", text))
    whole = _WHOLE_WITH_COMMA.fullmatch(text)
    return whole[1] if whole else text


def loose(value: object) -> str:
    """A value as it is matched with a user's code: case, spaces and a trailing .0 do not count."""
    return logged_label(value).casefold()


def matches(column: pd.Series, values: Iterable[object]) -> Bools:
    """Which cells hold one of `values`."""
    wanted = {loose(value) for value in values}
    (codes,), labels = encode([column], loose)
    return np.array([label in wanted for label in (*labels, "")]).take(codes)


def one_spelling(
    codes: Sequence[Ints], labels: Sequence[str], vocabulary: Iterable[str] = ()
) -> tuple[list[Ints], list[str]]:
    """Merge labels that differ only in case, in width or by a full stop after a word.

    They take the `vocabulary`'s spelling, or else the commonest.
    """
    keys = [_FULL_STOP.sub("", label.translate(_FROM_FULL_WIDTH)).casefold() for label in labels]
    ours = {word.casefold(): word for word in vocabulary}
    if len(set(keys)) == len(keys):
        return list(codes), [ours.get(key, label) for key, label in zip(keys, labels, strict=True)]
    counts = sum(np.bincount(column[column != EMPTY], minlength=len(labels)) for column in codes)
    spelling = {keys[code]: labels[code] for code in np.argsort(counts, kind="stable")}
    position = {key: code for code, key in enumerate(spelling)}
    merged = [recode(column, [position[key] for key in keys]) for column in codes]
    return merged, [ours.get(k, v) for k, v in spelling.items()]


def _cast(column: pd.Series, kind: pa.DataType = "float64") -> NDArray[Any]:
    cells = pa.array(column.array)
    cells[:_SAMPLE].cast(kind)  # Failing on a whole column is slow.
    values: NDArray[Any] = cells.cast(kind).to_numpy(zero_copy_only=False)
    return values


def _holds_codes(column: pd.Series, values: Floats) -> bool:
    """Whether these are digits that would change as numbers, as 007 and 20-digit IDs would."""
    suspects = (column.str.startswith("0", na=False).to_numpy() & (values >= 1)) | (values >= 1e15)
    return bool(suspects.any() and column[suspects].str.fullmatch(_CODE).any())


def _tidy(column: pd.Series) -> pd.Series:
    stripped = column.str.strip()
    return stripped.mask(stripped.isin(_NO_TEXT))
