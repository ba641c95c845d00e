"""Other libraries' data frames, as pandas frames."""

from typing import Any, Protocol, TypeAlias, runtime_checkable

import pandas as pd
import pyarrow as pa

from choicegym.support.pandas_versions import from_arrow


@runtime_checkable
class ArrowFrame(Protocol):
    """A table that hands over its columns by Arrow's protocol, as polars' and pyarrow's do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame: TypeAlias = pd.DataFrame | ArrowFrame


def as_pandas(value: Any) -> Any:
    """A polars or Arrow table as a pandas one. Anything else is returned as it is."""
    if isinstance(value, pd.DataFrame | pd.Series) or not isinstance(value, ArrowFrame):
        return value
    # With an empty cell among them, long whole numbers such as IDs would be rounded to floats.
    table = pa.table(value)
    return from_arrow(table, integer_object_nulls=any(map(_is_long, table.columns)))


def _is_long(column: pa.ChunkedArray) -> bool:
    import pyarrow.compute as pc

    whole = pa.types.is_integer(column.type) and column.null_count > 0
    return bool(whole and (pc.max(column).as_py() or 0) > 2**53)
