"""Drawn designs as columns, for `info` and the trial table."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def columns_of(
    drawn: Sequence[Any], examples: Sequence[Any], name: str = ""
) -> dict[str, NDArray[Any]]:
    """A column for each number in the designs, laid out as in the `examples`.

    `{"run_lengths": {"low": (30, 40)}}` gives `run_lengths_low_1` and `run_lengths_low_2`. Text,
    and anything whose shape differs between the examples, gives a column of text.
    """
    first, prefix = examples[0], f"{name}_" * bool(name)
    if name and all(isinstance(one, Real | np.bool_) for one in examples):
        try:
            return {name: np.fromiter(drawn, float, len(drawn))}
        except (TypeError, ValueError) as error:
            raise ValueError(f"design must draw a number for {name} every time.") from error
    keys = _keys(first)
    if name and (not keys or any(_keys(one) != keys for one in examples)):
        return {name: np.array([_text(one) for one in drawn], object)}
    try:
        parts = {key: [one[key] for one in drawn] for key in keys}
        alike = set(map(len, drawn)) == {len(keys)}
    except (LookupError, TypeError):
        alike = False
    if not alike:
        raise ValueError(f"design must draw the same {name or 'arguments'} every time: {first}.")
    columns: dict[str, NDArray[Any]] = {}
    for key, values in parts.items():
        label = _text(key) if isinstance(first, Mapping) else key + 1
        inner = name if len(keys) == 1 and not isinstance(first, Mapping) else f"{prefix}{label}"
        columns |= columns_of(values, [one[key] for one in examples], inner)
    return columns


def _keys(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value)
    return list(range(len(value))) if isinstance(value, list | tuple | np.ndarray) else []


def _text(value: Any) -> str:
    return "_".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)
