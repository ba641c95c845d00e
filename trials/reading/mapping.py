"""A lab's rows and column names, turned into ours."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from choicegym.trials.headers import find_column, name_key
from choicegym.trials.labels import identifier, listing, natural_order
from choicegym.trials.reading.cells import loose, matches
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import (
    COLUMNS,
    DESIGN_COLUMNS,
    MOST_ON_OFFER,
    SIDES,
    TrialTableError,
    numbered_positions,
    require_columns,
)

HBAYESDM_ID = "subjID"
GORILLA_ID = "Participant Private ID"
PARTICIPANT_ALIASES = (HBAYESDM_ID, "participant_id", GORILLA_ID)
_POSITIONS = numbered_positions(MOST_ON_OFFER)
OUR_NAMES = (*COLUMNS, *_POSITIONS, *(f"{name}_outcome" for name in (*SIDES, *_POSITIONS)))
"""The columns that are found under their own names."""
_WHEN_MAPPED = ("accuracy", "better", "worse", "better_outcome", "worse_outcome", "pair")


def in_our_spelling(columns: Mapping[str, str]) -> dict[str, str]:
    """A mapping of columns, with `Block` as `block` and so on among its keys."""
    ours = (*OUR_NAMES, *_WHEN_MAPPED)
    return {find_column(ours, name) or name: theirs for name, theirs in columns.items()}


def match_columns(
    raw: RawTable, columns: Mapping[str, str], known: Iterable[str]
) -> dict[str, str]:
    """For each of our names, the column that fills it. Every file must have those asked for."""
    names = list(raw.frame.columns)
    sources = {}
    for ours, theirs in columns.items():
        if theirs:
            swapped = find_column(names, ours) and find_column(COLUMNS, theirs)
            hint = " Our name comes first." if swapped else ""
            sources[ours] = _in_every_file(raw, theirs, f"to read {ours!r} from.{hint}")
    # A column that is mapped to another of our names is used up, unless both describe the design:
    # a condition may also be the block, but a `Block` that numbers the trials is no block.
    used = {
        theirs
        for ours, theirs in sources.items()
        if not find_column(DESIGN_COLUMNS, theirs)
        or (ours in OUR_NAMES and ours not in DESIGN_COLUMNS)
    }
    keys = set(map(name_key, names))
    for ours in known:
        spellings = (ours, *(PARTICIPANT_ALIASES if ours == "participant" else ()))
        present = (find_column(names, name) for name in spellings if name_key(name) in keys)
        if (found := next(present, None)) and ours not in columns and found not in used:
            sources[ours] = found
    return sources


def require_in_every_file(raw: RawTable, sources: Mapping[str, str], ours: Iterable[str]) -> None:
    """Refuse a file that has no column for one of `ours`."""
    required = list(ours)
    for file, header in raw.headers:
        lacking = [name for name in required if sources.get(name) not in header]
        shown = [f"{name} (in use)" if name in lacking else name for name in header]
        require_columns(shown, lacking, file)


def rename_columns(raw: RawTable, sources: Mapping[str, str], known: Iterable[str]) -> RawTable:
    """Our names in place of theirs. A column that had one of our names gains `_original`."""
    reserved = {name_key(name) for name in (*known, *sources)}
    columns = {}
    for name in raw.frame.columns:
        targets = [ours for ours, theirs in sources.items() if theirs == name]
        for target in targets or [f"{name}_original" if name_key(name) in reserved else name]:
            columns[target] = raw.frame[name]
    return replace(raw, frame=pd.DataFrame(columns, copy=False))


def filter_rows(
    raw: RawTable, settings: ReadSettings, sources: Mapping[str, str]
) -> tuple[RawTable, RawTable]:
    """The rows that pass every `keep` and no `drop`, and the others.

    A filter that can match nothing is refused.
    """
    selected, counts = np.ones(len(raw.frame), bool), Counter[str]()
    for verb, filters in (("keep", settings.keep), ("drop", settings.drop)):
        for name, values in filters.items():
            theirs = name if find_column(raw.frame.columns, name) else sources.get(name, name)
            column = raw.frame[_in_every_file(raw, theirs, f"to {verb} rows by.")]
            found = matches(column, values)
            if not found.any() and any(map(loose, values)):
                present = natural_order(map(identifier, column.unique()[:1000]))
                raise TrialTableError(
                    f"There is no row to {verb}: column {name!r} never holds {listing(values)}. "
                    f"It holds {listing(present, 20)}."
                )
            passes = found if verb == "keep" else ~found
            counts[f"by {verb}= on {name!r}"] = int(np.count_nonzero(selected & ~passes))
            selected &= passes
    return raw.select(selected, counts), raw.select(~selected)


def _in_every_file(raw: RawTable, theirs: str, purpose: str) -> str:
    found = find_column(raw.frame.columns, theirs)
    for file, header in raw.headers:
        if found not in header:
            raise TrialTableError(
                f"{file} has no column {theirs!r} {purpose} Its columns are: {listing(header, 60)}."
            )
    return str(found)
