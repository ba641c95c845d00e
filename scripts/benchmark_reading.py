"""Time `read_trials` beside `pandas.read_csv` on the same simulated files.

scripts/run python scripts/benchmark_reading.py [--rows 10000 1000000 10000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from choicegym.trials.labels import decode
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.writing import write_table

BLOCK = 135
CONDITIONS = ("LVLN", "LVHN", "HVLN", "HVHN")


def simulated_table(rows: int) -> pd.DataFrame:
    """A reversal study's table of random choices, with outcomes of 0 and 1 and 1% missed."""
    rng = np.random.default_rng(0)
    block, trial = np.divmod(np.arange(rows), BLOCK)
    participant, block = np.divmod(block, len(CONDITIONS))
    left, choice, best, outcome = rng.integers(0, 2, (4, rows))
    missed = rng.random(rows) < 0.01
    options = ("blue", "orange")
    table = {
        "participant": decode(participant, (f"p{n:05}" for n in range(participant[-1] + 1))),
        "block": block + 1,
        "condition": decode(block, CONDITIONS),
        "trial": trial + 1,
        "left": decode(left, options),
        "right": decode(1 - left, options),
        "choice": decode(np.where(missed, -1, choice), options),
        "outcome": np.where(missed, np.nan, outcome),
        "best": decode(best, options),
        "rt": np.where(missed, np.nan, rng.lognormal(-0.5, 0.4, rows).round(6)),
    }
    return pd.DataFrame(table)


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """Wall time, and processor time over all threads."""
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def compare(name: str, table: pd.DataFrame, path: Path, repeats: int) -> None:
    """Print the best of `repeats` alternating runs of each reader."""
    write_table(table, path, overwrite=True)
    readers = partial(read_trials, path, task="reversal"), partial(pd.read_csv, path)
    ours, theirs = np.min([[seconds(reader) for reader in readers] for _ in range(repeats)], axis=0)
    wall, processor = ours / theirs
    print(
        f"{name:<16}{len(table):>12,}{path.stat().st_size / 1e6:>8.1f}{ours[0]:>13.3f}"
        f"{theirs[0]:>10.3f}{wall:>8.2f}{processor:>11.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time read_trials beside pandas.read_csv.")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{'table':<16}{'rows':>12}{'MB':>8}  read_trials  read_csv   ratio  CPU ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        for rows in arguments.rows:
            table = simulated_table(rows)
            compare("ten columns", table, path, arguments.repeats)
            # The hardest case for us: pandas has only small whole numbers to read.
            narrow = table[["participant", "block", "trial", "choice", "outcome"]].dropna()
            codes = {name: pd.factorize(narrow[name])[0] + 1 for name in ("participant", "choice")}
            compare("five of numbers", narrow.assign(**codes), path, arguments.repeats)


if __name__ == "__main__":
    main()
