"""A lab's rows and column names, turned into ours."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from choicegym.trials.headers import find_column, name_key
from choicegym.trials.labels import identifier, listing, natural_order
from choicegym.trials.reading.cells import loose, matches
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.tables import RawTable
from choicegym.trials.schema import COLUMNS, DESIGN_COLUMNS, TrialTableError, require_columns

HBAYESDM_ID = "subjID"
PARTICIPANT_ALIASES = (HBAYESDM_ID, "participant_id")


def match_columns(
    raw: RawTable, columns: Mapping[str, str], known: Iterable[str], required: Iterable[str]
) -> dict[str, str]:
    """For each of our names, the column that fills it. Every file must have those asked for."""
    names = list(raw.frame.columns)
    asked = {find_column(COLUMNS, ours) or ours: theirs for ours, theirs in columns.items()}
    sources = {}
    for ours, theirs in asked.items():
        if theirs:
            swapped = find_column(names, ours) and find_column(COLUMNS, theirs)
            hint = " Our name comes first." if swapped else ""
            sources[ours] = _in_every_file(raw, theirs, f"to read {ours!r} from.{hint}")
    for ours in known:
        aliases = PARTICIPANT_ALIASES if ours == "participant" else ()
        found = next(filter(None, (find_column(names, name) for name in (ours, *aliases))), None)
        # A column that is mapped to another name is used up, unless it describes the design.
        if (
            found
            and ours not in asked
            and (found not in sources.values() or ours in DESIGN_COLUMNS)
        ):
            sources[ours] = found
    required = list(required)
    for file, header in raw.headers:
        lacking = [ours for ours in required if sources.get(ours) not in header]
        shown = [f"{name} (in use)" if name in lacking else name for name in header]
        require_columns(shown, lacking, file)
    return sources


def rename_columns(raw: RawTable, sources: Mapping[str, str], known: Iterable[str]) -> RawTable:
    """Our names in place of theirs. A column that had one of our names gains `_original`."""
    reserved = {name_key(name) for name in (*known, *sources)}
    columns = {}
    for name in raw.frame.columns:
        targets = [ours for ours, theirs in sources.items() if theirs == name]
        for target in targets or [f"{name}_original" if name_key(name) in reserved else name]:
            columns[target] = raw.frame[name]
    return replace(raw, frame=pd.DataFrame(columns, copy=False))


def filter_rows(raw: RawTable, settings: ReadSettings, sources: Mapping[str, str]) -> RawTable:
    """The rows that pass every `keep` and no `drop`. A filter that can match nothing is refused."""
    selected = np.ones(len(raw.frame), bool)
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
            selected &= found if verb == "keep" else ~found
    return raw.select(selected)


def _in_every_file(raw: RawTable, theirs: str, purpose: str) -> str:
    found = find_column(raw.frame.columns, theirs)
    for file, header in raw.headers:
        if found not in header:
            raise TrialTableError(
                f"{file} has no column {theirs!r} {purpose} Its columns are: {listing(header, 60)}."
            )
    return str(found)
