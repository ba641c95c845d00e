"""The order in which labels sort, in trial tables and in tasks alike."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_DIGITS = re.compile(r"([0-9]+)")


@lru_cache(maxsize=1 << 15)
def natural_key(label: str) -> tuple[Any, ...]:
    """A sort key that puts numbers first, by value, and `S2` before `S10`."""
    if _DECIMAL.fullmatch(label):
        return (0, float(label), label)
    parts = _DIGITS.split(label.casefold())
    return (1, tuple(float(part) if i % 2 else part for i, part in enumerate(parts)), label)


def natural_order(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels, sorted naturally."""
    return tuple(sorted(dict.fromkeys(labels), key=natural_key))
