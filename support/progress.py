"""Progress on standard error for long work. Quick work shows nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

QUIET_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 10.0

_silenced: ContextVar[bool] = ContextVar("silenced", default=False)
_place: ContextVar[str] = ContextVar("place", default="")


@contextmanager
def silenced() -> Iterator[None]:
    """Hide the progress of any work inside the block."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


@contextmanager
def numbered(unit: str, number: int, total: int) -> Iterator[None]:
    """Make the progress of any work inside the block say that it is, say, "model 2 of 6"."""
    token = _place.set(f" ({unit} {number} of {total})" if total > 1 else "")
    try:
        yield
    finally:
        _place.reset(token)


@contextmanager
def progress(
    description: str, total: int | None = None, unit: str = "steps"
) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. Only the outermost piece of work is shown.

    `unit` names what is counted, in the plural. A search that runs until it settles has no `total`.
    """
    if _silenced.get():
        yield lambda steps: None
        return
    started, title = time.monotonic(), description + _place.get()
    done = 0
    show: Callable[[int], None] | None = None
    with ExitStack() as stack, silenced():

        def advance(steps: int) -> None:
            nonlocal done, show
            done += steps
            if show is None and time.monotonic() - started > QUIET_SECONDS:
                show = stack.enter_context(_display(title, total, unit))
            if show is not None:
                show(done)

        yield advance


@contextmanager
def _display(description: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    def count(done: int) -> str:
        return f"{done:,} of {total:,} {unit}" if total else f"{done:,} {unit} so far"

    console = Console(stderr=True)
    # rich draws in a notebook only through ipywidgets, and warns each time that it is missing.
    if find_spec("ipywidgets") if console.is_jupyter else console.is_terminal:
        clock = TimeRemainingColumn() if total else TimeElapsedColumn()
        columns = ("{task.description}", BarColumn(), "{task.fields[count]}", clock)
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(escape(description), total=total, count=count(0))
            yield lambda done: bar.update(task, completed=done, count=count(done))
        return

    # A log file, as on a cluster, gets an occasional line.
    last_line = time.monotonic()

    def log(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > LOG_INTERVAL_SECONDS:
            last_line = time.monotonic()
            print(f"{description}: {count(done)}", file=sys.stderr)

    yield log
