"""Giving each column of a lab's table its type and unit."""

from dataclasses import dataclass, replace

import pandas as pd

from choicegym.support.pandas_versions import is_text
from choicegym.trials.codes import factorize, map_columns, recode
from choicegym.trials.labels import categorical, decode, encode, relabel
from choicegym.trials.offers import option_columns
from choicegym.trials.reading.accuracy import is_by_accuracy, with_choice_from_accuracy
from choicegym.trials.reading.cells import (
    NumberReader,
    logged_label,
    one_spelling,
    whole_if_possible,
)
from choicegym.trials.reading.choices import read_choices
from choicegym.trials.reading.numbering import in_row_order
from choicegym.trials.reading.outcomes import read_outcomes
from choicegym.trials.reading.positions import with_positions
from choicegym.trials.reading.reaction_times import read_seconds
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import (
    CONDITION_COLUMNS,
    FLAG_COLUMNS,
    TrialTableError,
    flags,
    is_standard,
)

_DESIGN_WORDS = {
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
    frame = with_positions(raw.frame, settings, raw.locate)
    if is_by_accuracy(settings, "choice" in frame.columns):
        frame = with_choice_from_accuracy(frame, settings, raw.locate, notes)
        settings = replace(settings, missed=(), sides=None)
    options = option_columns(frame)

    def typed(column: pd.Series) -> pd.Series:
        name = str(column.name)
        if name in ("trial", "block_index"):
            advice = "Leave out rows that are not trials with keep= or drop= (--keep, --drop)."
            return pd.Series(numbers.count(column, advice), copy=False)
        if name in FLAG_COLUMNS:
            values = numbers.plain(column)
            logged = relabel(column, logged_label) if values is None else column
            return pd.Series(whole_if_possible(flags(logged, raw.locate)), copy=False)
        if name in ("forgone", "rt") or (name.endswith("outcome") and is_standard(name)):
            values = numbers.plain(column)
            return column if values is None else pd.Series(values, copy=False)
        if name not in ("participant", "block", *options):
            column = numbers.infer(column)
            if name not in CONDITION_COLUMNS or not is_text(column):
                return column
        if is_text(column):
            as_read[name] = (column, categorical(*factorize(column)))
            column = as_read[name][1]
        return column if name in options else _labels(name, column)

    columns = map_columns(typed, [column for _, column in frame.items()], len(frame))
    frame = pd.DataFrame(dict(zip(frame.columns, columns, strict=True)), copy=False)
    if "trial" not in frame.columns:
        place = list(frame.columns).index("participant") + 1
        frame.insert(place, "trial", in_row_order(frame, raw))
        notes.append("Trials are numbered in the order of their rows.")

    frame = frame.assign(**read_choices(frame, settings, raw.locate, notes))
    amounts, coding = read_outcomes(frame, settings, numbers)
    if "rt" in frame.columns:
        amounts["rt"] = read_seconds(frame, settings.rt_unit, numbers, notes)
    if settings.forgone_shown:
        frame = _with_forgone_shown(frame)
    series = {name: pd.Series(values, copy=False) for name, values in amounts.items()}
    return Interpreted(frame.assign(**series), coding, as_read)


def _labels(name: str, column: pd.Series) -> pd.Series:
    if name == "participant":
        (codes,), ids = encode([column])
        return categorical(codes, ids)
    # "None" is a fair name for a condition, such as no drug.
    encoded = encode([column], lambda value: "None" if value == "None" else logged_label(value))
    (codes,), labels = one_spelling(*encoded, _DESIGN_WORDS.get(name, ()))
    return categorical(codes, labels)


def _with_forgone_shown(frame: pd.DataFrame) -> pd.DataFrame:
    if "forgone_shown" in frame.columns and (frame["forgone_shown"] == 0).any():
        raise TrialTableError(
            "forgone_shown=True (--forgone-shown) says that every trial showed the unchosen "
            "outcomes, but the column 'forgone_shown' says that some did not. Leave the option out."
        )
    return frame.assign(forgone_shown=1)
