"""A sweep on disk: JSON lines, the settings first and then one line for each finished replicate.

Lines are only ever appended. A line that a kill cut short does not parse, so it is run again.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from choicegym.studies.sweeps.settings import differences
from choicegym.support.files import PathLike, atomic_path

FORMAT = "choicegym sweep of simulated data, 1"


@contextmanager
def open_checkpoint(
    path: PathLike | None, settings: dict[str, Any], *, overwrite: bool
) -> Iterator[tuple[list[dict[str, Any]], Callable[[str], None]]]:
    """Yield the replicates saved so far, and a function that saves one more line."""
    if path is None:
        yield [], lambda line: None
        return
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"A checkpoint is a file, such as {path / 'sweep.jsonl'}, not a folder.")
    saved = _read(path, settings, overwrite) if path.exists() else []
    if not saved:
        with atomic_path(path, overwrite=True) as scratch:
            header = json.dumps({"format": FORMAT, "settings": settings})
            scratch.write_bytes(header.encode() + b"\n")
    with path.open("a+b") as file:
        file.seek(-1, 2)
        if file.read(1) != b"\n":
            file.write(b"\n")

        def save(line: str) -> None:
            file.write(line.encode() + b"\n")
            file.flush()

        yield saved, save


def _read(path: Path, settings: dict[str, Any], overwrite: bool) -> list[dict[str, Any]]:
    advice = "Choose another place, or replace it with overwrite=True (--overwrite)."
    with path.open("rb") as file:
        header = _parse(file.readline())
        if header.get("format") != FORMAT:
            if overwrite:
                return []
            raise FileExistsError(f"{path} is already there, and is not a saved sweep. {advice}")
        saved = [record for line in file if "key" in (record := _parse(line))]
    changed = differences(header["settings"], settings)
    # A sweep that a wrong argument stopped holds nothing to lose.
    if changed and not overwrite and any("result" in record for record in saved):
        raise ValueError(f"{path} holds a sweep with other settings: {changed}. {advice}")
    return [] if changed else saved


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
