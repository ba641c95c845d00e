"""Columns as small integer codes, so that work on labels is done once for each distinct one."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from choicegym.support.arrays import Ints

EMPTY = -1
"""The code of an empty cell."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_SAMPLE = 512
_PIECE = 1 << 15
_THREADED_ROWS = 100_000


def factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Each cell's position among the column's distinct values, `EMPTY` for none, and the values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _factorize_categories(column.cat.codes.to_numpy(), column.cat.categories.tolist())
    codes, values = pd.factorize(column.array)
    return codes.astype(code_type(len(values))), values.tolist()


def code_type(count: int) -> np.dtype[np.signedinteger[Any]]:
    """The smallest type for codes into `count` values."""
    return np.min_scalar_type(-count - 2)


def recode(codes: Ints, new: Sequence[int]) -> Ints:
    """`new[code]` for each code, with `EMPTY` kept. The result may be `codes` itself."""
    if list(new) == list(range(len(new))):
        return codes
    return look_up(np.array([*new, EMPTY], code_type(max(new))), codes)


def look_up(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """`table[codes]`, in pieces, since NumPy first widens small codes to eight bytes each."""
    found = np.empty(len(codes), table.dtype)
    for start in range(0, len(codes), _PIECE):
        found[start : start + _PIECE] = table.take(codes[start : start + _PIECE])
    return found


def map_columns(work: Callable[[Item], Result], columns: Iterable[Item], rows: int) -> list[Result]:
    """Do `work` on each column, on several threads if the columns are long."""
    if rows < _THREADED_ROWS:
        return [work(column) for column in columns]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, columns))


def _factorize_categories(codes: Ints, categories: list[Any]) -> tuple[Ints, list[Any]]:
    """A categorical's own codes, less the categories that no cell holds."""
    used = np.zeros(len(categories) + 1, bool)
    used[codes[:_SAMPLE]] = True
    if not used[:-1].all():
        used[codes[1:][codes[1:] != codes[:-1]]] = True
    kept = [value for value, keep in zip(categories, used, strict=False) if keep]
    return recode(codes, (np.cumsum(used[:-1]) - 1).tolist()), kept
