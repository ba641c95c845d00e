"""Writes a fit as one zip of JSON, Parquet and NumPy arrays. See docs/saved-fits.md."""

import json
import zipfile
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from choicegym.fitting.em.sites import Sites
from choicegym.fitting.estimate import Estimate, Part
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.results.fit_data import FitData
from choicegym.support.files import PathLike, atomic_path
from choicegym.support.pandas_versions import STR
from choicegym.trials.factors import level_text

FORMAT, FORMAT_VERSION = "choicegym fit", 2
TABLES = (
    *("trials", "individuals", "individual_intervals", "participants"),
    *("population", "effects", "correlations", "diagnostics"),
)


def save_fit(fit: FitData, path: PathLike, *, overwrite: bool = False) -> None:
    with (
        atomic_path(path, overwrite=overwrite) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
    ):

        def store(value: Any, name: str) -> Any:
            """`value` as JSON, with each array or table moved to a file that the JSON names."""
            if isinstance(value, pd.DataFrame):
                # Parquet has no column of mixed types.
                mixed = {column: STR for column, kind in value.dtypes.items() if kind == "object"}
                table = value.astype(mixed)
                # Parquet keeps the order of a factor's levels only if they are text.
                for column in table.select_dtypes("category"):
                    table[column] = table[column].cat.rename_categories(level_text)
                archive.writestr(f"{name}.parquet", table.to_parquet())
                return f"{name}.parquet"
            if isinstance(value, np.ndarray):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, value, allow_pickle=False)
                return f"{name}.npy"
            if isinstance(value, Part | Estimate | Population | Sites):
                value = {field.name: getattr(value, field.name) for field in fields(value)}
            if isinstance(value, dict):
                # Flags are named after users' levels, which are no names for files.
                safe = [key if key.isidentifier() else place for place, key in enumerate(value)]
                return {
                    k: store(v, f"{name}/{s}")
                    for (k, v), s in zip(value.items(), safe, strict=True)
                }
            if isinstance(value, list | tuple):
                return [store(item, f"{name}/{place}") for place, item in enumerate(value)]
            return value

        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "record": asdict(fit.record),
            "tables": store({name: getattr(fit, name) for name in TABLES}, "tables"),
            "loo": store(fit.loo_tables, "loo"),
            "parts": store(fit.parts, "parts"),
        }
        archive.writestr("fit.json", json.dumps(manifest, indent=1, default=np.generic.item))
