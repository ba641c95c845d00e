"""Work saved as it goes: JSON lines, a header first and then one record for each piece.

Lines are only ever appended. A line that a kill cut short does not parse, so it is done again.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from choicegym.support.files import atomic_path


def read_journal(path: Path) -> tuple[dict[str, Any], list[Any]]:
    """The header, and the records that have a "key". Another kind of file has no header."""
    with path.open("rb") as file:
        header = _parse(file.readline())
        lines = file if "format" in header else ()
        return header, [record for line in lines if "key" in (record := _parse(line))]


@contextmanager
def append_to_journal(
    path: Path, header: Mapping[str, Any] | None
) -> Iterator[Callable[[str], None]]:
    """Yield a function that saves one more line. With a `header`, the file starts anew."""
    if header is not None:
        with atomic_path(path, overwrite=True) as scratch:
            scratch.write_bytes(json.dumps(header).encode() + b"\n")
    with path.open("a+b") as file:
        file.seek(-1, 2)
        if file.read(1) != b"\n":
            file.write(b"\n")

        def save(line: str) -> None:
            file.write(line.encode() + b"\n")
            file.flush()

        yield save


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
