"""The time of a power analysis on one core and on two, and the memory of a streamed cohort.

Each is a fresh process, start-up included, after one small run has filled the kernel cache.
Exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_SECONDS, LEAST_SPEED_UP, MOST_BYTES = 180, 1.7, 10**9

POWER = """
import choicegym as cg
task = cg.ReversalTask(conditions="HVLN")
found = cg.power(
    task, "fu_rp_ip", "learning_rate_pos", size=0, n=80, replicates={replicates}, workers={workers}
)
assert (found.fits["status"] != "failed").all()
"""
STREAM = """
import choicegym as cg, pyarrow.parquet as pq
cg.simulate_to_parquet({path!r}, "reversal", "fu_rp_ip", {n}, population={population!r}, seed=0)
assert pq.read_metadata({path!r}).num_rows == 540 * {n}
"""


def measure(code: str) -> tuple[float, int]:
    """The wall time, and the peak resident bytes."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The measured run failed.")
    return time.perf_counter() - started, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def time_power(replicates: int) -> bool:
    one, two = (measure(POWER.format(replicates=replicates, workers=w))[0] for w in (1, 2))
    print(
        f"{replicates:,} studies (fu_rp_ip, 80 participants × 135 trials, em): {one:.1f} s on one "
        f"core, {two:.1f} s on two, {one / two:.2f}× as fast"
    )
    return two <= MOST_SECONDS and one / two >= LEAST_SPEED_UP


def stream(n: int, population: str | None) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cohort.parquet")
        seconds, peak = measure(STREAM.format(path=str(path), n=n, population=population))
        size = path.stat().st_size
    print(
        f"{n:,} participants × 540 trials ({population or 'default'} population): {seconds:.1f} s, "
        f"{peak / 1e6:,.0f} MB of memory at the peak, a file of {size / 1e6:,.0f} MB"
    )
    return peak < MOST_BYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--participants", type=int, default=10**6)
    parser.add_argument("--population", help="Stream this named population, not the default.")
    parser.add_argument("--only", choices=["power", "stream"])
    arguments = parser.parse_args()
    measure(POWER.format(replicates=1, workers=1))
    met = []
    if arguments.only != "stream":
        met.append(time_power(arguments.replicates))
    if arguments.only != "power":
        met.append(stream(arguments.participants, arguments.population))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
