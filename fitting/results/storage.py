"""Reads a saved fit, of any format. docs/saved-fits.md describes them."""

import io
import json
import zipfile
from typing import Any

import numpy as np
import pandas as pd

from choicegym.agents.model import Model
from choicegym.agents.models.catalogue import get_model
from choicegym.fitting.em.sites import Sites
from choicegym.fitting.estimate import Estimate, Part
from choicegym.fitting.likelihood.problem import Population
from choicegym.fitting.results.fit_data import Record
from choicegym.fitting.results.format_1 import upgrade
from choicegym.fitting.results.result import Fit
from choicegym.fitting.results.saving import FORMAT, FORMAT_VERSION
from choicegym.support.files import PathLike
from choicegym.support.pandas_versions import with_usual_text

MOST_BYTES = 16 * 2**30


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
        return {
            key: with_usual_text(pd.read_parquet(io.BytesIO(archive.read(name))))
            for key, name in names.items()
        }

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
