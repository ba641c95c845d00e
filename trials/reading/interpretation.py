"""Giving each column of a lab's table its type and unit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from choicegym.support.arrays import Floats
from choicegym.trials.codes import factorize, map_columns, recode
from choicegym.trials.labels import categorical, decode, encode, option_label
from choicegym.trials.reading.cells import NumberReader, one_spelling
from choicegym.trials.reading.choices import read_choices
from choicegym.trials.reading.outcomes import read_outcomes
from choicegym.trials.reading.reaction_times import check_seconds
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import OPTION_COLUMNS, refuse_rows

_DESIGN_WORDS = {
    "block": (),
    "domain": ("gain", "loss"),
    "condition": ("LVLN", "LVHN", "HVLN", "HVHN"),
    "volatility": ("low", "high"),
    "noise": ("low", "high"),
}


@dataclass(frozen=True)
class Interpreted:
    """The trial table, with its labels still categorical, which is quick to check."""

    encoded: pd.DataFrame
    outcome_coding: str
    as_read: dict[str, tuple[pd.Series, pd.Series]]
    """Each column of labels before it was cleaned: as text, and as a categorical."""

    def as_text(self) -> pd.DataFrame:
        """The table with its labels as text."""
        names = list(self.encoded.columns)
        columns = map_columns(self._text, names, len(self.encoded))
        return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)

    def _text(self, name: str) -> pd.Series:
        column = self.encoded[name]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column
        codes, labels = column.cat.codes.to_numpy(), column.cat.categories
        if name in self.as_read:
            # Most columns need no cleaning, and their text need not be built again.
            text, before = self.as_read[name]
            positions = labels.get_indexer(before.cat.categories).tolist()
            if (
                -1 not in positions
                and (recode(before.cat.codes.to_numpy(), positions) == codes).all()
            ):
                return text
        return decode(codes, labels.tolist())


def interpret(raw: RawTable, settings: ReadSettings, notes: list[str]) -> Interpreted:
    """Read each column as what its name says it is. `notes` gains what the summary should say."""
    numbers = NumberReader(raw.locate, settings.decimal, raw.semicolons)
    as_read = {}

    def typed(column: pd.Series) -> pd.Series:
        name = str(column.name)
        if name in ("trial", "block_index"):
            advice = "Leave out rows that are not trials with keep= or drop= (--keep, --drop)."
            return pd.Series(numbers.count(column, advice), copy=False)
        if name in ("outcome", "forgone", "rt"):
            values = numbers.plain(column)
            return column if values is None else pd.Series(values, copy=False)
        if name not in ("participant", "block", *OPTION_COLUMNS):
            column = numbers.infer(column)
            if name not in _DESIGN_WORDS or column.dtype != "str":
                return column
        if column.dtype == "str":
            as_read[name] = (column, categorical(*factorize(column)))
            column = as_read[name][1]
        return column if name in OPTION_COLUMNS else _labels(name, column)

    columns = map_columns(typed, [column for _, column in raw.frame.items()], len(raw.frame))
    frame = pd.DataFrame(dict(zip(raw.frame.columns, columns, strict=True)), copy=False)
    if "trial" not in frame.columns:
        groups = [frame[name] for name in ("participant", "block", "block_index") if name in frame]
        trial = frame.groupby([pd.Series(raw.file_numbers()), *groups], dropna=False).cumcount()
        frame.insert(list(frame.columns).index("participant") + 1, "trial", trial + 1)
        notes.append("Trials are numbered in the order of their rows.")

    frame = frame.assign(**read_choices(frame, settings, raw.locate, notes))
    amounts, coding = read_outcomes(frame, settings, numbers)
    if "rt" in frame.columns:
        amounts["rt"] = _seconds(frame, settings.rt_unit, numbers)
    series = {name: pd.Series(values, copy=False) for name, values in amounts.items()}
    return Interpreted(frame.assign(**series), coding, as_read)


def _labels(name: str, column: pd.Series) -> pd.Series:
    if name == "participant":
        (codes,), ids = encode([column])
        return categorical(codes, ids)
    # "None" is a fair name for a condition, such as no drug.
    encoded = encode([column], lambda value: "None" if value == "None" else option_label(value))
    (codes,), labels = one_spelling(*encoded, _DESIGN_WORDS[name])
    return categorical(codes, labels)


def _seconds(frame: pd.DataFrame, unit: str, numbers: NumberReader) -> Floats:
    """Reaction times. A missed trial has none, whatever was logged for it."""
    answered = frame["choice"].notna().to_numpy()
    values, other = numbers.parse(frame["rt"])
    problem = "is not a reaction time. Empty the cell, or set the column aside with --column rt=."
    refuse_rows(answered & (other | (values < 0)), frame["rt"], problem, numbers.locate)
    seconds = values / (1000 if unit == "ms" else 1)
    seconds[~answered] = np.nan
    check_seconds(seconds, frame["participant"])
    return seconds
