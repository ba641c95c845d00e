"""One file's cells under its header, before any of them is given a meaning."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa

from choicegym.trials.headers import Header, column_names
from choicegym.trials.schema import TrialTableError

TEXT = pa.large_string()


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
    semicolons: bool = False
    simulated: bool = False


def sheet_from_rows(
    path: Path, name: str, header: Header, rows: Sequence[Sequence[str]], wanted: Collection[str]
) -> Sheet:
    """The sheet of `rows` of text, which may differ in length, that lie below `header`."""
    first_row = header.row + 2
    width = len(header.cells)
    named_width = max(i for i, cell in enumerate(header.cells, start=1) if cell.strip())
    short_rows = []
    for position, cells in enumerate(rows):
        if len(cells) < named_width:
            short_rows.append(position)
        elif len(cells) > width and "".join(cells[width:]).strip():
            raise TrialTableError(
                f"{name}, row {first_row + position} has {len(cells)} cells, but the header has "
                f"{width}. Put quotes around any cell that holds the separator, such as a number "
                "with a decimal comma."
            )
    columns = list(zip_longest(header.cells, *rows))[:width]
    arrays = [pa.array([cell or None for cell in column[1:]], TEXT) for column in columns]
    table = pa.table(arrays, names=column_names(header.cells, wanted, name))
    return Sheet(path, name, table, first_row, short_rows)
