"""Reading one file by its format: text, Excel, Parquet or jsPsych's JSON."""

import json
import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from choicegym.trials.headers import column_names, find_header, name_key, tidy_name
from choicegym.trials.labels import identifier, listing
from choicegym.trials.reading.decoding import decode_file
from choicegym.trials.reading.settings import ReadSettings
from choicegym.trials.reading.sheets import TEXT, Sheet, given_header, sheet_under
from choicegym.trials.reading.sources import (
    EXCEL_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    refuse_other_format,
    refuse_size,
)
from choicegym.trials.reading.text_files import read_text
from choicegym.trials.schema import SIMULATED, TrialTableError

MAX_UNPACKED_BYTES = 500_000_000
"""For one workbook or JSON file, whose cells each become a Python object."""
MAX_PARQUET_ROWS = 50_000_000

_BETWEEN_VALUES = re.compile(r"\s*")


def read_sheets(path: Path, wanted: Collection[str], settings: ReadSettings) -> list[Sheet]:
    """The tables in a file, found by the `wanted` name keys. An empty file has none."""
    suffix = path.suffix.lower()
    refuse_other_format(path)
    if path.is_file() and not path.stat().st_size:
        return []
    if suffix in EXCEL_SUFFIXES:
        return _read_workbook(path, wanted, settings)
    if suffix in PARQUET_SUFFIXES:
        return [_read_parquet(path, wanted)]
    if suffix in JSON_SUFFIXES or _starts_like_json(path):
        return _read_json(path, settings.encoding)
    return read_text(path, wanted, settings)


def _read_workbook(path: Path, wanted: Collection[str], settings: ReadSettings) -> list[Sheet]:
    chosen = settings.sheet
    try:
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        refuse_size(f"{path}, unpacked,", size, MAX_UNPACKED_BYTES)
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if chosen not in (None, "*", *names):
                raise TrialTableError(f"{path} has no sheet {chosen!r}, only {listing(names)}.")
            grids = {
                name: _cells(workbook.get_sheet_by_name(name, load_merged_cells=False))
                for name in names
                if chosen in (None, "*", name)
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TrialTableError(f"{path} is not a readable workbook: {error}") from None

    headers = {name: find_header(rows, wanted) for name, rows in grids.items()}
    best = max(headers, key=lambda name: headers[name].score)
    if not headers[best].cells:
        return []
    matches = min(headers[best].score[0], 3)
    tables = [name for name in headers if headers[name].score[0] >= matches] if matches else [best]
    if settings.header:
        tables = [name for name in headers if len(headers[name].cells) >= len(settings.header)]
    if len(tables) > 1 and chosen is None:
        raise TrialTableError(
            f"{path} has a table on each of the sheets {listing(tables)}. Choose one with sheet= "
            '(--sheet), or all with sheet="*".'
        )
    sheets = []
    for name in tables or [best]:
        header, rows, label = headers[name], grids[name], f"{path} [{name}]"
        if settings.header:
            header = given_header(settings.header, header.cells, label)
        below = rows[header.row + 1 :]
        columns = [[row[place] or None for row in below] for place in range(len(rows[0]))]
        table = pa.table({str(place): pa.array(cells, TEXT) for place, cells in enumerate(columns)})
        above = rows[: max(header.row, 0)]
        sheets.append(sheet_under(header, table, path, label, wanted, above=above, counts={}))
    return sheets


def _cells(sheet: CalamineSheet) -> list[list[str]]:
    """Every cell as text. An error such as #DIV/0! must not pass for an empty cell."""
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[c.value if isinstance(c, CellError) else identifier(c) for c in row] for row in rows]


def _read_parquet(path: Path, wanted: Collection[str]) -> Sheet:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_PARQUET_ROWS:
                raise TrialTableError(
                    f"{path} has {file.metadata.num_rows:,} rows, over the limit of "
                    f"{MAX_PARQUET_ROWS:,}. Read fewer participants at a time."
                )
            table = file.read()
    except pa.ArrowException as error:
        raise TrialTableError(f"{path} is not a readable Parquet file: {error}") from None
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    names = column_names(table.column_names, wanted, path)
    attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", b"{}"))
    table = pa.table(table.columns, names=names)
    return Sheet(path, str(path), table, first_row=1, simulated=bool(attrs.get(SIMULATED)))


def _starts_like_json(path: Path) -> bool:
    """JATOS saves jsPsych's JSON under a name that ends in .txt."""
    with path.open("rb") as file:
        return re.match(rb'\s*\[?\s*\{\s*"', file.read(64).removeprefix(BOM_UTF8)) is not None


def _read_json(path: Path, encoding: str | None) -> list[Sheet]:
    refuse_size(path, path.stat().st_size, MAX_UNPACKED_BYTES)
    records = _json_records(path, decode_file(path, encoding))
    columns: dict[str, list[str | None]] = {}
    spelling: dict[str, str] = {}
    for row, record in enumerate(records):
        for key, value in record.items():
            name = spelling.setdefault(name_key(key), tidy_name(key))
            if name not in columns:
                columns[name] = [None] * len(records)
            if value is not None:
                columns[name][row] = (
                    value if isinstance(value, str) else json.dumps(value)
                ) or None
    table = pa.table({name: pa.array(cells, TEXT) for name, cells in columns.items()})
    return [Sheet(path, str(path), table, first_row=1)]


def _json_records(path: Path, text: str) -> list[dict[str, Any]]:
    """The objects in one or more JSON values, each an object, a list or `{"trials": [...]}`."""
    # Numbers stay as typed, as they do in a CSV file.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    records: list[Any] = []
    position, text = 0, text.rstrip()
    while position < len(text):
        gap = _BETWEEN_VALUES.match(text, position)
        try:
            value, position = decoder.raw_decode(text, gap.end() if gap else position)
        except (ValueError, RecursionError) as error:
            raise TrialTableError(f"{path} is not valid JSON: {error}") from None
        if isinstance(value, dict):
            lists = (value.get(key) for key in ("trials", "data"))
            value = next((inner for inner in lists if isinstance(inner, list)), [value])
        records += value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise TrialTableError(f"{path} must hold a list of objects, one a row, as jsPsych writes.")
    return records
