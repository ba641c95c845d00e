"""A text file's bytes as UTF-8."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from choicegym.trials.schema import TrialTableError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_PIECE_BYTES = 1 << 16


def decode_file(path: Path, encoding: str | None) -> str:
    """The text of a file in `encoding`, or else in one of those that Excel and Notepad write."""
    import charset_normalizer

    match = charset_normalizer.from_bytes(
        path.read_bytes(),
        cp_isolation=[encoding] if encoding else _ENCODINGS,
        threshold=10,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise TrialTableError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, or holds NUL "
            'bytes. Save it as "CSV UTF-8", or name its encoding with encoding= (--encoding).'
        )
    return str(match)


def open_utf8(path: Path, encoding: str | None) -> tuple[pa.NativeFile, int, bool]:
    """A file as UTF-8, its number of quotation marks, and whether it has an apostrophe.

    A file that is UTF-8 already is streamed from the disk, which halves the time for a large one.
    """
    if encoding is None:
        with path.open("rb") as file:
            try:
                pieces = iter(lambda: file.read(_PIECE_BYTES), b"")
                marks = _count_marks(codecs.iterdecode(pieces, "utf-8"))
                return pa.OSFile(str(path)), *marks
            except UnicodeError:
                pass
    text = decode_file(path, encoding)
    return pa.BufferReader(text.encode()), *_count_marks(iter([text]))


def _count_marks(pieces: Iterator[str]) -> tuple[int, bool]:
    quotes, apostrophes = 0, False
    for piece in pieces:
        if "\0" in piece:
            raise UnicodeError
        quotes += piece.count('"') if '"' in piece else 0
        apostrophes = apostrophes or "'" in piece
    return quotes, apostrophes
