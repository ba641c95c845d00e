"""Columns as small integer codes, so that work on labels is done once for each distinct one."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from choicegym.support.arrays import Ints

EMPTY = -1
"""The code of an empty cell."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADED_ROWS = 100_000


def factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Each cell's position among the column's distinct values, `EMPTY` for none, and the values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Its own codes will do, if every category is used. Each starts a run of equal cells.
        own, categories = column.cat.codes.to_numpy(), column.cat.categories
        runs = np.append(own[:1], own[1:].compress(own[1:] != own[:-1])).astype(np.intp)
        if np.bincount(runs + 1, minlength=len(categories) + 1)[1:].all():
            return own, categories.tolist()
    codes, values = column.array.factorize()
    return codes.astype(code_type(len(values))), values.tolist()


def code_type(count: int) -> np.dtype[np.signedinteger[Any]]:
    """The smallest type for codes into `count` values."""
    return np.min_scalar_type(-count - 2)


def recode(codes: Ints, new: Sequence[int]) -> Ints:
    """`new[code]` for each code, with `EMPTY` kept. The result may be `codes` itself."""
    if list(new) == list(range(len(new))):
        return codes
    return np.array([*new, EMPTY], code_type(max(new))).take(codes)


def map_columns(work: Callable[[Item], Result], columns: Iterable[Item], rows: int) -> list[Result]:
    """Do `work` on each column, on several threads if the columns are long."""
    if rows < _THREADED_ROWS:
        return [work(column) for column in columns]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, columns))
