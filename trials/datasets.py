"""Public human data, downloaded from pinned sources, checked and cached."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs

from choicegym.support.files import PathLike
from choicegym.support.progress import progress
from choicegym.trials.labels import listing
from choicegym.trials.reading.reader import read_trials

_GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 20

# What each trial type offers, and the better option. The source does not say: this is inferred
# from the responses. S1 pays 0, S2 pays 0 or 4, S3 pays 2 and S4 pays 4 cents.
_RADULESCU_TYPES = {
    1: ("S1", "S2", "S2"),
    2: ("S2", "S3", None),
    3: ("S2", "S4", "S4"),
    4: ("S1", "S3", "S3"),
    5: ("S3", "S4", "S4"),
    6: ("S1", None, None),
    7: ("S2", None, None),
    8: ("S3", None, None),
    9: ("S4", None, None),
}


@dataclass(frozen=True)
class Dataset:
    """Where a data set comes from, whom to credit, and how its files become trials."""

    url: str
    citation: str
    terms: str
    convert: Callable[[list[Path]], pd.DataFrame]


def _reiter2017(paths: list[Path]) -> pd.DataFrame:
    trials = read_trials(
        paths,
        task="reversal",
        columns={"choice": "A", "outcome": "R", "best": "S"},
        from_filename="{participant}",
        row_order=True,
    )
    return trials[["participant", "trial", "choice", "outcome", "best"]]


def _radulescu2020(paths: list[Path]) -> pd.DataFrame:
    raw = pd.read_csv(paths[0])
    types = pd.DataFrame.from_dict(_RADULESCU_TYPES, orient="index")
    first, second, best = types.loc[raw["trialtype"]].to_numpy().T
    # `side` is the side pressed, which held no option after a "wrongside" response.
    first_is_left = (raw["response"] == first) == (raw["side"] == "left")
    table = {
        "participant": raw["subj"],
        "trial": raw["trial"],
        "left": np.where(first_is_left, first, second),
        "right": np.where(first_is_left, second, first),
        "choice": raw["response"],
        "outcome": raw["outcome"],
        "best": best,
        "rt": raw["rt"],
    }
    return read_trials(
        pd.DataFrame(table), task="risk", missed="wrongside", outcome_unit=2, rt_unit="ms"
    )


def _zorowitz2023(paths: list[Path]) -> pd.DataFrame:
    trials, scores = paths
    # The source's `block` counts reversals, and restarts nothing.
    return read_trials(
        trials,
        columns={"participant": "subject", "best": "correct", "block": ""},
        options=["a", "b", "c"],
        sides=[0, 1, 2],
        participants=scores,
    )


def _fontanesi2019(paths: list[Path]) -> pd.DataFrame:
    columns = {
        "block": "block_label",
        "trial": "trial_block",
        "better": "cor_option",
        "worse": "inc_option",
        "better_outcome": "f_cor",
        "worse_outcome": "f_inc",
    }
    return read_trials(paths, columns=columns, forgone_shown=True).drop(columns="unnamed_1")


def _hddm_selection(paths: list[Path]) -> pd.DataFrame:
    # The source's `trial` counts within each pair.
    columns = {
        "participant": "subj_idx",
        "trial": "",
        "pair": "cond",
        "accuracy": "response",
        "outcome": "feedback",
    }
    return read_trials(paths, columns=columns, row_order=True).drop(columns=["split_by", "q_init"])


DATASETS = {
    "reiter2017": Dataset(
        url=f"{_GITHUB}/dimarkov/predchange/0871c2a2603fe7a2b1c97b60ac46cf15b6d7a2af/data/",
        citation="Reiter, Heinze, Schlagenhauf & Deserno (2017), Neuropsychopharmacology 42:628.",
        terms="From github.com/dimarkov/predchange, under the MIT licence.",
        convert=_reiter2017,
    ),
    "radulescu2020": Dataset(
        url=f"{_GITHUB}/nivlab/RiskData/119f4296621fc348e5e4237f2a3187bab6732ad8/",
        citation="Radulescu, Holmes & Niv (2020), psyarxiv.com/qdhx4.",
        terms="From github.com/nivlab/RiskData, which has no licence and asks for a citation.",
        convert=_radulescu2020,
    ),
    "zorowitz2023": Dataset(
        url=f"{_GITHUB}/nivlab/sciops/ed7ac3114f394e6942c053abce1e2a6da4742684/01_Original/data/",
        citation="Zorowitz, Solis, Niv & Bennett (2023), Nature Human Behaviour.",
        terms="From github.com/nivlab/sciops, under the MIT licence.",
        convert=_zorowitz2023,
    ),
    "fontanesi2019": Dataset(
        url=f"{_GITHUB}/laurafontanesi/rlssm/b8b8b590d31effee6b5309813196114f1c26fe27/data/",
        citation="Fontanesi, Gluth, Spektor & Rieskamp (2019), doi 10.3758/s13423-018-1554-2.",
        terms="From github.com/laurafontanesi/rlssm, under the MIT licence.",
        convert=_fontanesi2019,
    ),
    "hddm_selection": Dataset(
        url=f"{_GITHUB}/hddm-devs/hddm/19feaa9849619931d306094b48d9803ef9c8d0bd/hddm/examples/",
        citation="HDDM, whose tutorial on learning has these data and names no study.",
        terms="From github.com/hddm-devs/hddm, under a BSD licence.",
        convert=_hddm_selection,
    ),
}


def load(name: str, *, cache: PathLike | None = None, url: str | None = None) -> pd.DataFrame:
    """A public data set as a trial table. Its citation is printed, and kept in `attrs`.

    Args:
        name: "reiter2017" (reversal), "radulescu2020" (sure against risky options),
            "zorowitz2023" (reversal among three options, with symptom scores), "fontanesi2019"
            (both outcomes shown, in points) or "hddm_selection" (three pairs).
        cache: Holds a folder for each data set. By default it is the environment variable
            CHOICEGYM_DATA, or else the user's cache folder.
        url: A mirror of the source's folder. By default it is the folder `name` under the address
            in CHOICEGYM_DATA_MIRROR, if that is set. Files are checked against the same hashes.
    """
    paths = files(name, cache=cache, url=url)
    trials = DATASETS[name].convert(paths)
    trials.attrs |= {"dataset": name, "citation": DATASETS[name].citation}
    return trials


def files(name: str, *, cache: PathLike | None = None, url: str | None = None) -> list[Path]:
    """The authors' own files, which `load` reads. Its arguments apply, and the citation prints."""
    if name not in DATASETS:
        raise ValueError(f"There is no data set {name!r}. Choose from {listing(DATASETS)}.")
    dataset = DATASETS[name]
    root = cache or os.environ.get("CHOICEGYM_DATA") or platformdirs.user_cache_path("choicegym")
    mirror = os.environ.get("CHOICEGYM_DATA_MIRROR")
    source = url or (f"{mirror.rstrip('/')}/{name}" if mirror else dataset.url)
    paths = _fetch(name, Path(root).expanduser() / name, source)
    print(f"{name}: please cite {dataset.citation} {dataset.terms}", file=sys.stderr)
    return paths


def _fetch(name: str, folder: Path, url: str) -> list[Path]:
    import pooch

    listed = resources.files("choicegym.trials").joinpath("dataset_hashes.json")
    hashes = json.loads(listed.read_bytes())[name]
    url = url.rstrip("/") + "/"
    store = pooch.create(path=folder, base_url=url, registry=hashes)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    with progress(f"Fetching {name}", len(hashes), "files") as advance:
        for file in hashes:
            try:
                store.fetch(file, downloader=downloader)
            except OSError as error:
                raise OSError(
                    f"Could not download {url}{file} ({type(error).__name__}). To work without a "
                    f"network, put unchanged copies of {listing(hashes, 3)} from {url} in {folder}"
                ) from error
            except ValueError as error:
                raise ValueError(
                    f"{url}{file} is not the published file: its hash differs. Nothing was kept."
                ) from error
            advance(1)
    return [folder / file for file in hashes]
