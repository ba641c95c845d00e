"""Many independent replicates of one job, with the same results however and wherever they run."""

import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from choicegym.envs.arguments import whole_number
from choicegym.fitting.results.fit_data import VERSION
from choicegym.fitting.results.result import ConvergenceWarning
from choicegym.studies.sweeps.checkpoint import open_checkpoint
from choicegym.studies.sweeps.dask import run_on_cluster
from choicegym.studies.sweeps.job import Job, Key
from choicegym.studies.sweeps.local import run_locally
from choicegym.studies.sweeps.settings import describe
from choicegym.support.files import PathLike
from choicegym.support.progress import progress

MOST_REPLICATES = 10**6
MOST_WORKERS = 1024
# If this many fail before any succeeds, the settings are at fault.
HOPELESS_FAILURES = 20
OK, NOT_CONVERGED, FAILED = "ok", "not converged", "failed"


@dataclass(frozen=True)
class Sweep:
    """A row of `table` for each key, with its `status` and `problem`, and each row's result."""

    table: pd.DataFrame
    results: list[dict[str, Any]]

    def numbers(self, name: str) -> Any:
        """One number from each result, or NaN where there is none."""
        return np.array([result.get(name) for result in self.results], dtype=float)


def read_seed(seed: int | None) -> int:
    if seed is None:
        return int(np.random.default_rng().integers(2**32))
    return whole_number("seed", seed, low=0, high=2**128)


def seed_for(*parts: Any) -> int:
    """A seed that depends on these parts alone, and so not on what else a sweep holds."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8]) >> 1


def check_size(count: int) -> None:
    if count > MOST_REPLICATES:
        raise ValueError(f"That makes {count:,} fits, and the limit is {MOST_REPLICATES:,}.")


def run_sweep(
    description: str,
    job: Job,
    names: Sequence[str],
    keys: Sequence[Key],
    settings: Mapping[str, Any],
    *,
    workers: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    overwrite: bool = False,
) -> Sweep:
    """Call `job(*key)` for each key that `checkpoint` does not hold yet.

    `names` name the parts of a key. `settings` must hold all that the results depend on.
    """
    if workers is not None:
        whole_number("workers", workers, high=MOST_WORKERS)
        if client is not None:
            raise ValueError("workers is for this machine, so leave it out when using a cluster.")
    described = {} if checkpoint is None else describe({**settings, "version": VERSION})
    with open_checkpoint(checkpoint, described, overwrite=overwrite) as (saved, save):
        done = {tuple(record["key"]): record for record in saved}
        if left := [key for key in keys if key not in done]:
            lines = (
                run_locally(job, left, workers)
                if client is None
                else run_on_cluster(job, left, client)
            )
            with closing(lines), progress(description, len(keys), "fits") as advance:
                advance(len(keys) - len(left))
                for line in lines:
                    save(line)
                    record = json.loads(line)
                    done[tuple(record["key"])] = record
                    _refuse_hopeless(keys, done)
                    advance(1)
    _refuse_hopeless(keys, done)
    records = [done[key] for key in keys]
    table = pd.DataFrame(list(keys), columns=list(names))
    table = table.join(pd.DataFrame(map(_verdict, records), columns=["status", "problem"]))
    if (table["status"] != OK).any():
        warnings.warn(tally(table), ConvergenceWarning, stacklevel=3)
    return Sweep(table, [record.get("result", {}) for record in records])


def _refuse_hopeless(keys: Sequence[Key], done: Mapping[Key, dict[str, Any]]) -> None:
    if keys and all("error" in done.get(key, ()) for key in keys[:HOPELESS_FAILURES]):
        raise ValueError(f"No replicate could be run. {done[keys[0]]['error']}")


def _verdict(record: Mapping[str, Any]) -> tuple[str, str]:
    if "error" in record:
        return FAILED, record["error"]
    problems = record["result"].get("problems")
    return (NOT_CONVERGED, " ".join(problems)) if problems else (OK, "")


def tally(table: pd.DataFrame) -> str:
    """How many of a sweep's fits failed or did not converge, and the commonest reasons."""
    counts = Counter(table["status"])
    if counts[OK] == len(table):
        return f"All {len(table):,} fits converged." if len(table) > 1 else "The fit converged."
    reasons = Counter(table.loc[table["status"] != OK, "problem"]).most_common(3)
    return (
        f"Of {len(table):,} fits, {counts[FAILED]:,} failed and {counts[NOT_CONVERGED]:,} did not "
        f"converge. {' '.join(f'({count:,}×) {reason}' for reason, count in reasons)}"
    )
