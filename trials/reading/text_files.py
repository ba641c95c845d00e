"""CSV, TSV and other separated text, as people and spreadsheets save it."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from choicegym.trials.escaping import ESCAPED
from choicegym.trials.headers import HEADER_SEARCH_ROWS, Header, column_names, find_header
from choicegym.trials.reading.decoding import open_utf8
from choicegym.trials.reading.sheets import TEXT, Sheet, sheet_from_rows
from choicegym.trials.schema import TrialTableError

_SEPARATORS = ",;\t| "
_HEAD_BYTES = 1 << 17
GORILLA_END = "END OF FILE"


def read_text(path: Path, wanted: Collection[str], encoding: str | None) -> Sheet:
    """Read every cell as text. The separator is the one that reveals the `wanted` columns."""
    file, quotes, apostrophes = open_utf8(path, encoding)
    with file:
        start = file.read_at(_HEAD_BYTES, 0)
        lines = start.splitlines(keepends=True)[: 4 * HEADER_SEARCH_ROWS]
        head = [line.decode(errors="ignore").removeprefix("\ufeff") for line in lines]
        header, separator = _find_layout(head, wanted)
        if not header.cells:
            raise TrialTableError(f"{path} is empty, or does not start with a table.")
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        for _ in range(header.row + 1):
            next(reader)
        offset = sum(map(len, lines[: reader.line_num]))
        size = max(_end_of_rows(file) - offset, 0)

        sheet = None
        padded = separator == " " or f'{separator} "'.encode() in start
        if not padded and quotes % 2 == 0:
            # Arrow is many times faster than the csv module, but takes only rows of one length.
            with suppress(pa.ArrowInvalid):
                names = column_names(header.cells, wanted, path)
                table = _parse_even_rows(
                    file.get_stream(offset, size), names, separator, quotes > 0
                )
                sheet = Sheet(path, str(path), table, first_row=header.row + 2)
        if sheet is None:
            rows = _parse_any_rows(path, file.read_at(size, offset).decode(), header, separator)
            sheet = sheet_from_rows(path, str(path), header, rows, wanted)
    sheet.table = _blank_repeated_headers(sheet.table, header)
    if apostrophes:
        columns = [_unescaped(column) for column in sheet.table.columns]
        sheet.table = pa.table(columns, names=sheet.table.column_names)
    sheet.semicolons = separator == ";"
    return sheet


def _find_layout(head: list[str], wanted: Collection[str]) -> tuple[Header, str]:
    found = []
    for separator in _SEPARATORS:
        header = find_header(_lenient_rows(head, separator), wanted)
        # A title splits into many words at its spaces, so width counts for nothing there.
        found.append(((header.score[0], separator != " " and header.score[1]), header, separator))
        if header.score[0] > 2:
            break
    _, header, separator = max(found, key=lambda candidate: candidate[0])
    return header, separator


def _lenient_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _end_of_rows(file: pa.NativeFile) -> int:
    start: int = max(file.size() - 64, 0)
    tail = file.read_at(64, start).rstrip(b"\r\n\x1a")
    return start + len(tail.removesuffix(b"\n" + GORILLA_END.encode()))


def _parse_even_rows(
    body: pa.NativeFile, names: list[str], separator: str, quoted: bool
) -> pa.Table:
    return pyarrow.csv.read_csv(
        body,
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, TEXT),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _parse_any_rows(path: Path, body: str, header: Header, separator: str) -> list[list[str]]:
    lines: Iterable[str] = io.StringIO(body, newline="")
    if separator == " ":
        lines = (line.strip() for line in lines)
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise TrialTableError(
            f"{path}, row {header.row + 2 + len(rows)} cannot be split into cells ({error}). "
            "Look for a quotation mark that is not closed."
        ) from None
    if separator != "," and _has_row_names(rows, len(header.cells)):
        return [cells[1:] for cells in rows]
    return rows


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether R's write.table put a row number, with no heading, before each row."""
    return all(
        len(cells) == width + 1 and cells[0] == str(number)
        for number, cells in enumerate(rows, start=1)
    ) and any(cells[-1] for cells in rows)


def _blank_repeated_headers(table: pa.Table, header: Header) -> pa.Table:
    """Files that were joined end to end repeat their header. Blank rows keep the row numbers."""
    # The first cell may carry a byte-order mark.
    named = [(n, cell) for n, cell in enumerate(header.cells) if n and cell]
    repeats = None
    for position, cell in named:
        same = pc.equal(table[position], cell).fill_null(False)
        repeats = same if repeats is None else pc.and_(repeats, same)
        if not pc.any(repeats).as_py():
            return table
    if repeats is None:
        return table
    columns = [pc.if_else(repeats, None, column) for column in table.columns]
    return pa.table(columns, names=table.column_names)


def _unescaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, ESCAPED, r"\1")
