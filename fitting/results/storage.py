"""A fit as one zip of JSON, Parquet and NumPy arrays. docs/saved-fits.md gives the format."""

import io
import json
import zipfile
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.estimate import Estimate, Part
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.results.format_1 import upgrade
from choicegym.fitting.results.result import Fit, Record
from choicegym.support.files import PathLike, atomic_path
from choicegym.trials.factors import level_text

FORMAT, FORMAT_VERSION = "choicegym fit", 2
MOST_BYTES = 16 * 2**30
TABLES = (
    *("trials", "individuals", "individual_intervals", "participants"),
    *("population", "effects", "correlations", "diagnostics"),
)


def save_fit(fit: Fit, path: PathLike, *, overwrite: bool = False) -> None:
    with (
        atomic_path(path, overwrite=overwrite) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
    ):

        def store(value: Any, name: str) -> Any:
            """`value` as JSON, with each array or table moved to a file that the JSON names."""
            if isinstance(value, pd.DataFrame):
                # Parquet has no column of mixed types.
                mixed = {column: "str" for column, kind in value.dtypes.items() if kind == "object"}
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

        if fit.method == "mcmc":
            # So that a loaded fit can be compared without its model.
            fit.loo()
        manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "record": asdict(fit.record),
            "tables": store({name: getattr(fit, name) for name in TABLES}, "tables"),
            "loo": store(fit.loo_tables, "loo"),
            "parts": store(fit.parts, "parts"),
        }
        archive.writestr("fit.json", json.dumps(manifest, indent=1, default=np.generic.item))


def load_fit(path: PathLike, model: Model | str | None = None) -> Fit:
    """Read a saved fit. Your own `model` is needed only to compute new things from the rule."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MOST_BYTES // 2**30} GiB")
            fit = _read(archive)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read {path} as a saved choicegym fit: {error}.") from error
    if model is not None:
        fit.given_model = get_model(model)
        _ = fit.kernels  # refuses another rule than the fitted one
    return fit


def _read(archive: zipfile.ZipFile) -> Fit:
    manifest = json.loads(archive.read("fit.json"))
    if manifest["format"] != FORMAT or manifest["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"it is version {manifest['format_version']} of {manifest['format']!r}, and this "
            f"release reads up to version {FORMAT_VERSION}. Upgrade choicegym"
        )

    def tables(names: dict[str, str]) -> dict[str, Any]:
        return {key: pd.read_parquet(io.BytesIO(archive.read(name))) for key, name in names.items()}

    def arrays(stored: dict[str, Any]) -> dict[str, Any]:
        """`stored` with the files that it names read in."""
        return {
            key: np.load(archive.open(value), allow_pickle=False)
            if isinstance(value, str)
            else value
            for key, value in stored.items()
        }

    parts = []
    for stored in manifest["parts"]:
        estimate = arrays(stored["estimate"])
        for name in ("population", "population_draws"):
            estimate[name] = estimate[name] and Population(**arrays(estimate[name]))
        for name in ("flags", "sampler"):
            estimate[name] = arrays(estimate[name])
        estimate["sites"] = estimate["sites"] and tuple(
            Sites(**arrays(s)) for s in estimate["sites"]
        )
        places = arrays({key: name for key, name in stored.items() if key != "estimate"})
        if manifest["format_version"] == 1:
            places["stretches"] = places.pop("blocks")
        parts.append(Part(**places, estimate=Estimate(**estimate)))
    fit = Fit(
        Record(**manifest["record"]),
        **tables(manifest["tables"]),
        parts=parts,
        loo_tables=tables(manifest["loo"]),
    )
    return upgrade(fit) if manifest["format_version"] == 1 else fit
