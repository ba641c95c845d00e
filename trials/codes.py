"""Columns as small integer codes, so that work on labels is done once for each distinct one."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from choicegym.support.arrays import Ints

EMPTY = -1
"""The code of an empty cell."""

Item = TypeVar("Item")
Result = TypeVar("Result")

_SAMPLE = 512
_PIECE = 1 << 15
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_THREADED_ROWS = 100_000


def factorize(column: pd.Series) -> tuple[Ints, list[Any]]:
    """Each cell's position among the column's distinct values, `EMPTY` for none, and the values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _factorize_categories(column.cat.codes.to_numpy(), column.cat.categories.tolist())
    if not isinstance(column.array, pd.arrays.ArrowStringArray) or len(column) <= _SAMPLE:
        codes, values = pd.factorize(column.array)
        return codes.astype(code_type(len(values))), values.tolist()
    cells = pa.chunked_array(pa.array(column.array))
    # IDs and block labels come in long runs, and finding runs is quicker than hashing every cell.
    sample = cells[:_SAMPLE].combine_chunks()
    if len(pc.run_end_encode(sample).values) > _SAMPLE / 8:
        labels = sorted(sample.drop_null().unique().to_pylist())
        return _match_short_labels(cells, labels) or _factorize_text(cells)
    runs = pc.run_end_encode(cells).chunks
    codes, texts = _factorize_text(pa.chunked_array([run.values for run in runs]))
    lengths = np.concatenate([np.diff(run.run_ends, prepend=0) for run in runs])
    return np.repeat(codes, lengths), texts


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


def _factorize_text(cells: pa.ChunkedArray) -> tuple[Ints, list[Any]]:
    chunks = cells.dictionary_encode().chunks
    values = chunks[-1].dictionary.to_pylist()
    small = pa.from_numpy_dtype(code_type(len(values)))
    codes = pa.chunked_array([chunk.indices for chunk in chunks]).cast(small, safe=False)
    return (codes.fill_null(EMPTY) if codes.null_count else codes).to_numpy(), values


def _match_short_labels(cells: pa.ChunkedArray, labels: list[str]) -> tuple[Ints, list[Any]] | None:
    """Codes for a column that holds only these few short labels, as columns of options do.

    Up to seven bytes fit in one integer, and comparing integers takes half the time of hashing.
    """
    encoded = [label.encode() for label in labels]
    if cells.type != pa.large_string() or len(labels) > 6 or max(map(len, encoded)) > 7:
        return None
    codes, done = np.full(len(cells), EMPTY, np.int8), 0
    for chunk in filter(len, cells.chunks):
        _, offsets, text = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        for start in range(0, len(chunk), _PIECE):
            edges = bounds[start : start + _PIECE + 1]
            data = text[int(edges[0]) : int(edges[-1])].to_pybytes() + bytes(8)
            words = np.ndarray(len(data) - 7, "<u8", data, strides=1)[edges[:-1] - edges[0]]
            words &= _FIRST_BYTES.take(np.diff(edges), mode="clip")
            piece = codes[done : (done := done + len(words))]
            for code, label in enumerate(encoded, start=1):
                piece += (words == int.from_bytes(label, "little")) * np.int8(code)
    if cells.null_count:
        codes[cells.is_null().to_numpy()] = EMPTY
    return (codes, labels) if np.count_nonzero(codes == EMPTY) == cells.null_count else None


def _factorize_categories(codes: Ints, categories: list[Any]) -> tuple[Ints, list[Any]]:
    """A categorical's own codes, less the categories that no cell holds."""
    used = np.zeros(len(categories) + 1, bool)
    used[codes[:_SAMPLE]] = True
    if not used[:-1].all():
        used[codes[1:][codes[1:] != codes[:-1]]] = True
    kept = [value for value, keep in zip(categories, used, strict=False) if keep]
    return recode(codes, (np.cumsum(used[:-1]) - 1).tolist()), kept
