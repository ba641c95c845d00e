"""Progress on standard error for long work. Quick work shows nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

QUIET_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 10.0

_silenced: ContextVar[bool] = ContextVar("silenced", default=False)


@contextmanager
def silenced() -> Iterator[None]:
    """Hide the progress of any work inside the block."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. Only the outermost piece of work is shown."""
    if _silenced.get():
        yield lambda steps: None
        return
    started = time.monotonic()
    done = 0
    show: Callable[[int], None] | None = None
    with ExitStack() as stack, silenced():

        def advance(steps: int) -> None:
            nonlocal done, show
            done += steps
            if show is None and time.monotonic() - started > QUIET_SECONDS:
                show = stack.enter_context(_display(description, total))
            if show is not None:
                show(done)

        yield advance


@contextmanager
def _display(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda done: bar.update(task, completed=done)
        return

    # A log file, as on a cluster, gets an occasional line.
    last_line = time.monotonic()

    def log(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > LOG_INTERVAL_SECONDS:
            last_line = time.monotonic()
            print(f"{description}: {done}" + (f" of {total}" if total else ""), file=sys.stderr)

    yield log
