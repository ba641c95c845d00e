"""Two things that pandas 3 has by default, in a form that pandas 2.2 has too.

No global option is set, since that would change the user's own pandas.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_VERSION = tuple(int(part) for part in pd.__version__.split(".")[:2])
_OLD_NAME: Any = "pyarrow_numpy"

STR = pd.StringDtype("pyarrow", np.nan) if _VERSION >= (2, 3) else pd.StringDtype(_OLD_NAME)
"""pandas 3's "str". In pandas 2 that name means objects, and turns an empty cell into "nan"."""
USUAL_TEXT: Any = STR if _VERSION >= (3, 0) else object
"""What users get. With `STR`, pandas 2's `replace` shifts the values that follow an empty cell."""


def is_text(column: pd.Series) -> bool:
    return bool(column.dtype == STR)


def with_text_typed(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with each column that holds nothing but text as `STR`."""
    untyped = [
        place
        for place, (_, column) in enumerate(frame.items())
        if not is_text(column) and pd.api.types.infer_dtype(column) == "string"
    ]
    typed = frame.copy(deep=False)
    for place in untyped:
        typed.isetitem(place, frame.iloc[:, place].astype(STR).array)
    return typed


def from_arrow(table: pa.Table, **options: Any) -> pd.DataFrame:
    text = {pa.string(): STR, pa.large_string(): STR}
    return with_text_typed(table.to_pandas(types_mapper=text.get, **options))


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy that later edits to either leave apart. pandas 3 copies only when one is made."""
    return frame.copy(deep=_VERSION < (3, 0))


def with_usual_text(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` as it is handed to a user, with its text as `USUAL_TEXT`."""
    typed = with_text_typed(frame)
    if USUAL_TEXT is STR:
        return typed
    return typed.astype({name: USUAL_TEXT for name, column in typed.items() if is_text(column)})
