"""CSV, TSV and other separated text, as people and spreadsheets save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from choicegym.trials.escaping import ESCAPED
from choicegym.trials.headers import HEADER_SEARCH_ROWS, Header, find_header
from choicegym.trials.reading.decoding import decode_file
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.sheets import TEXT, Sheet, given_header, sheet_under
from choicegym.trials.schema import TrialTableError

_SEPARATORS = ",;\t| "
_HEAD_CHARACTERS = 1 << 17
_UNCLOSED = "Look for a quotation mark that is not closed."


def read_text(path: Path, wanted: Collection[str], settings: ReadSettings) -> list[Sheet]:
    """Read every cell as text. The separator is the one that reveals the `wanted` columns."""
    text = decode_file(path, settings.encoding).removesuffix("\x1a")
    head = io.StringIO(text[:_HEAD_CHARACTERS], newline="").readlines()[: 4 * HEADER_SEARCH_ROWS]
    header, separator = _find_layout(head, wanted)
    if not header.cells:
        if text.strip(f"{_SEPARATORS}\r\n"):
            raise TrialTableError(f"{path} does not start with a table.")
        return []
    if settings.header:
        widths = {mark: find_header(_rows(head, mark), ()).cells for mark in _SEPARATORS}
        separator = next((s for s in widths if len(widths[s]) == len(settings.header)), separator)
        header = given_header(settings.header, widths[separator], path)

    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    above = list(islice(reader, header.row + 1))[:-1]
    start = sum(map(len, head[: reader.line_num]))
    text, quoted = _without_padding(text, start, separator), text.find('"', start) >= 0
    body = memoryview(text.encode())[len(text[:start].encode()) :]
    table, counts = _split(body, len(header.cells), separator, quoted, path)
    if quoted and _count_lines(text, start) > len(table):
        _refuse_swallowed_rows(table, text.count('"', start) % 2 == 1, separator, path, header)
    if separator != "," and _has_row_names(table, counts, len(header.cells)):
        table = table.remove_column(0)
    if "'" in text:
        table = pa.table([_unescaped(column) for column in table.columns], names=table.column_names)
    sheet = sheet_under(header, table, path, str(path), wanted, above=above, counts=counts)
    sheet.semicolons = separator == ";"
    return [sheet]


def _find_layout(head: list[str], wanted: Collection[str]) -> tuple[Header, str]:
    found = []
    for separator in _SEPARATORS:
        header = find_header(_rows(head, separator), wanted)
        # A title splits into many words at its spaces, so those beat only a single column.
        width = min(header.score[1], 1.5) if separator == " " else header.score[1]
        found.append(((header.score[0], width), header, separator))
        if header.score[0] > 2:
            break
    _, header, separator = max(found, key=lambda candidate: candidate[0])
    return header, separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """A first look at a few lines, under a separator that may be the wrong one."""
    with suppress(csv.Error):
        stripped = (line.strip() if separator == " " else line for line in lines)
        yield from csv.reader(stripped, delimiter=separator, skipinitialspace=True)


def _without_padding(text: str, start: int, separator: str) -> str:
    """Without the spaces after `start` that align columns, or that hide an opening quote."""
    if separator == " ":
        padding = r"^ +| +(?=[ \r\n]|$)"
    elif '"' in text and f'{separator} "' in text:
        padding = f"(?<=[{separator}]) +"
    else:
        return text
    return text[:start] + re.sub(rf'("[^"]*")|{padding}', r"\1", text[start:], flags=re.MULTILINE)


def _split(
    body: memoryview | bytes,
    width: int,
    separator: str,
    quoted: bool,
    path: Path,
    threads: bool = True,
) -> tuple[pa.Table, dict[int, int]]:
    """The cells, and the count of them in each row that does not have `width`.

    The table is as wide as the longest row.
    """
    names = [str(place) for place in range(width)]
    uneven: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.actual_columns][(row.number or 0) - 1] = row.text
        return "error" if threads else "skip"

    if not body:
        return pa.table({name: pa.array([], TEXT) for name in names}), {}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22, use_threads=threads),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if threads and uneven:  # Arrow numbers the uneven rows only when it works alone.
            return _split(body, width, separator, quoted, path, threads=False)
        raise TrialTableError(
            f"{path} has a row that runs on for megabytes. {_UNCLOSED}"
        ) from error
    if not uneven:
        return table, {}

    counts = {row: count for count, rows in uneven.items() for row in rows}
    parts = [
        _split("\n".join(rows.values()).encode(), n, separator, quoted, path)[0]
        for n, rows in uneven.items()
    ]
    even = np.setdiff1d(np.arange(len(table) + len(counts)), list(counts), assume_unique=True)
    joined = pa.concat_tables([table, *parts], promote_options="default")
    joined = joined.select(sorted(joined.column_names, key=int))
    return joined.take(np.argsort(np.concatenate([even, list(counts)]))), counts


def _count_lines(text: str, start: int) -> int:
    return max(text.count(end, start) for end in "\r\n") + (text[-1] not in "\r\n")


def _refuse_swallowed_rows(
    table: pa.Table, odd_quotes: bool, separator: str, path: Path, header: Header
) -> None:
    """Refuse a cell of several lines that look like rows, as follow a stray quotation mark."""
    for column in table.columns:
        several = pc.match_substring_regex(column, "[\r\n]").fill_null(False)
        rows = np.flatnonzero(several.to_numpy())
        for row, cell in zip(rows, column.filter(several).to_pylist(), strict=True):
            lines: Sequence[str] = cell.splitlines()[1:]
            whole = sum(line.count(separator) == len(header.cells) - 1 for line in lines)
            if whole >= (1 if odd_quotes else max(2, len(lines) - 1)):
                raise TrialTableError(
                    f"{path}, row {header.row + 2 + row} has a cell that runs on over the rows "
                    f"below it. {_UNCLOSED}"
                )


def _has_row_names(table: pa.Table, counts: dict[int, int], width: int) -> bool:
    """Whether R's write.table put a row number, with no heading, before each row."""
    if table.num_columns != width + 1 or table[width].null_count == len(table):
        return False
    numbers = table[0].drop_null().to_pylist()
    return len(numbers) == len(counts) == len(set(numbers)) and all(map(str.isdigit, numbers))


def _unescaped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, ESCAPED, r"\1")
