"""A choice that is logged as right or wrong, beside the better and the worse option."""

import numpy as np
import pandas as pd

from choicegym.support.arrays import Bools, Ints
from choicegym.support.pandas_versions import is_text
from choicegym.trials.labels import EMPTY, decode, encode, listing
from choicegym.trials.offers import position_columns
from choicegym.trials.reading.cells import (
    as_text,
    logged_label,
    matches,
    one_spelling,
)
from choicegym.trials.reading.positions import before_choice
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.schema import Locate, TrialTableError, numbered_positions, refuse_rows

RIGHT = ("1", "true", "yes", "correct", "right", "better", "optimal")
WRONG = ("0", "false", "no", "incorrect", "wrong", "error", "worse", "suboptimal")
ADVICE = (
    'Map it with columns={"accuracy": ..., "better": ..., "worse": ...} (--column accuracy=YOURS '
    "and so on), where 'better' and 'worse' are your columns with each trial's two options."
)


def is_by_accuracy(settings: ReadSettings, has_choice: bool) -> bool:
    """Whether the choice is to be worked out from a column of accuracy."""
    columns = settings.columns
    return bool(columns.get("accuracy") and (columns.get("better") or not has_choice))


def with_choice_from_accuracy(
    frame: pd.DataFrame, settings: ReadSettings, locate: Locate, notes: list[str]
) -> pd.DataFrame:
    """The frame with `choice`, `best` and the positions, in place of `better` and `worse`.

    Columns such as `better_outcome` go to their option's position. Where the log has no
    positions, a pair is put in natural order, which says nothing about which is better.
    """
    names = position_columns(frame)
    right, missed = _accuracy(frame, settings, locate, notes)
    (better, worse, first), labels = _options(frame, names, settings, missed, locate)
    better_first = better == first
    columns = {}
    if not names:
        names = numbered_positions(2)
        columns[names[0]] = decode(first, labels)
        columns[names[1]] = decode(np.where(better_first, worse, better), labels)
    used = ["better", "worse"]
    for kind in [name[7:] for name in frame.columns if name.startswith("better_")]:
        if f"worse_{kind}" in frame.columns:
            used += [f"better_{kind}", f"worse_{kind}"]
            one, other = frame[used[-2]], frame[used[-1]]
            if is_text(one) != is_text(other):
                one, other = as_text(one), as_text(other)
            columns[f"{names[0]}_{kind}"] = one.where(better_first, other)
            columns[f"{names[1]}_{kind}"] = other.where(better_first, one)
    columns["choice"] = decode(np.where(missed, EMPTY, np.where(right, better, worse)), labels)
    frame = frame.rename(columns={"choice": "choice_original"}).drop(columns=used, errors="ignore")
    notes.append("Choices were read from accuracy, as the better or the worse option.")
    return before_choice(frame, columns).assign(best=decode(better, labels))


def _accuracy(
    frame: pd.DataFrame, settings: ReadSettings, locate: Locate, notes: list[str]
) -> tuple[Bools, Bools]:
    """Which trials were right, and which missed. Most tools log a miss as an error."""
    column, no_choice = frame["accuracy"], ["", *settings.missed]
    missed = matches(column, no_choice)
    right = matches(column, RIGHT) & ~missed
    if "choice" in frame.columns:
        missed |= matches(frame["choice"], no_choice)
    elif "rt" in frame.columns:
        untimed = matches(frame["rt"], [""])
        errors = ~right & ~missed
        if (errors & untimed).any() and (errors & ~untimed).any() and not (right & untimed).any():
            missed |= untimed
            notes.append("Errors with no response time were read as missed trials.")
    problem = (
        "is not 1 or 0, true or false, or correct or incorrect. If it marks a trial with no "
        "choice, declare it with missed= (--missed). If it stands for an error, change it to 0."
    )
    refuse_rows(~(right | missed | matches(column, WRONG)), column, problem, locate)
    return right, missed


def _options(
    frame: pd.DataFrame,
    positions: tuple[str, ...],
    settings: ReadSettings,
    missed: Bools,
    locate: Locate,
) -> tuple[tuple[Ints, Ints, Ints], list[str]]:
    """Codes of each trial's better option, its worse one and the one in the first position."""
    known = ("better", "best", *(positions[:1] if settings.columns.get("pair") else ()))
    source = next((name for name in known if name in frame.columns), None)
    if source is None or len(positions) > 2:
        raise TrialTableError(
            "Accuracy tells the choice only on a trial of two options, of which the better is "
            f"known. {ADVICE} If the table has the option chosen, map that to 'choice'."
        )
    others = positions or (("worse",) if "worse" in frame.columns else ())
    encoded, labels = one_spelling(*encode([frame[n] for n in (source, *others)], logged_label))
    better, *rest = encoded
    if positions:
        problem = f"is not one of the options in {listing(positions)}."
        offered = (better == rest[0]) | (better == rest[1])
        refuse_rows(~offered & ~missed, frame[source], problem, locate)
        worse = np.where(better == rest[0], rest[1], rest[0])
    elif rest:
        worse = rest[0]
    elif len(labels) == 2:
        worse = np.where(better == EMPTY, EMPTY, 1 - better)
    else:
        raise TrialTableError(
            f"The better options are {listing(labels)}, which leaves the worse ones unknown. "
            f"{ADVICE} If every trial offers the same two, name them with options= (--options)."
        )
    problem = "where accuracy needs each trial's two options, the better and the worse."
    for codes, name in ((better, source), (worse, (others or (source,))[-1])):
        refuse_rows((codes == EMPTY) & ~missed, frame[name], problem, locate)
    if source in positions:
        pairs = better.astype(np.int64) * len(labels) + worse
        swapped = np.isin(worse.astype(np.int64) * len(labels) + better, pairs) & ~missed
        problem = (
            "also occurs the other way round, so its first option is not always the better. Map "
            "the column that has the better option to 'better'."
        )
        refuse_rows(swapped, frame["pair"], problem, locate)
    return (better, worse, rest[0] if positions else np.minimum(better, worse)), labels
