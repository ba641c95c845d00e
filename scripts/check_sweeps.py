"""One seed gives the same sweep on every backend, and after every kind of interruption.

Runs `choicegym power` on a user's own model: serially, on local cores, and on a real Dask
scheduler with two workers, all on 127.0.0.1. Exits with 1 unless each run's fits.csv has the same
bytes as the serial run's and no process is left behind.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 300
# The workers run elsewhere, so they cannot import these files.
FILES = {
    "my_rules.py": """
def step(option, outcome, rate):
    option.value += rate * (outcome - option.value)
""",
    "my_models.py": """
import choicegym as cg
import my_rules

def preference(p, first, second):
    return p.inverse_temperature * (first.value - second.value)

def learn(p, chosen, other, outcome):
    my_rules.step(chosen, outcome, p.learning_rate)
    my_rules.step(other, 0.0, 0.5 * p.learning_rate)

mine = cg.Model("mine", ["learning_rate", "inverse_temperature"], {"value": 0.0}, preference, learn)
""",
}
STUDY = (
    "power reversal --design conditions=HVLN --model my_models.py:mine --parameter learning_rate "
    "-n 80 --seed 1"
)


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.02)


@contextmanager
def started(command: str, folder: Path, *more: str | Path) -> Iterator[psutil.Popen]:
    """A program of this environment, in a process group of its own that ends with the block."""
    program, *arguments = command.split()
    with (folder / f"{program}.log").open("a") as log:
        process = psutil.Popen(
            [Path(sys.executable).with_name(program), *arguments, *more],
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def cluster(folder: Path) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """Yield a scheduler's address and its two workers."""
    from distributed import Client

    folder.mkdir()
    file, private = folder / "scheduler.json", "--host 127.0.0.1 --no-dashboard"
    # Dask keeps a status port open even with no dashboard.
    private += " --dashboard-address 127.0.0.1:0 --scheduler-file"
    with ExitStack() as stack:
        stack.enter_context(started(f"dask scheduler --port 0 {private}", folder, file))
        workers = [
            stack.enter_context(
                started(f"dask worker --nthreads 1 --no-nanny {private}", folder, file)
            )
            for _ in range(2)
        ]
        with Client(scheduler_file=file, timeout=PATIENCE_SECONDS) as client:
            client.wait_for_workers(2, timeout=PATIENCE_SECONDS)
        yield json.loads(file.read_text())["address"], workers


class Runs:
    def __init__(self, folder: Path, replicates: int) -> None:
        self.folder, self.fits = folder, 2 * replicates
        self.command = f"choicegym {STUDY} --replicates {replicates}"
        self.failures = 0

    def saved(self, name: str) -> int:
        path = self.folder / name / "sweep.jsonl"
        return path.read_bytes().count(b"\n") - 1 if path.exists() else 0

    def finish(self, name: str, where: str) -> None:
        with started(f"{self.command} --out {name} {where}", self.folder) as run:
            self.compare(name, run)

    @contextmanager
    def midway(self, name: str, where: str) -> Iterator[psutil.Popen]:
        with started(f"{self.command} --out {name} {where}", self.folder) as run:
            wait_for(lambda: self.saved(name) > self.fits // 4 or run.poll() is not None, name)
            self.report(
                f"{name}: interrupted at fit {self.saved(name)}", self.saved(name) < self.fits
            )
            yield run

    def compare(self, name: str, run: psutil.Popen) -> None:
        if run.wait(PATIENCE_SECONDS):
            raise RuntimeError((self.folder / "choicegym.log").read_text()[-3000:])
        found, serial = ((self.folder / one / "fits.csv").read_bytes() for one in (name, "serial"))
        self.report(f"{name}: equals the serial run", found == serial and b"failed" not in found)

    def stop(self, name: str, run: psutil.Popen, send: Callable[[], None]) -> None:
        children, began = run.children(recursive=True), time.monotonic()
        send()
        run.wait(PATIENCE_SECONDS)
        seconds = time.monotonic() - began
        left = [child for child in psutil.wait_procs(children, timeout=5)[1] if _runs(child)]
        stopped = self.saved(name) < self.fits and not left
        self.report(f"{name}: stopped in {seconds:.1f} s, {len(left)} processes left", stopped)

    def report(self, text: str, passed: bool) -> None:
        self.failures += not passed
        print("ok    " if passed else "FAILED", text, flush=True)


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def check_local(runs: Runs) -> None:
    two = "--workers 2"
    runs.finish("local", two)
    with runs.midway("local-worker-killed", two) as run:
        workers = [child for child in run.children() if "LokyProcess" in str(child.cmdline())]
        runs.report(f"{len(workers)} local workers are running", len(workers) == 2)
        for worker in workers[:1]:
            worker.kill()
        runs.compare("local-worker-killed", run)
    with runs.midway("run-killed", two) as run:
        runs.stop("run-killed", run, run.kill)
    runs.finish("run-killed", two)
    with runs.midway("ctrl-c", two) as run:
        runs.stop("ctrl-c", run, lambda: os.killpg(run.pid, signal.SIGINT))
    runs.finish("ctrl-c", "--workers 1")


def check_dask(runs: Runs) -> None:
    with cluster(runs.folder / "cluster") as (address, workers):
        remote = f"--scheduler {address}"
        runs.finish("dask", remote)
        with runs.midway("dask-ctrl-c", remote) as run:
            runs.stop("dask-ctrl-c", run, lambda: os.killpg(run.pid, signal.SIGINT))
        runs.finish("dask-ctrl-c", "--workers 1")
        with runs.midway("dask-run-killed", remote) as run:
            runs.stop("dask-run-killed", run, run.kill)
        runs.finish("dask-run-killed", remote)
        with runs.midway("dask-worker-killed", remote) as run:
            workers[0].kill()
            runs.compare("dask-worker-killed", run)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    replicates = parser.parse_args().replicates
    # A shell's background jobs ignore Ctrl-C, and would pass that on to the runs.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        runs = Runs(Path(folder), replicates)
        runs.finish("serial", "--workers 1")
        check_local(runs)
        check_dask(runs)
    return bool(runs.failures)


if __name__ == "__main__":
    sys.exit(main())
