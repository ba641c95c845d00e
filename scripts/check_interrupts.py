"""Sends Ctrl-C to each long command at several moments, as a terminal does. Linux or macOS.

Arguments, if any, name the commands to try. Reports the longest wait,
and exits with 1 on a half-written file or a process left behind.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHOICEGYM = str(Path(sys.executable).with_name("choicegym"))
MOST_SECONDS = 2
# A command, whether its caches are empty, and the seconds after which to interrupt it.
CASES = [
    ("demo", True, (2, 3, 4, 5)),
    ("simulate reversal --model fu -n 20000", False, (2, 4)),
    ("simulate reversal --model fu -n 300000 --parquet", False, (4,)),
    ("fit big/trials.csv --model fu_rp_ip --model vkf", False, (2, 5)),
    ("fit big/trials.csv --model rw --method mcmc", False, (9,)),
    ("fit small/trials.csv --model rw --method mcmc", True, (4, 7, 9)),
    ("benchmark reversal --agent fu --humans big/trials.csv", False, (4,)),
    ("recover risk --model hybrid --replicates 200", False, (2, 7)),
    ("power reversal --model rw --parameter learning_rate", False, (7,)),
    ("replicate oba2021", False, (5,)),
    ("replicate mccoy2025", False, (12,)),
]


def running(group):
    listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True)
    return any(int(g) == group and "Z" not in s for g, s in map(str.split, listing.splitlines()))


def interrupt(command, cold, delay, folder):
    """The seconds that the command took to stop, and what it left that it should not have."""
    out, cache = Path(tempfile.mkdtemp(dir=folder), "out"), tempfile.mkdtemp(dir=folder)
    process = subprocess.Popen(
        [CHOICEGYM, *command.split(), "--out", out],
        cwd=folder,
        env=os.environ | ({"CHOICEGYM_CACHE": cache, "NUMBA_CACHE_DIR": cache} if cold else {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A script run in the background inherits Ctrl-C as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(delay)
    if process.poll() is not None:
        return 0.0, [f"it had already ended at {delay} s"]
    started = time.perf_counter()
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate()[1]
    faults = []
    # The wait runs until the last process of the group has gone.
    while running(process.pid):
        if time.perf_counter() - started > MOST_SECONDS:
            os.killpg(process.pid, signal.SIGKILL)
            faults.append("a process")
            break
    seconds = time.perf_counter() - started
    faults += [f"half-written {path.name}" for path in out.rglob(".*")]
    faults += ["it ignored Ctrl-C"] * (process.returncode == 0)
    faults += ["a traceback"] * (b"Traceback" in errors)
    return seconds, faults


with tempfile.TemporaryDirectory() as folder:
    for name, n in (("small", 20), ("big", 2000)):
        arguments = f"simulate reversal --model fu -n {n} --out {name}".split()
        subprocess.run([CHOICEGYM, *arguments], cwd=folder, check=True, capture_output=True)
    failed = False
    for command, cold, delays in CASES:
        if sys.argv[1:] and command.split()[0] not in sys.argv[1:]:
            continue
        results = [interrupt(command, cold, delay, folder) for delay in delays]
        faults = [fault for _, found in results for fault in found]
        failed |= bool(faults)
        longest = max(seconds for seconds, _ in results)
        print(f"{longest:4.1f} s  {command}{', compiling' * cold}  {'; '.join(faults)}", flush=True)
sys.exit(failed)
