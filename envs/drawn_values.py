"""Drawn designs as arrays by run: for a task to draw from, and for `info` and the trial table."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_PLAIN = frozenset({str, int, float, bool, type(None)})


class Items(NamedTuple):
    """A mapping whose keys are drawn numbers too, as in {amount: probability}."""

    key: list[Any]
    value: list[Any]


def gatherer(examples: Sequence[Any], name: str = "") -> Callable[[Sequence[Any]], Any]:
    """A function from designs like these examples to one design that holds them all.

    It has an array by run in place of each number. Text, and anything whose shape differs between
    the examples, gives an array of text.
    """
    first, keys = examples[0], _keys(examples[0])
    if name and all(isinstance(one, Real | np.bool_) for one in examples):
        return lambda drawn: _numbers(drawn, name)
    if name and (not keys or any(_keys(one) != keys for one in examples)):
        if all(_is_numeric_mapping(one) and len(one) == len(first) for one in examples):
            return _items_gatherer(examples, name)
        return lambda drawn: np.array([_text(one) for one in drawn], object)
    labels = _labels(first, name)
    parts = [
        gatherer(values, label)
        for values, label in zip(_transposed(examples, first, name), labels, strict=True)
    ]

    def gather(drawn: Sequence[Any]) -> Any:
        columns = zip(parts, _transposed(drawn, first, name), strict=True)
        gathered = [part(values) for part, values in columns]
        return dict(zip(keys, gathered, strict=True)) if isinstance(first, Mapping) else gathered

    return gather


def columns_of(gathered: Any, name: str = "") -> dict[str, NDArray[Any]]:
    """`{"run_lengths": {"low": (30, 40)}}` gives `run_lengths_low_1` and `run_lengths_low_2`."""
    if isinstance(gathered, np.ndarray):
        return {name: gathered}
    if isinstance(gathered, Items):
        gathered = gathered._asdict()
    columns: dict[str, NDArray[Any]] = {}
    for key, label in zip(_keys(gathered), _labels(gathered, name), strict=True):
        columns |= columns_of(gathered[key], label)
    return columns


def only_runs(gathered: Any, runs: Any) -> Any:
    """The part of a gathered design that is about these runs."""
    if isinstance(gathered, np.ndarray):
        return gathered[runs]
    if isinstance(gathered, Mapping):
        return {key: only_runs(part, runs) for key, part in gathered.items()}
    parts = [only_runs(part, runs) for part in gathered]
    return Items(*parts) if isinstance(gathered, Items) else parts


def fingerprint(value: Any) -> Hashable:
    """Equal for equal numbers, text and collections of them, and for nothing else."""
    if type(value) in _PLAIN or isinstance(value, np.generic):
        return value  # type: ignore[no-any-return]
    if isinstance(value, list | tuple | range | np.ndarray):
        return tuple(map(fingerprint, value))
    return (Mapping, fingerprint([*value.items()])) if isinstance(value, Mapping) else object()


def _items_gatherer(examples: Sequence[Any], name: str) -> Callable[[Sequence[Any]], Items]:
    keys = gatherer([list(one) for one in examples], f"{name}_key")
    values = gatherer([list(one.values()) for one in examples], f"{name}_value")

    def gather(drawn: Sequence[Any]) -> Items:
        try:
            return Items(keys([[*one] for one in drawn]), values([[*x.values()] for x in drawn]))
        except (AttributeError, TypeError) as error:
            raise _unlike(examples[0], name) from error

    return gather


def _numbers(drawn: Sequence[Any], name: str) -> NDArray[Any]:
    try:
        return np.fromiter(drawn, float, len(drawn))
    except (TypeError, ValueError) as error:
        raise ValueError(f"design must draw a number for {name} every time.") from error


def _transposed(drawn: Sequence[Any], first: Any, name: str) -> list[list[Any]]:
    try:
        if set(map(len, drawn)) == {len(first)}:
            return [list(map(itemgetter(key), drawn)) for key in _keys(first)]
    except (LookupError, TypeError) as error:
        raise _unlike(first, name) from error
    raise _unlike(first, name)


def _unlike(first: Any, name: str) -> ValueError:
    return ValueError(f"design must draw the same {name or 'arguments'} every time: {first}.")


def _labels(value: Any, name: str) -> Iterator[str]:
    prefix = f"{name}_" * bool(name)
    if isinstance(value, Mapping):
        return (prefix + _text(key) for key in value)
    return (name if len(value) == 1 else f"{prefix}{at + 1}" for at in range(len(value)))


def _is_numeric_mapping(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value) and all(isinstance(x, Real) for x in value)


def _keys(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value)
    return list(range(len(value))) if isinstance(value, list | tuple | np.ndarray) else []


def _text(value: Any) -> str:
    return "_".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)
