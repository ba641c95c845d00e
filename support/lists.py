"""Arguments that take one value or several, and lists of values in messages."""

from collections.abc import Iterable
from typing import Any


def as_list(values: Any) -> list[Any]:
    """One value or several as a list, which is empty for None."""
    if values is None:
        return []
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if several else [values]


def listing(values: Iterable[object], limit: int = 8) -> str:
    """The first few values, for a message."""
    texts = [repr(str(value)) if isinstance(value, str) else str(value) for value in values]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more
