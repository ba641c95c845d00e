"""The rows of many files as one table that remembers where each row came from."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from choicegym.support.arrays import Bools, Ints
from choicegym.support.files import PathLike
from choicegym.support.pandas_versions import from_arrow, is_text, with_text_typed
from choicegym.support.progress import progress
from choicegym.trials.frames import Frame, as_pandas
from choicegym.trials.headers import column_names, find_column, name_key
from choicegym.trials.labels import decode, identifier, listing
from choicegym.trials.reading.formats import read_sheets
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.sheets import Sheet
from choicegym.trials.reading.sources import find_files, name_fields
from choicegym.trials.schema import TrialTableError

Source: TypeAlias = Frame | PathLike | Iterable[PathLike]

_GORILLA_END = "END OF FILE"


@dataclass(frozen=True)
class RawTable:
    """Cells as their files gave them, under tidy column names."""

    frame: pd.DataFrame
    origins: Ints
    """Each row's position among all the rows read."""
    starts: Ints
    """Where each file starts among all the rows read."""
    headers: list[tuple[str, list[str]]]
    """Each file's name and columns."""
    describe: Callable[[int], str]
    short_rows: Ints
    semicolons: bool = False
    simulated: bool = False
    left_out: Counter[str] = field(default_factory=Counter)
    """How many rows were read and are not in `frame`, by reason."""
    empty_files: list[str] = field(default_factory=list)

    def locate(self, row: int) -> str:
        """The file and row that a row came from."""
        return self.describe(int(self.origins[row]))

    def file_numbers(self) -> Ints:
        """Each row's position in `headers`."""
        return np.searchsorted(self.starts, self.origins, side="right") - 1

    def select(self, rows: Bools, reasons: Mapping[str, int] | None = None) -> "RawTable":
        """Only these rows. `reasons` counts the others."""
        if rows.all():
            return self
        frame = self.frame[rows if rows.any() else slice(0)].reset_index(drop=True)
        left_out = self.left_out + Counter(reasons)
        return replace(self, frame=frame, origins=self.origins[rows], left_out=left_out)

    def refuse_short_rows(self) -> None:
        """Refuse a row that lacks cells, which would otherwise pass for a missed trial."""
        if len(self.short_rows) and (short := np.isin(self.origins, self.short_rows)).any():
            raise TrialTableError(
                f"{self.locate(int(short.argmax()))} has fewer cells than the header, so it may "
                "be cut off or shifted. Complete the row, with empty cells for a missed trial, or "
                "remove it if the session ended there."
            )


def read_table(source: Source, names: Iterable[str], settings: ReadSettings) -> RawTable:
    """Read a source whose header holds some of `names`, leaving out its empty rows."""
    wanted = {name_key(name) for name in names if name}
    source = as_pandas(source)
    if isinstance(source, pd.DataFrame):
        if settings.from_filename:
            raise TrialTableError("A DataFrame has no file name to take from_filename from.")
        if settings.header:
            raise TrialTableError("header= is for files. Map a DataFrame's columns with columns=.")
        return _without_blanks(_from_frame(source, wanted))
    files = find_files(source)
    if isinstance(settings.participants, str | os.PathLike) and len(files) > 1:
        traits = Path(settings.participants).expanduser().resolve()
        files = [path for path in files if path.resolve() != traits]
    sheets: list[Sheet] = []
    empty_files, blank_rows = [], 0
    with progress("Reading", len(files), "files") as advance:
        for path in files:
            found = read_sheets(path, wanted, settings)
            # A session that ended at once leaves a header that may lack columns.
            hollow = [sheet for sheet in found if _has_no_cells(sheet.table)]
            sheets += [sheet for sheet in found if not _has_no_cells(sheet.table)]
            blank_rows += sum(len(sheet.table) + sheet.rows_above for sheet in hollow)
            empty_files += [str(path)] * (len(hollow) == len(found))
            advance(1)
    if not sheets:
        raise TrialTableError(
            f"{listing(empty_files)} {'is' if len(files) == 1 else 'are each'} empty, or "
            f"{'has' if len(files) == 1 else 'have'} no rows under the header."
        )
    raw = _stack(sheets)
    left_out = raw.left_out + Counter({"empty": blank_rows})
    raw = _without_blanks(replace(raw, empty_files=empty_files, left_out=left_out))
    if settings.from_filename:
        return _with_name_fields(raw, [name_fields(s.path, settings.from_filename) for s in sheets])
    return raw


def _has_no_cells(table: pa.Table) -> bool:
    return all(column.null_count == len(table) for column in table.columns)


