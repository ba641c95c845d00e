"""Replicates on this machine: in this process while that is quicker, then in one process a core."""

import os
import signal
import statistics
import sys
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe

from choicegym.fitting.results.fit_data import VERSION
from choicegym.studies.sweeps.job import Job, Key, pack, run_replicate, unpack
from choicegym.support.threads import thread_count

# Roughly what it takes a worker to start, import and load its kernels.
START_SECONDS = 2.5
# A first replicate may include compiling, so it is a guide only if it took longer than this.
COMPILING_SECONDS = 12.0
MOST_FRUITLESS_POOLS = 3
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
}

_job: Job


def run_locally(job: Job, keys: Sequence[Key], workers: int | None) -> Generator[str, None, None]:
    from joblib import cpu_count

    # joblib knows the limits that containers and SLURM set.
    cores = workers or min(cpu_count(), thread_count())
    seconds: list[float] = []
    for place, key in enumerate(keys):
        left = len(keys) - place
        if _pool_pays(seconds, left, cores):
            yield from _in_pools(pack(job), keys[place:], min(cores, left))
            return
        started = time.perf_counter()
        line = run_replicate(job, key, threads=cores)
        seconds.append(time.perf_counter() - started)
        yield line


def _pool_pays(seconds: list[float], left: int, cores: int) -> bool:
    if min(cores, left) < 2 or not seconds:
        return False
    each = statistics.median_low(seconds[1:][-15:] or [max(0, seconds[0] - COMPILING_SECONDS)])
    return each * left * (1 - 1 / min(cores, left)) >= START_SECONDS


def _in_pools(packed: bytes, keys: Sequence[Key], workers: int) -> Iterator[str]:
    """Run every key. If a worker dies, a new pool takes those that are left."""
    from joblib.externals.loky import ProcessPoolExecutor

    left, fruitless = dict.fromkeys(keys), 0
    while left:
        lifeline, our_end = Pipe(duplex=False)
        pool = ProcessPoolExecutor(
            workers, initializer=_start_worker, initargs=(packed, lifeline), env=ONE_THREAD
        )
        try:
            # Only as many at once as the pool's queue takes: a backlog breaks its shutdown.
            waiting, futures = iter(list(left)), dict[Future[str], Key]()
            while left:
                with _interrupts_held():
                    for key in islice(waiting, 2 * workers - len(futures)):
                        futures[pool.submit(_run, key)] = key
                for future in wait(futures, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    del left[futures.pop(future)]
                    fruitless = 0
        except BrokenExecutor as error:
            fruitless += 1
            if fruitless == MOST_FRUITLESS_POOLS:
                raise OSError(
                    f"Worker processes keep dying, with {len(left):,} replicates left. If memory "
                    f"is short, use fewer workers. {error}"
                ) from error
        finally:
            pool.shutdown(kill_workers=True)
            lifeline.close()
            our_end.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started here inherit the block, so Ctrl-C cannot break into their imports."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(packed: bytes, lifeline: Connection) -> None:
    global _job
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    _job = unpack(packed, VERSION)


def _end_with(lifeline: Connection) -> None:
    """A parent that is killed cannot stop its workers, but any system closes its end of a pipe."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _run(key: Key) -> str:
    return run_replicate(_job, key)
