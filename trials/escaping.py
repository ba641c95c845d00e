"""Text that a spreadsheet would run as a formula, kept as text behind an apostrophe."""

import re

# Text that already starts with apostrophes gains one more, so that reading undoes writing exactly.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])", re.ASCII)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")

ESCAPED = f"^'({_FORMULA.pattern})"
"""Replacing this pattern with its group undoes `escape`."""


def escape(text: str) -> str:
    """`text` as it is safe in a CSV cell. A negative number is no formula, and stays bare."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    """The text that `escape` was given."""
    return re.sub(ESCAPED, r"\1", text, flags=re.ASCII)
