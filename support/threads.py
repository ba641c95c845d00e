"""Spreads work that releases the GIL over the cores that this process may use."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

# Below this, starting threads costs more than it saves.
SHORTEST_SHARED_SECONDS = 0.002
# Compiled code cannot be interrupted, so Ctrl-C waits for one piece.
LONGEST_PIECE_SECONDS = 0.1

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """The innermost `limited_threads`, else NUMBA_NUM_THREADS, else every core."""
    from numba import config

    return _limit.get() or int(config.NUMBA_NUM_THREADS)


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    if count is not None and count < 1:
        raise ValueError(f"The number of workers must be at least 1, not {count}.")
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def in_pieces(work: Callable[[slice], Result], rows: int, seconds: float) -> list[Result]:
    """Call `work` on slices that cover `rows`. `seconds` is a rough guess at the whole cost."""
    threads = thread_count() if seconds > SHORTEST_SHARED_SECONDS else 1
    pieces = max(1, min(rows, threads * (1 + int(seconds / threads / LONGEST_PIECE_SECONDS))))
    slices = [slice(rows * i // pieces, rows * (i + 1) // pieces) for i in range(pieces)]
    if threads == 1:
        return [work(piece) for piece in slices]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))
