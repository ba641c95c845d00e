"""One file's cells under its header, before any of them is given a meaning."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from choicegym.support.lists import listing
from choicegym.trials.headers import Header, column_names, name_key
from choicegym.trials.schema import REQUIRED, TrialTableError

TEXT = pa.large_string()

_SAMPLE = 500
_NUMERIC = re.compile(r"\s*[-+−]?[.,]?[0-9][-+0-9.,:/ eE]*")
_NO_HEADER = (
    'If the file has no header, name its columns in order with header=["choice", "outcome", ...] '
    "(--header choice,outcome,...)."
)


@dataclass
class Sheet:
    """The table in a file, or in one sheet of a workbook."""

    path: Path
    name: str
    table: pa.Table
    first_row: int
    """The number of the first row of data, as a spreadsheet would show it."""
    short_rows: Sequence[int] = field(default_factory=list)
    """The rows that have fewer cells than the header."""
    repeated_headers: Sequence[int] = field(default_factory=list)
    rows_above: int = 0
    """How many rows, such as a title, stand above the header."""
    semicolons: bool = False
    simulated: bool = False


def given_header(names: Sequence[str], widest_row: Sequence[str], source: object) -> Header:
    """The header that the user gave for a file that has none."""
    filled = max(place for place, cell in enumerate(widest_row, start=1) if cell.strip())
    if not filled <= len(names) <= len(widest_row):
        raise TrialTableError(
            f"header= (--header) names {len(names)} columns, and {source} has {len(widest_row)}: "
            f"{listing(widest_row)}. Give every column a name, in order."
        )
    return Header((0, 0), -1, names)


def sheet_under(
    header: Header,
    table: pa.Table,
    path: Path,
    name: str,
    wanted: Collection[str],
    *,
    above: Sequence[Sequence[str]],
    counts: Mapping[int, int],
) -> Sheet:
    """The sheet of a `table` of text that lies below `header`.

    `above` has the rows above the header, and `counts` the number of cells in each uneven row.
    """
    first_row, width = header.row + 2, len(header.cells)
    for extra in table.columns[width:]:
        if (row := pc.index(pc.not_equal(pc.utf8_trim_whitespace(extra), ""), True).as_py()) >= 0:
            raise TrialTableError(
                f"{name}, row {first_row + row} has {counts.get(row, table.num_columns)} cells, "
                f"but the header has {width}. Put quotes around any cell that holds the "
                "separator, such as a number with a decimal comma."
            )
    table = table.select(range(width))
    repeated = _repeated_headers(table, header)
    if header.row >= 0 and len(table):
        _refuse_trial_as_header(table, header, repeated, wanted, name)
        _refuse_trials_above(table, above, name)
    named_width = max(i for i, cell in enumerate(header.cells, start=1) if cell.strip())
    return Sheet(
        path,
        name,
        table.rename_columns(column_names(header.cells, wanted, name)),
        first_row,
        short_rows=[row for row, count in counts.items() if count < named_width],
        repeated_headers=repeated,
        rows_above=len(above),
    )


def _repeated_headers(table: pa.Table, header: Header) -> list[int]:
    """Files that were joined end to end repeat their header: every cell of it."""
    named = [(place, cell.strip()) for place, cell in enumerate(header.cells) if cell.strip()]
    found = pc.match_substring(table[named[0][0]], named[0][1])
    rows = np.flatnonzero(found.fill_null(False).to_numpy())
    for place, cell in named:
        if len(rows):
            cells = pc.utf8_trim(table[place].take(rows), '\ufeff" ')
            rows = rows[pc.equal(cells, cell).fill_null(False).to_numpy()]
    repeated: list[int] = rows.tolist()
    return repeated


def _refuse_trial_as_header(
    table: pa.Table, header: Header, repeated: list[int], wanted: Collection[str], name: str
) -> None:
    """Refuse a header whose cells are numbers, or values of their own columns."""
    if any(name_key(cell) in REQUIRED for cell in header.cells):
        return
    # Headers that repeat every few rows are no headers of joined files.
    passed_over = set(repeated) if len(repeated) < max(3, len(table) / 5) else set()

    def is_data(place: int) -> bool:
        cell, below = header.cells[place].strip(), table[place][:_SAMPLE].to_pylist()
        own = (text for row, text in enumerate(below) if text and row not in passed_over)
        return bool(_NUMERIC.fullmatch(cell)) or any(text.strip() == cell for text in own)

    named = [place for place, cell in enumerate(header.cells) if cell.strip()]
    sought = [place for place in named if name_key(header.cells[place]) in wanted]
    if all(map(is_data, sought)) and 2 * sum(map(is_data, named)) > len(named):
        raise TrialTableError(
            f"{name}, row {header.row + 1} ({listing(header.cells)}) looks like data, not like a "
            f"header. {_NO_HEADER} If that row is the header, change its cells to names."
        )


def _refuse_trials_above(table: pa.Table, above: Sequence[Sequence[str]], name: str) -> None:
    """Refuse a row above the header that has its numbers where the first row below has them."""

    def numbers_in(cells: Sequence[str | None]) -> set[int]:
        return {place for place, cell in enumerate(cells) if _NUMERIC.fullmatch(cell or "")}

    below = numbers_in([column[0].as_py() for column in table.columns]) if above else set()
    for row, cells in enumerate(above, start=1):
        if len(below) > 1 and len(cells) == table.num_columns and numbers_in(cells) == below:
            raise TrialTableError(
                f"{name}, row {row} looks like data, and stands above the header in row "
                f"{len(above) + 1}. Move the header to the top, or remove the row if it is a note."
            )
