"""Replicates on a Dask cluster, which schedules them and reruns those of a worker that dies."""

import os
import sys
import uuid
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from choicegym.fitting.results.fit_data import VERSION
from choicegym.studies.sweeps.job import Job, Key, pack, run_replicate, unpack

CONNECT_SECONDS = 10


def run_on_cluster(job: Job, keys: Sequence[Key], client: Any) -> Generator[str, None, None]:
    """`client` is a Dask client, which stays open, or a scheduler's address or its .json file."""
    try:
        import distributed
    except ImportError as error:
        raise ValueError(
            "Running on a cluster needs Dask. Install choicegym with its `dask` extra, or "
            "`pip install distributed`."
        ) from error

    with ExitStack() as stack:
        if isinstance(client, str | os.PathLike):
            client = stack.enter_context(_connect(os.fspath(client)))
        elif not isinstance(client, distributed.Client):
            raise ValueError(f"client must be a Dask Client or an address, not {client!r}.")
        if not client.nthreads():
            print("The cluster has no workers yet. Waiting for one.", file=sys.stderr)
        # A task, where scattered data would be lost with the worker that held it. It stays as
        # bytes, which any worker can pass to another.
        name = f"choicegym-{uuid.uuid4().hex}"
        packed = client.submit(bytes, pack(job), key=f"{name}-job")
        names = [f"{name}-{place}" for place in range(len(keys))]
        futures = client.map(_run, list(map(list, keys)), key=names, packed=packed, version=VERSION)
        stack.callback(client.cancel, [packed, *futures])
        try:
            for _, line in distributed.as_completed(futures, loop=client.loop, with_results=True):
                if isinstance(line, BaseException):
                    raise OSError(f"The cluster stopped before the sweep ended: {line}")
                yield line
        except distributed.KilledWorker as error:
            raise OSError(f"Workers keep dying. Is their memory short? {error}") from error
        except ImportError as error:
            raise OSError(f"A worker lacks a package that this sweep needs: {error}") from error


def _connect(address: str) -> Any:
    from distributed import Client

    if not address.endswith(".json"):
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    if not Path(address).is_file():
        raise FileNotFoundError(f"There is no scheduler file {address}. Has the scheduler started?")
    return Client(scheduler_file=address, timeout=CONNECT_SECONDS, set_as_default=False)


def _run(key: list[Any], packed: bytes, version: str) -> str:
    return run_replicate(unpack(packed, version), tuple(key))
