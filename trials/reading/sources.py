"""From a file, a glob, a folder or a list of them to the files to read."""

import glob
import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from choicegym.support.files import PathLike
from choicegym.support.lists import as_list
from choicegym.trials.labels import natural_key
from choicegym.trials.schema import TrialTableError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES, *JSON_SUFFIXES, *PARQUET_SUFFIXES)

MAX_BYTES = 2_000_000_000
"""For all the files of one call. Twenty million simulated trials take less."""

_THEN = "and pass that DataFrame to read_trials, or save it as CSV."
_FROM_R = f"Load it with pyreadr.read_r(path), which gives a dict of tables, take one, {_THEN}"
_OTHER_FORMATS = {
    ".mat": "Load it with scipy.io.loadmat(path, simplify_cells=True), put a struct of equally "
    f"long fields or a matrix into pandas.DataFrame(...), {_THEN}",
    **dict.fromkeys((".rda", ".rdata", ".rds"), _FROM_R),
    **dict.fromkeys(
        (".sav", ".zsav"), f"Load it with pandas.read_spss(path), which needs pyreadstat, {_THEN}"
    ),
    ".dta": f"Load it with pandas.read_stata(path), {_THEN}",
    ".sas7bdat": f"Load it with pandas.read_sas(path), {_THEN}",
    ".feather": f"Load it with pandas.read_feather(path), {_THEN}",
    ".psydat": "Read the .csv or .xlsx file that PsychoPy saved beside it.",
    **dict.fromkeys((".edat", ".edat2", ".edat3"), "Export it from E-DataAid as text."),
    **dict.fromkeys(
        (".pkl", ".pickle"), f"Opening one can run code. If you trust it, load it, {_THEN}"
    ),
    **dict.fromkeys((".zip", ".gz"), "Unpack it first."),
}
_NOT_TRIALS = ("participants", "parameters", "readme", "license", "licence")


def find_files(source: PathLike | Iterable[PathLike]) -> list[Path]:
    """Each file once, a folder's or a glob's in natural order."""
    if hasattr(source, "collect"):
        raise TrialTableError("A lazy frame has no rows yet. Pass the result of its .collect().")
    given = as_list(source)
    paths = all(isinstance(item, str | os.PathLike) for item in given)
    if not paths or isinstance(source, Mapping | io.IOBase):
        raise TrialTableError("Give a file, a glob, a folder, a list of those, or a DataFrame.")
    files = {path.resolve(): path for item in given for path in _expand(Path(item).expanduser())}
    if not files:
        raise TrialTableError("No files were given.")
    refuse_size("The input", sum(path.stat().st_size for path in files), MAX_BYTES)
    return list(files.values())


def refuse_other_format(path: Path) -> None:
    """Refuse a file of a kind that is not read, and say how to bring its table in."""
    if advice := _OTHER_FORMATS.get(suffix := path.suffix.lower()):
        raise TrialTableError(f"{path}: {suffix} files are not read directly. {advice}")


def refuse_size(name: object, size: int, limit: int) -> None:
    """Refuse an input of more than `limit` bytes."""
    if size > limit:
        raise TrialTableError(
            f"{name} holds {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB. Read "
            "fewer participants at a time, or leave out the columns that you do not need."
        )


def name_fields(path: Path, pattern: str) -> dict[str, str]:
    """The parts of a file's name that a pattern such as `sub-{participant}_*` picks out."""
    pieces = re.split(r"\{(\w+)\}", pattern)
    names = pieces[1::2]
    if not names:
        raise ValueError(f"from_filename needs a field such as {{participant}}, not {pattern!r}.")
    expression = "(.+?)".join(re.escape(text).replace(r"\*", ".*") for text in pieces[::2])
    # A pattern with slashes takes in the folders above the file.
    folders = path.absolute().parts[-1 - pattern.count("/") : -1]
    for name in (path.stem, path.name):
        if match := re.fullmatch(expression, "/".join([*folders, name]), re.IGNORECASE):
            return dict(zip(names, match.groups(), strict=True))
    raise TrialTableError(f"The name of {path} does not fit the pattern {pattern!r}.")


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        found = [file for file in path.iterdir() if file.suffix.lower() in SUFFIXES]
        problem = (
            f"The folder {path} has no file of trials ending in {', '.join(SUFFIXES)}. For files "
            f"in the folders below it, give a glob such as '{path / '**' / '*.csv'}'."
        )
    elif path.exists():
        return [path]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        problem = f"No file matches {path}."
    # Names that start with ~$ are Excel's lock files.
    files = [
        file
        for file in found
        if file.is_file()
        and not file.name.startswith((".", "~$"))
        and file.stem.lower() not in _NOT_TRIALS
    ]
    if not files:
        for other in sorted(path.iterdir()) if path.is_dir() else ():
            refuse_other_format(other)
        raise FileNotFoundError(problem)
    return sorted(files, key=lambda file: natural_key(str(file)))