def _without_blanks(raw: RawTable) -> RawTable:
    unnamed = [name for name in raw.frame.columns if name.startswith("unnamed")]
    unused = [name for name in unnamed if _blank(raw.frame[name]).all()]
    raw = replace(raw, frame=raw.frame.drop(columns=unused))
    reasons = _not_data(raw.frame)
    kept = np.ones(len(raw.frame), bool)
    kept[list(reasons)] = False
    return raw.select(kept, Counter(reasons.values()))


def _from_frame(frame: pd.DataFrame, wanted: Collection[str]) -> RawTable:
    labels = frame.index
    named = [name for name in labels.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(level=named) if named else frame).reset_index(drop=True)
    names = column_names(frame.columns, wanted, "The DataFrame")
    frame = with_text_typed(frame.set_axis(names, axis="columns"))
    frame.attrs = {}
    return RawTable(
        frame=frame,
        origins=np.arange(len(frame)),
        starts=np.zeros(1, np.int64),
        headers=[("The DataFrame", names)],
        describe=lambda row: f"row {labels[row]}",
        short_rows=np.zeros(0, np.int64),
    )


def _with_name_fields(raw: RawTable, fields: list[dict[str, str]]) -> RawTable:
    """Add the columns that each file's name holds, in place of any of the same name."""
    frame, headers = raw.frame.copy(deep=False), raw.headers
    for position, part in enumerate(fields[0]):
        name = part.lower()
        if found := find_column(frame.columns, name):
            frame = frame.rename(columns={found: f"{found}_original"})
        frame.insert(position, name, decode(raw.file_numbers(), (own[part] for own in fields)))
        headers = [(file, [name, *header]) for file, header in headers]
    return replace(raw, frame=frame, headers=headers)


def _stack(sheets: list[Sheet]) -> RawTable:
    known = list(sheets[0].table.column_names)
    tables = []
    for sheet in sheets:
        own = sheet.table.column_names
        others = [name for name in known if name not in own]
        names = [name if name in known else find_column(others, name) or name for name in own]
        known += [name for name in names if name not in known]
        tables.append(sheet.table.rename_columns(names))
    try:
        frame = from_arrow(pa.concat_tables(tables, promote_options="permissive"))
    except pa.ArrowException:
        # Parquet's typed columns, beside another file's text.
        frame = with_text_typed(pd.concat(map(from_arrow, tables), ignore_index=True))
    starts = np.cumsum([0, *map(len, tables)])[:-1]
    places = [(sheet.name, sheet.first_row) for sheet in sheets]

    def describe(row: int) -> str:
        number = int(np.searchsorted(starts, row, side="right")) - 1
        name, first_row = places[number]
        return f"{name}, row {first_row + row - starts[number]}"

    short_rows = [
        start + row for sheet, start in zip(sheets, starts, strict=True) for row in sheet.short_rows
    ]
    repeats = np.zeros(len(frame), bool)
    for sheet, start in zip(sheets, starts, strict=True):
        repeats[start + np.array(sheet.repeated_headers, np.int64)] = True
    raw = RawTable(
        frame=frame,
        origins=np.arange(len(frame)),
        starts=starts,
        headers=[(s.name, t.column_names) for s, t in zip(sheets, tables, strict=True)],
        describe=describe,
        short_rows=np.array(short_rows, np.int64),
        semicolons=any(sheet.semicolons for sheet in sheets),
        simulated=any(sheet.simulated for sheet in sheets),
        left_out=Counter({"above the header": sum(sheet.rows_above for sheet in sheets)}),
    )
    return raw.select(~repeats, {"repeating the header": int(repeats.sum())})


def _blank(column: pd.Series) -> Bools:
    if not is_text(column):
        return column.isna().to_numpy()
    filled = column.fillna("")
    return (filled.str.isspace() | (filled == "")).to_numpy()


def _not_data(frame: pd.DataFrame) -> dict[int, str]:
    """The rows with nothing in them but a comment or the line that ends a Gorilla export."""
    # Such a row's second cell is blank, which is quick to look for.
    rows = np.flatnonzero(np.any([_blank(frame[name]) for name in frame.columns[:2][-1:]], axis=0))
    if not len(rows):
        return {}
    for name in frame.columns[1:]:
        rows = rows[_blank(frame[name].take(rows))]
    kinds = {"": "empty", "# ": "with a comment", _GORILLA_END: f"with {_GORILLA_END}"}
    firsts = (
        text[:2] if text[:2] == "# " else text for text in map(identifier, frame.iloc[rows, 0])
    )
    return {int(row): kinds[text] for row, text in zip(rows, firsts, strict=True) if text in kinds}
