"""Parameter values as users give them, laid out as one row for each stretch of trials."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from choicegym.agents.conditions import PREFERRED_COLUMNS, by_parameter, find_column
from choicegym.agents.model import Model
from choicegym.fitting.design.formula import level_text
from choicegym.support.arrays import Floats
from choicegym.trials.labels import identifier, listing, relabel
from choicegym.trials.schema import CONDITION_COLUMNS

ParameterValues: TypeAlias = Mapping[Any, Any] | pd.DataFrame | pd.Series
KEY_COLUMNS = tuple(dict.fromkeys((*PREFERRED_COLUMNS, *CONDITION_COLUMNS)))


def columns_of_values(model: Model, given: ParameterValues, columns: Collection[str]) -> list[str]:
    """Those of `columns` that the values may differ by."""
    if isinstance(given, pd.DataFrame):
        return keyed(given, columns)[1]
    found: list[str] = []
    for name, value in by_parameter(model, dict(given)).items():
        if isinstance(value, pd.Series):
            found += keyed(value.to_frame(name), columns)[1]
        elif isinstance(value, Mapping):
            found += _candidates(value, columns)
    return list(dict.fromkeys(found))


def _candidates(levels: Mapping[Any, Any], columns: Collection[str]) -> list[str]:
    return [column for column in columns if column in KEY_COLUMNS or column in levels]


def values_by_stretch(
    model: Model,
    given: ParameterValues,
    columns: Collection[str],
    at: Callable[[list[str]], pd.DataFrame],
) -> Floats:
    """[stretch, parameter], natural scale. `at` gives any of `columns`, one row a stretch."""
    if isinstance(given, pd.DataFrame):
        model.check_names(set(given.columns) & set(model.parameter_names), complete=True)
        values = _from_frame(given, list(model.parameter_names), columns, at)
    else:
        specified = by_parameter(model, dict(given))
        model.check_names(specified, complete=True)
        values = np.empty((len(at(["participant"])), len(specified)), dtype=object)
        for place, name in enumerate(model.parameter_names):
            values[:, place] = _from_one(name, specified[name], columns, at)
    for parameter, column in zip(model.parameters, values.T, strict=True):
        parameter.check(column)
    return np.asarray(values, dtype=float)


def _from_one(
    name: str, value: Any, columns: Collection[str], at: Callable[[list[str]], pd.DataFrame]
) -> Any:
    if isinstance(value, pd.Series):
        return _from_frame(value.to_frame(name), [name], columns, at)[:, 0]
    if isinstance(value, Mapping):
        table = at(_candidates(value, columns))
        labels = {str(column): relabel(texts, level_text) for column, texts in table.items()}
        column, levels = find_column(name, value, {c: t.fillna("") for c, t in labels.items()})
        return labels[column].map(levels).to_numpy()
    if np.ndim(value):
        raise ValueError(
            f"{name} must be one number, one for each condition, or a Series by participant."
        )
    return value


def keyed(frame: pd.DataFrame, columns: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """The frame with its index as columns, and those that say whom and what each row is for."""
    if any(frame.index.names):
        keys = [str(name) for name in frame.index.names if name]
        frame = frame.reset_index([key for key in keys if key not in frame.columns])
    elif "participant" not in frame.columns:
        keys, frame = [], frame.rename_axis("participant").reset_index()
    else:
        keys = []
    keys = list(dict.fromkeys(["participant"] * ("participant" in frame.columns) + keys))
    keys += [name for name in KEY_COLUMNS if name in frame and name in columns and name not in keys]
    if frame.duplicated(keys).any():
        keys += [name for name in frame.columns if name in columns and name not in keys]
    return frame.reset_index(drop=True), keys


def _from_frame(
    frame: pd.DataFrame,
    names: list[str],
    columns: Collection[str],
    at: Callable[[list[str]], pd.DataFrame],
) -> Any:
    frame, keys = keyed(frame, columns)

    def as_keys(table: pd.DataFrame) -> pd.MultiIndex:
        texts = [relabel(table[k], identifier if k == "participant" else level_text) for k in keys]
        return pd.MultiIndex.from_arrays(texts)

    have, wanted = as_keys(frame), as_keys(at(keys))
    if have.has_duplicates:
        twice = (", ".join(key) for key in have[have.duplicated()].unique())
        raise ValueError(f"The parameters have more than one row for {listing(twice)}.")
    rows = have.get_indexer(wanted)
    if (rows < 0).any():
        absent = (", ".join(map(str, key)) for key in wanted[rows < 0].unique())
        raise ValueError(f"The parameters have no row for {listing(absent)}.")
    return frame[names].to_numpy()[rows]
