"""A sweep on disk: a journal of its settings, and then of each finished replicate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from choicegym.studies.sweeps.settings import differences
from choicegym.support.files import PathLike
from choicegym.support.journal import append_to_journal, read_journal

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
    header = None if saved else {"format": FORMAT, "settings": settings}
    with append_to_journal(path, header) as save:
        yield saved, save


def _read(path: Path, settings: dict[str, Any], overwrite: bool) -> list[dict[str, Any]]:
    advice = "Choose another place, or replace it with overwrite=True (--overwrite)."
    header, saved = read_journal(path)
    if header.get("format") != FORMAT:
        if overwrite:
            return []
        raise FileExistsError(f"{path} is already there, and is not a saved sweep. {advice}")
    changed = differences(header["settings"], settings)
    # A sweep that a wrong argument stopped holds nothing to lose.
    if changed and not overwrite and any("result" in record for record in saved):
        raise ValueError(f"{path} holds a sweep with other settings: {changed}. {advice}")
    return [] if changed else saved
