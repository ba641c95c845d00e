"""A text file's bytes as text."""

import codecs
from pathlib import Path

from choicegym.trials.schema import TrialTableError

_USUAL = ("utf-8", "cp1252")


def decode_file(path: Path, encoding: str | None) -> str:
    """The text of a file in `encoding`, or else in one of those that Excel and Notepad write."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    content = path.read_bytes()
    start, marked = EncodingDetector.strip_byte_order_mark(content[:8])
    if not start:
        return ""
    # It tries a byte-order mark's encoding and then these, in order. Detectors that go by letter
    # frequencies take some short UTF-8 tables for Windows-1252, which changes IDs.
    expected = [encoding] if encoding else list(_USUAL)
    decoded = UnicodeDammit(content, user_encodings=expected)
    allowed = {codecs.lookup(name).name for name in ([marked] if marked else expected)}
    guessed = codecs.lookup(decoded.original_encoding or "ascii").name not in allowed
    text = decoded.unicode_markup or ""
    if guessed or decoded.contains_replacement_characters or "\0" in text:
        raise TrialTableError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}, or holds NUL "
            'bytes. Save it as "CSV UTF-8", or name its encoding with encoding= (--encoding), as '
            'in "cp932", or "utf-16-le" for UTF-16 with no byte-order mark.'
        )
    return text
