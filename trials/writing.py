"""The one writer of tables."""

import csv
import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from choicegym.support.files import PathLike, atomic_path
from choicegym.support.pandas_versions import STR
from choicegym.trials.escaping import escape
from choicegym.trials.frames import Frame, as_pandas
from choicegym.trials.schema import SIMULATED

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NEEDS_QUOTES = re.compile(r'[",\t\r\n]')


def check_table_path(path: PathLike) -> None:
    """Refuse a name that `write_table` has no format for. Call it before long work starts."""
    if Path(path).suffix.lower() not in (*_SEPARATORS, ".parquet", ".jsonl"):
        raise ValueError(
            f"Cannot write {path}: its name must end in .csv, .tsv, .parquet or .jsonl."
        )


def write_table(frame: Frame, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a table as CSV, TSV, JSON lines or Parquet, by its suffix, whole or not at all.

    Named index levels become the first columns. In CSV and TSV, text that a spreadsheet would run
    as a formula goes behind an apostrophe, which `read_trials` takes off again. Only Parquet
    has a place for `attrs`, so in the others a simulated table gains a `simulated` column.
    """
    check_table_path(path)
    frame = as_pandas(frame)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(level=named) if named else frame
    table = table.set_axis([_header(name) for name in table.columns], axis="columns")
    with atomic_path(path, overwrite=overwrite) as scratch:
        suffix = scratch.suffix.lower()
        if suffix != ".parquet" and frame.attrs.get(SIMULATED) and SIMULATED not in table.columns:
            table = table.assign(**{SIMULATED: True})
        if suffix in _SEPARATORS:
            _write_text(table, scratch, _SEPARATORS[suffix])
        elif suffix == ".jsonl":
            table.to_json(scratch, orient="records", lines=True, double_precision=15)
        else:
            mixed = [name for name, dtype in table.dtypes.items() if dtype == "object"]
            table.assign(**{str(name): _one_type(table[name]) for name in mixed}).to_parquet(
                scratch, index=False
            )
    return Path(path)


def _header(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return "_".join(str(part) for part in parts if part != "")


def _one_type(column: pd.Series) -> pd.Series:
    return column.astype(STR) if "mixed" in pd.api.types.infer_dtype(column) else column


def _write_text(table: pd.DataFrame, path: Path, separator: str) -> None:
    arrays = []
    # Arrow quotes all text or none. Unquoted files are smaller and easier on the eye.
    quoted = False
    for _, column in table.items():
        if column.dtype.kind in "iufb" or column.dtype.kind == "M":
            arrays.append(pa.array(column, from_pandas=True))
            continue
        codes, values = pd.factorize(column.astype(STR) if column.dtype == "object" else column)
        texts = [escape(str(value)) for value in values.tolist()]
        quoted = quoted or any(map(_NEEDS_QUOTES.search, texts))
        positions = pa.array(codes.astype("int32"), mask=codes < 0)
        arrays.append(pa.DictionaryArray.from_arrays(positions, pa.array(texts, pa.string())))
    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(map(escape, table.columns))
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        batch_size=16_384,
        delimiter=separator,
        quoting_style="needed" if quoted else "none",
    )
    with path.open("wb") as file:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        pyarrow.csv.write_csv(pa.table(arrays, names=list(table.columns)), file, options)
